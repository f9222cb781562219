"""Tables of all fastest paths, from SciPy's Dijkstra."""

import numpy as np

from openhail_core.routing.graph import Graph, edge_costs
from openhail_core.routing.queries import TICK_S, UNIT_KM
from openhail_core.scenario.streets import MOST_TABLE_NODES

TABLE_TYPES = {"to_ticks": "i4", "from_ticks": "i4", "to_units": "i4", "to_exits": "u1"}
_ROWS_AT_ONCE = 32  # SciPy holds the GIL for this many searches


def fits_table(graph: Graph) -> bool:
    """Whether the nodes are few enough, costs are exact in float64, and an exit fits a byte."""
    most_cost = (int(graph.constants[0]["most_s"] / TICK_S) + 1) * _tick_cost(graph)
    exits = int((graph.nodes["end_out"] - graph.nodes["first_out"]).max())
    return len(graph.nodes) <= MOST_TABLE_NODES and most_cost <= 2**53 and exits <= 256


def empty_tables(count: int) -> dict[str, np.ndarray]:
    return {name: np.zeros((count, count), kind) for name, kind in TABLE_TYPES.items()}


def build_tables(graph: Graph) -> dict[str, np.ndarray]:
    """Return the four tables of `FastestPaths`, by name."""
    # Imported here, so that a city without streets never pays for it.
    from scipy.sparse import csgraph, csr_array

    count, tick_cost = len(graph.nodes), _tick_cost(graph)
    usable, costs = edge_costs(graph, tick_cost)
    starts, ends = graph.edges["from_node"][usable], graph.edges["to_node"][usable]
    backwards = csr_array((costs.astype(np.float64), (ends, starts)), shape=(count, count))
    exits = usable - graph.nodes["first_out"][starts]
    # Edges are in order of their ends, so the lowest next node is written last.
    by_exit = [(number, np.flatnonzero(exits == number)) for number in np.unique(exits)[::-1]]

    tables = empty_tables(count)
    for first in range(0, count, _ROWS_AT_ONCE):
        goals = slice(first, min(first + _ROWS_AT_ONCE, count))
        to_goal = csgraph.dijkstra(backwards, indices=np.arange(count)[goals]).astype(np.int64)
        ticks = to_goal // tick_cost
        tables["to_ticks"][goals], tables["from_ticks"][:, goals] = ticks, ticks.T
        tables["to_units"][goals] = to_goal - ticks * tick_cost

        by_node = np.ascontiguousarray(to_goal.T)
        chosen = np.zeros(by_node.shape, np.uint8)
        for number, edges in by_exit:
            on_path = by_node[ends[edges]] + costs[edges, None] == by_node[starts[edges]]
            chosen[starts[edges]] = np.where(on_path, np.uint8(number), chosen[starts[edges]])
        tables["to_exits"][goals] = chosen.T
    return tables


def _tick_cost(graph: Graph) -> int:
    """A tick outweighs any path's length, so one search orders by time and then by length."""
    return int(graph.constants[0]["most_km"] / UNIT_KM) + 1
