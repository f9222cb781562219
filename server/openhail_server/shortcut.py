"""A way for a WebSocket app to answer a message in the callback that receives it.

Through ASGI, a message pauses the socket, goes into a queue, and wakes a task under a dozen layers
of middleware, which is 5–10% of a remote step. On another ASGI server the app works as usual.
"""

import asyncio
from collections.abc import Callable
from typing import Any

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame
from websockets.http11 import Request
from websockets.protocol import State

from openhail_core.wire.polling import Vigil

EXTENSION = "openhail.shortcut"


class Shortcut:
    """The app sets `answer` while it waits. If that returns None, the message takes ASGI's way."""

    answer: Callable[[Any], bytes | None] | None = None


class ShortcutProtocol(WebSocketsSansIOProtocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._shortcut = Shortcut()
        self._has_had_turn = self._is_polling = False
        self._vigil = Vigil()

    def handle_connect(self, event: Request) -> None:
        super().handle_connect(event)
        if hasattr(self, "scope"):
            self.scope["extensions"][EXTENSION] = self._shortcut  # type: ignore[assignment]

    def data_received(self, data: bytes) -> None:
        self._has_had_turn = False
        self._vigil.end()
        super().data_received(data)

    def handle_bytes(self, event: Frame) -> None:
        answer = self._shortcut.answer
        # Messages sent ahead, or to a client that is not reading, queue up and meet back-pressure.
        is_next = not self._has_had_turn and self.queue.empty() and self.writable.is_set()
        self._has_had_turn = True
        if answer and is_next and event.fin and self.conn.state is State.OPEN:
            reply = answer(event.data)
            if reply is not None:
                self.conn.send_binary(reply)
                self.transport.write(b"".join(self.conn.data_to_send()))
                self._vigil.begin()
                if not self._is_polling:
                    self._poll()
                return
        super().handle_bytes(event)

    def _poll(self) -> None:
        # With a callback due, the loop looks at all its sockets and does not sleep.
        self._is_polling = self._vigil.goes_on()
        if self._is_polling:
            self.loop.call_soon(self._poll)
