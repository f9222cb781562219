"""The tools' answers as compact text for a model. `views.py` gives programs the same as data."""

from openhail_rail.clock import clock
from openhail_rail.grading import Grade, Outcome
from openhail_rail.simulation import Movement
from openhail_rail.task import Call, Problem, Run, Task, TrainSet
from openhail_rail.views import cost_parts, describe_position, describe_task, describe_times


def situation_text(task: Task) -> str:
    """Leave out only what no plan depends on: names, kilometres, the date and the credits."""
    problem, line = task.problem, task.problem.line
    points = ", ".join(
        f"{point.code} {point.kind}" + (f" {point.tracks}" if point.tracks else "")
        for point in line.points
    )
    sections = ", ".join("-".join(section.ends) for section in line.single_track)
    lines = [
        f"{describe_task(task)['description']} The window ends at {clock(problem.window_end_min)}.",
        f"Line, with tracks: {points}",
        f"Single track: {sections or 'none'}",
        "Each set, with its runs in order. * passes without a stop. "
        "A run that shows no position has not started.",
    ]
    for train_set in problem.sets:
        lines.append(_set_text(problem, train_set))
        lines += [_run_text(problem, problem.by_train[train]) for train in train_set.trains]
    return "\n".join(lines)


def _set_text(problem: Problem, train_set: TrainSet) -> str:
    parts = [f"must_end_at {train_set.end_station}"]
    if not any(problem.by_train[train].passed for train in train_set.trains):
        parts.insert(0, f"at {train_set.station}, ready {clock(train_set.ready_min)}")
    if run := train_set.next_run:
        parts.append(f"next_run {run.train} at {clock(run.departure_min)}, {run.stops} stops")
    return f"Set {train_set.name} {', '.join(parts)}"


def _run_text(problem: Problem, run: Run) -> str:
    position = "" if run.next_arrival_min is None else f" ({describe_position(problem, run)})"
    calls = (_call_text(call, call.arrival_min, call.departure_min) for call in run.calls)
    return f"{run.train}{position}: {' '.join(calls)}"


def _call_text(call: Call, arrival_min: int, departure_min: int) -> str:
    return f"{call.point}{' ' if call.stop else '*'}{describe_times(arrival_min, departure_min)}"


def check_text(outcome: Outcome, idle_holds: list[str]) -> str:
    """Give only the times that differ from the timetable, which the model has already read."""
    parts = cost_parts(outcome)
    lines = [
        f"{'Legal' if outcome.legal else 'Not legal'}. Cost {outcome.cost}: delay "
        f"{parts['delay']}, lost stops {parts['lost_stop']}, handed on {parts['handed_on']}.",
    ]
    if outcome.broken:
        lines += ["Broken rules:", *(rule.message for rule in outcome.broken)]
    if idle_holds:
        lines.append(f"Holds without effect: {', '.join(idle_holds)}")
    movements = outcome.traffic.movements.values()
    if changed := [text for run in movements if (text := _movement_text(outcome, run))]:
        lines += ["Changed runs (+ is minutes late; all other times are as timetabled):", *changed]
    handed_on = {item.train: item.cost for item in outcome.items if item.kind == "handed_on"}
    if handed_on:
        lines.append("Handed on: " + ", ".join(f"{t} cost {c}" for t, c in handed_on.items()))
    return "\n".join(lines)


def _movement_text(outcome: Outcome, movement: Movement) -> str | None:
    run, change = movement.run, movement.change
    items = [i for i in outcome.items if i.train == run.train and i.kind != "handed_on"]
    head = f"{run.train} cost {sum(item.cost for item in items)}"
    if change.cancel:
        return f"{head}: cancelled"
    parts = []
    if (change.first, change.last) != (0, len(run.calls) - 1):
        parts.append(f"runs {movement.origin}-{movement.destination}")
    if lost := [item.station for item in items if item.kind == "lost_stop"]:
        parts.append(f"loses {' '.join(lost)}")
    if times := _changed_times(movement):
        parts.append(times)
    return f"{head}: {', '.join(parts)}" if parts else None


def _changed_times(movement: Movement) -> str:
    """A delay is written where it changes, since it stays with a train."""
    words, shown_delay_min = [], 0
    for index, timing in movement.times.items():
        call, delay_min = movement.run.calls[index], movement.delay_min(index)
        starts_or_ends = index in (movement.change.first, movement.change.last)
        if delay_min or (not starts_or_ends and timing.arrival_min != call.arrival_min):
            words.append(_call_text(call, *timing))
            if delay_min != shown_delay_min:
                words.append(f"{delay_min:+}")
                shown_delay_min = delay_min
    return " ".join(words)


def grade_text(grade: Grade, outcome: Outcome) -> str:
    verdict = "Legal" if grade.legal else "Not legal"
    head = f"{verdict}: cost {grade.cost}, optimum {grade.optimum}, reward {grade.reward:.3f}"
    return "\n".join([*(rule.message for rule in outcome.broken), head])
