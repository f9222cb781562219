"""OpenEnv's `/ws`: one session's messages in JSON, answered in order."""

import asyncio
from contextlib import suppress
from typing import Any

from starlette.websockets import WebSocket, WebSocketDisconnect

from openhail_core.errors import OpenhailError, ResetNeededError
from openhail_core.wire import errors
from openhail_server.agents import rpc
from openhail_server.agents.episodes import AgentSession, Json
from openhail_server.agents.messages import STEP, read_json, reply
from openhail_server.agents.sessions import AgentSessions, state_of
from openhail_server.http.decoding import validate
from openhail_server.http.encoding import to_json
from openhail_server.http.errors import report
from openhail_server.runtime import metrics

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


async def serve_socket(sessions: AgentSessions, socket: WebSocket) -> None:
    """Join the session in `?session_id=`, or else open one that ends with the socket."""
    # uvicorn reports a peer that has gone as an OSError, which includes the hang-up's time-out.
    with suppress(OSError, WebSocketDisconnect), metrics.CONNECTIONS.track_inprogress():
        await socket.accept(next(iter(socket.scope["subprotocols"]), None))
        joined = socket.query_params.get("session_id")
        try:
            session = sessions.find(joined) if joined else await sessions.open(lasts=False)
        except OpenhailError as error:
            await socket.send_json(_refusal(error))
            # OpenEnv's clients reconnect unasked if a socket has closed, and would never read why.
            await asyncio.wait_for(socket.receive(), _REFUSED_PATIENCE_S)
            await socket.close()
            return
        try:
            await _answer_messages(sessions, session, socket)
        finally:
            if not joined:
                await sessions.store.remove(session)
        await socket.close()


async def _answer_messages(
    sessions: AgentSessions, session: AgentSession, socket: WebSocket
) -> None:
    async with asyncio.timeout(None) as deadline:

        def disconnect() -> None:
            if not deadline.expired():
                deadline.reschedule(0)

        async def read_ahead() -> None:
            """Notices a client that leaves during a long call, whose session may end with it."""
            while (event := await socket.receive())["type"] == "websocket.receive":
                await unanswered.put(
                    event.pop("bytes", b"") or (event.pop("text", "") or "").encode()
                )
            disconnect()

        unanswered: asyncio.Queue[bytes] = asyncio.Queue(1)
        reading = asyncio.create_task(read_ahead())
        session.attach(disconnect)
        try:
            while True:
                data = await unanswered.get()
                session.touch()
                try:
                    answer = await _answer(
                        sessions, session, await read_json(data, sessions.settings)
                    )
                except Exception as error:
                    answer = _refusal(error)
                if answer is None:
                    return
                await socket.send_text(to_json(answer).decode())
                await asyncio.sleep(0)  # Queued messages must not keep other sessions waiting.
        finally:
            reading.cancel()
            session.detach(disconnect)


async def _answer(sessions: AgentSessions, session: AgentSession, message: Any) -> Json | None:
    kind, data = (message.get("type"), message.get("data")) if type(message) is dict else (None, {})
    if kind == "reset":
        metadata = await session.reset(sessions.check_reset({} if data is None else data))
        return {"type": "observation", "data": reply({}, metadata)}
    if kind == "step":
        action = validate(STEP, {"action": data}, sessions.settings)["action"]
        return {"type": "observation", "data": await sessions.step(session, dict(action))}
    if kind == "state":
        return {"type": "state", "data": state_of(session)}
    if kind == "mcp":
        return {"type": "mcp", "data": await rpc.answer(sessions, data, session)}
    if kind == "close":
        return None
    raise UnknownTypeError("Send an object whose type is reset, step, state, mcp or close.")
