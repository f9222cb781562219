"""Time and peak memory of `openhail import-streets` on a generated network.

    python -m benchmarks.import_streets [--nodes 50000] [--kind KIND] [--no-fit]

It fails if the import takes over 10 minutes of CPU or 4 GB.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import networkx
import osmium

from benchmarks.import_trips import run_import
from benchmarks.street_city import build_plain_city, generate_network, write_tables
from benchmarks.units import measure_unit_s

MOST_S, MOST_GB = 600.0, 4.0
KINDS = ("tables", "graphml", "osm.pbf")
SHAPE_POINTS = 3


def write_graphml(path: Path, nodes: int) -> None:
    degrees, streets = generate_network(nodes)
    graph = networkx.MultiDiGraph(crs="epsg:4326")
    graph.add_nodes_from((node, {"x": str(x), "y": str(y)}) for node, (x, y) in enumerate(degrees))
    for start, end, highway, maxspeed, oneway in streets:
        for ends in [(start, end), (end, start)][: 1 if oneway == "yes" else 2]:
            graph.add_edge(*ends, highway=highway, maxspeed=str(maxspeed), oneway=oneway)
    networkx.write_graphml(graph, path)


def write_extract(path: Path, nodes: int) -> None:
    """Give each street some points between its junctions, as real ones have."""
    degrees, streets = generate_network(nodes)
    points, ways = degrees.tolist(), []
    for start, end, highway, maxspeed, oneway in streets:
        step = (degrees[end] - degrees[start]) / (SHAPE_POINTS + 1)
        between = range(len(points), len(points) + SHAPE_POINTS)
        points += [(degrees[start] + step * (1 + i)).tolist() for i in range(SHAPE_POINTS)]
        tags = {"highway": highway, "maxspeed": str(maxspeed), "oneway": oneway}
        ways.append(([1 + node for node in (start, *between, end)], tags))
    with osmium.SimpleWriter(path) as writer:
        for id_, point in enumerate(points, 1):
            writer.add_node(osmium.osm.mutable.Node(id=id_, location=tuple(point)))
        for id_, (refs, tags) in enumerate(ways, 1):
            writer.add_way(osmium.osm.mutable.Way(id=id_, nodes=refs, tags=tags))


def network_arguments(folder: Path, kind: str, nodes: int) -> list[object]:
    if kind == "tables":
        node_file, edge_file = write_tables(folder, nodes)
        return ["--nodes", node_file, "--edges", edge_file]
    path = folder / f"streets.{kind}"
    (write_graphml if kind == "graphml" else write_extract)(path, nodes)
    return [path]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, default=50_000)
    parser.add_argument("--kind", choices=KINDS, default=KINDS[0])
    parser.add_argument("--no-fit", action="store_true", help="leave --trips out")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        arguments = network_arguments(folder, options.kind, options.nodes)
        arguments += ["--city", build_plain_city(folder, options.nodes), "--out", folder / "city"]
        arguments += [] if options.no_fit else ["--trips", folder / "trips.csv"]
        unit_s = measure_unit_s()
        report, cpu_s, peak_gb = run_import("import-streets", *arguments)
    fit = f", fitted to {report['fit']['trips_fitted']:,} trips" if report["fit"] else ""
    print(
        f"{options.kind}, {report['nodes']:,} nodes, {report['edges']:,} edges{fit}: "
        f"{cpu_s:.1f} s of CPU, {cpu_s / unit_s:.1f} units, peak {peak_gb:.2f} GB"
    )
    if cpu_s > MOST_S or peak_gb > MOST_GB:
        sys.exit(f"Over the limits of {MOST_S:.0f} s and {MOST_GB} GB.")


if __name__ == "__main__":
    main()
