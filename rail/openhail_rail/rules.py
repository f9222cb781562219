"""The rules, checked against simulated traffic."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import NamedTuple

from openhail_rail.clock import clock
from openhail_rail.simulation import Traffic
from openhail_rail.task import MAX_DELAY_MIN, Problem


class BrokenRule(NamedTuple):
    """`trains` are left unclean, in their order of coming. `ends` are equal at a station."""

    rule: str
    trains: tuple[str, ...]
    ends: tuple[str, str]
    start_min: int
    end_min: int
    message: str


class Passage(NamedTuple):
    """A train's time on a stretch. It is `settled` when no plan can change it."""

    enters_min: int
    leaves_min: int
    train: str
    rising: bool
    settled: bool

    def __str__(self) -> str:
        return f"{self.train} ({clock(self.enters_min)}-{clock(self.leaves_min)})"


class _Stay(NamedTuple):
    start_min: int
    end_min: int
    label: str
    train: str | None


def broken_rules(problem: Problem, traffic: Traffic) -> list[BrokenRule]:
    """Return every broken rule, earliest first."""
    checks = (_closures, _single_track, _headway, _station_tracks, _set_positions, _lateness)
    broken = [rule for check in checks for rule in check(problem, traffic)]
    return sorted(broken, key=lambda rule: rule.start_min)


def passages(problem: Problem, traffic: Traffic, ends: tuple[str, str]) -> list[Passage]:
    """Return the trains that cross the stretch between two points, in order of entry."""
    found = []
    for train, movement in traffic.movements.items():
        low, high = (movement.run.index_of.get(end, -1) for end in ends)
        if low in movement.times and high in movement.times:
            entry, exit_ = min(low, high), max(low, high)
            found.append(
                Passage(
                    movement.times[entry].departure_min,
                    movement.times[exit_].arrival_min,
                    train,
                    rising=low < high,
                    settled=exit_ <= len(movement.run.passed),
                )
            )
    return sorted(found)


def _closures(problem: Problem, traffic: Traffic) -> Iterator[BrokenRule]:
    for closure in problem.closures:
        stretch = "-".join(closure.ends)
        period = f"from {clock(closure.start_min)} to {clock(closure.end_min)}"
        crossing = passages(problem, traffic, closure.ends)
        if closure.effect == "one_track":
            for first, second, start_min, end_min in _meetings(crossing):
                start_min = max(start_min, closure.start_min)
                end_min = min(end_min, closure.end_min)
                if start_min < end_min:
                    message = f"{first} and {second} meet on {stretch}, one track only {period}."
                    trains = (first.train, second.train)
                    yield BrokenRule(
                        "single_track", trains, closure.ends, start_min, end_min, message
                    )
            continue
        for passage in crossing:
            start_min = max(passage.enters_min, closure.start_min)
            end_min = min(passage.leaves_min, closure.end_min)
            if start_min < end_min and passage.train != closure.stranded_train:
                message = f"{passage} is on {stretch}, which is closed {period}."
                yield BrokenRule(
                    "closure", (passage.train,), closure.ends, start_min, end_min, message
                )


def _meetings(crossing: list[Passage]) -> Iterator[tuple[Passage, Passage, int, int]]:
    for first, second in combinations(crossing, 2):
        meet = first.rising != second.rising and second.enters_min < first.leaves_min
        if meet and not (first.settled and second.settled):
            yield first, second, second.enters_min, min(first.leaves_min, second.leaves_min)


def _single_track(problem: Problem, traffic: Traffic) -> Iterator[BrokenRule]:
    for section in problem.line.single_track:
        for first, second, *period in _meetings(passages(problem, traffic, section.ends)):
            message = f"{first} and {second} meet on the single track {'-'.join(section.ends)}."
            trains = (first.train, second.train)
            yield BrokenRule("single_track", trains, section.ends, period[0], period[1], message)


