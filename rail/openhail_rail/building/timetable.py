"""From recorded services to a day's timetable, with passing times and chains of runs."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import Literal

from openhail_core.errors import DataError
from openhail_rail.building.services import Services, Stop, is_replacement, number_of
from openhail_rail.line import Line
from openhail_rail.task import Call, Run

DayType = Literal["weekday", "saturday", "sunday"]


@dataclass(frozen=True)
class Timetable:
    """A day's runs in order of departure, and the runs of each set in the order it works them."""

    runs: tuple[Run, ...]
    chains: tuple[tuple[Run, ...], ...]


def day_type(day: date) -> DayType:
    return "sunday" if day.weekday() == 6 else "saturday" if day.weekday() == 5 else "weekday"


def usual_timetables(services: Services, line: Line) -> dict[DayType, Timetable]:
    """Take the commonest timetable of each day type, which leaves holidays out."""
    seen: dict[DayType, Counter[tuple[tuple[str, tuple[Stop, ...]], ...]]] = defaultdict(Counter)
    for day, trains in sorted(services.items()):
        pattern = tuple(
            (train, tuple(stop.as_scheduled() for stop in stops))
            for train, stops in sorted(trains.items())
            if not is_replacement(train) and not _is_relisted(train, trains)
        )
        seen[day_type(day)][pattern] += 1
    timetables = {}
    for kind, patterns in seen.items():
        # Of equally common days, a holiday has the fewer trains.
        usual = max(patterns, key=lambda pattern: (patterns[pattern], len(pattern)))
        timetables[kind] = make_timetable([make_run(line, *train) for train in usual], line)
    return timetables


def _is_relisted(train: str, trains: dict[str, list[Stop]]) -> bool:
    """A run that is cancelled and then worked after all is listed as two services."""
    first = str(number_of(train))
    if train == first:
        return False
    return trains[train][0].scheduled_min[1] < trains[first][-1].scheduled_min[0]


def make_run(line: Line, train: str, stops: tuple[Stop, ...]) -> Run:
    """Time a train at the points that it passes, by km and to the nearest minute."""
    for end in (stops[0], stops[-1]):
        if not line.by_code[end.station].can_turn:
            raise DataError(
                f"The timetable has train {train} start or end at {end.station}, "
                "where the line description lets no train turn."
            )
    kms = [line.km(stop.station) for stop in stops]
    if kms not in (sorted(kms), sorted(kms, reverse=True)):
        raise DataError(f"The timetable's times for train {train} are not in the line's order.")
    starts_min = stops[0].scheduled_min[1]
    calls = [Call(stops[0].station, starts_min, starts_min, True)]
    for (before, from_km), (after, to_km) in pairwise(zip(stops, kms, strict=True)):
        left_min, (arrival_min, departure_min) = before.scheduled_min[1], after.scheduled_min
        shares = {point.code: (point.km - from_km) / (to_km - from_km) for point in line.points}
        for code in sorted((c for c in shares if 0 < shares[c] < 1), key=shares.__getitem__):
            passes_min = left_min + int(shares[code] * (arrival_min - left_min) + 0.5)
            calls.append(Call(code, passes_min, passes_min, False))
        leaves_min = arrival_min if after is stops[-1] else departure_min
        calls.append(Call(after.station, arrival_min, leaves_min, True))
    for call, following in pairwise(calls):
        if not call.arrival_min <= call.departure_min < following.arrival_min:
            raise DataError(
                f"The timetable has train {train} leave {call.point} before it arrives there, "
                f"or reach {following.point} in under a minute."
            )
    return Run(train=train, calls=tuple(calls))


def make_timetable(runs: list[Run], line: Line) -> Timetable:
    """Give each departure the set that came last of those that have turned, or else a new set."""
    runs = sorted(runs, key=lambda run: (run.calls[0].departure_min, run.train))
    chains: list[list[Run]] = []
    for run in runs:
        origin = run.calls[0]
        waiting = [
            chain
            for chain in chains
            if chain[-1].calls[-1].point == origin.point
            and chain[-1].calls[-1].arrival_min + line.turn_min <= origin.departure_min
        ]
        if waiting:
            max(waiting, key=lambda chain: chain[-1].calls[-1].arrival_min).append(run)
        else:
            chains.append([run])
    return Timetable(tuple(runs), tuple(tuple(chain) for chain in chains))
