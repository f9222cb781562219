"""What holds for every HTTP request, whichever endpoint answers it."""

import asyncio

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from openhail_core.wire.errors import ServerStoppingError
from openhail_server.http.encoding import refuse
from openhail_server.http.errors import report


class ForwardedScheme:
    """Believes any proxy that says it took the request over TLS, so that redirects keep to https.

    uvicorn believes only proxies on loopback. A false claim affects nobody but its sender.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (b"x-forwarded-proto", b"https") in scope["headers"]:
            scope["scheme"] = "https"
        await self.app(scope, receive, send)


class AnswerWhenCancelled:
    """Gives the error shape to a request that uvicorn cancels as it shuts down."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        has_answered = False

        async def note_and_send(message: Message) -> None:
            nonlocal has_answered
            has_answered = True
            await send(message)

        try:
            await self.app(scope, receive, note_and_send)
        except asyncio.CancelledError:
            if not has_answered:
                error = ServerStoppingError(
                    "The server is stopping, and the call may have been applied. "
                    "Repeat it, with the same number, once the server is back."
                )
                await refuse(HTTPConnection(scope), report(error))(scope, receive, send)
            raise
