"""The zone that holds a point, or else the nearest. Candidates' kernels call the same search."""

import functools
import math
from typing import NamedTuple

import numpy as np

from openhail_core.compiling_if_able import HAS_NUMBA, compiled, inlined, kernel
from openhail_core.scenario.zones import BORDER_KM, Zones


class ZoneMap(NamedTuple):
    """`Zones.squares` and the triangles, as a kernel takes them."""

    grid: np.ndarray  # the west and south edges, a square's width and height, the squares across
    first: np.ndarray
    listed: np.ndarray
    triangles_km: np.ndarray
    triangle_zone: np.ndarray


@functools.lru_cache(maxsize=8)
def zone_map(zones: Zones) -> ZoneMap:
    """Without any zone, the whole area is zone 0."""
    grid, first, listed = np.zeros(5), np.zeros(1, np.int64), np.zeros(0, np.int64)
    if zones.ids:
        corner_km, side_km, across, first, listed = zones.squares
        grid[:] = *corner_km, *side_km, across
    triangles = np.array(zones.triangles_km, float), np.array(zones.triangle_zone, np.int64)
    return ZoneMap(grid, first.astype(np.int64), listed.astype(np.int64), *triangles)


def zone_or_nearest(zones: Zones, points_km: np.ndarray) -> np.ndarray:
    """Return the zone that holds each of (n, 2) points, or else that with the nearest border."""
    found = np.full(len(points_km), -1) if HAS_NUMBA else zones.zone_of(points_km)
    compiled(_fill_zones)(zone_map(zones), np.array(points_km, float, order="C"), found)
    return found


def _fill_zones(zones: ZoneMap, points_km: np.ndarray, found: np.ndarray) -> None:
    for point in range(len(points_km)):
        if found[point] < 0:
            found[point] = zone_at(zones, points_km[point, 0], points_km[point, 1])


@kernel
def zone_at(zones: ZoneMap, x_km: float, y_km: float) -> int:
    """Triangles are listed by zone, so on a border the first one has the lower zone."""
    grid, across = zones.grid, int(zones.grid[4])
    if not across:
        return 0
    column = _square((x_km - grid[0]) / grid[2], across)
    row = _square((y_km - grid[1]) / grid[3], across)
    square = row * across + column
    for position in range(zones.first[square], zones.first[square + 1]):
        if _holds(zones.triangles_km[zones.listed[position]], x_km, y_km):
            return zones.triangle_zone[zones.listed[position]]

    best, best_km2 = 0, math.inf
    for ring in range(across):
        for north in range(max(row - ring, 0), min(row + ring + 1, across)):
            stride = 1 if abs(north - row) == ring else 2 * ring
            for east in range(column - ring, column + ring + 1, stride):
                square = north * across + east
                if 0 <= east < across:
                    for position in range(zones.first[square], zones.first[square + 1]):
                        triangle = zones.listed[position]
                        km2 = _squared_gap_km2(zones.triangles_km[triangle], x_km, y_km)
                        zone = zones.triangle_zone[triangle]
                        if km2 < best_km2 or (km2 == best_km2 and zone < best):
                            best, best_km2 = zone, km2
        if best_km2 < (ring * min(grid[2], grid[3])) ** 2:
            break
    return best


@inlined
def _square(offset: float, across: int) -> int:
    return int(min(offset, across - 1.0)) if offset > 0.0 else 0


@inlined
def _holds(corners_km: np.ndarray, x_km: float, y_km: float) -> bool:
    left = right = 0
    for corner in range(3):
        from_x, from_y = corners_km[corner - 1, 0], corners_km[corner - 1, 1]
        east_km, north_km = corners_km[corner, 0] - from_x, corners_km[corner, 1] - from_y
        cross = east_km * (y_km - from_y) - north_km * (x_km - from_x)
        if cross * cross <= BORDER_KM**2 * (east_km * east_km + north_km * north_km):
            cross = 0.0
        left, right = left + (cross >= 0.0), right + (cross <= 0.0)
    return left == 3 or right == 3


@inlined
def _squared_gap_km2(corners_km: np.ndarray, x_km: float, y_km: float) -> float:
    least_km2 = math.inf
    for corner in range(3):
        from_x, from_y = corners_km[corner - 1, 0], corners_km[corner - 1, 1]
        east_km, north_km = corners_km[corner, 0] - from_x, corners_km[corner, 1] - from_y
        along = east_km * (x_km - from_x) + north_km * (y_km - from_y)
        share = min(max(along / (east_km * east_km + north_km * north_km), 0.0), 1.0)
        km2 = (from_x + share * east_km - x_km) ** 2 + (from_y + share * north_km - y_km) ** 2
        least_km2 = min(least_km2, km2)
    return least_km2
