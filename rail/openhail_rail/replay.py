"""A graded plan as data for drawing. Times are minutes after the service day's midnight."""

from itertools import pairwise
from typing import Any

from openhail_rail.grading import Outcome, check_plan, grade_outcome
from openhail_rail.plan import plan_to_json
from openhail_rail.simulation import Movement, idle_holds
from openhail_rail.task import Closure, Problem, Task
from openhail_rail.views import Json, describe_closure, describe_task


def replay_plan(task: Task, entries: Any) -> Json:
    """Grade a plan, and lay out what happened. Raise MalformedPlanError if it cannot be read."""
    problem, line = task.problem, task.problem.line
    outcome = check_plan(problem, entries)
    trains = [_train(problem, outcome, run) for run in outcome.traffic.movements.values()]
    times_min = [problem.window_end_min, *(item.at_min for item in outcome.items)]
    times_min += [rule.end_min for rule in outcome.broken]
    times_min += [time_min for train in trains for time_min, _ in train["path"]]
    times_min += [time_min for train in trains for time_min, _ in train["timetable_path"]]
    return {
        "task": describe_task(task),
        "line": line.model_dump(mode="json"),
        "plan": plan_to_json(problem, outcome.plan),
        "grade": grade_outcome(task, outcome).model_dump(),
        "start_min": min(problem.now_min, *times_min),
        "now_min": problem.now_min,
        "window_end_min": problem.window_end_min,
        "end_min": max(times_min),
        "closures": [
            {
                **closure.model_dump(mode="json"),
                "km": [line.km(end) for end in closure.ends],
                "description": describe_closure(closure),
            }
            for closure in problem.closures
        ],
        "trains": trains,
        "layovers": [
            {
                "set": layover.train_set.name,
                "station": layover.station,
                "km": line.km(layover.station),
                "start_min": layover.start_min,
                "end_min": layover.end_min,
                "arrived_as": layover.arrived_as,
                "leaves_as": layover.leaves_as,
            }
            for layover in outcome.traffic.layovers
        ],
        "broken_rules": [
            {
                **rule._asdict(),
                "trains": list(rule.trains),
                "ends": list(rule.ends),
                "km": [line.km(end) for end in rule.ends],
            }
            for rule in outcome.broken
        ],
        "holds_without_effect": [list(hold) for hold in idle_holds(problem, outcome.traffic)],
        "cost_items": [item._asdict() for item in outcome.items],
    }


def _train(problem: Problem, outcome: Outcome, movement: Movement) -> Json:
    run, change, km = movement.run, movement.change, problem.line.km
    calls = [
        {
            "point": call.point,
            "km": km(call.point),
            "stop": call.stop,
            "scheduled_arrival_min": call.arrival_min,
            "scheduled_departure_min": call.departure_min,
            "arrival_min": movement.times[index].arrival_min if index in movement.times else None,
            "departure_min": movement.times[index][1] if index in movement.times else None,
            "hold_min": change.holds.get(index),
        }
        for index, call in enumerate(run.calls)
    ]
    path = _path([(*timing, km(run.calls[i].point)) for i, timing in movement.times.items()])
    for closure in problem.closures:
        if closure.stranded_train == run.train:
            path = _with_standstill(path, closure)
    return {
        "train": run.train,
        "set": next(s.name for s in problem.sets if run.train in s.trains),
        "direction": 1 if km(run.calls[0].point) < km(run.calls[-1].point) else -1,
        "cancelled": change.cancel,
        "clean": run.train not in outcome.unclean_trains,
        "starts_short_at": movement.origin if change.first > 0 else None,
        "ends_short_at": movement.destination if change.last < len(run.calls) - 1 else None,
        "calls": calls,
        "timetable_path": _path([(c.arrival_min, c.departure_min, km(c.point)) for c in run.calls]),
        "path": path,
    }


def _path(calls: list[tuple[int, int, float]]) -> list[list[float]]:
    return [[time_min, km] for *times_min, km in calls for time_min in sorted(set(times_min))]


def _with_standstill(path: list[list[float]], closure: Closure) -> list[list[float]]:
    """Show a stranded train standing where it was when the closure began."""
    stands_min = closure.end_min - closure.start_min
    for index, ((from_min, from_km), (to_min, to_km)) in enumerate(pairwise(path), start=1):
        if from_min <= closure.start_min < to_min:
            share = (closure.start_min - from_min) / (to_min - from_min - stands_min)
            at_km = round(from_km + share * (to_km - from_km), 3)
            standstill = [[closure.start_min, at_km], [closure.end_min, at_km]]
            return path[:index] + standstill[from_min == closure.start_min :] + path[index:]
    return path
