"""`Zones.zone_of` as a loop, which compiled is many times as quick."""

import math

import numpy as np

from openhail_core.compiling_if_able import HAS_NUMBA, compiled
from openhail_core.scenario.zones import BORDER_KM, Zones


def zone_or_nearest(zones: Zones, points_km: np.ndarray) -> np.ndarray:
    """Return the zone that holds each of (n, 2) points, or else that with the nearest centre."""
    if HAS_NUMBA:
        grid, found = zones.squares, np.full(len(points_km), -1)
        column, row = grid.column_and_row(points_km).T
        square = row * grid.across + column
        spans = grid.first[square], grid.first[square + 1], grid.triangles
        compiled(_find_triangles)(
            np.ascontiguousarray(points_km), *spans, zones.triangles_km, found
        )
        found = np.where(found < 0, -1, zones.triangle_zone[found])
    else:
        found = zones.zone_of(points_km)
    if len(outside := (found < 0).nonzero()[0]):
        east_km, north_km = (points_km[outside, None] - zones.centres_km).T
        found[outside] = (east_km**2 + north_km**2).argmin(axis=0)
    return found


def _find_triangles(
    points_km: np.ndarray,
    firsts: np.ndarray,
    ends: np.ndarray,
    listed: np.ndarray,
    triangles_km: np.ndarray,
    found: np.ndarray,
) -> None:
    """Triangles are listed by zone, so on a border the first one has the lower zone."""
    for point in range(len(points_km)):
        x_km, y_km = points_km[point, 0], points_km[point, 1]
        for position in range(firsts[point], ends[point]):
            corners_km, left, right = triangles_km[listed[position]], 0, 0
            for corner in range(3):
                from_x, from_y = corners_km[corner - 1, 0], corners_km[corner - 1, 1]
                east_km, north_km = corners_km[corner, 0] - from_x, corners_km[corner, 1] - from_y
                cross = east_km * (y_km - from_y) - north_km * (x_km - from_x)
                margin = BORDER_KM * math.sqrt(east_km * east_km + north_km * north_km)
                left, right = left + (cross >= -margin), right + (cross <= margin)
            if left == 3 or right == 3:
                found[point] = listed[position]
                break
