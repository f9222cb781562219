"""Draws an episode's requests and vehicles from a seed, each from a stream of its own."""

import datetime
import functools
from typing import NamedTuple

import numpy as np
from numpy.lib.recfunctions import repack_fields

from openhail_core.sampling import pattern, surges, trip_ends
from openhail_core.sampling.checkpoints import checkpoint
from openhail_core.sampling.disruptions import (
    Disruptions,
    all_surges,
    draw_disruptions,
    draw_volume,
)
from openhail_core.sampling.riders import SLOWDOWNS, draw_riders, with_bookings
from openhail_core.sampling.so_far import Today
from openhail_core.sampling.streams import (
    DEMAND_STREAM,
    FLEET_STREAM,
    REPLAY_DAY_STREAM,
    SURGE_STREAM,
    stream,
)
from openhail_core.scenario.city import City
from openhail_core.scenario.city_checks import check_drawable, days_of, weekdays_of
from openhail_core.scenario.clock import DAY_S, DAY_START_S
from openhail_core.scenario.keys import GivenRequests, Surge
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.records import REQUEST, RIDER

_ENDS = ("origin", "destination")


class FleetStart(NamedTuple):
    position_km: np.ndarray  # (N, 2)
    energy_kwh: np.ndarray  # (N,)


def draw_fleet(scenario: Scenario, seed: int) -> FleetStart:
    if start := scenario.fleet.start:
        return FleetStart(np.array(start.position_km, float), np.array(start.energy_kwh, float))
    city, random = scenario.load_city(), stream(seed, FLEET_STREAM)
    lots = _lot_ends(city).searchsorted(random.random(scenario.fleet.vehicles), "right")
    share = random.uniform(0.5, 1.0, scenario.fleet.vehicles)
    return FleetStart(city.lots_km[lots], share * scenario.layout.battery_kwh)


def draw_requests(scenario: Scenario, seed: int) -> np.ndarray:
    """Return the episode's requests as REQUEST rows in order of time.

    A distance that is not given or recorded is NaN, for the engine to fill in.
    """
    return draw_demand(scenario, seed, draw_disruptions(scenario, seed))[0]


