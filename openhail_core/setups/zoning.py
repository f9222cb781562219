"""The zones that an agent sees: the city's own, or clusters of them."""

from functools import cached_property

import numpy as np

from openhail_core.env.extra_info import require_zones
from openhail_core.errors import ScenarioError
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.batching import check_count

# Zones whose corners come this close are neighbours. Simplified outlines leave small gaps.
_TOUCHING_KM = 0.03
_CLUSTERING_ROUNDS = 100


class Zoning:
    """Z zones. A point that lies in none of the city's counts for that with the nearest centre."""

    def __init__(self, scenario: Scenario, clusters: int | None = None) -> None:
        self._geography, location_km = scenario.geography, scenario.layout.location_km
        city = self._city = require_zones(scenario, "Zones")
        if clusters is not None and check_count("zones", clusters) > len(city.ids):
            raise ScenarioError(
                f"zones is {clusters}, but the city has only {len(city.ids)}. Ask for fewer."
            )
        self.count = count = len(city.ids) if clusters is None else int(clusters)
        # (city's zones,) the zone to which each belongs
        self.of_city_zone = _cluster(city.centres_km, count)
        weights = city.areas_km2 / self.total(city.areas_km2)[self.of_city_zone]
        self.centres_km = self.total(city.centres_km * weights[:, None])  # (Z, 2)
        self.of_location = self.zone_of(location_km)  # (D,)
        # (Z,) where vehicles are sent: the zone's location closest to its centre, or else any.
        km = self._geography.travel_km(self.centres_km[:, None], location_km)
        is_elsewhere = self.of_location != np.arange(count)[:, None]
        self.location = np.lexsort((km, is_elsewhere))[:, 0]

    def zone_of(self, points_km: np.ndarray) -> np.ndarray:
        """Return the zone of each of (n, 2) points."""
        from openhail_core.scenario.locating import zone_or_nearest  # loads Numba, if it is here

        return self.of_city_zone[zone_or_nearest(self._city, np.asarray(points_km, float))]

    def total(self, by_city_zone: np.ndarray) -> np.ndarray:
        """Add up values whose first axis is the city's zones."""
        if by_city_zone.ndim > 1:
            return np.column_stack([self.total(column) for column in by_city_zone.T])
        return np.bincount(self.of_city_zone, by_city_zone, self.count)

    def travel_s(self, at_s: float) -> np.ndarray:
        """Return (Z, Z) durations of the drives between the centres that start at a time."""
        return self._geography.travel_s(self.centres_km[:, None], self.centres_km, at_s)

    @cached_property
    def adjacency(self) -> np.ndarray:
        """(Z, Z) flags: whether two different zones touch."""
        city, adjacent = self._city, np.zeros((self.count, self.count), bool)
        owners = np.repeat(self.of_city_zone[city.triangle_zone], 3)
        corners = np.unique(np.column_stack([city.triangles_km.reshape(-1, 2), owners]), axis=0)
        for angle in np.arange(8) * np.pi / 4:
            found = city.zone_of(
                corners[:, :2] + _TOUCHING_KM * np.array([np.cos(angle), np.sin(angle)])
            )
            adjacent[corners[found >= 0, 2].astype(int), self.of_city_zone[found[found >= 0]]] = (
                True
            )
        np.fill_diagonal(adjacent, False)
        return adjacent | adjacent.T


def _cluster(points_km: np.ndarray, count: int) -> np.ndarray:
    """Lloyd's k-means, from points that lie far apart. It draws nothing."""
    if count == len(points_km):
        return np.arange(count)

    def gaps_km(centres_km: np.ndarray) -> np.ndarray:
        return np.linalg.norm(points_km[:, None] - centres_km, axis=-1)

    firsts, least_km = [int(points_km[:, 1].argmin())], np.full(len(points_km), np.inf)
    while len(firsts) < count:
        least_km = np.minimum(least_km, gaps_km(points_km[firsts[-1:]])[:, 0])
        firsts.append(int(least_km.argmax()))
    labels = gaps_km(points_km[firsts]).argmin(axis=1)
    for _ in range(_CLUSTERING_ROUNDS):
        means_km = np.array([points_km[labels == label].mean(axis=0) for label in range(count)])
        better = gaps_km(means_km).argmin(axis=1)
        if (better == labels).all() or len(set(better)) < count:
            break
        labels = better
    return labels
