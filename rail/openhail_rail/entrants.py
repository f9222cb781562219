"""Who plays the tasks. Every entrant plays through the tools, as an agent does."""

from collections.abc import Callable
from dataclasses import dataclass

from openhail_rail.episode import RailEpisode
from openhail_rail.errors import EntrantError
from openhail_rail.greedy import greedy_plan
from openhail_rail.pack import Pack
from openhail_rail.plan import PlanJson
from openhail_rail.results import EntrantKind
from openhail_rail.solutions import load_solutions
from openhail_rail.task import Task
from openhail_rail.transcripts import Transcript
from openhail_rail.views import Json

CONTROLLERS = ("nothing", "greedy", "optimum")


@dataclass(frozen=True)
class Entrant:
    """`play` gets a fresh episode and its reset's metadata, and may return a note or transcript."""

    name: str
    kind: EntrantKind
    description: str
    play: Callable[[RailEpisode, Json], Transcript | str | None]


def _submitting(planner: Callable[[Task], PlanJson]) -> Callable[[RailEpisode, Json], str | None]:
    return lambda episode, _: (
        episode.call_tool("submit_plan", {"plan": planner(episode.task)}).error
    )


def built_in_entrant(name: str, pack: Pack) -> Entrant:
    if name == "nothing":
        return Entrant(name, "baseline", "Changes nothing.", _submitting(lambda task: []))
    if name == "greedy":
        description = "Turns back trains that would wait long, then settles conflicts one by one."
        return Entrant(name, "baseline", description, _submitting(lambda t: greedy_plan(t.problem)))
    if name == "optimum":
        plans = load_solutions(pack.folder)
        description = "The plans that CP-SAT proved cheapest."
        return Entrant(name, "optimum", description, _submitting(lambda task: plans[task.task_id]))
    raise EntrantError(f"There is no controller {name!r}; use one of {', '.join(CONTROLLERS)}.")
