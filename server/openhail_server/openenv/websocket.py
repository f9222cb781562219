"""OpenEnv's `/ws`: one session's messages in JSON, answered in order."""

import asyncio
from contextlib import suppress
from typing import Any

from starlette.websockets import WebSocket, WebSocketDisconnect

from openhail_core.errors import OpenhailError, ResetNeededError
from openhail_core.wire import errors
from openhail_server import metrics
from openhail_server.decoding import validate
from openhail_server.encoding import to_json
from openhail_server.failures import report
from openhail_server.openenv import rpc
from openhail_server.openenv.desk import Desk, state_of
from openhail_server.openenv.episodes import AgentSession, Json
from openhail_server.openenv.messages import STEP, read_json, reply

_REFUSED_PATIENCE_S = 10


class UnknownTypeError(OpenhailError):
    """A message's type is none of OpenEnv's."""


_CODES: dict[type, str] = {
    errors.UnreadableMessageError: "INVALID_JSON",
    UnknownTypeError: "UNKNOWN_TYPE",
    errors.CapacityError: "CAPACITY_REACHED",
    errors.SessionLostError: "SESSION_ERROR",
    errors.ServerFaultError: "EXECUTION_ERROR",
    errors.StorageError: "EXECUTION_ERROR",
    ResetNeededError: "EXECUTION_ERROR",
    OpenhailError: "VALIDATION_ERROR",
}


def _refusal(caught: Exception) -> Json:
    error = report(caught)
    code = next(_CODES[kind] for kind in type(error).__mro__ if kind in _CODES)
    return {"type": "error", "data": {"message": str(error), "code": code}}


async def serve_socket(desk: Desk, socket: WebSocket) -> None:
    """Join the session in `?session_id=`, or else open one that ends with the socket."""
    # uvicorn reports a peer that has gone as an OSError, which includes the hang-up's time-out.
    with suppress(OSError, WebSocketDisconnect), metrics.CONNECTIONS.track_inprogress():
        await socket.accept(next(iter(socket.scope["subprotocols"]), None))
        joined = socket.query_params.get("session_id")
        try:
            session = desk.find(joined) if joined else await desk.open(lasts=False)
        except OpenhailError as error:
            await socket.send_json(_refusal(error))
            # OpenEnv's clients reconnect unasked if a socket has closed, and would never read why.
            await asyncio.wait_for(socket.receive(), _REFUSED_PATIENCE_S)
            await socket.close()
            return
        try:
            await _converse(desk, session, socket)
        finally:
            if not joined:
                await desk.store.remove(session)
        await socket.close()


async def _converse(desk: Desk, session: AgentSession, socket: WebSocket) -> None:
    async with asyncio.timeout(None) as deadline:

        def hang_up() -> None:
            deadline.reschedule(0)

        session.attach(hang_up)
        try:
            while True:
                event = await socket.receive()
                if event["type"] != "websocket.receive":
                    raise WebSocketDisconnect
                session.touch()
                data = event.get("bytes") or (event.get("text") or "").encode()
                try:
                    answer = await _answer(desk, session, await read_json(data, desk.settings))
                except Exception as error:
                    answer = _refusal(error)
                if answer is None:
                    return
                await socket.send_text(to_json(answer).decode())
                await asyncio.sleep(0)  # Queued messages must not keep other sessions waiting.
        finally:
            session.detach(hang_up)


async def _answer(desk: Desk, session: AgentSession, message: Any) -> Json | None:
    kind, data = (message.get("type"), message.get("data")) if type(message) is dict else (None, {})
    if kind == "reset":
        metadata = await session.reset(desk.check_reset({} if data is None else data))
        return {"type": "observation", "data": reply({}, metadata)}
    if kind == "step":
        action = validate(STEP, {"action": data}, desk.settings)["action"]
        return {"type": "observation", "data": await desk.step(session, dict(action))}
    if kind == "state":
        return {"type": "state", "data": state_of(session)}
    if kind == "mcp":
        return {"type": "mcp", "data": await rpc.answer(desk, data, session)}
    if kind == "close":
        return None
    raise UnknownTypeError("Send an object whose type is reset, step, state, mcp or close.")
