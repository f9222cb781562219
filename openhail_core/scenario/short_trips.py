"""Trips whose distance is less than the straight line on which their fare is paid."""

import datetime
import functools
import itertools
import warnings

import numpy as np

from openhail_core.scenario.city import City
from openhail_core.scenario.city_checks import days_of
from openhail_core.scenario.clock import DAY_S, DAY_START_S
from openhail_core.scenario.settings import Scenario

_ROUNDING_KM = 0.001
_POINTS_PER_OUTLINE = 128
# Points of an outline are taken this far inside, so that they lie in one zone only.
_INSIDE_KM = 1e-5


def line_km(ends_km: np.ndarray) -> np.ndarray:
    """The straight lines of trips whose origins and destinations are given as (n, 2, 2)."""
    return np.hypot(*(ends_km[:, 1] - ends_km[:, 0]).T)


def ends_of(trips: np.ndarray) -> np.ndarray:
    names = [f"{end}_{axis}_km" for end in ("origin", "destination") for axis in "xy"]
    return np.column_stack([trips[name] for name in names]).reshape(-1, 2, 2)


def closest_ends(city: City, trips: np.ndarray) -> np.ndarray:
    """Return the (n, 2, 2) ends, within their zones, that make recorded trips shortest.

    An end whose point was recorded stays there.
    """
    ends_km, outlines_km = ends_of(trips), _outline_points(city)
    zones = np.column_stack([trips["origin_zone"], trips["destination_zone"]])
    is_open = np.isnan(ends_km[..., 0])
    both = is_open.all(axis=1)
    pairs, pair_of = np.unique(zones[both] @ [len(outlines_km), 1], return_inverse=True)
    closest_km = [
        _closest_pair(outlines_km, *divmod(pair, len(outlines_km))) for pair in pairs.tolist()
    ]
    ends_km[both] = np.reshape(closest_km, (-1, 2, 2))[pair_of]
    for row, end in np.argwhere(is_open & ~both[:, None]):
        known_km, points_km = ends_km[row, 1 - end], outlines_km[zones[row, end]]
        nearest_km = points_km[np.hypot(*(points_km - known_km).T).argmin()]
        ends_km[row, end] = known_km if zones[row, 0] == zones[row, 1] else nearest_km
    return ends_km


def warn_of_short_trips(scenario: Scenario) -> None:
    """Such a trip earns its fare for less driving than is possible. Streets use no distances."""
    demand = scenario.demand
    if scenario.travel.streets:
        return
    if (given := demand.requests) and given.distance_km:
        ends_km = np.stack([given.origin_km, given.destination_km], axis=1)
        short = int((line_km(ends_km) > np.add(given.distance_km, _ROUNDING_KM)).sum())
        counted = f"demand.requests.distance_km makes {short:,} of {len(ends_km):,} trips"
        advice = "Correct those distances, or leave distance_km out."
    elif demand.replay_day:
        city, horizon, short, total = scenario.load_city(), scenario.horizon, 0, 0
        days = range(days_of(scenario).start, days_of(scenario).stop + 1)
        for first, day in itertools.product(demand.replay_days, days):
            clock_s, is_short = _short_on(city, first + datetime.timedelta(day))
            time_s = clock_s + day * DAY_S - DAY_START_S
            within = (time_s >= horizon.start_s) & (time_s < horizon.end_s)
            short, total = short + int(is_short[within].sum()), total + int(within.sum())
        counted = f"demand.replay_day has {short:,} of {total:,} trips recorded as"
        advice = "To have distances worked out instead, import the trips without that column."
    else:
        return
    if short:
        warnings.warn(
            f"{counted} shorter than the straight line on which their fare is paid. {advice}",
            stacklevel=3,
        )


@functools.lru_cache(maxsize=8)
def _short_on(city: City, date: datetime.date) -> tuple[np.ndarray, np.ndarray]:
    """The times of a date's trips, and which are too short wherever in their zones they end."""
    trips = city.recorded_trips(date)
    ends_km = ends_of(trips)
    # A trip that can join one pair of its zones' points needs no search for the closest.
    for end, zones in enumerate((trips["origin_zone"], trips["destination_zone"])):
        if (is_open := np.isnan(ends_km[:, end, 0])).any():
            ends_km[is_open, end] = _outline_points(city)[zones[is_open], 0]
    is_short = line_km(ends_km) > trips["distance_km"] + _ROUNDING_KM
    if len(doubtful := trips[is_short]):
        least_km = line_km(closest_ends(city, doubtful))
        is_short[is_short] = least_km > doubtful["distance_km"] + _ROUNDING_KM
    return trips["time_s"].copy(), is_short


def _closest_pair(outlines_km: np.ndarray, origin: int, destination: int) -> np.ndarray:
    starts_km, ends_km = outlines_km[[origin, destination]]
    apart = np.abs((starts_km @ [1, 1j])[:, None] - ends_km @ [1, 1j])
    start, end = np.unravel_index(apart.argmin(), apart.shape)
    return np.array([starts_km[start], ends_km[end]])


@functools.lru_cache(maxsize=8)
def _outline_points(city: City) -> np.ndarray:
    """(Z, points, 2), evenly spaced along each zone's outline."""
    points = np.empty((len(city.zone_ids), _POINTS_PER_OUTLINE), complex)
    for zone, rings_km in enumerate(city.zone_outlines()):
        starts = np.concatenate([ring_km[:-1] for ring_km in rings_km]) @ [1, 1j]
        sides = np.concatenate([np.diff(ring_km, axis=0) for ring_km in rings_km]) @ [1, 1j]
        reached_km = np.abs(sides).cumsum()
        along_km = (np.arange(_POINTS_PER_OUTLINE) + 0.5) / _POINTS_PER_OUTLINE * reached_km[-1]
        side = np.searchsorted(reached_km, along_km)
        heading = sides[side] / np.abs(sides[side])
        # A zone lies to the left of its rings.
        back_km = reached_km[side] - along_km
        points[zone] = starts[side] + sides[side] + heading * (1j * _INSIDE_KM - back_km)
    return np.stack([points.real, points.imag], axis=-1)
