"""Where demand lies, and how far that is from the streets."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from openhail_core.errors import DataError
from openhail_core.scenario.city import City
from openhail_core.scenario.streets import StreetNetwork

SAMPLED_ENDS = 20_000
FAR_KM = 0.5
# A network misses the city unless this share of demand lies within reach of it.
REACH_KM, LEAST_SHARE_IN_REACH = 1.0, 0.1
NOTABLE_FAR_SHARE = 0.05


def points_in_zones(city: City, zone: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    """Draw a point evenly in each zone, as a simulated day does: shape (*zone.shape, 2)."""
    area = abs(np.linalg.det(city.triangles_km[:, 1:] - city.triangles_km[:, :1]))
    area_before = np.append(0, area.cumsum())
    first, stop = (np.searchsorted(city.triangle_zone, zone, side) for side in ("left", "right"))
    drawn = random.uniform(area_before[first], area_before[stop])
    triangle = (np.searchsorted(area_before, drawn) - 1).clip(first, stop - 1)
    weights = random.dirichlet(np.ones(3), zone.shape)
    return (weights[..., None] * city.triangles_km[triangle]).sum(axis=-2)


def snap(streets: StreetNetwork, points_km: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distance to each point's nearest node where riders board, and that node."""
    nodes = np.flatnonzero(streets.node_boards)
    gap_km, nearest = KDTree(streets.node_km[nodes]).query(points_km)
    return gap_km, nodes[nearest]


def measure_gap(
    name: str, city: City, streets: StreetNetwork, advice: str
) -> tuple[dict[str, Any], list[str]]:
    """Describe how far sampled pickups and drop-offs lie from a node, or refuse the network."""
    random = np.random.RandomState(0)
    ends = (city.demand_origin, city.demand_destination)
    trips = sum(np.bincount(zone, city.demand_count, len(city.zone_ids)) for zone in ends)
    zone = random.choice(len(city.zone_ids), SAMPLED_ENDS, p=trips / np.sum(trips))
    gap_km, _ = snap(streets, points_in_zones(city, zone, random))
    if (share_in_reach := (gap_km <= REACH_KM).mean()) < LEAST_SHARE_IN_REACH:
        raise DataError(
            f"{name} misses the city: only {share_in_reach:.0%} of the demand of {city.name} lies "
            f"within {REACH_KM:g} km of its {len(streets.node_km):,} connected nodes. Give a "
            f"network that covers the city.{advice}"
        )
    median_m, p95_m, most_m = (1000 * np.quantile(gap_km, (0.5, 0.95, 1))).round().tolist()
    far_share = round(float((gap_km > FAR_KM).mean()), 4)
    note = (
        f"{far_share:.0%} of demand lies over {1000 * FAR_KM:.0f} m from a node, and will be "
        "served at the nearest one. A network that covers more of the city would be truer."
    )
    report = {"median_m": median_m, "p95_m": p95_m, "most_m": most_m, "share_over_500_m": far_share}
    return report, [note] if far_share > NOTABLE_FAR_SHARE else []
