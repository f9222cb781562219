"""`FastestPaths`, and the kernels that read it. Compiled code outside this folder calls only these.

A path is chosen by least time, then least length, then lowest next node. Times are whole ticks and
lengths whole units, both powers of two, so every sum is exact in float64 too: the triangle
inequality holds in time, and each part of a chosen path is itself the chosen path.

The kernels check no index.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from openhail_core.compiling import inlined, kernel

TICK_S = 2.0**-14
UNIT_KM = 2.0**-18
# A path's cost is `ticks << LENGTH_BITS | units`: one integer that orders by time, then length.
LENGTH_BITS = 31
LENGTH_MASK = 2**LENGTH_BITS - 1
NO_PATH = 2**63 - 1  # above every cost
_int64: Any = np.int64  # Compiled, `int` leaves a narrow integer narrow.
_unsigned: Any = np.uint64  # Such an index spares Numba's test for a negative one.

CONSTANTS = np.dtype(
    [
        ("top_km_per_s", "f8"),  # no path covers a straight line faster
        ("most_km", "f8"),  # no fastest path is longer
        ("most_s", "f8"),  # or takes longer
        # The grid that `nearest_node` searches.
        ("west_km", "f8"),
        ("south_km", "f8"),
        ("cell_km", "f8"),
        ("cells_per_km", "f8"),
        ("columns", "i8"),
        ("rows", "i8"),
    ],
    align=True,
)
NODE = np.dtype(
    [
        ("x_km", "f8"),
        ("y_km", "f8"),
        ("first_out", "i4"),  # edges[first_out:end_out] leave the node
        ("end_out", "i4"),
        ("first_hub_out", "i4"),  # labels[first_hub_out:end_hub_out] are its costs to hubs
        ("end_hub_out", "i4"),
        ("first_hub_in", "i4"),  # and labels[first_hub_in:end_hub_in] from hubs
        ("end_hub_in", "i4"),
    ],
    align=True,
)
EDGE = np.dtype(
    [("from_node", "i4"), ("to_node", "i4"), ("time_s", "f8"), ("km", "f8")], align=True
)
NEAR_NODE = np.dtype([("node", "i4"), ("ticks", "i4"), ("units", "i4")])
LABEL_ENTRY = np.dtype([("hub", "i4"), ("cost", "i8")])  # unpadded: labels are most of the memory
_ENTRIES_PER_LINE = 64 // LABEL_ENTRY.itemsize


class FastestPaths(NamedTuple):
    """All fastest paths of a network, as read-only arrays. Either tables or labels are empty."""

    constants: np.ndarray  # (1,) CONSTANTS
    nodes: np.ndarray  # (n,) NODE
    edges: np.ndarray  # (m,) EDGE, in the network's order
    cells: np.ndarray  # int32: for each cell, where in this array its nodes begin; then the nodes
    to_ticks: np.ndarray  # (n, n) int32: [b, a] is the time from a to b
    from_ticks: np.ndarray  # (n, n) int32: [a, b] is the same
    to_units: np.ndarray  # (n, n) int32: [b, a] is the length from a to b
    to_exits: np.ndarray  # (n, n) uint8: [b, a] is which of a's outgoing edges leads to b
    labels: np.ndarray  # LABEL_ENTRY, each label in order of hub
    near_nodes: np.ndarray  # (n, k) NEAR_NODE: [b] holds the k nodes that reach b soonest, in order


@inlined
def has_table(paths: FastestPaths) -> bool:
    return len(paths.to_ticks) > 0


@inlined
def path_s(paths: FastestPaths, a: int, b: int) -> float:
    """The base seconds from a to b. Use it in loops that hold b fixed."""
    if len(paths.to_ticks) > 0:
        return paths.to_ticks[b, a] * TICK_S
    return (_label_cost(paths.nodes, paths.labels, a, b) >> LENGTH_BITS) * TICK_S


@inlined
def path_from_s(paths: FastestPaths, a: int, b: int) -> float:
    """The same as `path_s`, for loops that hold a fixed."""
    if len(paths.from_ticks) > 0:
        return paths.from_ticks[a, b] * TICK_S
    return (_label_cost(paths.nodes, paths.labels, a, b) >> LENGTH_BITS) * TICK_S


@inlined
def path_km(paths: FastestPaths, a: int, b: int) -> float:
    """The length of the fastest path from a to b."""
    if len(paths.to_units) > 0:
        return paths.to_units[b, a] * UNIT_KM
    return (_label_cost(paths.nodes, paths.labels, a, b) & LENGTH_MASK) * UNIT_KM


@inlined
def next_edge(paths: FastestPaths, a: int, b: int) -> int:
    """The first edge of the fastest path from a to another node b."""
    if len(paths.to_exits) > 0:
        return _int64(paths.nodes[a]["first_out"]) + _int64(paths.to_exits[b, a])
    return _label_edge(paths.nodes, paths.edges, paths.labels, a, b)


@inlined
def nearest_node(paths: FastestPaths, x_km: float, y_km: float) -> int:
    """The node nearest by straight line, the lowest on a tie; 0 for a point that is not finite."""
    return _search_cells(paths.constants, paths.nodes, paths.cells, None, x_km, y_km)


@inlined
def nearest_marked_node(paths: FastestPaths, marks: np.ndarray, x_km: float, y_km: float) -> int:
    """The same among the nodes whose mark is not zero, of which there must be one."""
    return _search_cells(paths.constants, paths.nodes, paths.cells, marks, x_km, y_km)


@inlined
def _cell(offset_km: float, cells_per_km: float, count: int) -> int:
    return int(min(max(offset_km * cells_per_km, 0.0), count - 1.0))


@kernel
def _search_cells(
    constants: np.ndarray,
    nodes: np.ndarray,
    cells: np.ndarray,
    marks: np.ndarray | None,
    x_km: float,
    y_km: float,
) -> int:
    # Further out, all nodes tie in float64, and the squares would soon overflow.
    if not (abs(x_km) < 1e100 and abs(y_km) < 1e100):
        return 0
    grid = constants[0]
    scale, columns, rows = grid["cells_per_km"], grid["columns"], grid["rows"]
    reach_km = 0.5 * grid["cell_km"]
    nearest, least = 0, math.inf
    while True:
        west = _cell(x_km - reach_km - grid["west_km"], scale, columns)
        east = _cell(x_km + reach_km - grid["west_km"], scale, columns)
        south = _cell(y_km - reach_km - grid["south_km"], scale, rows)
        north = _cell(y_km + reach_km - grid["south_km"], scale, rows)
        for row in range(south, north + 1):
            for index in range(cells[row * columns + west], cells[row * columns + east + 1]):
                node = _int64(cells[index])
                if marks is not None and not marks[node]:
                    continue
                east_km, north_km = nodes[node]["x_km"] - x_km, nodes[node]["y_km"] - y_km
                squared = east_km * east_km + north_km * north_km
                if (squared < least) | ((squared == least) & (node < nearest)):
                    nearest, least = node, squared
        if least < reach_km * reach_km:  # Every node outside the square is further.
            return nearest
        reach_km = 2.0 * reach_km if least == math.inf else 1.000001 * math.sqrt(least)


@kernel
def _label_cost(nodes: np.ndarray, labels: np.ndarray, a: int, b: int) -> int:
    """The least cost from a to b through a hub that their labels share."""
    out, last_out = _int64(nodes[a]["first_hub_out"]), _int64(nodes[a]["end_hub_out"]) - 1
    into, last_in = _int64(nodes[b]["first_hub_in"]), _int64(nodes[b]["end_hub_in"]) - 1
    # Reading from each cache line first lets the fetches overlap. No hub is negative, so `least`
    # stays as it is.
    least = _int64(NO_PATH)
    for at in range(out, last_out, _ENTRIES_PER_LINE):
        least |= labels[_unsigned(at)]["hub"]
    for at in range(into, last_in, _ENTRIES_PER_LINE):
        least |= labels[_unsigned(at)]["hub"]
    # The labels are merged from both ends at once, without branches that could be mispredicted.
    while ((last_out - out) | (last_in - into)) >= 0:
        low_out, low_in = labels[_unsigned(out)], labels[_unsigned(into)]
        high_out, high_in = labels[_unsigned(last_out)], labels[_unsigned(last_in)]
        least = min(least, min(_cost_through(low_out, low_in), _cost_through(high_out, high_in)))
        out += low_out["hub"] <= low_in["hub"]
        into += low_in["hub"] <= low_out["hub"]
        last_out -= high_out["hub"] >= high_in["hub"]
        last_in -= high_in["hub"] >= high_out["hub"]
    return least


@inlined
def _cost_through(out: np.void, into: np.void) -> int:
    """The sum of two entries' costs if they share their hub, and otherwise `NO_PATH`."""
    return (out["cost"] + into["cost"]) | (-_int64(out["hub"] != into["hub"]) & NO_PATH)


@kernel
def _label_edge(nodes: np.ndarray, edges: np.ndarray, labels: np.ndarray, a: int, b: int) -> int:
    first, last = _int64(nodes[a]["first_out"]), _int64(nodes[a]["end_out"]) - 1
    if first < last:
        whole = _label_cost(nodes, labels, a, b)
        for edge in range(first, last):
            rest = _label_cost(nodes, labels, _int64(edges[edge]["to_node"]), b)
            saved_s = ((whole >> LENGTH_BITS) - (rest >> LENGTH_BITS)) * TICK_S
            saved_km = ((whole & LENGTH_MASK) - (rest & LENGTH_MASK)) * UNIT_KM
            if saved_s == edges[edge]["time_s"] and saved_km == edges[edge]["km"]:
                return edge
    return last
