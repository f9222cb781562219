"""The demand to expect, from the city's weekly pattern. It never looks at an episode."""

import datetime
import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from openhail_core.scenario.city import STRAY_DAY_SHARE, City
from openhail_core.scenario.city_checks import days_of
from openhail_core.scenario.clock import DAY_S, DAY_START_S, QUARTER_S, QUARTERS_PER_DAY
from openhail_core.scenario.settings import Scenario
from openhail_core.scenario.zones import Zones

_FIRST_QUARTER = int(DAY_START_S // QUARTER_S)


@dataclass(frozen=True, eq=False)
class UsualDemand:
    """Counts of recorded trips, with a row for each weekday, quarter-hour and pair of zones."""

    weekday: np.ndarray
    quarter: np.ndarray  # from local midnight
    origin: np.ndarray
    destination: np.ndarray
    count: np.ndarray
    trips_per_day: float

    @functools.cached_property
    def simulated_quarter(self) -> np.ndarray:
        return (self.quarter - _FIRST_QUARTER) % QUARTERS_PER_DAY

    @functools.cached_property
    def weekday_totals(self) -> np.ndarray:
        return np.bincount(self.weekday, self.count, 7)


def usual_demand_of(scenario: Scenario) -> UsualDemand:
    city, firsts = scenario.load_city(), scenario.demand.replay_days
    return _without_days(city, firsts, days_of(scenario)) if firsts else _whole_pattern(city)


@functools.lru_cache(maxsize=8)
def _whole_pattern(city: City) -> UsualDemand:
    return UsualDemand(
        weekday=city.demand_weekday,
        quarter=city.demand_quarter,
        origin=city.demand_origin,
        destination=city.demand_destination,
        count=city.demand_count,
        trips_per_day=city.trips_per_day,
    )


@functools.lru_cache(maxsize=8)
def _without_days(city: City, firsts: tuple[datetime.date, ...], days: range) -> UsualDemand:
    """The pattern less the trips of some simulated days; all zero, if it holds no other day."""
    whole, zones = _whole_pattern(city), len(city.zone_ids)
    shape = (7, QUARTERS_PER_DAY, zones, zones)
    keys = np.ravel_multi_index(
        (whole.weekday, whole.quarter, whole.origin, whole.destination), shape
    )
    order, count = np.argsort(keys, kind="stable"), whole.count.copy()
    days_left = whole.count.sum() / whole.trips_per_day
    left_out = sorted({first.toordinal() + day for first in firsts for day in days})
    for ordinal in sorted({*left_out, *(ordinal + 1 for ordinal in left_out)}):
        date = datetime.date.fromordinal(ordinal)
        trips = city.recorded_trips(date)
        quarter = (trips["time_s"] // QUARTER_S).astype(int).clip(max=QUARTERS_PER_DAY - 1)
        own = np.ravel_multi_index(
            (date.weekday(), quarter, trips["origin_zone"], trips["destination_zone"]), shape
        )
        rows = order[np.searchsorted(keys, own, sorter=order).clip(max=len(keys) - 1)]
        if (keys[rows] != own).any() or (np.bincount(rows, minlength=len(keys)) > count).any():
            continue  # The import left this date out of the pattern, as recorded only in part.
        replayed = np.isin(ordinal - (quarter < _FIRST_QUARTER), left_out)
        np.subtract.at(count, rows[replayed], 1)
        days_left -= replayed.sum() / max(len(trips), 1)
    # The small hours before a replayed day are no other day.
    if count[whole.quarter >= _FIRST_QUARTER].sum() < STRAY_DAY_SHARE * whole.trips_per_day:
        count[:] = 0
    per_day = float(count.sum() / days_left) if count.any() else 0.0
    return UsualDemand(
        whole.weekday, whole.quarter, whole.origin, whole.destination, count, per_day
    )


def day_volume(scenario: Scenario, usual: UsualDemand) -> float:
    """Return the number of requests to expect in a day, without surges."""
    return usual.trips_per_day if scenario.demand.replay_day else scenario.demand.requests_per_day


def given_trips(scenario: Scenario, zones: Zones, start_s: float, end_s: float) -> np.ndarray:
    """Count the requests that the scenario lists, and whose ends both lie in zones."""
    trips = np.zeros((len(zones.ids), len(zones.ids)))
    if given := scenario.demand.requests:
        time_s = np.maximum(given.time_s, given.wanted_s or 0)
        within = (time_s >= start_s) & (time_s < end_s)
        origin, destination = (
            zones.zone_of(np.array(points_km, float).reshape(-1, 2)[within])
            for points_km in (given.origin_km, given.destination_km)
        )
        inside = (origin >= 0) & (destination >= 0)
        np.add.at(trips, (origin[inside], destination[inside]), 1)
    return trips


def sampled_trips(
    scenario: Scenario, zones: Zones, usual: UsualDemand, start_s: float, end_s: float
) -> np.ndarray:
    """Return the mean, over seeds, of the requests that follow the pattern, and of the surges'."""
    demand, count = scenario.demand, len(zones.ids)
    trips = np.zeros((count, count))
    if not demand.requests:
        trips += (1 - demand.uniform_times) * _days_by_pair(scenario, usual, count, start_s, end_s)
        if demand.uniform_times:
            trips += demand.uniform_times * _days_by_pair(
                scenario, usual, count, start_s, end_s, evenly=True
            )
        by_area = zones.areas_km2 / zones.areas_km2.sum()
        if demand.uniform_origins:
            trips += demand.uniform_origins * (np.outer(by_area, trips.sum(axis=0)) - trips)
        if demand.uniform_destinations:
            trips += demand.uniform_destinations * (np.outer(trips.sum(axis=1), by_area) - trips)
    for surge in demand.surges:
        span_s = max(start_s, surge.start_s), min(end_s, surge.end_s)
        extra = (surge.factor - 1) * np.isin(zones.ids, surge.zones)
        trips += extra[:, None] * _days_by_pair(scenario, usual, count, *span_s)
    return trips * day_volume(scenario, usual)


def _days_by_pair(
    scenario: Scenario,
    usual: UsualDemand,
    zones: int,
    start_s: float,
    end_s: float,
    evenly: bool = False,
) -> np.ndarray:
    """The pattern's trips between two times, in days of demand. `evenly` ignores its hours."""
    shares = np.zeros(zones**2)
    for day in range(int(start_s // DAY_S), math.ceil(end_s / DAY_S) if start_s < end_s else 0):
        pattern = _mean_day(usual, _weekday_on(scenario, usual, day), zones)
        first, last = (
            np.clip([start_s, end_s], day * DAY_S, (day + 1) * DAY_S) / QUARTER_S
        ).tolist()
        first, last = first - day * QUARTERS_PER_DAY, last - day * QUARTERS_PER_DAY
        if evenly or last - first == QUARTERS_PER_DAY:
            shares += pattern.whole * ((last - first) / QUARTERS_PER_DAY)
            continue
        low, high = int(first), math.ceil(last)
        starts = pattern.starts[low : high + 1]
        covered = np.diff(np.arange(low, high + 1).clip(first, last)).repeat(np.diff(starts))
        rows = slice(starts[0], starts[-1])
        shares += np.bincount(pattern.pair[rows], pattern.share[rows] * covered, zones**2)
    return shares.reshape(zones, zones)


class _MeanDay(NamedTuple):
    """The share of a day's trips for each simulated quarter-hour and pair of zones that has any."""

    starts: np.ndarray  # where each quarter-hour's rows begin
    pair: np.ndarray
    share: np.ndarray
    whole: np.ndarray  # by pair


# In place of a weekday: the mean of their patterns, and all their trips as one pattern.
_ANY_WEEKDAY, _POOLED = -1, -2


def _weekday_on(scenario: Scenario, usual: UsualDemand, day: int) -> int:
    if scenario.demand.replay_day:
        return _POOLED
    if (first := scenario.demand.weekday) is None:
        return _ANY_WEEKDAY
    weekdays = np.flatnonzero(usual.weekday_totals).tolist()
    return weekdays[(weekdays.index(first) + day) % len(weekdays)]


@functools.lru_cache(maxsize=16)
def _mean_day(usual: UsualDemand, weekday: int, zones: int) -> _MeanDay:
    totals = usual.weekday_totals
    rows = np.flatnonzero((usual.count > 0) & ((usual.weekday == weekday) | (weekday < 0)))
    per_day = totals[usual.weekday[rows]] * (np.count_nonzero(totals) if weekday < 0 else 1)
    shares = usual.count[rows] / (totals.sum() if weekday == _POOLED else per_day)
    quarter = usual.simulated_quarter[rows].astype(np.int64)
    keys = (quarter * zones + usual.origin[rows]) * zones + usual.destination[rows]
    keys, merged = np.unique(keys, return_inverse=True)
    starts = keys.searchsorted(np.arange(QUARTERS_PER_DAY + 1) * zones**2)
    pair, shares = keys % zones**2, np.bincount(merged, shares)
    return _MeanDay(starts, pair, shares, np.bincount(pair, shares, zones**2))
