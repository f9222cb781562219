"""The app as `openenv.yaml` names it, for hosts that start uvicorn themselves.

Settings come from `OPENHAIL_` variables. Such a host listens where it likes, unknown to the app,
so a token is always needed. `openhail serve` also keeps sessions across restarts.
"""

from openhail_server.app import create_app
from openhail_server.settings import load_settings

app = create_app(load_settings(host="0.0.0.0").model_copy(update={"state_dir": None}))
