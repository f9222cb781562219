"""`rail_ops`: graded dispatch tasks."""

from functools import cache
from pathlib import Path

from openhail_rail import Pack, RailEpisode, ToolResult, load_pack, tool_definitions
from openhail_server.agents.episodes import AgentSession, Environment, Json
from openhail_server.agents.messages import TaskChoice
from openhail_server.settings import Settings

_SESSION_BYTES = 50_000


@cache
def served_pack(folder: Path | None) -> Pack:
    return load_pack(folder)


class RailSession(AgentSession):
    kind = "rail"

    def __init__(self, settings: Settings) -> None:
        super().__init__(_SESSION_BYTES)
        self._pack_folder = settings.rail_pack

    def _begin(self, options: Json) -> Json:
        episode = RailEpisode(served_pack(self._pack_folder))
        metadata = episode.reset(**options)
        self._episode = episode
        return metadata

    def _call(self, name: str, arguments: Json) -> ToolResult:
        return self._episode.call_tool(name, arguments)

    def _save(self) -> Json:
        return self._episode.state()

    def _load(self, saved: Json) -> None:
        self._episode = RailEpisode(served_pack(self._pack_folder))
        self._episode.restore(saved)


def rail_environment(settings: Settings) -> Environment:
    if settings.rail_pack:
        served_pack(settings.rail_pack)  # A folder that holds no pack stops the server's start.

    @cache
    def tasks() -> dict[str, list[Json]]:
        pack = served_pack(settings.rail_pack)
        return {split: pack.views(split) for split in pack.splits}

    tools = tool_definitions()
    for tool in tools:
        schema = tool["input_schema"]
        schema["examples"] = [{"plan": []} if "plan" in schema["properties"] else {}]

    return Environment(
        name="rail_ops",
        description="Hold, short-turn and cancel trains after a disruption on a partly "
        "single-track line. One submitted plan is graded against the proven optimum.",
        reset_type=TaskChoice,
        tools=tools,
        session_type=RailSession,
        new_session=lambda: RailSession(settings),
        tasks=tasks,
    )
