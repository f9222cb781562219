"""The `openhail` command."""

import sys
from typing import Any

_usual_hook = sys.excepthook


def _exit_quietly_on_ctrl_c(kind: type[BaseException], *details: Any) -> None:
    if issubclass(kind, KeyboardInterrupt):
        sys.exit(130)
    _usual_hook(kind, *details)


# Set before the commands are imported, which takes long enough for a user to press Ctrl-C.
sys.excepthook = _exit_quietly_on_ctrl_c
