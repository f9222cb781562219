"""MCP proper, through its SDK. MCP has no session to lean on, so each call names its episode."""

from importlib.metadata import version
from typing import Any

import mcp.types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from openhail_core.errors import OpenhailError
from openhail_server.agents.episodes import Json
from openhail_server.agents.sessions import AgentSessions
from openhail_server.http.encoding import to_json
from openhail_server.http.errors import report

START = "start_episode"
_HANDLE = {"episode_id": {"type": "string", "description": f"What {START} gave."}}


def _tools(sessions: AgentSessions) -> list[mcp.types.Tool]:
    start = mcp.types.Tool(
        name=START,
        description="Start an episode. Gives the rules, and the episode_id for the other tools. "
        'With result_format "text", they answer in the fewest tokens.',
        input_schema=sessions.reset_schema.json_schema(),
    )
    tools = [start]
    for tool in sessions.environment.tools:
        schema = {key: value for key, value in tool["input_schema"].items() if key != "examples"}
        schema["properties"] = _HANDLE | schema["properties"]
        schema["required"] = [*_HANDLE, *schema.get("required", ())]
        tools.append(mcp.types.Tool(**tool | {"input_schema": schema}))
    return tools


async def _call(sessions: AgentSessions, name: str, arguments: Json) -> Json | str:
    if name == START:
        return (await sessions.start(sessions.check_reset(arguments)))[1]
    names = [tool["name"] for tool in sessions.environment.tools]
    if name not in names:
        raise OpenhailError(f"There is no tool {name[:100]!r}. Use {START}, {', '.join(names)}.")
    episode_id = arguments.pop("episode_id", None)
    if not isinstance(episode_id, str):
        raise OpenhailError(f"{name} needs the episode_id that {START} gives.")
    session = sessions.find(episode_id)
    result = await session.call(name, arguments)
    if result.data is None:
        raise OpenhailError(result.error)
    if session.result_format == "text" and result.text:
        return result.text
    return result.data | result.metadata | {"reward": result.reward, "done": result.done}


def make_manager(sessions: AgentSessions) -> StreamableHTTPSessionManager:
    tools = _tools(sessions)

    async def list_tools(_context: Any, _params: Any) -> mcp.types.ListToolsResult:
        return mcp.types.ListToolsResult(tools=tools)

    async def call_tool(_: Any, call: mcp.types.CallToolRequestParams) -> mcp.types.CallToolResult:
        try:
            answer = await _call(sessions, call.name, dict(call.arguments or {}))
            text = answer if isinstance(answer, str) else to_json(answer).decode()
        except Exception as error:
            answer, text = None, str(report(error))
        return mcp.types.CallToolResult(
            content=[mcp.types.TextContent(type="text", text=text)],
            structured_content=None if isinstance(answer, str) else answer,
            is_error=answer is None,
        )

    server = Server(
        sessions.environment.name,
        version=version("openhail"),
        instructions=f"{sessions.environment.description} Begin with {START}.",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    # The SDK's Host and Origin checks stay off: the server makes its own, for every route.
    return StreamableHTTPSessionManager(
        server,
        json_response=True,
        stateless=True,
        max_request_body_size=sessions.settings.max_message_bytes,
    )
