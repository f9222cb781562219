"""A generated city with a street-like network of any size, for the benchmarks.

    python -m benchmarks.street_city FOLDER [--nodes 50000]

Its streets form a warped grid of 100 m blocks. Every eighth is an arterial and every 48th a
motorway; of the others, a sixth are missing and half are one-way. Trips gather towards the centre.
"""

import argparse
import math
from pathlib import Path

import numpy as np
import pyproj

from openhail_core.importing import ImportOptions, StreetOptions, import_streets, import_trips

CRS = "EPSG:32632"
CORNER_M = np.array([500_000.0, 5_500_000.0])
BLOCK_M = 100.0
TRIPS = 40_000
HIGHWAYS, SPEEDS_KMH = ("residential", "primary", "motorway"), (30, 50, 80)


def _side(nodes: int) -> int:
    # A few nodes lose all their streets, and at least `nodes` should be left.
    return math.ceil(math.sqrt(1.015 * nodes))


def _degrees(points_m: np.ndarray) -> np.ndarray:
    to_degrees = pyproj.Transformer.from_crs(CRS, "EPSG:4326", always_xy=True)
    return np.column_stack(to_degrees.transform(*(CORNER_M + points_m).T))


def generate_network(nodes: int) -> tuple[np.ndarray, list[tuple[int, int, str, int, str]]]:
    """Return the nodes' degrees, and each street's from, to, highway, maxspeed and oneway."""
    random, side = np.random.RandomState(0), _side(nodes)
    row, column = np.divmod(np.arange(side**2), side)
    points_m = BLOCK_M * np.column_stack([column + np.sin(row / 9), row + np.sin(column / 13)])
    points_m += random.uniform(-20, 20, points_m.shape)
    streets = []
    for line, along, step in ((row, column, 1), (column, row, side)):
        kind = (line % 8 == 0).astype(int) + (line % 48 == 24)
        exists = (along < side - 1) & ((kind > 0) | (random.random_sample(side**2) > 1 / 6))
        for node in np.flatnonzero(exists).tolist():
            ends = (node, node + step) if line[node] % 4 == 1 else (node + step, node)
            oneway = "yes" if line[node] % 2 else "no"
            streets.append((*ends, HIGHWAYS[kind[node]], SPEEDS_KMH[kind[node]], oneway))
    return _degrees(points_m), streets


def write_tables(folder: Path, nodes: int) -> tuple[Path, Path]:
    degrees, streets = generate_network(nodes)
    node_file, edge_file = folder / "nodes.csv", folder / "edges.csv"
    rows = (f"{node},{lon:.7f},{lat:.7f}\n" for node, (lon, lat) in enumerate(degrees))
    node_file.write_text("id,longitude,latitude\n" + "".join(rows))
    rows = (",".join(map(str, street)) + "\n" for street in streets)
    edge_file.write_text("from,to,highway,maxspeed,oneway\n" + "".join(rows))
    return node_file, edge_file


def write_trips(folder: Path, nodes: int) -> Path:
    """Write a Tuesday's trips, of about 3 km each and slowest in the centre and by day."""
    random, width_m = np.random.RandomState(1), BLOCK_M * _side(nodes)
    origin_m = width_m * random.beta(2, 2, (TRIPS, 2))
    destination_m = abs(origin_m + random.normal(0, min(2000, width_m / 5), (TRIPS, 2)))
    destination_m = width_m - abs(width_m - destination_m)
    km = 0.1 + abs(destination_m - origin_m).sum(axis=1) / 1000
    start_s = random.randint(86_400, size=TRIPS)
    remoteness = np.hypot(*((origin_m + destination_m) / width_m - 1).T)
    speed_kmh = (20 + 10 * remoteness) * (1 + 0.2 * np.cos(2 * np.pi * (start_s / 86_400 - 0.125)))
    duration_s = 3600 * km / speed_kmh * random.lognormal(0, 0.2, TRIPS)
    times = np.datetime64("2024-03-05") + start_s.astype("timedelta64[s]")
    numbers = np.column_stack([_degrees(origin_m), _degrees(destination_m), duration_s, km])
    rows = (
        f"{time},{','.join(f'{number:.6f}' for number in row)}\n"
        for time, row in zip(times, numbers, strict=True)
    )
    header = "pickup_time,origin_lon,origin_lat,destination_lon,destination_lat,duration_s,"
    (folder / "trips.csv").write_text(header + "distance_km\n" + "".join(rows))
    return folder / "trips.csv"


def build_plain_city(folder: Path, nodes: int) -> Path:
    """Write `trips.csv` and the city `plain`, which has no streets, into a folder."""
    import_trips([write_trips(folder, nodes)], folder / "plain", ImportOptions(grid_km=1))
    return folder / "plain"


def build_city(folder: Path, nodes: int = 50_000) -> Path:
    """Write a city with at least this many nodes into a folder, and return the city's path."""
    node_file, edge_file = write_tables(folder, nodes)
    options = StreetOptions(nodes=node_file, edges=edge_file)
    import_streets(None, build_plain_city(folder, nodes), folder / "city", options)
    return folder / "city"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--nodes", type=int, default=50_000)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    print(build_city(arguments.folder, arguments.nodes))
