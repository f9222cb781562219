"""Samples a replayed trip's ends again where they lie further apart than the trip was long."""

import numpy as np

from openhail_core.sampling import pattern
from openhail_core.scenario.city import City
from openhail_core.scenario.short_trips import closest_ends, ends_of, line_km
from openhail_core.scenario.zones import zones_of

_NEW_SAMPLES = 24
_SHRINKING_STEPS, _SHRINKING = 20, 0.75


def fit_ends(
    city: City,
    trips: np.ndarray,
    requests: np.ndarray,
    random: np.random.Generator,
    keeps_short: bool,
) -> None:
    """Change the ends in `requests` that `trips`, their records, give only as zones.

    Where no two points are close enough, the distance is not credible: the trip keeps its ends and
    loses its distance. `keeps_short` is for old journals, in which it got the closest ends instead.
    """
    ends_km, distance_km = ends_of(requests), trips["distance_km"]
    is_open = np.isnan(ends_of(trips)[..., 0])
    zones = np.column_stack([trips["origin_zone"], trips["destination_zone"]])

    def too_long(rows: np.ndarray) -> np.ndarray:
        return rows[line_km(ends_km[rows]) > distance_km[rows]]

    rows = too_long(np.flatnonzero(is_open.any(axis=1)))
    for _ in range(_NEW_SAMPLES):
        among, end = np.nonzero(is_open[rows])
        ends_km[rows[among], end] = pattern.draw_points(
            pattern.zone_shapes(city), zones[rows[among], end], random
        )
        rows = too_long(rows)
    if len(rows):
        ends_km[rows] = _drawn_together(city, trips[rows], ends_km[rows], zones[rows])
    if not keeps_short:
        short = line_km(ends_km) > distance_km
        ends_km[short], requests["distance_km"][short] = ends_of(requests[short]), np.nan
    for column, name in enumerate(("origin", "destination")):
        requests[f"{name}_x_km"], requests[f"{name}_y_km"] = ends_km[:, column].T


def _drawn_together(
    city: City, trips: np.ndarray, ends_km: np.ndarray, zones: np.ndarray
) -> np.ndarray:
    """Move the ends towards the closest pair, until they suit and lie in their zones."""
    closest_km, is_open = closest_ends(city, trips), np.isnan(ends_of(trips)[..., 0])
    # Within one zone, any point is as close to itself as another is.
    within = (zones[:, 0] == zones[:, 1]) & is_open.all(axis=1)
    closest_km[within] = ends_km[within, :1]
    result_km = closest_km.copy()
    rows = np.flatnonzero(line_km(closest_km) < trips["distance_km"])
    for step in range(1, _SHRINKING_STEPS + 1):
        tried_km = closest_km[rows] + _SHRINKING**step * (ends_km[rows] - closest_km[rows])
        found = zones_of(city).zone_of(tried_km.reshape(-1, 2)).reshape(-1, 2)
        suits = ((found == zones[rows]) | ~is_open[rows]).all(axis=1)
        suits &= line_km(tried_km) <= trips["distance_km"][rows]
        result_km[rows[suits]], rows = tried_km[suits], rows[~suits]
    return result_km
