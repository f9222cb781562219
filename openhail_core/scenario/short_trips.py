"""Trips whose distance is less than the straight line on which their fare is paid."""

import functools
import warnings

import numpy as np

from openhail_core.scenario.city import City
from openhail_core.scenario.settings import Scenario

_ROUNDING_KM = 0.001
_POINTS_PER_OUTLINE = 128
# Points of an outline are taken this far inside, so that they lie in one zone only.
_INSIDE_KM = 1e-5


def line_km(ends_km: np.ndarray) -> np.ndarray:
    """The straight lines of trips whose origins and destinations are given as (n, 2, 2)."""
    return np.hypot(*(ends_km[:, 1] - ends_km[:, 0]).T)


def is_short(ends_km: np.ndarray, distance_km: np.ndarray) -> np.ndarray:
    return line_km(ends_km) > distance_km + _ROUNDING_KM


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
    """A listed distance is the user's own word, so it stands. Streets use no distances."""
    given = scenario.demand.requests
    if scenario.travel.streets or not (given and given.distance_km):
        return
    ends_km = np.stack([given.origin_km, given.destination_km], axis=1)
    if short := int(is_short(ends_km, np.array(given.distance_km)).sum()):
        warnings.warn(
            f"demand.requests.distance_km makes {short:,} of {len(ends_km):,} trips shorter than "
            "the straight line on which their fare is paid. Correct those distances, or leave "
            "distance_km out.",
            stacklevel=3,
        )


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
