"""Puts the server's parts together."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline

from openhail_server.agents import endpoints as agents
from openhail_server.fleet import endpoints as fleet
from openhail_server.http import health
from openhail_server.http.access import AccessControl, choose_token, split_names
from openhail_server.http.errors import handle_errors
from openhail_server.http.middleware import AnswerWhenCancelled, ForwardedScheme
from openhail_server.http.openapi import complete_openapi
from openhail_server.pages import files as page_files
from openhail_server.pages import live, rail_api, results_api, runs
from openhail_server.service import Service
from openhail_server.sessions.store import SessionStore
from openhail_server.settings import Settings

log = logging.getLogger(__name__)

# Each adds its endpoints and lifespans. Endpoints are matched in this order.
PARTS: list[Callable[[FastAPI, Service], None]] = [
    fleet.install,
    health.install,
    agents.install,
    live.install,
    runs.install,
    results_api.install,
    rail_api.install,
    page_files.install,
]

DESCRIPTION = """
Sessions of an electric ride-hailing simulation. Open one, reset it, and step it until it ends.

Bodies and replies are JSON, or msgpack with `Content-Type` and `Accept: application/msgpack`.
The WebSocket at `/v1/ws` takes the same calls in msgpack, faster; see `docs/reference/protocol.md`.
"""


def create_app(settings: Settings) -> FastAPI:
    service = Service(settings, SessionStore(settings), choose_token(settings))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for part in service.lifespans:
                await stack.enter_async_context(part())
            if folder := settings.journal_folder:
                log.info("Found %d sessions in %s", len(service.sessions), folder)
            stack.callback(asyncio.create_task(service.sessions.reap_forever()).cancel)
            yield

    app = FastAPIOffline(
        title="OpenHail",
        version=version("openhail"),
        description=DESCRIPTION,
        lifespan=lifespan,
        docs_url=None,  # It is one of the pages.
        redoc_url=None,  # Its page loads a logo from another host.
    )
    app.state.service = service
    for install in PARTS:
        install(app, service)
    handle_errors(app)
    complete_openapi(app, service)
    app.add_middleware(AccessControl, settings=settings, token=service.token)
    app.add_middleware(ForwardedScheme)
    app.add_middleware(AnswerWhenCancelled)
    if origins := split_names(settings.allowed_origins):
        app.add_middleware(
            CORSMiddleware, allow_origins=origins, allow_methods=["*"], allow_headers=["*"]
        )
    return app
