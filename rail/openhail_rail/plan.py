"""Reading a plan as an agent writes it."""

import json
import reprlib
from dataclasses import dataclass, field
from typing import Any

from openhail_rail.clock import clock, parse_clock
from openhail_rail.errors import MalformedPlanError
from openhail_rail.task import Problem, Run

MAX_PLAN_CHARACTERS = 100_000
_KEYS = ("train", "from", "to", "hold", "cancel")
_show = reprlib.repr

PlanJson = list[dict[str, Any]]


@dataclass
class Change:
    """What a plan does to one run. `first`, `last` and the keys of `holds` index its calls."""

    first: int
    last: int
    cancel: bool = False
    holds: dict[int, int] = field(default_factory=dict)


Plan = dict[str, Change]


def unchanged(run: Run) -> Change:
    return Change(0, len(run.calls) - 1)


def parse_plan(problem: Problem, entries: Any) -> Plan:
    """Read a list of entries, or its JSON text. Raise MalformedPlanError naming the entry."""
    if isinstance(entries, str):
        entries = _decode(entries)
    if not isinstance(entries, list | tuple):
        raise MalformedPlanError(
            f"A plan is a list with one entry for each train that changes, not {_show(entries)}. "
            "An empty list changes nothing."
        )
    plan: Plan = {}
    for number, entry in enumerate(entries, start=1):
        label = f"Plan entry {number}"
        try:
            run = _find_run(problem, entry)
            label += f" (train {run.train})"
            if run.train in plan:
                raise MalformedPlanError("the train is listed twice. Put its changes in one entry.")
            plan[run.train] = _read_change(problem, run, entry)
        except MalformedPlanError as error:
            raise MalformedPlanError(f"{label}: {error}") from None
    return plan


def plan_to_json(problem: Problem, plan: Plan) -> PlanJson:
    """Write a plan in its standard spelling, leaving out the trains that do not change."""
    entries = []
    for run in problem.runs:
        change = plan.get(run.train)
        if change is None or change == unchanged(run):
            continue
        entry: dict[str, Any] = {"train": run.train}
        if change.cancel:
            entry["cancel"] = True
        if change.first > 0:
            entry["from"] = run.calls[change.first].point
        if change.last < len(run.calls) - 1:
            entry["to"] = run.calls[change.last].point
        if change.holds:
            entry["hold"] = {run.calls[i].point: clock(t) for i, t in sorted(change.holds.items())}
        entries.append(entry)
    return entries


def _decode(text: str) -> Any:
    if len(text) > MAX_PLAN_CHARACTERS:
        raise MalformedPlanError(f"A plan may have at most {MAX_PLAN_CHARACTERS:,} characters.")
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise MalformedPlanError(f"The plan is not valid JSON: {error}") from None


def _find_run(problem: Problem, entry: Any) -> Run:
    if not isinstance(entry, dict) or "train" not in entry:
        raise MalformedPlanError(f'expected an object with the key "train", not {_show(entry)}.')
    train = entry["train"]
    run = problem.by_train.get(str(train).strip()) if isinstance(train, str | int) else None
    if run is None:
        raise MalformedPlanError(
            f"there is no train {_show(train)} in this window. "
            f"The trains are {', '.join(problem.by_train)}."
        )
    return run


def _read_change(problem: Problem, run: Run, entry: dict[Any, Any]) -> Change:
    for key in entry:
        if key not in _KEYS:
            raise MalformedPlanError(f"unknown key {_show(key)}. The keys are {', '.join(_KEYS)}.")
    # Models that fill in a schema send null for the keys they do not use.
    given = {key: value for key, value in entry.items() if value is not None}
    change = unchanged(run)
    change.cancel = given.get("cancel", False)
    if not isinstance(change.cancel, bool):
        raise MalformedPlanError(f'"cancel" is true or false, not {_show(change.cancel)}.')
    if change.cancel and any(given.get(key) for key in ("from", "to", "hold")):
        raise MalformedPlanError('a cancelled train takes no "from", "to" or "hold".')
    if "from" in given:
        change.first = _turning_call(problem, run, given["from"], "from")
    if "to" in given:
        change.last = _turning_call(problem, run, given["to"], "to")
    if run.passed and (change.cancel or change.first > 0):
        raise MalformedPlanError(
            f"it has already left {run.calls[0].point}, so it cannot be cancelled or start "
            'elsewhere. It can be held, or end early with "to".'
        )
    first, last = run.calls[change.first].point, run.calls[change.last].point
    if change.first >= change.last:
        raise MalformedPlanError(f"it must end beyond where it starts, not run {first} to {last}.")
    if change.last < len(run.passed):
        raise MalformedPlanError(f"it has already left {last}, so it cannot end there.")
    change.holds = _read_holds(problem, run, change, given.get("hold", {}))
    return change


def _read_holds(problem: Problem, run: Run, change: Change, given: Any) -> dict[int, int]:
    if not isinstance(given, dict):
        raise MalformedPlanError(
            f'"hold" maps stations to times, as in {{"GK": "08:36"}}; {_show(given)} does not.'
        )
    holds = {}
    for station, text in given.items():
        index = _station_call(problem, run, station, "hold")
        code = run.calls[index].point
        if index < len(run.passed):
            raise MalformedPlanError(f"it has already left {code}, so it cannot be held there.")
        if not change.first <= index < change.last:
            raise MalformedPlanError(f"it does not depart from {code}, so it cannot be held there.")
        if index in holds:
            raise MalformedPlanError(f"it is held at {code} twice.")
        time_min = parse_clock(text, problem.now_min) if isinstance(text, str) else None
        if time_min is None:
            raise MalformedPlanError(
                f'the hold at {code} must be a time in whole minutes, "HH:MM", not {_show(text)}.'
            )
        holds[index] = time_min
    return holds


def _station_call(problem: Problem, run: Run, name: Any, key: str) -> int:
    wanted = name.strip().casefold() if isinstance(name, str) else None
    on_the_way = [point for point in problem.line.stations if point.code in run.index_of]
    for station in on_the_way:
        if wanted in (station.code.casefold(), station.name.casefold()):
            return run.index_of[station.code]
    raise MalformedPlanError(
        f'"{key}" names {_show(name)}, which is not one of the stations on its way: '
        f"{', '.join(station.code for station in on_the_way)}."
    )


def _turning_call(problem: Problem, run: Run, name: Any, key: str) -> int:
    index = _station_call(problem, run, name, key)
    code = run.calls[index].point
    if not problem.line.by_code[code].can_turn:
        allowed = ", ".join(point.code for point in problem.line.points if point.can_turn)
        raise MalformedPlanError(f'"{key}" names {code}, but trains turn only at {allowed}.')
    return index
