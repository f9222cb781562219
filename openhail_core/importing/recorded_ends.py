"""A sample of the trips' recorded ends, near which the trips of a sampled day begin and finish."""

from pathlib import Path

import numpy as np
import shapely

from openhail_core.importing.zones import Zones
from openhail_core.scenario.city_format import ENDS_FILE, write_arrays
from openhail_core.scenario.short_trips import ends_of

MOST_TRIPS = 60_000
# About half a block: sampled ends differ from the recorded ones, but their trips are no longer.
MOST_SCATTER_KM = 0.05


def write_ends(folder: Path, zones: Zones, trips: np.ndarray) -> str | None:
    """Write the ends of those trips that have both, and return the checksum if there are any."""
    trips = np.sort(
        trips[np.isfinite(ends_of(trips)).all(axis=(1, 2))],
        order=["origin_zone", "destination_zone"],
    )
    if not len(trips):
        return None
    ends_km = ends_of(trips)
    zone = np.column_stack([trips["origin_zone"], trips["destination_zone"]])
    to_border_km = shapely.distance(shapely.boundary(zones.shapes)[zone], shapely.points(ends_km))
    arrays = {
        "origin": zone[:, 0],
        "destination": zone[:, 1],
        "ends_km": ends_km,
        "scatter_km": np.minimum(0.999 * to_border_km, MOST_SCATTER_KM).astype(np.float32),
    }
    return write_arrays(folder / ENDS_FILE, arrays.items())
