"""Making a pack: replay each disruption, prove each optimum, and choose the splits."""

import hashlib
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from openhail_core.errors import DataError
from openhail_rail.building.archive import recorded_times, score_dispatchers
from openhail_rail.building.disruptions import Disruption, read_disruptions
from openhail_rail.building.problems import (
    RECOVERY_MIN,
    UnusableError,
    disrupted_problems,
    open_line_problem,
)
from openhail_rail.building.services import LeftOut, Services, read_archive, read_timetable
from openhail_rail.building.timetable import DayType, Timetable, usual_timetables
from openhail_rail.clock import DAY_MIN
from openhail_rail.floor import floor_cost
from openhail_rail.grading import check_plan, grade_plan
from openhail_rail.greedy import greedy_plan
from openhail_rail.line import Line
from openhail_rail.pack import write_pack
from openhail_rail.plan import PlanJson
from openhail_rail.results import Results, summarise, write_results
from openhail_rail.solutions import write_solutions
from openhail_rail.solver import Solution, solve
from openhail_rail.stored import Stored, read_stored, write_stored
from openhail_rail.task import Incident, Problem, Task

MAX_EVAL_TASKS_A_DAY = 2
# A task is hard only if the greedy dispatcher scores below this.
HARD_BELOW_REWARD = 0.6


@dataclass(frozen=True)
class Sources:
    timetable: Path
    disruptions: Path
    archives: Sequence[Path] = ()
    timetable_zone: str = "UTC"


@dataclass(frozen=True)
class Limits:
    """`max_effort` is for each task, in CP-SAT's deterministic seconds."""

    eval_tasks: int = 45
    train_tasks: int = 159
    max_runs: int = 22
    max_effort: float = 1.0


@dataclass(frozen=True)
class Candidate:
    task_id: str
    incident: Incident
    problem: Problem


@dataclass(frozen=True)
class _Solved:
    task: Task
    plan: PlanJson
    greedy_reward: float


@dataclass(frozen=True)
class BuildReport:
    tasks: dict[str, int]
    tasks_proven: int
    disruptions_left_out: dict[str, int]
    tasks_left_out: dict[str, int]
    services_left_out: dict[str, int] = field(default_factory=dict)


class _CachedSolution(Stored):
    solution: Solution


def build_pack(
    line: Line,
    sources: Sources,
    out: Path,
    limits: Limits | None = None,
    cache: Path | None = None,
    track: Callable[[list[Candidate]], Iterable[Candidate]] = iter,
) -> BuildReport:
    """Write a pack and its solutions to `out`. `cache` keeps each solver run for later builds."""
    limits = limits or Limits()
    services_left_out: LeftOut = {}
    timetables = usual_timetables(
        read_timetable(sources.timetable, line, sources.timetable_zone, services_left_out), line
    )
    _require_legal(line, timetables)
    disruptions, disruptions_left_out = read_disruptions(sources.disruptions, line)
    archive: Services = {}
    for path in sources.archives:
        archive.update(read_archive(path, line, services_left_out))
    candidates = []
    for disruption in disruptions:
        try:
            candidates += list(_candidates(line, timetables, archive, disruption, limits))
        except UnusableError as reason:
            disruptions_left_out[str(reason)] += 1
    solved = []
    tasks_left_out: Counter[str] = Counter()
    for candidate in track(candidates):
        try:
            solved.append(_prove(candidate, limits, cache))
        except UnusableError as reason:
            tasks_left_out[str(reason)] += 1
    if not solved:
        reasons = (disruptions_left_out + tasks_left_out).most_common()
        left_out = "; ".join(f"{reason} ({count})" for reason, count in reasons) or "it has no rows"
        raise DataError(
            f"{sources.disruptions} gives no task on {line.published_name}: {left_out}."
        )
    splits = _choose_splits(solved, limits)
    tasks = {split: [item.task for item in items] for split, items in splits.items()}
    write_solutions(out, {s.task.task_id: s.plan for items in splits.values() for s in items})
    write_pack(out, line, tasks)
    _write_dispatchers(out, tasks, archive)
    return BuildReport(
        tasks={split: len(items) for split, items in splits.items()},
        tasks_proven=len(solved),
        disruptions_left_out=dict(disruptions_left_out.most_common()),
        tasks_left_out=dict(tasks_left_out.most_common()),
        services_left_out=dict(Counter(services_left_out.values()).most_common()),
    )


def _require_legal(line: Line, timetables: dict[DayType, Timetable]) -> None:
    for kind, timetable in timetables.items():
        broken = check_plan(open_line_problem(line, timetable, 0, 2 * DAY_MIN), []).broken
        if broken:
            raise DataError(
                f"The {kind} timetable breaks the rules with no disruption, so it does not fit "
                f"the line description. The first of {len(broken)} cases: {broken[0].message}"
            )


