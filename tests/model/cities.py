"""Writes a street network as a city folder that holds the least else."""

import functools
import tempfile
import zlib
from pathlib import Path

import numpy as np

from openhail_core.scenario import city_format as files
from openhail_core.scenario.streets import StreetNetwork, write_streets


@functools.cache
def _cities():
    return tempfile.TemporaryDirectory(prefix="openhail-cities-")


def city_with_streets(nodes_km, edges, speed_factor_by_hour=None, node_boards=()):
    """Return the folder. `edges` maps (from, to) to (seconds, km)."""
    pairs = sorted(edges)
    seconds, km = zip(*(edges[pair] for pair in pairs), strict=True)
    streets = StreetNetwork(
        nodes_km,
        *zip(*pairs, strict=True),
        km,
        seconds,
        speed_factor_by_hour,
        node_boards=node_boards,
    )
    folder = Path(_cities().name) / f"{streets.digest[:12]}-{zlib.crc32(streets.node_boards)}"
    if folder.exists():
        return str(folder)
    corners_km, one = np.array([[0.0, 0], [1, 0], [0, 1], [0, 0]]), np.ones(1, int)
    plan = {"triangles_km": corners_km[None, :3], "ring_points_km": corners_km}
    plan |= {"lots_km": corners_km[:1], "ring_sizes": 4 * one}
    plan |= dict.fromkeys(("triangle_zone", "ring_zone", "lot_zone"), 0 * one)
    demand = {"count": one, "origin": 0 * one, "destination": 0 * one}
    demand["rows_per_quarter"] = np.eye(1, files.QUARTERS_PER_WEEK, dtype=int)[0]
    manifest = files.Manifest(
        credit="",
        crs="EPSG:32618",
        trips_per_day=1,
        speed_kmh_by_hour=None,
        detour_factor=None,
        zone_ids=("1",),
        zone_names=("Town",),
        map_sha256=files.write_arrays(folder / files.MAP_FILE, plan.items()),
        demand_sha256=files.write_arrays(folder / files.DEMAND_FILE, demand.items()),
        day_sha256={},
    )
    files.write_manifest(folder, manifest.with_streets(write_streets(folder, streets)))
    return str(folder)
