"""`python -m openhail_server`, which takes every setting as an option."""

import sys

from openhail_core.errors import OpenhailError
from openhail_server.runtime.serve import serve
from openhail_server.settings import load_settings

try:
    serve(load_settings(_cli_parse_args=True, _cli_prog_name="python -m openhail_server"))
except (OpenhailError, OSError) as error:
    sys.exit(f"openhail: {error}")
