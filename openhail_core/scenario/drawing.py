"""Draws an episode's requests and vehicles from a seed, each from a stream of its own."""

import datetime
import functools
from typing import NamedTuple

import numpy as np

from openhail_core.engine.travel import fill_missing_distances
from openhail_core.engine.world import world_of
from openhail_core.scenario import pattern
from openhail_core.scenario.city import City
from openhail_core.scenario.clock import DAY_S, DAY_START_S, QUARTER_S
from openhail_core.scenario.drawable import check_drawable, days_of, weekdays_of
from openhail_core.scenario.pattern import REQUEST
from openhail_core.scenario.settings import GivenRequests, Scenario

DEMAND_STREAM, FLEET_STREAM, CONTROLLER_STREAM, SURGE_STREAM = range(4)
_ENDS = ("origin", "destination")
# Drawn in pieces whose uniform numbers stay in the processor's cache.
_PIECE = 4096


class FleetStart(NamedTuple):
    position_km: np.ndarray  # (N, 2)
    energy_kwh: np.ndarray  # (N,)


def stream(seed: int, *purpose: int) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=purpose)))


def draw_fleet(scenario: Scenario, seed: int) -> FleetStart:
    if start := scenario.fleet.start:
        return FleetStart(np.array(start.position_km, float), np.array(start.energy_kwh, float))
    city, random = scenario.load_city(), stream(seed, FLEET_STREAM)
    lots = random.choice(len(city.lots_km), scenario.fleet.vehicles, p=_lot_shares(city))
    share = random.uniform(0.5, 1.0, scenario.fleet.vehicles)
    return FleetStart(city.lots_km[lots], share * scenario.layout.battery_kwh)


def draw_requests(scenario: Scenario, seed: int) -> np.ndarray:
    """Return the episode's requests as REQUEST rows in order of time."""
    check_drawable(scenario)
    demand, horizon = scenario.demand, scenario.horizon
    parts = [_given_requests(demand.requests)] if demand.requests else []
    if not demand.requests or demand.surges:
        for day in days_of(scenario):
            parts += _draw_one_day(scenario, seed, day)
    requests = parts[0] if len(parts) == 1 else np.concatenate(parts)
    if (np.diff(requests["time_s"]) < 0).any():
        requests = requests[np.argsort(requests["time_s"], kind="stable")]
    if not demand.requests:
        first, last = np.searchsorted(requests["time_s"], [horizon.start_s, horizon.end_s])
        requests = requests[first:last]
    fill_missing_distances(world_of(scenario).rules, requests)
    return requests


def weekday_of(scenario: Scenario, seed: int, day: int = 0) -> int:
    """Return the weekday (0 is Monday) whose pattern a day of the episode follows."""
    demand, weekdays = scenario.demand, weekdays_of(scenario.load_city())
    if demand.replay_day:
        return (demand.replay_day.weekday() + day) % 7
    if demand.weekday is None:
        first = int(stream(seed, DEMAND_STREAM).integers(len(weekdays)))
    else:
        first = weekdays.index(demand.weekday)
    return weekdays[(first + day) % len(weekdays)]


def _draw_one_day(scenario: Scenario, seed: int, day: int) -> list[np.ndarray]:
    demand, city = scenario.demand, scenario.load_city()
    weekday, random = weekday_of(scenario, seed, day), stream(seed, DEMAND_STREAM, day)
    parts, volume = [], demand.requests_per_day
    if not demand.requests:
        if demand.replay_day:
            usual = _replay(city, demand.replay_day + datetime.timedelta(day), random)
        else:
            usual = _sample(city, pattern.day_pattern(city, weekday), volume, random)
        _make_uniform(scenario, usual, random)
        parts, volume = [usual], len(usual)
    for number in range(len(demand.surges)):
        random = stream(seed, SURGE_STREAM, day, number)
        parts.append(_draw_surge(scenario, number, day, weekday, volume, random))
    if day:
        for part in parts:
            part["time_s"] += day * DAY_S
    return parts


