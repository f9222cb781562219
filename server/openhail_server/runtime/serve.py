"""The server's process: its socket, its logs, and its start and stop."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
import threading
from contextlib import suppress

import uvicorn

from openhail_core.errors import OpenhailError
from openhail_core.scenario.loading import load_scenario
from openhail_server.app import create_app
from openhail_server.fleet.preparation import prepare_here
from openhail_server.fleet.recovery import journalled_sessions
from openhail_server.launch import READY
from openhail_server.runtime.stdin import when_stdin_closes
from openhail_server.sessions.store import SessionStore
from openhail_server.settings import Settings

log = logging.getLogger(__name__)

_GRACE_S = 5
_STOP_WITHIN_S = 1
# Two silent minutes, and then six probes half a minute apart. macOS calls the first TCP_KEEPALIVE.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 120, "TCP_KEEPALIVE": 120, "TCP_KEEPINTVL": 30, "TCP_KEEPCNT": 6}
_SLOW_START_S = 4


def serve(settings: Settings) -> None:
    """Serve until SIGTERM or Ctrl-C."""
    _configure_logs(settings)
    if settings.stop_with_stdin:
        when_stdin_closes(lambda: signal.raise_signal(signal.SIGTERM))
    _allow_more_files()
    # The event loop waits this long for the GIL after each system call while a thread is busy.
    sys.setswitchinterval(0.001)
    app = create_app(settings)
    with _listen(settings) as listener, journalled_sessions(app.state.service.sessions):
        warm_up()
        host, port = listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        config = uvicorn.Config(
            app,
            ws="websockets-sansio",
            ws_max_size=settings.max_message_bytes,
            # A client in a long policy update answers no pings; TCP keep-alive finds dead ones.
            ws_ping_interval=None,
            ws_per_message_deflate=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_GRACE_S + _STOP_WITHIN_S,
            # uvicorn would log URLs, which hold session ids.
            access_log=False,
            log_config=None,
            log_level="warning",
            server_header=False,
        )
        # uvicorn raises the signal again once it has shut down, which would make the status 143.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: None)
        _Server(config, url, app.state.service.sessions).run([listener])
    log.info("Stopped")
    # A step still running has not been answered, so nothing is lost by not waiting for it.
    deadline = threading.Timer(1, os._exit, [0])
    deadline.daemon = True
    deadline.start()


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, url: str, sessions: SessionStore) -> None:
        super().__init__(config)
        self.url, self.sessions = url, sessions

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # What exists now stays, so later collections need not pause every session to scan it.
        await asyncio.to_thread(gc.collect)
        gc.freeze()
        print(f"{READY}{self.url}", flush=True)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        async def stop_late_calls() -> None:
            await asyncio.sleep(_GRACE_S)
            await self.sessions.stop()

        stopping = asyncio.create_task(stop_late_calls())
        await super().shutdown(sockets)
        stopping.cancel()
        await self.sessions.stop()
        await self.sessions.store_snapshots()


def _configure_logs(settings: Settings) -> None:
    layout = f"%(asctime)s %(levelname)s [{settings.replica}] %(message)s"
    logging.basicConfig(level=logging.WARNING, format=layout)
    logging.getLogger("openhail_server").setLevel(settings.log_level.upper())
    # At shutdown uvicorn says how many calls it cancelled, and then reports each as a crash.
    logging.getLogger("uvicorn.error").addFilter(
        lambda record: not (record.exc_info and record.exc_info[0] is asyncio.CancelledError)
    )


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise OpenhailError(
            f"Cannot listen on {settings.host}, port {settings.port}: {error.strerror}. "
            "Choose another --host or --port."
        ) from None
    # Accepted sockets inherit these, so a peer that vanished is noticed within five minutes.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in _KEEP_ALIVE.items():
        if hasattr(socket, option):
            listener.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
    return listener


def _allow_more_files() -> None:
    """Each session may hold a socket and a journal, and the usual soft limit is 1,024 files."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 65_536 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def warm_up() -> None:
    """Compile every kernel that the usual engine needs here, or load it from the cache."""
    notice = threading.Timer(
        _SLOW_START_S, log.warning, ["Preparing the engine; a first start has to compile it"]
    )
    notice.daemon = True
    notice.start()
    prepare_here(load_scenario("manhattan-100"))
    notice.cancel()
