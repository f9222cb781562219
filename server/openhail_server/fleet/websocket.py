"""The WebSocket: one session's calls in msgpack, answered in order.

This is the path of every remote step, so it speaks ASGI directly.
"""

import asyncio
import time
from contextlib import suppress
from typing import Any

from starlette.types import Receive, Scope, Send

from openhail_core.errors import OpenhailError
from openhail_core.wire import PROTOCOL_VERSION, SUBPROTOCOL
from openhail_core.wire.arrays import pack
from openhail_core.wire.errors import (
    ProtocolError,
    SessionLostError,
    UnreadableMessageError,
    pack_error,
)
from openhail_core.wire.polling import BusyPoll
from openhail_server.fleet.calls import SCHEMAS
from openhail_server.fleet.handlers import Call, CallHandler, is_short
from openhail_server.fleet.recovery import open_session
from openhail_server.fleet.session import FleetSession
from openhail_server.http.decoding import check_shape, decode_msgpack, validate
from openhail_server.http.errors import report
from openhail_server.runtime import metrics
from openhail_server.sessions.store import SessionStore
from openhail_server.sessions.threads import in_thread

_OPEN_WITHIN_S = 60
# Calls sent without waiting for replies are already queued, so nothing else would get a turn.
_CALLS_IN_A_ROW = 16
_LONG_MESSAGE_BYTES = 256 * 1024
_TIMERS = {op: metrics.CALL_SECONDS.labels(op) for op in SCHEMAS}


class FleetSocket:
    """The ASGI app of `/v1/ws`, which opens a session, and `/v1/sessions/{id}/ws`."""

    def __init__(self, store: SessionStore) -> None:
        self.store = store

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await receive()
        versions = [name for name in scope["subprotocols"] if name.startswith("openhail.v")]
        # A browser drops a connection on which none of its subprotocols was chosen.
        chosen = SUBPROTOCOL if SUBPROTOCOL in versions else next(iter(versions), None)
        # uvicorn reports a peer that has gone as an OSError.
        with suppress(OSError), metrics.CONNECTIONS.track_inprogress():
            await send({"type": "websocket.accept", "subprotocol": chosen})
            async with asyncio.timeout(_OPEN_WITHIN_S) as deadline:
                connection = Connection(self.store, deadline)
                try:
                    greeting = connection.greet(chosen, scope["path_params"].get("session_id"))
                    await send({"type": "websocket.send", "bytes": pack(greeting)})
                    if "error" not in greeting:
                        await connection.run(receive, send)
                    await send({"type": "websocket.close"})
                finally:
                    connection.leave()


class Connection:
    def __init__(self, store: SessionStore, deadline: asyncio.Timeout) -> None:
        self._store = store
        self._settings = store.settings
        self._deadline = deadline
        self._handler: CallHandler | None = None
        self._is_over = self._is_polling = False
        self._busy_poll = BusyPoll()
        self._loop = asyncio.get_running_loop()

    def greet(self, subprotocol: str | None, session_id: str | None) -> dict[str, Any]:
        try:
            if subprotocol not in (SUBPROTOCOL, None):
                raise ProtocolError(
                    f"The client speaks {subprotocol}, but this server speaks {SUBPROTOCOL}. "
                    "Install the same version of OpenHail at both ends."
                )
            if session_id is not None:
                self._join(self._store.get(session_id, FleetSession))
        except OpenhailError as error:
            return pack_error(report(error))
        settings = self._settings
        return {
            "protocol": PROTOCOL_VERSION,
            "limits": settings.limits,
            "replica": settings.replica,
        }

    def _join(self, session: FleetSession) -> None:
        self._handler = CallHandler(session)
        self._deadline.reschedule(None)
        session.has_had_socket = True
        session.attach(self._disconnect)

    def _disconnect(self) -> None:
        self._deadline.reschedule(0)

    def leave(self) -> None:
        if self._handler:
            self._handler.session.detach(self._disconnect)

    async def run(self, receive: Receive, send: Send) -> None:
        calls = 0
        while not self._is_over:
            event = await receive()
            self._busy_poll.end()
            if event["type"] != "websocket.receive":
                raise ConnectionResetError
            # Taken out, so that a large message is not kept while the client is silent.
            await send(
                {"type": "websocket.send", "bytes": await self._reply(event.pop("bytes", None))}
            )
            self._busy_poll.begin()
            if not self._is_polling:
                self._poll()
            calls += 1
            if calls % _CALLS_IN_A_ROW == 0:
                await asyncio.sleep(0)

    def _poll(self) -> None:
        # With a callback due, the loop looks at all its sockets and does not sleep.
        self._is_polling = self._busy_poll.goes_on()
        if self._is_polling:
            self._loop.call_soon(self._poll)

    async def _reply(self, data: bytes | None) -> bytes:
        call_id = None
        try:
            if data is None:
                raise UnreadableMessageError("Send msgpack in binary frames, not text.")
            is_long = len(data) > _LONG_MESSAGE_BYTES
            if is_long:
                message = await in_thread(decode_msgpack, data, self._settings)
            else:
                message = decode_msgpack(data, self._settings)
            call_id = self._take_id(message)
            op, delta = _take_op(message)
            if is_long:
                call = await in_thread(validate, SCHEMAS[op], message, self._settings)
            else:
                call = validate(SCHEMAS[op], message, self._settings)
            started_s = time.perf_counter()
            reply = await self._answer(call_id, op, call, delta, is_long)
            _TIMERS[op].observe(time.perf_counter() - started_s)
            return reply
        except Exception as error:
            return self._refusal(call_id, error)

    def _refusal(self, call_id: int | None, error: Exception) -> bytes:
        if self._handler and not isinstance(error, OpenhailError):
            self._handler.forget()
        return pack({"id": call_id, **pack_error(report(error))})

    def _take_id(self, message: Any) -> int | None:
        if type(message) is not dict:
            check_shape(message, self._settings)
            raise OpenhailError("The message should be a map with an op.")
        call_id = message.pop("id", None)
        if call_id is not None and type(call_id) is not int:
            raise OpenhailError("id should be a whole number.")
        return call_id

    async def _answer(
        self, call_id: int | None, op: str, call: Call, delta: bool, is_long: bool
    ) -> bytes:
        handler = self._handler
        if op == "open":
            if handler:
                raise OpenhailError("This connection has a session. Use another for a second.")
            self._deadline.reschedule(None)
            try:
                self._join(await open_session(self._store, call, by_socket=True))
            finally:
                if not self._handler:
                    self._deadline.reschedule(self._loop.time() + _OPEN_WITHIN_S)
            handler, op = self._handler, "describe"
        if handler is None:
            if op == "ping":
                return pack({"id": call_id, "result": {}})
            raise SessionLostError("This connection has no session yet. Send `open` first.")
        session = handler.session
        session.touch()
        if op == "close":
            self.leave()
            self._is_over = True
            await self._store.remove(session)
        if op in ("close", "ping"):
            return pack({"id": call_id, "result": {}})
        return await session.run(
            lambda: pack({"id": call_id, "result": handler.answer(op, call, delta)}),
            short=not is_long and is_short(session, op, call),
        )


def _take_op(message: dict[str, Any]) -> tuple[str, bool]:
    op, delta = message.pop("op", None), message.pop("delta", False)
    if type(op) is not str or op not in SCHEMAS:
        raise OpenhailError(f"op should be one of: {', '.join(SCHEMAS)}.")
    if type(delta) is not bool:
        raise OpenhailError("delta should be true or false.")
    return op, delta
