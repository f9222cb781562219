"""What an agent is shown: a task's summary, the situation, and the report on a plan."""

from collections import Counter
from typing import Any

from openhail_rail.clock import clock
from openhail_rail.grading import Outcome
from openhail_rail.simulation import Movement
from openhail_rail.task import Closure, Problem, Run, Task, TrainSet

Json = dict[str, Any]


def describe_closure(closure: Closure) -> str:
    effect = "is closed" if closure.effect == "closed" else "has one track only"
    stranded = f", with {closure.stranded_train} stranded on it" if closure.stranded_train else ""
    period = f"from {clock(closure.start_min)} to {clock(closure.end_min)}"
    return f"{'-'.join(closure.ends)} {effect} {period}{stranded}"


def describe_task(task: Task) -> Json:
    problem, incident = task.problem, task.incident
    effects = "; ".join(describe_closure(closure) for closure in problem.closures)
    return {
        "task_id": task.task_id,
        "description": f"{incident.cause.capitalize()} at {clock(problem.now_min)}: {effects}.",
        "line": problem.line.name,
        "kind": incident.kind,
        "recorded_on": incident.date,
        "day_type": incident.day_type,
        "now": clock(problem.now_min),
        "window_end": clock(problem.window_end_min),
        "duration_min": incident.duration_min,
        "runs": len(problem.runs),
    }


def describe_situation(task: Task) -> Json:
    problem, line = task.problem, task.problem.line
    set_of = {train: train_set.name for train_set in problem.sets for train in train_set.trains}
    return {
        **describe_task(task),
        "points": [
            {**point.model_dump(exclude_none=True), "can_turn": point.can_turn}
            for point in line.points
        ],
        "single_track": ["-".join(section.ends) for section in line.single_track],
        "closures": [
            {
                "effect": closure.effect,
                "between": list(closure.ends),
                "start": clock(closure.start_min),
                "end": clock(closure.end_min),
                "stranded_train": closure.stranded_train,
            }
            for closure in problem.closures
        ],
        "trains": [
            {
                "train": run.train,
                "set": set_of[run.train],
                "from": run.calls[0].point,
                "to": run.calls[-1].point,
                "under_way": bool(run.passed),
                "position": describe_position(problem, run),
                "stops": [call.point for call in run.calls if call.stop],
                "timetable": {
                    c.point: describe_times(c.arrival_min, c.departure_min) for c in run.calls
                },
            }
            for run in problem.runs
        ],
        "sets": [_describe_set(problem, train_set) for train_set in problem.sets],
        "credits": list(line.credits),
    }


def describe_times(arrival_min: int, departure_min: int) -> str:
    if arrival_min == departure_min:
        return clock(arrival_min)
    return f"{clock(arrival_min)}/{clock(departure_min)}"


def describe_position(problem: Problem, run: Run) -> str:
    if run.next_arrival_min is None:
        return "not started"
    station = run.calls[len(run.passed)].point
    if run.next_arrival_min <= problem.now_min:
        return f"at {station} since {clock(run.next_arrival_min)}"
    stranded = any(closure.stranded_train == run.train for closure in problem.closures)
    state = "stranded" if stranded else "running"
    return f"{state}; reaches {station} at {clock(run.next_arrival_min)}"


def _describe_set(problem: Problem, train_set: TrainSet) -> Json:
    next_run = train_set.next_run
    under_way = any(problem.by_train[train].passed for train in train_set.trains)
    return {
        "set": train_set.name,
        "at": None if under_way else train_set.station,
        "ready": None if under_way else clock(train_set.ready_min),
        "runs": list(train_set.trains),
        "must_end_at": train_set.end_station,
        "next_run": next_run
        and {
            "train": next_run.train,
            "departs": clock(next_run.departure_min),
            "stops": next_run.stops,
        },
    }


def cost_parts(outcome: Outcome) -> dict[str, int]:
    parts = Counter({"delay": 0, "lost_stop": 0, "handed_on": 0})
    for item in outcome.items:
        parts[item.kind] += item.cost
    return dict(parts)


def report_outcome(outcome: Outcome) -> Json:
    return {
        "legal": outcome.legal,
        "cost": outcome.cost,
        "cost_parts": cost_parts(outcome),
        "broken_rules": [
            {
                "rule": rule.rule,
                "trains": list(rule.trains),
                "where": "-".join(dict.fromkeys(rule.ends)),
                "at": clock(rule.start_min),
                "message": rule.message,
            }
            for rule in outcome.broken
        ],
        "trains": [_report_run(outcome, run) for run in outcome.traffic.movements.values()],
        "handed_on": {item.train: item.cost for item in outcome.items if item.kind == "handed_on"},
    }


def _report_run(outcome: Outcome, movement: Movement) -> Json:
    run = movement.run
    items = [item for item in outcome.items if item.train == run.train]
    return {
        "train": run.train,
        "cancelled": movement.change.cancel,
        "clean": run.train not in outcome.unclean_trains,
        "times": {
            run.calls[i].point: describe_times(*timing) for i, timing in movement.times.items()
        },
        "delay_min": {item.station: item.cost for item in items if item.kind == "delay"},
        "lost_stops": [item.station for item in items if item.kind == "lost_stop"],
        "cost": sum(item.cost for item in items),
    }