def _sample(
    city: City, day: pattern.DayPattern, count: int, random: np.random.Generator
) -> np.ndarray:
    requests, shapes = np.empty(count, REQUEST), pattern.zone_shapes(city)
    ranks = random.random(count)
    ranks.sort()
    for start in range(0, count, _PIECE):
        piece = requests[start : start + _PIECE]
        uniforms = random.random(len(piece) * pattern.UNIFORMS_PER_REQUEST)
        pattern.fill_requests(day, shapes, ranks[start : start + _PIECE], uniforms, piece)
    return requests


def _make_uniform(scenario: Scenario, requests: np.ndarray, random: np.random.Generator) -> None:
    def some(share: float) -> np.ndarray:
        return random.choice(len(requests), round(share * len(requests)), replace=False)

    demand = scenario.demand
    if demand.uniform_times:
        rows = some(demand.uniform_times)
        requests["time_s"][rows] = random.uniform(0, DAY_S, len(rows))
    for end, share in zip(
        _ENDS, (demand.uniform_origins, demand.uniform_destinations), strict=True
    ):
        if share:
            rows, whole = some(share), pattern.zone_shapes(scenario.load_city(), merged=True)
            _set_end(requests, rows, end, pattern.draw_points(whole, np.zeros_like(rows), random))
            requests["distance_km"][rows] = np.nan


def _draw_surge(
    scenario: Scenario,
    number: int,
    day: int,
    weekday: int,
    volume: int,
    random: np.random.Generator,
) -> np.ndarray:
    """Draw the requests that a surge adds to one day of `volume` usual ones."""
    surge, city = scenario.demand.surges[number], scenario.load_city()
    start_s, end_s = surge.start_s - day * DAY_S, surge.end_s - day * DAY_S
    if end_s <= 0 or start_s >= DAY_S:
        return np.empty(0, REQUEST)
    rows, quarter = pattern.weekday_rows(city, weekday)
    covered = np.clip(end_s / QUARTER_S - quarter, 0, 1) - np.clip(
        start_s / QUARTER_S - quarter, 0, 1
    )
    zones = [city.zone_ids.index(zone) for zone in surge.zones]
    weight = city.demand_count[rows] * covered * np.isin(city.demand_origin[rows], zones)
    if not weight.any():
        return np.empty(0, REQUEST)
    count = round(volume * (surge.factor - 1) * weight.sum() / city.demand_count[rows].sum())
    kept = weight > 0
    extra = _sample(
        city, pattern.pattern_of(city, rows[kept], quarter[kept], weight[kept]), count, random
    )
    # Squeeze the times in a quarter-hour that the surge covers in part into that part.
    within, quarters = np.modf(extra["time_s"] / QUARTER_S)
    first_s = np.maximum(quarters * QUARTER_S, start_s)
    extra["time_s"] = first_s + within * (np.minimum((quarters + 1) * QUARTER_S, end_s) - first_s)
    return extra


def _replay(city: City, date: datetime.date, random: np.random.Generator) -> np.ndarray:
    today, tomorrow = (city.recorded_trips(date + datetime.timedelta(ahead)) for ahead in (0, 1))
    trips = np.concatenate(
        [today[today["time_s"] >= DAY_START_S], tomorrow[tomorrow["time_s"] < DAY_START_S]]
    )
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
    return requests


def _given_requests(given: GivenRequests) -> np.ndarray:
    requests = np.empty(len(given.time_s), REQUEST)
    requests["time_s"] = given.time_s
    requests["distance_km"] = np.nan if given.distance_km is None else given.distance_km
    for end, points_km in zip(_ENDS, (given.origin_km, given.destination_km), strict=True):
        _set_end(requests, slice(None), end, np.array(points_km, float).reshape(-1, 2))
    return requests


def _set_end(requests: np.ndarray, rows: np.ndarray | slice, end: str, km: np.ndarray) -> None:
    requests[f"{end}_x_km"][rows], requests[f"{end}_y_km"][rows] = km.T


@functools.lru_cache(maxsize=8)
def _lot_shares(city: City) -> np.ndarray:
    pickups = np.bincount(city.demand_origin, city.demand_count, len(city.zone_ids))
    low_km, high_km = np.array(city.area_km).T
    inside = ((city.lots_km >= low_km) & (city.lots_km <= high_km)).all(axis=1)
    weight = inside * pickups[city.lot_zone] / np.bincount(city.lot_zone)[city.lot_zone]
    weight = weight if weight.any() else inside.astype(float)
    return weight / weight.sum()
