"""The shapes of a city's zones: their areas and centres, and which one holds a point."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from openhail_core.scenario.city import City

# A point this far outside a zone still counts as on its border.
BORDER_KM = 1e-9
_MOST_SQUARES_ACROSS = 128
_POINTS_AT_ONCE = 4096


class _Squares(NamedTuple):
    """A grid over the zones. Square s may meet `triangles[first[s] : first[s + 1]]`."""

    corner_km: np.ndarray
    side_km: np.ndarray
    across: int
    first: np.ndarray
    triangles: np.ndarray

    def column_and_row(self, points_km: np.ndarray) -> np.ndarray:
        at = np.nan_to_num((points_km - self.corner_km) / self.side_km)
        return at.clip(0, self.across - 1).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Zones:
    ids: tuple[str, ...]
    triangles_km: np.ndarray  # (T, 3, 2), sorted by zone; they tile the zones exactly
    triangle_zone: np.ndarray  # (T,)

    @functools.cached_property
    def _signed_areas_km2(self) -> np.ndarray:
        return np.linalg.det(self.triangles_km[:, 1:] - self.triangles_km[:, :1]) / 2

    @functools.cached_property
    def areas_km2(self) -> np.ndarray:
        return np.bincount(self.triangle_zone, np.abs(self._signed_areas_km2))

    @functools.cached_property
    def centres_km(self) -> np.ndarray:
        """(Z, 2): each zone's centroid or, where that lies outside it, a point inside nearby."""
        middles_km, centres_km = self.triangles_km.mean(axis=1), np.zeros((len(self.ids), 2))
        shares = np.abs(self._signed_areas_km2) / self.areas_km2[self.triangle_zone]
        np.add.at(centres_km, self.triangle_zone, middles_km * shares[:, None])
        for zone in np.flatnonzero(self.zone_of(centres_km) != np.arange(len(self.ids))):
            own_km = middles_km[(self.triangle_zone == zone) & (self._signed_areas_km2 != 0)]
            centres_km[zone] = own_km[np.hypot(*(own_km - centres_km[zone]).T).argmin()]
        centres_km.flags.writeable = False
        return centres_km

    def zone_of(self, points_km: np.ndarray) -> np.ndarray:
        """Return the zone of each of (n, 2) points, or -1. On a border, it is the lower index."""
        zones = np.full(len(points_km), len(self.ids))
        for start in range(0, len(points_km) if self.ids else 0, _POINTS_AT_ONCE):
            piece = slice(start, start + _POINTS_AT_ONCE)
            points, triangles = self._holding_triangles(points_km[piece])
            np.minimum.at(zones[piece], points, self.triangle_zone[triangles])
        return np.where(zones == len(self.ids), -1, zones)

    def _holding_triangles(self, points_km: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        grid = self.squares
        square = grid.column_and_row(points_km) @ [1, grid.across]
        points, rank = _expand(np.diff(grid.first)[square])
        triangles = grid.triangles[grid.first[square[points]] + rank]
        corners_km = self.triangles_km[triangles]
        sides_km = np.roll(corners_km, -1, axis=1) - corners_km
        to_km = points_km[points, None] - corners_km
        with np.errstate(invalid="ignore", over="ignore"):
            inward = sides_km[..., 0] * to_km[..., 1] - sides_km[..., 1] * to_km[..., 0]
            inward *= np.sign(self._signed_areas_km2[triangles, None])
        holds = (inward >= -BORDER_KM * np.hypot(sides_km[..., 0], sides_km[..., 1])).all(axis=1)
        return points[holds], triangles[holds]

    @functools.cached_property
    def squares(self) -> _Squares:
        solid = np.flatnonzero(np.abs(self._signed_areas_km2) > BORDER_KM**2)
        low_km, high_km = self.triangles_km[solid].min(axis=1), self.triangles_km[solid].max(axis=1)
        across = min(math.isqrt(len(solid)) + 1, _MOST_SQUARES_ACROSS)
        corner_km = low_km.min(axis=0)
        side_km = (high_km.max(axis=0) - corner_km) / across
        grid = _Squares(corner_km, side_km, across, solid[:0], solid[:0])
        low = grid.column_and_row(low_km - BORDER_KM)
        spans = grid.column_and_row(high_km + BORDER_KM) - low + 1
        owner, rank = _expand(spans.prod(axis=1))
        row, column = np.divmod(rank, spans[owner, 0])
        square = (low[owner, 1] + row) * across + low[owner, 0] + column
        order = np.argsort(square, kind="stable")
        first = np.searchsorted(square[order], np.arange(across**2 + 1))
        return grid._replace(first=first, triangles=solid[owner[order]])


NO_ZONES = Zones((), np.empty((0, 3, 2)), np.empty(0, np.int32))


@functools.lru_cache(maxsize=8)
def zones_of(city: City) -> Zones:
    return Zones(city.zone_ids, city.triangles_km, city.triangle_zone)


@functools.lru_cache(maxsize=8)
def grid_km_per_line_km(city: City, angle_deg: float) -> float:
    """How much a grid of streets lengthens the city's trips, which run in their own directions."""
    centres = zones_of(city).centres_km @ (1, 1j)
    lines = centres[city.demand_destination] - centres[city.demand_origin]
    lines *= city.demand_count * np.exp(1j * np.radians(angle_deg))
    if not lines.any():
        return 4 / np.pi  # the mean over all directions
    # Rounded, since the fingerprint of a snapshot must be the same on every machine.
    return round(float((abs(lines.real) + abs(lines.imag)).sum() / abs(lines).sum()), 6)


def _expand(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return every pair of an index i and a rank below `counts[i]`."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (counts.cumsum() - counts)[owner]
