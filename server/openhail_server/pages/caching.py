"""Keeps browsers from storing what the pages' API answers, all of which can change."""

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class UncachedApi:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_uncached(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Cache-Control"] = "no-store"
            await send(message)

        is_api = scope["type"] == "http" and scope["path"].startswith("/api/")
        await self.app(scope, receive, send_uncached if is_api else send)
