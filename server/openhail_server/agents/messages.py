"""OpenEnv's messages. The types both validate calls and describe them in OpenAPI."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import Discriminator, Field, Tag, TypeAdapter
from typing_extensions import TypedDict

from openhail_rail import ToolResult
from openhail_server.agents.episodes import Json, ResultFormat
from openhail_server.fleet.calls import strict
from openhail_server.http.decoding import check_shape, decode_json
from openhail_server.http.encoding import to_json
from openhail_server.sessions.threads import in_thread
from openhail_server.settings import Limits

MOST_NAME_CHARACTERS = 255
Name = Annotated[str, Field(max_length=MOST_NAME_CHARACTERS)]
_SHORT_MESSAGE_BYTES = 32 * 1024


@strict
class TaskChoice(TypedDict, total=False):
    episode_id: Name | None
    """A name for the episode. Giving that of an earlier one starts again in its place."""
    task_id: Name | None
    """The task to play."""
    split: Name | None
    """Where `index` and `seed` look: train (the default) or eval."""
    index: int | None
    """The task's place in its split, from 0."""
    seed: Annotated[int, Field(ge=0, lt=2**64)] | None
    """The same seed gives the same episode. With nothing given, one is drawn."""
    result_format: ResultFormat | None
    """How tools answer. text is the shortest, for a model to read; data gives the JSON once; full
    (the default) gives it in each of the places where clients look."""


@strict
class ListToolsAction(TypedDict):
    type: Literal["list_tools"]
    metadata: NotRequired[dict[str, Any]]


@strict
class CallToolAction(TypedDict):
    type: NotRequired[Literal["call_tool"]]
    # Of any length, since trainers send a model's prose here and need a tool's error in return.
    tool_name: str
    arguments: NotRequired[dict[str, Any] | None]
    metadata: NotRequired[dict[str, Any]]


def _action_type(action: Any) -> str:
    lists = isinstance(action, dict) and action.get("type") == "list_tools"
    return "list_tools" if lists else "call_tool"


ToolAction = Annotated[
    Annotated[CallToolAction, Tag("call_tool")] | Annotated[ListToolsAction, Tag("list_tools")],
    Discriminator(_action_type),
]


class EpisodeChoice(TypedDict, total=False):
    episode_id: Name | None
    session_id: Name | None


class ToolStep(EpisodeChoice):
    action: ToolAction


class ToolFailure(TypedDict):
    error_type: Literal["tool_not_found", "invalid_args", "execution_error"]
    message: str


class ToolObservation(TypedDict):
    """A reset gives only metadata; list_tools adds tools; call_tool adds the other three."""

    metadata: dict[str, Any]
    tools: NotRequired[list[dict[str, Any]]]
    tool_name: NotRequired[str]
    result: NotRequired[dict[str, Any]]
    error: NotRequired[ToolFailure | None]


class ToolReply(TypedDict):
    observation: ToolObservation
    reward: float
    done: bool
    metadata: dict[str, Any]


class EpisodeState(TypedDict):
    episode_id: str | None
    step_count: int


STEP = TypeAdapter(ToolStep)
EPISODE_CHOICE = TypeAdapter(EpisodeChoice)


async def read_json(data: bytes, limits: Limits) -> Any:
    """Decode a message within the limits, off the event loop if it is long."""

    def parse() -> Any:
        message = decode_json(data, limits)
        check_shape(message, limits)
        return message

    return parse() if len(data) <= _SHORT_MESSAGE_BYTES else await in_thread(parse)


def reply(
    observation: Json, metadata: Json | None = None, reward: float = 0.0, done: bool = False
) -> Json:
    # Older clients look for the metadata inside the observation, newer ones beside it.
    shown = {"metadata": metadata or {}}
    return {"observation": observation | shown, "reward": reward, "done": done, **shown}


def action_schema() -> Json:
    """Trainers such as verifiers go by the title, OpenEnv's own, to know that there are tools."""
    return TypeAdapter(ToolAction).json_schema() | {"title": "Action", "required": ["type"]}


def tool_output(result: ToolResult, result_format: ResultFormat) -> Json:
    """In full, shape a result as FastMCP does. OpenEnv's clients read only its `data`."""
    if result_format == "text" and result.text:
        return {"data": result.text}
    if result_format != "full":
        return {"data": result.data}
    return {
        "content": [{"type": "text", "text": result.error or to_json(result.data).decode()}],
        "structured_content": result.data,
        "data": result.data,
        "is_error": result.error is not None,
        "meta": {"reward": result.reward, "done": result.done, **result.metadata},
    }


def tool_reply(name: str, result: ToolResult, result_format: ResultFormat) -> Json:
    error = result.error and {"error_type": result.error_type, "message": result.error}
    observation = {"tool_name": name, "result": tool_output(result, result_format), "error": error}
    return reply(observation, result.metadata, result.reward, result.done)
