"""What the train archive adds: where the trains really were, and what the dispatchers did."""

from collections.abc import Mapping

from openhail_rail.building.problems import Times, UnusableError
from openhail_rail.building.services import Event, Stop, number_of, replacements_of
from openhail_rail.building.timetable import Timetable
from openhail_rail.grading import grade_plan
from openhail_rail.plan import Change, plan_to_json, unchanged
from openhail_rail.results import Attempt
from openhail_rail.task import Problem, Run, Task

# Beyond this, a train of the same number is taken to belong to another year's timetable.
_SAME_TIMETABLE_MIN = 5

Day = Mapping[str, list[Stop]]


def _delays(run: Run, day: Day) -> dict[int, tuple[int | None, int | None]]:
    """Return the recorded arrival and departure delays by call; None where it was cancelled.

    A replacement train counts as the run that it replaces.
    """
    delays: dict[int, tuple[int | None, int | None]] = {}
    for stops in _services_of(run, day):
        for stop in stops:
            index = run.index_of.get(stop.station)
            if index is None:
                continue
            arrival, departure = delays.get(index, (None, None))
            if arrival is None and stop.arrival and not stop.arrival.cancelled:
                arrival = _late_min(stop.arrival, run.calls[index].arrival_min)
            if departure is None and stop.departure and not stop.departure.cancelled:
                departure = _late_min(stop.departure, run.calls[index].departure_min)
            delays[index] = arrival, departure
    return dict(sorted(delays.items()))


def _services_of(run: Run, day: Day) -> list[list[Stop]]:
    """Return the services of the run's number that keep its times, and then its replacements."""

    def fits(stop: Stop) -> bool:
        index = run.index_of.get(stop.station)
        off_min = 0 if index is None else stop.scheduled_min[1] - run.calls[index].departure_min
        return abs(off_min) <= _SAME_TIMETABLE_MIN

    def numbered(*numbers: int) -> list[list[Stop]]:
        return [stops for train, stops in day.items() if number_of(train) in numbers]

    same_number = numbered(number_of(run.train))
    fitting = [stops for stops in same_number if all(map(fits, stops))]
    if same_number and not fitting:
        raise UnusableError("the archive has another timetable; give it as the timetable")
    return fitting + numbered(*replacements_of(run.train))


def _late_min(event: Event, due_min: int) -> int:
    return max(event.scheduled_min + event.delay_min - due_min, 0)


def recorded_times(timetable: Timetable, day: Day, now_min: int) -> dict[str, Times]:
    """Time each train by the delays recorded up to now, and carry its last delay on from there.

    Later delays are left out: they are the outcome of the dispatching that a task asks for.
    """
    actual = {}
    for run in timetable.runs:
        delays = _delays(run, day)
        times: Times = []
        delay_min, known = 0, True
        for index, call in enumerate(run.calls):
            on_arrival, on_departure = delays.get(index, (None, None))
            if known and on_arrival is not None and call.arrival_min + on_arrival <= now_min:
                delay_min = max(on_arrival, times[-1][1] + 1 - call.arrival_min if times else 0)
            arrival_min = call.arrival_min + delay_min
            if known and on_departure is not None:
                known = call.departure_min + on_departure < now_min
                waited_min = on_departure if known else now_min - call.departure_min
                floor_min = arrival_min - call.departure_min if known else delay_min
                delay_min = max(waited_min, floor_min)
            times.append((arrival_min, call.departure_min + delay_min))
        times[0] = (times[0][1], times[0][1])
        actual[run.train] = times
    return actual


def score_dispatchers(task: Task, day: Day) -> Attempt:
    """Grade the plan that comes nearest to the record: its cancellations, turns and departures."""
    problem = task.problem
    plan = {run.train: _recorded_change(problem, run, day) for run in problem.runs}
    entries = plan_to_json(problem, plan)
    grade = grade_plan(task, entries)
    return Attempt(task_id=task.task_id, reward=grade.reward, plan=entries, grade=grade)


def _recorded_change(problem: Problem, run: Run, day: Day) -> Change:
    delays = _delays(run, day)
    change = unchanged(run)
    if not delays:
        return change
    left = [index for index, (_, departure) in delays.items() if departure is not None]
    first = 0 if run.passed else min(left, default=change.last)
    # A run that was worked in two pieces counts as its first.
    ended = [index for index in delays if index > first and index not in left]
    last = min(ended, default=change.last)
    if last in delays and delays[last][0] is None:
        last = max((index for index in left if index < last), default=first)
    # A plan turns only where the line allows, so other ends move inwards.
    turns = [i for i, call in enumerate(run.calls) if problem.line.by_code[call.point].can_turn]
    change.first = min(index for index in turns if index >= first)
    change.last = max(index for index in turns if index <= last)
    if run.passed:
        change.last = min(index for index in turns if index >= max(change.last, len(run.passed)))
    elif change.first >= change.last:
        return Change(0, len(run.calls) - 1, cancel=True)
    for index, (_, departure) in delays.items():
        if departure and max(change.first, len(run.passed)) <= index < change.last:
            change.holds[index] = run.calls[index].departure_min + departure
    return change
