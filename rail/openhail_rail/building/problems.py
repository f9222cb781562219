"""Replaying a disruption on a timetable: positions, sets, the window and the closures."""

from collections.abc import Iterator, Mapping
from itertools import combinations, pairwise

from openhail_rail.building.disruptions import Disruption
from openhail_rail.building.timetable import Timetable
from openhail_rail.grading import play_out
from openhail_rail.line import Line, Point
from openhail_rail.rules import passages
from openhail_rail.task import Closure, NextRun, Problem, Run, TrainSet

# The window takes in the runs due to start until this long after the disruption ends.
RECOVERY_MIN = 30

# A run's arrival and departure at each of its calls.
Times = list[tuple[int, int]]


class UnusableError(Exception):
    """This disruption gives no task, for the reason in the message."""


def scheduled_times(run: Run) -> Times:
    return [(call.arrival_min, call.departure_min) for call in run.calls]


def open_line_problem(
    line: Line,
    timetable: Timetable,
    now_min: int,
    window_end_min: int,
    actual: Mapping[str, Times] | None = None,
) -> Problem:
    """Cut a window from a day. Trains run to time before it, except as `actual` has them."""
    runs, sets = {}, []
    for number, chain in enumerate(timetable.chains, start=1):
        station, ready_min, next_run = chain[0].calls[0].point, now_min, None
        inside: list[Run] = []
        for run in chain:
            times = (actual or {}).get(run.train) or scheduled_times(run)
            if inside and times[0][1] < now_min:
                raise UnusableError("the recorded runs do not fit the modelled sets")
            if times[-1][0] <= now_min:
                station, ready_min = run.calls[-1].point, times[-1][0] + line.turn_min
            elif run.calls[0].departure_min < window_end_min:
                inside.append(_position(line, run, times, now_min))
            else:
                next_run = NextRun(
                    train=run.train,
                    departure_min=run.calls[0].departure_min,
                    stops=sum(call.stop for call in run.calls),
                )
                break
        in_the_way = line.by_code[station].kind == "loop" and next_run is not None
        if inside or in_the_way:
            runs.update({run.train: run for run in inside})
            sets.append(
                TrainSet(
                    name=f"S{number}",
                    station=station,
                    ready_min=max(ready_min, now_min),
                    trains=tuple(run.train for run in inside),
                    end_station=inside[-1].calls[-1].point if inside else station,
                    next_run=next_run,
                )
            )
    if not runs:
        raise UnusableError("no train runs in the window")
    return Problem(
        line=line,
        now_min=now_min,
        window_end_min=window_end_min,
        closures=(),
        runs=tuple(runs[run.train] for run in timetable.runs if run.train in runs),
        sets=tuple(sets),
    )


def _position(line: Line, run: Run, times: Times, now_min: int) -> Run:
    """Fix a run's times as far as the first station that it has not left."""
    ahead = next(
        index
        for index, call in enumerate(run.calls)
        if line.by_code[call.point].is_station and times[index][1] >= now_min
    )
    return Run(
        train=run.train,
        calls=run.calls,
        passed=tuple(times[:ahead]),
        next_arrival_min=times[ahead][0] if ahead else None,
    )


def disrupted_problems(base: Problem, disruption: Disruption) -> Iterator[Problem]:
    """Yield one problem for each distinct effect that a fault on the stretch could have."""
    line = base.line
    effects = []
    for low, high in pairwise(line.points):
        if disruption.km[0] <= low.km and high.km <= disruption.km[1]:
            on_single_track = line.is_single((low.km + high.km) / 2)
            if on_single_track or disruption.incident.kind == "collision":
                effects.append((_enclosing(line.stations, low, high), _close))
            else:
                turning = tuple(point for point in line.points if point.can_turn)
                effects.append((_enclosing(turning, low, high), _leave_one_track))
    for ends, effect in dict.fromkeys(effects):
        problem = effect(base, ends, disruption)
        if problem.closures[0].start_min < disruption.end_min:
            yield problem


def _enclosing(points: tuple[Point, ...], low: Point, high: Point) -> tuple[str, str]:
    return next((a.code, b.code) for a, b in pairwise(points) if a.km <= low.km and high.km <= b.km)


def _with(base: Problem, closure: Closure, runs: tuple[Run, ...]) -> Problem:
    return Problem(
        line=base.line,
        now_min=base.now_min,
        window_end_min=base.window_end_min,
        closures=(closure,),
        runs=runs,
        sets=base.sets,
    )


def _close(base: Problem, ends: tuple[str, str], disruption: Disruption) -> Problem:
    """Close a stretch. A train alone on it may be the casualty; any others first run clear."""
    crossing = passages(base, play_out(base, {}).traffic, ends)
    on_it = [p for p in crossing if p.enters_min < base.now_min < p.leaves_min]
    strands = len(on_it) == 1 and disruption.incident.kind in ("broken_down_train", "collision")
    stranded = on_it[0].train if strands else None
    closure = Closure(
        effect="closed",
        ends=ends,
        start_min=max([base.now_min, *(p.leaves_min for p in on_it if not strands)]),
        end_min=disruption.end_min,
        stranded_train=stranded,
    )
    runs = (_strand(run, closure) if run.train == stranded else run for run in base.runs)
    return _with(base, closure, tuple(runs))


def _strand(run: Run, closure: Closure) -> Run:
    def later(time_min: int) -> int:
        stands_min = closure.end_min - closure.start_min
        return time_min + stands_min if time_min > closure.start_min else time_min

    assert run.next_arrival_min is not None
    return Run(
        train=run.train,
        calls=run.calls,
        passed=tuple((later(arrival), later(departure)) for arrival, departure in run.passed),
        next_arrival_min=later(run.next_arrival_min),
    )


def _leave_one_track(base: Problem, ends: tuple[str, str], disruption: Disruption) -> Problem:
    """Work a stretch as single track, once the opposing trains on it can have parted."""
    crossing = passages(base, play_out(base, {}).traffic, ends)
    entered = [passage for passage in crossing if passage.enters_min < base.now_min]
    parted_min = [
        min(a.leaves_min, b.leaves_min) for a, b in combinations(entered, 2) if a.rising != b.rising
    ]
    closure = Closure(
        effect="one_track",
        ends=ends,
        start_min=max([base.now_min, *parted_min]),
        end_min=disruption.end_min,
    )
    return _with(base, closure, base.runs)
