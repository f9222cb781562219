"""`/mcp`: sends each request to OpenEnv's JSON-RPC or to MCP's SDK."""

import asyncio
import importlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from openhail_core.wire.errors import UnreadableMessageError
from openhail_server.agents import rpc
from openhail_server.agents.messages import read_json
from openhail_server.agents.sessions import AgentSessions
from openhail_server.http.decoding import read_body
from openhail_server.http.encoding import respond
from openhail_server.http.errors import report
from openhail_server.sessions.threads import in_thread


class McpEndpoint:
    """The SDK takes a second to import, so it is started by the first request that needs it."""

    def __init__(self, sessions: AgentSessions) -> None:
        self._sessions = sessions
        self._sdk: asyncio.Future[ASGIApp] | None = None
        self._running: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            if self._running:
                self._running.cancel()
                await asyncio.wait([self._running])

    async def _run_sdk(self, started: asyncio.Future[ASGIApp]) -> None:
        try:
            tools = await in_thread(importlib.import_module, f"{__package__}.mcp_tools")
            manager = tools.make_manager(self._sessions)
        except Exception as error:
            started.set_exception(error)
            return
        async with manager.run():
            started.set_result(manager.handle_request)
            await asyncio.Event().wait()

    async def answer(self, request: Request) -> Response:
        data = await read_body(request, self._sessions.settings)
        try:
            message = await read_json(data, self._sessions.settings)
        except UnreadableMessageError as error:
            return respond(request, rpc.failure(rpc.PARSE_ERROR, str(report(error))))
        if not rpc.is_for_mcp(message):
            return respond(request, await rpc.answer(self._sessions, message))
        if self._sdk is None:
            self._sdk = asyncio.get_running_loop().create_future()
            self._running = asyncio.create_task(self._run_sdk(self._sdk))
        return _HandedOver(await asyncio.shield(self._sdk), data)


class _HandedOver(Response):
    """Lets another ASGI app answer a request whose body has been read."""

    def __init__(self, app: ASGIApp, data: bytes) -> None:
        super().__init__()
        self._app = app
        self._unread: list[Message] = [{"type": "http.request", "body": data}]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_again() -> Message:
            return self._unread.pop() if self._unread else await receive()

        await self._app(scope, receive_again, send)
