"""OpenEnv's own JSON-RPC calls, which share `/mcp` with MCP and which MCP's SDK would refuse."""

from typing import Any

from openhail_core.errors import OpenhailError
from openhail_core.wire.errors import CapacityError, ServerFaultError
from openhail_server.agents.episodes import AgentSession, Json
from openhail_server.agents.messages import MOST_NAME_CHARACTERS, STEP, tool_output
from openhail_server.agents.sessions import AgentSessions
from openhail_server.http.decoding import validate
from openhail_server.http.errors import report

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
SERVER_ERROR = -32000
_CODES = {CapacityError: SERVER_ERROR, ServerFaultError: INTERNAL_ERROR}
_METHODS = ("openenv/session/create", "openenv/session/close", "tools/list", "tools/call")


def failure(code: int, message: str, call_id: Any = None, data: Json | None = None) -> Json:
    error = {"code": code, "message": message, "data": data}
    return {"jsonrpc": "2.0", "id": call_id, "error": error}


def _is_call(message: Any) -> bool:
    return (
        isinstance(message, dict)
        and isinstance(message.get("method"), str)
        and isinstance(message.get("params") or {}, dict)
        and type(message.get("id")) in (int, str, type(None))
    )


def is_for_mcp(message: Any) -> bool:
    """OpenEnv's validator expects status 200 for what is no call at all, so that stays here."""
    return (
        _is_call(message)
        and not message["method"].startswith("openenv/")
        and "session_id" not in (message.get("params") or {})
    )


async def answer(sessions: AgentSessions, message: Any, own: AgentSession | None = None) -> Json:
    """Answer a call; on a socket, for its `own` session."""
    if not _is_call(message):
        return failure(INVALID_REQUEST, "Send a JSON-RPC 2.0 object with a method.")
    call_id, method, params = message.get("id"), message["method"], message.get("params") or {}
    if method not in _METHODS:
        return failure(
            METHOD_NOT_FOUND, f"method should be one of: {', '.join(_METHODS)}.", call_id
        )
    try:
        result: Json
        if method == "openenv/session/create":
            result = {"session_id": (own or await sessions.open()).id}
        elif method == "tools/list":
            tools = sessions.environment.tools
            result = {"tools": [tool | {"inputSchema": tool["input_schema"]} for tool in tools]}
        elif method == "openenv/session/close":
            session = _session(sessions, params)
            await sessions.store.remove(session)
            result = {"session_id": session.id, "closed": True}
        else:
            action = {"tool_name": params.get("name"), "arguments": params.get("arguments")}
            validate(STEP, {"action": action}, sessions.settings)
            session = own or _session(sessions, params)
            outcome = await session.call(
                params["name"][:MOST_NAME_CHARACTERS], params.get("arguments") or {}
            )
            if outcome.error:  # MCPToolClient raises only for an error at this level.
                code = SERVER_ERROR if outcome.error_type == "execution_error" else INVALID_PARAMS
                return failure(code, outcome.error, call_id, {"error_type": outcome.error_type})
            result = tool_output(outcome, session.result_format)
    except Exception as caught:
        error = report(caught)
        code = _CODES.get(type(error), INVALID_PARAMS)
        return failure(code, str(error), call_id, {"code": error.code})
    return {"jsonrpc": "2.0", "id": call_id, "result": result}


def _session(sessions: AgentSessions, params: Json) -> AgentSession:
    if not isinstance(params.get("session_id"), str):
        raise OpenhailError("params.session_id should be what openenv/session/create gave.")
    return sessions.find(params["session_id"])