def draw_demand(
    scenario: Scenario, seed: int, disruptions: Disruptions, today: Today | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the requests, and their RIDER rows unless the scenario says nothing of riders.

    `today` takes the place of the seed's own weekday, and of its volume on one day.
    """
    check_drawable(scenario)
    demand, horizon = scenario.demand, scenario.horizon
    parts = [_given_requests(demand.requests)] if demand.requests else []
    parties: list[np.ndarray] = []
    if not demand.requests or demand.has_surges:
        drawn, parties = _draw_days(scenario, seed, all_surges(scenario, disruptions), today)
        parts += drawn
    requests = parts[0] if len(parts) == 1 else np.concatenate(parts)
    has_riders = scenario.has_riders or bool(demand.replay_day)
    riders = _known_riders(scenario, parts, parties) if has_riders else np.empty(0, RIDER)
    if (np.diff(requests["time_s"]) < 0).any():
        order = np.argsort(requests["time_s"], kind="stable")
        requests, riders = requests[order], riders[order] if has_riders else riders
    if not demand.requests:
        first, last = np.searchsorted(requests["time_s"], [horizon.start_s, horizon.end_s])
        requests, riders = requests[first:last], riders[first:last]
    if not has_riders:
        return requests, riders
    return with_bookings(scenario, seed, requests, draw_riders(scenario, seed, riders))


def _known_riders(
    scenario: Scenario, parts: list[np.ndarray], parties: list[np.ndarray]
) -> np.ndarray:
    """Return what is given or recorded of the riders, in the order of the parts."""
    demand, riders = scenario.demand, np.zeros(sum(map(len, parts)), RIDER)
    riders["patience_s"] = np.nan
    if given := demand.requests:
        for name in ("party", "patience_s", "willingness"):
            if (values := getattr(given, name)) is not None:
                riders[name][: len(values)] = values
        listed = riders[: len(given.time_s)]
        for name, factors in zip(SLOWDOWNS, np.transpose(given.traffic or []), strict=False):
            listed[name] = factors - 1
        if given.wanted_s:
            listed["booked"], listed["booked_s"] = (
                np.greater(given.wanted_s, given.time_s),
                given.time_s,
            )
    elif demand.replay_day:
        start = 0
        for part, recorded in zip(parts, parties, strict=True):
            of_day = riders[start : start + len(recorded)]
            of_day["party"] = recorded["party"]
            if demand.bookings:
                of_day["booked"] = recorded["lead_s"] > 0
                of_day["booked_s"] = part["time_s"][: len(recorded)] - recorded["lead_s"]
            start += len(part)
    return riders


def replayed_day(scenario: Scenario, seed: int) -> datetime.date:
    """Return which of the days in `demand.replay_day` a seed's episode replays."""
    days = scenario.demand.replay_days
    return days[stream(seed, REPLAY_DAY_STREAM).integers(len(days))]


def weekday_of(scenario: Scenario, seed: int, day: int = 0, today: Today | None = None) -> int:
    """Return the weekday (0 is Monday) whose pattern a day of the episode follows."""
    demand, weekdays = scenario.demand, weekdays_of(scenario.load_city())
    if demand.replay_day:
        return (replayed_day(scenario, seed).weekday() + day) % 7
    if today:
        first = weekdays.index(today.weekday)
    elif demand.weekday is None:
        first = int(stream(seed, DEMAND_STREAM).integers(len(weekdays)))
    else:
        first = weekdays.index(demand.weekday)
    return weekdays[(first + day) % len(weekdays)]


def _draw_days(
    scenario: Scenario, seed: int, all_of: tuple[Surge, ...], today: Today | None
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the requests in parts: each day's usual ones, followed by those of its surges.

    With them come each day's recorded parties and leads, which only a replayed day has.
    """
    demand, city, numbers = scenario.demand, scenario.load_city(), days_of(scenario)
    weekdays = [weekday_of(scenario, seed, day, today) for day in numbers]
    parts: dict[int, list[np.ndarray]] = {day: [] for day in numbers}
    parties = []
    if not demand.requests:
        for day, weekday in zip(numbers, weekdays, strict=True):
            volume = (
                today.volume if today and today.day == day else draw_volume(scenario, seed, day)
            )
            requests, recorded = _draw_usual(scenario, seed, day, weekday, volume)
            parts[day].append(requests)
            parties.append(recorded)
    volumes = [len(usual[0]) if usual else demand.requests_per_day for usual in parts.values()]
    days = surges.Days(np.array(numbers), np.array(weekdays), np.array(volumes))
    for number, surge in enumerate(all_of):
        stream_of = functools.partial(_surge_stream, seed, number)
        for day, extra in surges.draw_surge(city, surge, days, stream_of):
            parts[day].append(extra)
    joined = []
    for day, of_day in parts.items():
        if of_day:
            joined.append(of_day[0] if len(of_day) == 1 else pattern.join(of_day))
            if day:
                joined[-1]["time_s"] += day * DAY_S
    return joined, parties


def _surge_stream(seed: int, number: int, day: int) -> np.random.Generator:
    return stream(seed, SURGE_STREAM, day, number)


def _draw_usual(
    scenario: Scenario, seed: int, day: int, weekday: int, volume: int
) -> tuple[np.ndarray, np.ndarray]:
    checkpoint()
    demand, city, random = scenario.demand, scenario.load_city(), stream(seed, DEMAND_STREAM, day)
    if demand.replay_day:
        trips = _recorded_day(city, replayed_day(scenario, seed) + datetime.timedelta(day))
        # A view of the columns would keep every day's records in memory.
        usual, parties = _replay(scenario, trips, random), repack_fields(trips[["party", "lead_s"]])
    else:
        ranks = random.random(volume)
        ranks.sort()
        usual = pattern.draw_ranked(city, pattern.day_pattern(city, weekday), ranks, random)
        parties = np.empty(0, int)
    make_uniform(scenario, usual, random)
    return usual, parties


def make_uniform(
    scenario: Scenario, requests: np.ndarray, random: np.random.Generator, times: bool = True
) -> None:
    def some(share: float) -> np.ndarray:
        return random.choice(len(requests), round(share * len(requests)), replace=False)

    demand = scenario.demand
    if times and demand.uniform_times:
        rows = some(demand.uniform_times)
        requests["time_s"][rows] = random.uniform(0, DAY_S, len(rows))
    for end, share in zip(
        _ENDS, (demand.uniform_origins, demand.uniform_destinations), strict=True
    ):
        if share:
            rows, whole = some(share), pattern.zone_shapes(scenario.load_city(), merged=True)
            _set_end(requests, rows, end, pattern.draw_points(whole, np.zeros_like(rows), random))
            requests["distance_km"][rows] = np.nan


def _recorded_day(city: City, date: datetime.date) -> np.ndarray:
    """Return the trips from 03:00 on a date to 03:00 on the next."""
    today, tomorrow = (city.recorded_trips(date + datetime.timedelta(ahead)) for ahead in (0, 1))
    return np.concatenate(
        [today[today["time_s"] >= DAY_START_S], tomorrow[tomorrow["time_s"] < DAY_START_S]]
    )


def _replay(scenario: Scenario, trips: np.ndarray, random: np.random.Generator) -> np.ndarray:
    city = scenario.load_city()
    requests = np.empty(len(trips), REQUEST)
    for name in REQUEST.names or ():
        requests[name] = trips[name]
    requests["time_s"] = (requests["time_s"] - DAY_START_S) % DAY_S
    for end in _ENDS:
        rows = np.flatnonzero(np.isnan(requests[f"{end}_x_km"]))
        points_km = pattern.draw_points(
            pattern.zone_shapes(city), trips[f"{end}_zone"][rows], random
        )
        _set_end(requests, rows, end, points_km)
    if scenario.rules_version > 1:
        trip_ends.fit_ends(city, trips, requests, random, keeps_short=scenario.rules_version == 2)
    return requests


def _given_requests(given: GivenRequests) -> np.ndarray:
    requests = np.empty(len(given.time_s), REQUEST)
    requests["time_s"] = np.maximum(given.time_s, given.wanted_s or 0)  # until `with_bookings`
    requests["distance_km"] = np.nan if given.distance_km is None else given.distance_km
    for end, points_km in zip(_ENDS, (given.origin_km, given.destination_km), strict=True):
        _set_end(requests, slice(None), end, np.array(points_km, float).reshape(-1, 2))
    return requests


def _set_end(requests: np.ndarray, rows: np.ndarray | slice, end: str, km: np.ndarray) -> None:
    requests[f"{end}_x_km"][rows], requests[f"{end}_y_km"][rows] = km.T


@functools.lru_cache(maxsize=8)
def _lot_ends(city: City) -> np.ndarray:
    """The share of the starting vehicles in each lot and all before it."""
    pickups = np.bincount(city.demand_origin, city.demand_count, len(city.zone_ids))
    low_km, high_km = np.array(city.area_km).T
    inside = ((city.lots_km >= low_km) & (city.lots_km <= high_km)).all(axis=1)
    weight = inside * pickups[city.lot_zone] / np.bincount(city.lot_zone)[city.lot_zone]
    weight = weight if weight.any() else inside.astype(float)
    ends = (weight / weight.sum()).cumsum()
    return ends / ends[-1]
