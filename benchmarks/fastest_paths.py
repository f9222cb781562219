"""Building and asking a network's fastest paths: `python benchmarks/fastest_paths.py [NODES]`."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from units import measure_unit_s

from openhail_core.routing import (
    disk_cache,
    fastest_paths_bytes,
    fastest_paths_of,
    snap,
    times_s,
    trace_paths,
)
from openhail_core.scenario.streets import StreetNetwork

BLOCK_KM = 0.125
QUERIES = 200_000


def generate(kind: str, count: int) -> StreetNetwork:
    """A grid with `even` or `random` times, or `streets`: with gaps, and faster main roads."""
    rng, side = np.random.default_rng(0), round(count**0.5)
    index = np.arange(side * side).reshape(side, side)
    a = np.concatenate([index[:, :-1].ravel(), index[:-1].ravel()])
    b = np.concatenate([index[:, 1:].ravel(), index[1:].ravel()])
    a, b = np.concatenate([a, b]), np.concatenate([b, a])
    seconds = np.full(len(a), 20.0) if kind == "even" else rng.uniform(10, 30, len(a))
    kept = np.ones(len(a), bool)
    if kind == "streets":
        main = np.where(abs(a - b) == 1, a // side, a % side) % 8 == 0
        seconds[main] /= 2
        kept = main | (rng.random(len(a)) < 0.7)
    matrix = csr_array((seconds[kept], (a[kept], b[kept])), shape=(index.size,) * 2)
    parts = connected_components(matrix, connection="strong")[1]
    nodes = np.flatnonzero(parts == np.bincount(parts).argmax())
    edges = matrix[nodes][:, nodes].sorted_indices().tocoo()
    node_km = BLOCK_KM * np.column_stack(np.divmod(nodes, side))
    return StreetNetwork(node_km, edges.row, edges.col, np.full(edges.nnz, BLOCK_KM), edges.data)


def cpu_s(work: Callable[[], object]) -> float:
    started_s = time.process_time()
    work()
    return time.process_time() - started_s


def report(name: str, network: StreetNetwork) -> None:
    build_s = cpu_s(lambda: fastest_paths_of(network))
    paths, rng = fastest_paths_of(network), np.random.default_rng(0)
    a, b = rng.integers(len(paths.nodes), size=(2, QUERIES))
    points_km = network.node_km[a] + rng.normal(0, 0.05, (QUERIES, 2))
    edges = len(trace_paths(paths, a[:2000], b[:2000])[0]) - 2000
    calls = {
        "a time": (lambda: times_s(paths, a, b), QUERIES),
        "a next edge": (lambda: trace_paths(paths, a[:2000], b[:2000]), edges),
        "a snap": (lambda: snap(paths, points_km), QUERIES),
    }
    print(
        f"{name}, {len(paths.nodes):,} nodes: built in {build_s:.1f} s",
        f"{sum(array.nbytes for array in paths) / 1e6:.0f} MB",
        f"estimated {fastest_paths_bytes(network) / 1e6:.0f} MB",
        *(
            f"{what} {min(cpu_s(call) for _ in range(3)) / count * 1e9:,.0f} ns"
            for what, (call, count) in calls.items()
        ),
        sep="; ",
    )


def main(count: int) -> None:
    print(f"One unit is {measure_unit_s():.2f} s. Times are CPU time, for random pairs of nodes.")
    fastest_paths_of(generate("even", 9), labels=True)  # Compiling is no part of a build.
    with (
        tempfile.TemporaryDirectory() as empty,
        mock.patch.object(disk_cache, "folder", return_value=Path(empty)),
    ):
        report("streets", generate("streets", 4200))
        for kind in ("streets", "even", "random"):
            report(kind, generate(kind, count))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50_000)
