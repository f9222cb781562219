"""The plan simulator: when each train runs. No train gives way by itself."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from openhail_rail.plan import Change, Plan, unchanged
from openhail_rail.task import MAX_NEEDED_DWELL_MIN, Problem, Run, TrainSet


class Timing(NamedTuple):
    arrival_min: int
    departure_min: int


@dataclass(frozen=True)
class Movement:
    """A run as the plan has it. `times` is keyed by call index, in order; empty if cancelled."""

    run: Run
    change: Change
    times: dict[int, Timing]

    @property
    def origin(self) -> str:
        return self.run.calls[self.change.first].point

    @property
    def destination(self) -> str:
        return self.run.calls[self.change.last].point

    def delay_min(self, index: int) -> int:
        """Return the delay on leaving a call, or on arriving where the run ends."""
        call, timing = self.run.calls[index], self.times[index]
        if index == self.change.last:
            return timing.arrival_min - call.arrival_min
        return timing.departure_min - call.departure_min


class Layover(NamedTuple):
    """A set standing between runs. It came as `arrived_as` and goes on as `leaves_as`."""

    train_set: TrainSet
    station: str
    start_min: int
    end_min: int
    ready_min: int
    arrived_as: str | None
    leaves_as: str | None


@dataclass(frozen=True)
class Traffic:
    """Everything that moves or stands. Each set's last layover has no `leaves_as`."""

    movements: dict[str, Movement]
    layovers: list[Layover]


def simulate_plan(problem: Problem, plan: Plan) -> Traffic:
    movements = {}
    layovers = []
    for train_set in problem.sets:
        station, since_min, ready_min = train_set.station, problem.now_min, train_set.ready_min
        previous = None
        for train in train_set.trains:
            run = problem.by_train[train]
            change = plan.get(train) or unchanged(run)
            times = {} if change.cancel else time_run(problem, run, change, ready_min)
            movement = movements[train] = Movement(run, change, times)
            if change.cancel:
                continue
            if not run.passed:
                leaves_min = times[change.first].departure_min
                layovers.append(
                    Layover(train_set, station, since_min, leaves_min, ready_min, previous, train)
                )
            station, previous = movement.destination, train
            since_min = times[change.last].arrival_min
            ready_min = since_min + problem.line.turn_min
        due_min = train_set.next_run.departure_min if train_set.next_run else ready_min
        layovers.append(
            Layover(
                train_set, station, since_min, max(ready_min, due_min), ready_min, previous, None
            )
        )
    return Traffic({run.train: movements[run.train] for run in problem.runs}, layovers)


def idle_holds(problem: Problem, traffic: Traffic) -> list[tuple[str, str]]:
    """Return the train and the station of each hold without which it would leave no sooner."""
    ready_min = {layover.leaves_as: layover.ready_min for layover in traffic.layovers}
    idle = []
    for train, movement in traffic.movements.items():
        run, change = movement.run, movement.change
        for index in sorted(change.holds):
            without = replace(change, holds=change.holds | {index: 0})
            times = time_run(problem, run, without, ready_min.get(train, problem.now_min))
            if times[index] == movement.times[index]:
                idle.append((train, run.calls[index].point))
    return idle


def time_run(problem: Problem, run: Run, change: Change, ready_min: int) -> dict[int, Timing]:
    """Run one train as early as its timetable, its holds and its set allow."""
    times = {index: Timing(*actual) for index, actual in enumerate(run.passed)}
    arrival_min = run.next_arrival_min
    for index in range(max(change.first, len(run.passed)), change.last):
        call = run.calls[index]
        allowed_min = max(call.departure_min, problem.now_min, change.holds.get(index, 0))
        if arrival_min is None:
            arrival_min = departure_min = max(allowed_min, ready_min)
        else:
            dwell_min = min(call.departure_min - call.arrival_min, MAX_NEEDED_DWELL_MIN)
            departure_min = max(allowed_min, arrival_min + dwell_min)
        times[index] = Timing(arrival_min, departure_min)
        arrival_min = departure_min + run.calls[index + 1].arrival_min - call.departure_min
    assert arrival_min is not None
    times[change.last] = Timing(arrival_min, arrival_min)
    return times
