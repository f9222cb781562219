"""Checks that a city holds what a scenario draws from it. Free of Numba, so clients can run it."""

import datetime
import functools
import itertools
import math
import warnings
from typing import NamedTuple

import numpy as np

from openhail_core.errors import ScenarioError
from openhail_core.scenario.city import QUIETEST_DAY_SHARE, City
from openhail_core.scenario.clock import DAY_S, DAY_START_S, HOUR_S
from openhail_core.scenario.settings import Scenario


class _RecordedDate(NamedTuple):
    trips: int
    first_s: float
    last_s: float


def days_of(scenario: Scenario) -> range:
    """Return the simulated days that the horizon touches."""
    return range(int(scenario.horizon.start_s // DAY_S), math.ceil(scenario.horizon.end_s / DAY_S))


@functools.lru_cache(maxsize=8)
def weekdays_of(city: City) -> tuple[int, ...]:
    return tuple(np.flatnonzero(np.bincount(city.demand_weekday, city.demand_count)).tolist())


@functools.lru_cache(maxsize=4096)
def recorded_date(city: City, ordinal: int) -> _RecordedDate:
    ordinal = min(max(ordinal, 1), datetime.date.max.toordinal())
    time_s = city.recorded_trips(datetime.date.fromordinal(ordinal))["time_s"]
    if not len(time_s):
        return _RecordedDate(0, math.inf, -math.inf)
    return _RecordedDate(len(time_s), float(time_s[0]), float(time_s[-1]))


def check_drawable(scenario: Scenario) -> None:
    demand = scenario.demand
    draws_requests = not demand.requests or demand.has_surges
    if draws_requests or not scenario.fleet.start:
        _check_area(scenario, scenario.load_city())
    if not draws_requests:
        return
    city = scenario.load_city()
    if demand.replay_day and not demand.requests:
        for first, day in itertools.product(demand.replay_days, days_of(scenario)):
            _check_replayable(city, first, day)
    if not demand.replay_day and demand.weekday not in (None, *weekdays_of(city)):
        raise ScenarioError(
            f"demand.weekday is {demand.weekday}, for which the city has no pattern. "
            f"Choose from: {list(weekdays_of(city))}, where 0 is Monday."
        )
    zones = set(city.zone_ids)
    for number, surge in enumerate(demand.surges):
        if unknown := [zone for zone in surge.zones if zone not in zones]:
            raise ScenarioError(
                f"demand.surges[{number}].zones holds {unknown[0]}, which is not a zone of "
                f"{city.name}. Choose from: {', '.join(city.zone_ids[:300])}."
            )


def warn_of_unrecorded_hours(scenario: Scenario) -> None:
    """Hours before the records begin or after they end would pass for hours without demand."""
    for first in () if scenario.demand.requests else scenario.demand.replay_days:
        _warn_of_unrecorded_hours(scenario, first)


def _warn_of_unrecorded_hours(scenario: Scenario, first: datetime.date) -> None:
    city, days, horizon = scenario.load_city(), days_of(scenario), scenario.horizon
    missing_s = horizon.end_s - horizon.start_s
    for day in range(days.start, days.stop + 1):
        first_s, last_s = _covered_s(city, first.toordinal() + day)
        midnight_s = day * DAY_S - DAY_START_S
        missing_s -= max(
            min(midnight_s + last_s, horizon.end_s) - max(midnight_s + first_s, horizon.start_s), 0
        )
    if missing_s > HOUR_S:
        warnings.warn(
            f"demand.replay_day is {first}, but about {missing_s / HOUR_S:.0f} h of "
            f"the episode, which counts from 03:00, lie outside the records of {city.name}. "
            "Import the missing trips, or fit the horizon to the records.",
            stacklevel=4,
        )


def _covered_s(city: City, ordinal: int) -> tuple[float, float]:
    """The part of a date that the records cover, in seconds from its midnight."""
    before, today, after = (recorded_date(city, ordinal + ahead) for ahead in (-1, 0, 1))
    least_trips = QUIETEST_DAY_SHARE * city.trips_per_day
    # A file that ends in the small hours leaves few trips on its last date.
    ends_here = before.trips >= least_trips and today.last_s < 2 * DAY_START_S
    if today.trips < least_trips and not ends_here:
        return 0.0, 0.0
    return (
        0.0 if before.trips >= least_trips else today.first_s,
        DAY_S if after.trips >= least_trips else today.last_s,
    )


def _check_replayable(city: City, first: datetime.date, day: int) -> None:
    today, tomorrow = (recorded_date(city, first.toordinal() + day + ahead) for ahead in (0, 1))
    if today.last_s < DAY_START_S <= tomorrow.first_s:
        days = f"{city.days[0]} to {city.days[-1]}" if city.days else "no day"
        raise ScenarioError(
            f"demand.replay_day needs trips from 03:00 on {np.datetime64(first) + day} to 03:00 "
            f"the day after, but {city.name} has none then; its records cover {days}. Choose "
            "another day, shorten the horizon, or import that day's trips."
        )


def _check_area(scenario: Scenario, city: City) -> None:
    # In plain numbers, since every reset comes here.
    axes = zip(city.area_km, scenario.layout.bounds_km.T.tolist(), strict=True)
    if any(own[0] < bounds[0] - 1e-7 or own[1] > bounds[1] + 1e-7 for own, bounds in axes):
        raise ScenarioError(
            f"area is {scenario.layout.area_km.T.tolist()}, but requests or vehicles are drawn "
            f"from {city.name}, which lies outside it. Leave area out, or give demand.requests "
            "and fleet.start."
        )