def _headway(problem: Problem, traffic: Traffic) -> Iterator[BrokenRule]:
    headway_min = problem.line.headway_min
    for low, high in pairwise(problem.line.stations):
        ends = (low.code, high.code)
        for ahead, behind in combinations(passages(problem, traffic, ends), 2):
            if ahead.rising != behind.rising or (ahead.settled and behind.settled):
                continue
            gap_min = min(
                behind.enters_min - ahead.enters_min, behind.leaves_min - ahead.leaves_min
            )
            if gap_min < headway_min:
                origin, target = ends if ahead.rising else ends[::-1]
                message = (
                    f"{behind} must stay {headway_min} minutes behind {ahead} "
                    f"from {origin} to {target}."
                )
                trains = (ahead.train, behind.train)
                yield BrokenRule(
                    "headway", trains, ends, behind.enters_min, behind.leaves_min, message
                )


def _stays(problem: Problem, traffic: Traffic) -> dict[tuple[str, bool | None], list[_Stay]]:
    """Group stays by the tracks they share: a station's, or at a two-track halt one direction's."""
    line = problem.line
    stays = defaultdict(list)
    for train, movement in traffic.movements.items():
        rising = line.km(movement.origin) < line.km(movement.destination)
        for index in list(movement.times)[1:-1]:
            point = line.by_code[movement.run.calls[index].point]
            if point.is_station:
                side = rising if point.kind == "halt" and point.tracks == 2 else None
                stays[point.code, side].append(_Stay(*movement.times[index], train, train))
    for layover in traffic.layovers:
        if line.by_code[layover.station].kind != "terminal":
            blamed = layover.arrived_as or layover.leaves_as
            label = f"set {layover.train_set.name}" + (f" ({blamed})" if blamed else "")
            stay = _Stay(layover.start_min, layover.end_min, label, blamed)
            stays[layover.station, None].append(stay)
    return stays


def _station_tracks(problem: Problem, traffic: Traffic) -> Iterator[BrokenRule]:
    for (code, side), stays in _stays(problem, traffic).items():
        tracks = 1 if side is not None else problem.line.by_code[code].tracks or 0
        present: list[_Stay] = []
        for stay in sorted(stays, key=lambda stay: stay[:3]):
            start_min = max(stay.start_min, problem.now_min)
            present = [other for other in (*present, stay) if other.end_min >= start_min]
            if len(present) > tracks and present[-1] is stay:
                room = "1 track for their direction" if side is not None else f"{tracks} track(s)"
                who = ", ".join(
                    f"{s.label} {clock(s.start_min)}-{clock(s.end_min)}" for s in present
                )
                yield BrokenRule(
                    "station_tracks",
                    tuple(other.train for other in present if other.train),
                    (code, code),
                    start_min,
                    sorted(other.end_min for other in present)[-tracks - 1],
                    f"{len(present)} trains are at {code} at {clock(start_min)}, "
                    f"which has {room}: {who}.",
                )


def _set_positions(problem: Problem, traffic: Traffic) -> Iterator[BrokenRule]:
    for layover in traffic.layovers:
        train_set, station = layover.train_set, layover.station
        if layover.leaves_as is not None:
            origin = traffic.movements[layover.leaves_as].origin
            if origin != station:
                yield BrokenRule(
                    "set_position",
                    (layover.leaves_as,),
                    (origin, origin),
                    layover.end_min,
                    layover.end_min,
                    f"{layover.leaves_as} starts at {origin}, but its set {train_set.name} "
                    f"is at {station}.",
                )
        elif station != train_set.end_station:
            # The last run that ran, and those cancelled after it, left the set there.
            since = train_set.trains.index(layover.arrived_as) if layover.arrived_as else 0
            purpose = train_set.next_run.train if train_set.next_run else "the night"
            yield BrokenRule(
                "set_end",
                train_set.trains[since:],
                (station, station),
                layover.end_min,
                layover.end_min,
                f"Set {train_set.name} ends the window at {station}, but must be at "
                f"{train_set.end_station} for {purpose}.",
            )


def _lateness(problem: Problem, traffic: Traffic) -> Iterator[BrokenRule]:
    for train, movement in traffic.movements.items():
        for index, timing in movement.times.items():
            if index >= len(movement.run.passed) and movement.delay_min(index) > MAX_DELAY_MIN:
                code = movement.run.calls[index].point
                message = (
                    f"{train} is {movement.delay_min(index)} minutes late at {code}; "
                    f"the limit is {MAX_DELAY_MIN}."
                )
                at_min = timing.departure_min
                yield BrokenRule("too_late", (train,), (code, code), at_min, at_min, message)
                break
