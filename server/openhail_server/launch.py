"""Run a real server in a process of its own, on a free loopback port."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from openhail_core.wire.errors import ServerUnreachableError

READY = "OpenHail is serving at "
_STOP_WITHIN_S = 20


def start_server(
    log: IO[Any] | None = None, **settings: Any
) -> tuple["subprocess.Popen[str]", str]:
    """Return the process and its URL once it is ready. It ends when this process does.

    `settings` are those of `Settings`; the caller's own OPENHAIL_ variables are not passed on.
    """
    chosen = {"port": 0, "log_level": "warning", "stop_with_stdin": True, **settings}
    variables = {name: text for name, text in os.environ.items() if not _is_setting(name)}
    variables |= {f"OPENHAIL_{n.upper()}": str(v) for n, v in chosen.items() if v is not None}
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "openhail_server"],
        env=variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=log,
        text=True,
    )
    try:
        assert process.stdout is not None
        for line in process.stdout:
            if line.startswith(READY):
                return process, line.removeprefix(READY).strip()
        raise ServerUnreachableError(f"The server exited with status {process.wait()} at start.")
    except BaseException:
        stop_server(process)
        raise


def _is_setting(variable: str) -> bool:
    from openhail_server.settings import Settings

    prefix, _, name = variable.lower().partition("_")
    return prefix == "openhail" and name in Settings.model_fields


def stop_server(process: "subprocess.Popen[str]") -> None:
    with process:
        process.terminate()
        try:
            process.wait(_STOP_WITHIN_S)
        except subprocess.TimeoutExpired:
            process.kill()


@contextmanager
def local_server(**settings: Any) -> Iterator[str]:
    """Yield the URL of a server that lasts as long as the `with` block."""
    process, url = start_server(**settings)
    try:
        yield url
    finally:
        stop_server(process)
