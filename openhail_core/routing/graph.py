"""A network's nodes and edges as `FastestPaths` holds them, and the bounds of its fastest paths."""

import math
from typing import NamedTuple

import numpy as np

from openhail_core.errors import DataError
from openhail_core.routing.queries import (
    CONSTANTS,
    EDGE,
    LENGTH_MASK,
    NODE,
    TICK_S,
    UNIT_KM,
)
from openhail_core.scenario.streets import StreetNetwork

MOST_S = np.iinfo(np.int32).max * TICK_S
MOST_KM = LENGTH_MASK * UNIT_KM
_CELLS_PER_NODE = 2


class Graph(NamedTuple):
    """The arrays of `FastestPaths` that are quick to make."""

    constants: np.ndarray
    nodes: np.ndarray
    edges: np.ndarray
    cells: np.ndarray


def rounded_edges(network: StreetNetwork) -> tuple[np.ndarray, np.ndarray]:
    """Return each edge's seconds and km as paths count them: whole ticks, and whole units."""
    ticks = np.maximum(np.rint(np.asarray(network.edge_s, np.float64) / TICK_S), 1.0)
    units = np.rint(np.asarray(network.edge_km, np.float64) / UNIT_KM)
    return ticks * TICK_S, units * UNIT_KM


def graph_of(network: StreetNetwork) -> Graph:
    """Lay a network out for the kernels, or refuse one whose paths would overflow."""
    edges = np.zeros(len(network.edge_from), EDGE)
    edges["from_node"], edges["to_node"] = network.edge_from, network.edge_to
    edges["time_s"], edges["km"] = rounded_edges(network)

    node_km = np.asarray(network.node_km, np.float64)
    nodes = np.zeros(len(node_km), NODE)
    nodes["x_km"], nodes["y_km"] = node_km.T
    offsets = np.searchsorted(edges["from_node"], np.arange(len(nodes) + 1))
    nodes["first_out"], nodes["end_out"] = offsets[:-1], offsets[1:]

    constants = np.zeros(1, CONSTANTS)
    line_km = np.hypot(*(node_km[edges["to_node"]] - node_km[edges["from_node"]]).T)
    # The margin covers the rounding of a caller's own straight line.
    constants["top_km_per_s"] = np.max(line_km / edges["time_s"], initial=1e-12) * (1 + 1e-9)
    constants["most_s"] = most_s = _most_s(node_km, edges)
    constants["most_km"] = _most_km(edges, most_s)
    return Graph(constants, nodes, edges, _fill_grid(constants[0], node_km))


def edge_costs(graph: Graph, tick_cost: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the edges that a fastest path could use, and ticks × `tick_cost` + units for each."""
    usable = np.flatnonzero(graph.edges["time_s"] <= graph.constants[0]["most_s"])
    ticks = (graph.edges["time_s"][usable] / TICK_S).astype(np.int64)
    return usable, ticks * tick_cost + (graph.edges["km"][usable] / UNIT_KM).astype(np.int64)


def _most_s(node_km: np.ndarray, edges: np.ndarray) -> float:
    """No fastest path takes longer than the slowest drive by way of a central node."""
    # Imported here, so that a city without streets never pays for it.
    from scipy.sparse import csgraph, csr_array

    middle_km = (node_km.min(axis=0) + node_km.max(axis=0)) / 2
    centre = np.hypot(*(node_km - middle_km).T).argmin()
    ends = (edges["from_node"].copy(), edges["to_node"].copy())
    matrix = csr_array((edges["time_s"].copy(), ends), shape=(len(node_km),) * 2)
    most_s = sum(float(csgraph.dijkstra(way, indices=centre).max()) for way in (matrix, matrix.T))
    if not most_s <= MOST_S:
        raise DataError(
            f"A drive across these streets by way of their centre takes {most_s / 3600:,.1f} "
            f"hours, and the limit is {MOST_S / 3600:.1f}. Check that the edges' times are in "
            "seconds, or import a smaller area."
        )
    return most_s


def _most_km(edges: np.ndarray, most_s: float) -> float:
    """No fastest path is longer than the quickest edges that, end to end, last `most_s`."""
    edges = edges[edges["time_s"] <= most_s]
    edges = edges[np.argsort(-edges["km"] / edges["time_s"], kind="stable")]
    begun = np.cumsum(edges["time_s"]) - edges["time_s"] < most_s
    most_km = float(edges["km"][begun].sum())
    if not most_km <= MOST_KM:
        raise DataError(
            f"A drive across these streets may be {most_km:,.0f} km long, and the limit is "
            f"{MOST_KM:,.0f} km. Check the unit of the edges' lengths, or import a smaller area."
        )
    return most_km


def _fill_grid(constants: np.void, node_km: np.ndarray) -> np.ndarray:
    """Write the grid's shape into `constants`, and return `FastestPaths.cells`."""
    corner_km = node_km.min(axis=0)
    width_km, height_km = node_km.max(axis=0) - corner_km
    wanted = _CELLS_PER_NODE * len(node_km)
    # The nodes may lie on one line, or at one point.
    cell_km = max(math.sqrt(width_km * height_km / wanted), (width_km + height_km) / wanted, 1e-6)
    cells_per_km = 1.0 / cell_km
    column, row = ((node_km - corner_km) * cells_per_km).astype(np.int64).T
    columns, rows = column.max() + 1, row.max() + 1
    constants["west_km"], constants["south_km"] = corner_km
    constants["cell_km"], constants["cells_per_km"] = cell_km, cells_per_km
    constants["columns"], constants["rows"] = columns, rows

    cell = row * columns + column
    order = np.argsort(cell, kind="stable")
    starts = np.searchsorted(cell[order], np.arange(columns * rows + 1))
    return np.concatenate([starts + len(starts), order]).astype(np.int32)
