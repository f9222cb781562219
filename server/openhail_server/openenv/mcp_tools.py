"""MCP proper, through its SDK. MCP has no session to lean on, so each call names its episode."""

from importlib.metadata import version
from typing import Any

import mcp.types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from openhail_core.errors import OpenhailError
from openhail_server.encoding import to_json
from openhail_server.failures import report
from openhail_server.openenv.desk import Desk
from openhail_server.openenv.episodes import Json

START = "start_episode"
_HANDLE = {"episode_id": {"type": "string", "description": f"What {START} gave."}}


def _tools(desk: Desk) -> list[mcp.types.Tool]:
    start = mcp.types.Tool(
        name=START,
        description="Start an episode. Gives the rules, and the episode_id for the other tools.",
        input_schema=desk.reset_schema.json_schema(),
    )
    tools = [start]
    for tool in desk.environment.tools:
        schema = {key: value for key, value in tool["input_schema"].items() if key != "examples"}
        schema["properties"] = _HANDLE | schema["properties"]
        schema["required"] = [*_HANDLE, *schema.get("required", ())]
        tools.append(mcp.types.Tool(**tool | {"input_schema": schema}))
    return tools


async def _call(desk: Desk, name: str, arguments: Json) -> Json:
    if name == START:
        return (await desk.start(desk.check_reset(arguments)))[1]
    names = [tool["name"] for tool in desk.environment.tools]
    if name not in names:
        raise OpenhailError(f"There is no tool {name[:100]!r}. Use {START}, {', '.join(names)}.")
    episode_id = arguments.pop("episode_id", None)
    if not isinstance(episode_id, str):
        raise OpenhailError(f"{name} needs the episode_id that {START} gives.")
    result = await desk.find(episode_id).call(name, arguments)
    if result.data is None:
        raise OpenhailError(result.error)
    return result.data | result.metadata | {"reward": result.reward, "done": result.done}


def make_manager(desk: Desk) -> StreamableHTTPSessionManager:
    tools = _tools(desk)

    async def list_tools(_context: Any, _params: Any) -> mcp.types.ListToolsResult:
        return mcp.types.ListToolsResult(tools=tools)

    async def call_tool(_: Any, call: mcp.types.CallToolRequestParams) -> mcp.types.CallToolResult:
        try:
            data = await _call(desk, call.name, dict(call.arguments or {}))
            text = to_json(data).decode()
        except Exception as error:
            data, text = None, str(report(error))
        return mcp.types.CallToolResult(
            content=[mcp.types.TextContent(type="text", text=text)],
            structured_content=data,
            is_error=data is None,
        )

    server = Server(
        desk.environment.name,
        version=version("openhail"),
        instructions=f"{desk.environment.description} Begin with {START}.",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    # The SDK's Host and Origin checks stay off: the server makes its own, for every route.
    return StreamableHTTPSessionManager(
        server,
        json_response=True,
        stateless=True,
        max_request_body_size=desk.settings.max_message_bytes,
    )
