"""A city's street network: a directed graph in which every node reaches every other."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from openhail_core.errors import DataError
from openhail_core.scenario.city_format import (
    FARTHEST_KM,
    LONGEST_TRIP_KM,
    STREETS_FILE,
    ArrayFile,
    StreetsEntry,
    damaged,
    read_only,
    write_arrays,
)

MOST_NODES = 100_000
MOST_EDGES = 500_000
MOST_TABLE_NODES = 6_000  # Up to here, fastest paths are kept in tables of all pairs.
EDGE_KM_RANGE = (1e-6, LONGEST_TRIP_KM)
EDGE_S_RANGE = (1e-3, 86_400.0)
# OpenStreetMap's classes, from the largest road to the smallest. A ramp has its road's class.
ROAD_CLASSES = ("motorway", "trunk", "primary", "secondary", "tertiary", "residential", "other")
MOTORWAY_CLASS, OTHER_CLASS = ROAD_CLASSES.index("motorway"), ROAD_CLASSES.index("other")
ARRAY_TYPES = {
    "node_km": np.float64,
    "edge_from": np.int32,
    "edge_to": np.int32,
    "edge_km": np.float64,
    "edge_s": np.float64,
    "edge_class": np.int32,
    "node_boards": np.uint8,
}


@dataclass(frozen=True, eq=False, repr=False)
class StreetNetwork:
    """Nodes and one-way edges, each drawn as a straight line. Arrays are read-only copies.

    Compiled code indexes with them unchecked, so the constructor raises `DataError` unless every
    rule below holds and every node reaches every other.
    """

    node_km: np.ndarray  # (n, 2) in the city's coordinates; no two nodes share a position
    edge_from: np.ndarray  # (m,) int32, sorted by from, then to; no loops or parallel edges
    edge_to: np.ndarray  # (m,) int32
    edge_km: np.ndarray  # (m,) positive
    edge_s: np.ndarray  # (m,) positive base seconds: an edge takes edge_s / the hour's factor
    speed_factor_by_hour: tuple[float, ...] | None = None  # 24, from local midnight
    credit: str = ""
    # (m,) indices into ROAD_CLASSES; left out, every edge is "other"
    edge_class: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    # (n,) 1 where riders may board and alight, else 0; left out, wherever a motorway is not alone
    node_boards: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint8))
    # Of fitted times: the standard deviation of the logarithm of recorded over modelled durations
    time_spread: float | None = None

    def __post_init__(self) -> None:
        if not np.size(self.edge_class):
            object.__setattr__(self, "edge_class", np.full(np.size(self.edge_from), OTHER_CLASS))
        for name, dtype in ARRAY_TYPES.items():
            values = np.array(getattr(self, name), dtype, order="C")
            object.__setattr__(self, name, read_only(values))
        if self.speed_factor_by_hour is not None:
            factors = tuple(map(float, self.speed_factor_by_hour))
            object.__setattr__(self, "speed_factor_by_hour", factors)
        if fault := self._fault():
            raise DataError(f"The street network is not valid: {fault}")
        if not self.node_boards.size:
            is_street = self.edge_class != MOTORWAY_CLASS
            boards = boarding_nodes(len(self.node_km), self.edge_from, self.edge_to, is_street)
            object.__setattr__(self, "node_boards", read_only(boards))

    def __repr__(self) -> str:
        return f"<StreetNetwork: {len(self.node_km):,} nodes, {len(self.edge_from):,} edges>"

    @cached_property
    def digest(self) -> str:
        """A hash of all that decides where vehicles drive, and how long they take.

        Snapshots and journals keep it, so it leaves out `node_boards` and `time_spread`.
        """
        sizes = (len(self.node_km), len(self.edge_from), self.speed_factor_by_hour)
        digest = hashlib.sha256(repr(sizes).encode())
        for values in (self.node_km, self.edge_from, self.edge_to, self.edge_km, self.edge_s):
            digest.update(values.tobytes())
        return digest.hexdigest()

    def _fault(self) -> str | None:
        start, end = self.edge_from, self.edge_to
        if self.node_km.shape[1:] != (2,) or not 2 <= len(self.node_km) <= MOST_NODES:
            return f"node_km needs an x and a y for each of 2 to {MOST_NODES:,} nodes"
        if start.ndim != 1 or not 2 <= len(start) <= MOST_EDGES:
            return f"edge_from needs 2 to {MOST_EDGES:,} edges"
        nodes = len(self.node_km)
        ranges = {
            "node_km": (-FARTHEST_KM, FARTHEST_KM),
            "edge_from": (0, nodes - 1),
            "edge_to": (0, nodes - 1),
            "edge_km": EDGE_KM_RANGE,
            "edge_s": EDGE_S_RANGE,
            "edge_class": (0, len(ROAD_CLASSES) - 1),
        }
        for name, (low, high) in ranges.items():
            values = getattr(self, name)
            if name != "node_km" and values.shape != start.shape:
                return f"{name} needs one value for each edge"
            if not ((values >= low) & (values <= high)).all():
                return f"{name} must lie from {low:g} to {high:g}"
        boards = self.node_boards
        if boards.size and (boards.shape != (nodes,) or boards.max() != 1):
            return "node_boards needs a 0 or a 1 for each node, and at least one 1"
        factors = self.speed_factor_by_hour
        if factors is not None and (len(factors) != 24 or not all(0 < f < np.inf for f in factors)):
            return "speed_factor_by_hour needs 24 positive numbers"
        if len(np.unique(self.node_km.view(np.complex128))) < nodes:
            return "two nodes share a position"
        if (start == end).any() or (np.diff(start.astype(np.int64) * nodes + end) <= 0).any():
            return "edges must be sorted by from, then to, without loops or parallel edges"
        if not (_first_reaches_all(nodes, start, end) and _first_reaches_all(nodes, end, start)):
            return "some node cannot be reached from another"
        return None


def boarding_nodes(
    nodes: int, edge_from: np.ndarray, edge_to: np.ndarray, edge_boards: np.ndarray
) -> np.ndarray:
    """Return `node_boards`: the ends of the edges where riders may board, or all if none has."""
    boards = np.full(nodes, not edge_boards.any(), np.uint8)
    boards[edge_from[edge_boards]] = boards[edge_to[edge_boards]] = 1
    return boards


def _first_reaches_all(nodes: int, edge_from: np.ndarray, edge_to: np.ndarray) -> bool:
    # By hand, since importing SciPy takes longer than this search on the largest network.
    order = np.argsort(edge_from, kind="stable")
    first_edge = np.searchsorted(edge_from[order], np.arange(nodes + 1)).tolist()
    ends = edge_to[order].tolist()
    reached, stack = {0}, [0]
    while stack:
        node = stack.pop()
        for end in ends[first_edge[node] : first_edge[node + 1]]:
            if end not in reached:
                reached.add(end)
                stack.append(end)
    return len(reached) == nodes


def read_streets(folder: Path, entry: StreetsEntry) -> StreetNetwork:
    """Read the streets of a city folder, whose manifest holds `entry`."""
    file = ArrayFile(folder, STREETS_FILE, entry.sha256)
    arrays = {
        "node_km": file.floats("node_km", (None, 2)),
        **{name: file.floats(name, (None,)) for name in ("edge_km", "edge_s")},
        **{name: file.integers(name, None, 0) for name in ("edge_from", "edge_to", "edge_class")},
    }
    if "node_boards" in file:  # since version 3
        arrays["node_boards"] = file.integers("node_boards", None, 0, 1)
    try:
        return StreetNetwork(
            speed_factor_by_hour=entry.speed_factor_by_hour,
            credit=entry.credit,
            time_spread=entry.time_spread,
            **arrays,
        )
    except DataError as error:
        raise damaged(folder, f"{STREETS_FILE}: {error}") from error


def write_streets(folder: Path, streets: StreetNetwork) -> StreetsEntry:
    """Write streets into a city folder, and return what `Manifest.with_streets` takes."""
    arrays = ((name, getattr(streets, name)) for name in ARRAY_TYPES)
    return StreetsEntry(
        credit=streets.credit,
        speed_factor_by_hour=streets.speed_factor_by_hour,
        time_spread=streets.time_spread,
        sha256=write_arrays(folder / STREETS_FILE, arrays),
    )
