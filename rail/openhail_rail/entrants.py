"""Running an entrant over a split. Every entrant plays through the tools, as an agent does."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from openhail_rail.episode import RailEpisode
from openhail_rail.errors import EntrantError
from openhail_rail.greedy import greedy_plan
from openhail_rail.pack import Pack
from openhail_rail.plan import PlanJson
from openhail_rail.results import Attempt, EntrantKind, Results, results_path, summarise
from openhail_rail.solutions import load_solutions
from openhail_rail.stored import read_stored, write_stored
from openhail_rail.task import Task
from openhail_rail.views import Json

CONTROLLERS = ("nothing", "greedy", "optimum")


@dataclass(frozen=True)
class Entrant:
    """`play` gets a fresh episode and its reset's metadata, and may return a note."""

    name: str
    kind: EntrantKind
    description: str
    play: Callable[[RailEpisode, Json], str | None]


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


def run_and_store(
    entrant: Entrant,
    pack: Pack,
    split: str,
    folder: Path,
    limit: int | None = None,
    track: Callable[[list[str]], Iterable[str]] = iter,
) -> tuple[Results, Path]:
    """Play a split's first `limit` tasks, and write the results.

    A model's turns cost time and money, so its attempts are saved as they end, and a run that was
    cut short goes on from there. The leaderboard sees only finished runs.
    """
    task_ids = pack.task_ids(split)[:limit]
    if not task_ids:
        raise EntrantError(f"The split {split!r} has no tasks.")
    path = results_path(folder, entrant.name, split)
    unfinished = path.with_suffix(".unfinished")
    attempts = {}
    if unfinished.exists():
        earlier = read_stored(Results, unfinished)
        if earlier.description == entrant.description:
            attempts = {attempt.task_id: attempt for attempt in earlier.attempts}
    folder.mkdir(parents=True, exist_ok=True)
    for task_id in track([task_id for task_id in task_ids if task_id not in attempts]):
        attempts[task_id] = _attempt(entrant, pack, task_id)
        if entrant.kind == "model":
            write_stored(_collect(entrant, split, list(attempts.values())), unfinished)
    results = _collect(entrant, split, [attempts[task_id] for task_id in task_ids])
    write_stored(results, path)
    unfinished.unlink(missing_ok=True)
    return results, path


def _attempt(entrant: Entrant, pack: Pack, task_id: str) -> Attempt:
    episode = RailEpisode(pack)
    note = entrant.play(episode, episode.reset(task_id))
    grade = episode.grade
    reward = grade.reward if grade else 0.0
    return Attempt(task_id=task_id, reward=reward, plan=episode.plan, grade=grade, note=note)


def _collect(entrant: Entrant, split: str, attempts: list[Attempt]) -> Results:
    return Results(
        entrant=entrant.name,
        kind=entrant.kind,
        description=entrant.description,
        split=split,
        standing=summarise(attempts),
        attempts=tuple(attempts),
    )