def _candidates(
    line: Line,
    timetables: dict[DayType, Timetable],
    archive: Services,
    disruption: Disruption,
    limits: Limits,
) -> Iterator[Candidate]:
    incident, now_min = disruption.incident, disruption.start_min
    timetable = timetables.get(incident.day_type)
    if timetable is None:
        raise UnusableError(f"the timetable has no {incident.day_type}")
    actual = None
    if day := archive.get(date.fromisoformat(incident.date)):
        actual = recorded_times(timetable, day, now_min)
        incident = incident.model_copy(update={"positions": "archive"})
    base = open_line_problem(line, timetable, now_min, disruption.end_min + RECOVERY_MIN, actual)
    if len(base.runs) > limits.max_runs:
        raise UnusableError(f"more than {limits.max_runs} runs in the window")
    for problem in disrupted_problems(base, disruption):
        closure = problem.closures[0]
        name = "-".join((incident.record_id, *closure.ends, closure.effect))
        yield Candidate(name.lower().replace("_", "-"), incident, problem)


def _prove(candidate: Candidate, limits: Limits, cache: Path | None) -> _Solved:
    problem = candidate.problem
    if check_plan(problem, []).legal:
        raise UnusableError("changing nothing is legal")
    solution = _solve_once(problem, limits.max_effort, cache)
    if not solution.optimal:
        raise UnusableError("not proven within the effort limit")
    greedy = greedy_plan(problem)
    if solution.plan is None or solution.cost is None:
        if check_plan(problem, greedy).legal:
            raise RuntimeError(f"The solver misses a legal plan for {candidate.task_id}.")
        raise UnusableError("no legal plan exists")
    task = Task(
        task_id=candidate.task_id,
        incident=candidate.incident,
        problem=problem,
        optimum=solution.cost,
        floor=floor_cost(problem),
    )
    best, rival = grade_plan(task, solution.plan), grade_plan(task, greedy)
    if not best.legal or best.cost != task.optimum or rival.reward > 1 or task.floor > task.optimum:
        raise RuntimeError(f"The solver and the simulator disagree on {task.task_id}.")
    return _Solved(task, solution.plan, rival.reward)


def _solve_once(problem: Problem, max_effort: float, cache: Path | None) -> Solution:
    if cache is None:
        return solve(problem, max_effort)
    key = hashlib.sha256(f"{max_effort}{problem.model_dump_json()}".encode()).hexdigest()
    path = cache / f"{key[:24]}.json"
    if not path.exists():
        write_stored(_CachedSolution(solution=solve(problem, max_effort)), path)
    return read_stored(_CachedSolution, path).solution


def _hardest_first(item: _Solved) -> tuple[bool, int, int]:
    """Rank tasks that rules of thumb fail on by how many trains their optimum changes."""
    return item.greedy_reward >= HARD_BELOW_REWARD, -len(item.plan), -item.task.optimum


def _choose_splits(solved: list[_Solved], limits: Limits) -> dict[str, list[_Solved]]:
    """Take the hardest tasks for `eval`, and draw `train` from the other days."""
    hard: list[_Solved] = []
    eval_days: Counter[str] = Counter()
    for item in sorted(solved, key=_hardest_first):
        day = item.task.incident.date
        if len(hard) < limits.eval_tasks and eval_days[day] < MAX_EVAL_TASKS_A_DAY:
            hard.append(item)
            eval_days[day] += 1
    others = [item for item in solved if item.task.incident.date not in eval_days]
    # Whoever gives an archive wants the tasks that it covers, so those are not left to chance.
    drawn = [s for s in others if s.task.incident.positions == "archive"][: limits.train_tasks]
    rest = [s for s in others if s.task.incident.positions != "archive"]
    drawn += random.Random(0).sample(rest, min(limits.train_tasks - len(drawn), len(rest)))
    return {
        "train": [item for item in solved if any(item is chosen for chosen in drawn)],
        "eval": [item for item in solved if any(item is chosen for chosen in hard)],
    }


def _write_dispatchers(out: Path, splits: dict[str, list[Task]], archive: Services) -> None:
    for split, tasks in splits.items():
        attempts = tuple(
            score_dispatchers(task, archive[date.fromisoformat(task.incident.date)])
            for task in tasks
            if task.incident.positions == "archive"
        )
        if attempts:
            results = Results(
                entrant="dispatchers",
                kind="recorded",
                description="The recorded cancellations, short-turns and delays, as a plan.",
                split=split,
                standing=summarise(attempts),
                attempts=attempts,
            )
            write_results(results, out / "results")
