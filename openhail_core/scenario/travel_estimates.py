"""What can be said of a scenario's drives without the engine, which the light client lacks.

Beside engine/travel, only this file interprets the keys of travel.
"""

from typing import NamedTuple

import numpy as np

from openhail_core.scenario.clock import HOUR_S
from openhail_core.scenario.layout import Layout


class Longest(NamedTuple):
    trip_km: float
    ride_s: float  # the drive to the rider, and the trip


def km_per_line_km(layout: Layout) -> float:
    """The factor that turns a straight line into a first guess of a drive's length."""
    return layout.detour_factor


def mean_km_per_line_km(layout: Layout, grid_angle_deg: float | None) -> float:
    """On the plane, drives' lengths over their straight lines, as a mean over all directions."""
    return layout.detour_factor * (1 if grid_angle_deg is None else 4 / np.pi)


def longest_ride(layout: Layout, recorded_km: float) -> Longest:
    """No ride is longer, if no trip's given or recorded length is above `recorded_km`."""
    if streets := layout.streets:
        # No path takes an edge twice, or leaves a node twice.
        first_edges = np.searchsorted(streets.edge_from, np.arange(len(streets.node_km)))
        trip_km, base_s = (
            float(np.maximum.reduceat(edges, first_edges).sum()) + 1.0
            for edges in (streets.edge_km, streets.edge_s)
        )
        return Longest(trip_km, 2 * base_s / layout.street_pace["value"].min())
    # A street grid lengthens a straight line by at most the square root of two.
    crossing_km = float(np.hypot(*np.ptp(layout.bounds_km, axis=0))) * layout.detour_factor * 1.5
    trip_km = max(crossing_km, recorded_km)
    return Longest(trip_km, (trip_km + crossing_km) / layout.speed_kmh["value"].min() * HOUR_S)
