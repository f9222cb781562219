"""What the parts of the server share, and how an endpoint gets at it."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import Depends
from starlette.requests import HTTPConnection

from openhail_server.sessions.store import SessionStore
from openhail_server.settings import Settings


@dataclass
class Service:
    settings: Settings
    sessions: SessionStore
    token: str | None
    # Entered in order when the server starts, and left when it stops.
    lifespans: list[Callable[[], AbstractAsyncContextManager[Any]]] = field(default_factory=list)
    # Types that endpoints name in `openapi.body`, since they read the body themselves.
    body_types: list[Any] = field(default_factory=list)


async def _service_of(connection: HTTPConnection) -> Service:
    return connection.app.state.service


ServiceDependency = Annotated[Service, Depends(_service_of)]
