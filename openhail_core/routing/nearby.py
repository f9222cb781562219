"""For each node, the nodes from which it is soonest reached."""

import numpy as np

from openhail_core.compiling import entry
from openhail_core.routing.contraction import QUEUED, pop, push
from openhail_core.routing.graph import Graph, edge_costs
from openhail_core.routing.queries import LENGTH_BITS, LENGTH_MASK, NEAR_NODE

# In a city of 100 m blocks, this many lie within a wait of five minutes at night.
MOST_NEAR_NODES = 1024
_MOST_ENTRIES = 6_000_000
_NODES_AT_ONCE = 256  # Python sees an interruption between calls


def near_nodes_shape(count: int) -> tuple[int, int]:
    return count, min(count, MOST_NEAR_NODES, _MOST_ENTRIES // count)


def near_nodes_by_table(to_ticks: np.ndarray, to_units: np.ndarray) -> np.ndarray:
    near = np.empty(near_nodes_shape(len(to_ticks)), NEAR_NODE)
    for first in range(0, len(near), _NODES_AT_ONCE):
        rows = slice(first, first + _NODES_AT_ONCE)
        keys = to_ticks[rows].astype(np.int64) << 32 | np.arange(len(near))
        keys = np.sort(np.partition(keys, near.shape[1] - 1)[:, : near.shape[1]])
        near["ticks"][rows], near["node"][rows] = np.divmod(keys, 2**32)
    near["units"] = np.take_along_axis(to_units, near["node"], axis=1)
    return near


def near_nodes_by_search(graph: Graph) -> np.ndarray:
    count, (usable, costs) = len(graph.nodes), edge_costs(graph, 2**LENGTH_BITS)
    edges = graph.edges[usable]
    order = np.argsort(edges["to_node"], kind="stable")
    first_in = np.searchsorted(edges["to_node"][order], np.arange(count + 1))
    arcs = np.column_stack([edges["from_node"], costs])[order]
    near = np.empty(near_nodes_shape(count), NEAR_NODE)
    heap, settled_for = np.empty(len(edges) + 1, QUEUED), np.full(count, -1)
    for first in range(0, count, _NODES_AT_ONCE):
        _search(arcs, first_in, heap, settled_for, near[first : first + _NODES_AT_ONCE], first)
    return near


@entry
def _search(
    arcs: np.ndarray,
    first_in: np.ndarray,
    heap: np.ndarray,
    settled_for: np.ndarray,
    near: np.ndarray,
    first: int,
) -> None:
    """Dijkstra's search, backwards from each goal until its row is full.

    `arcs[first_in[node]:first_in[node + 1]]` are the starts and costs of the edges to a node.
    """
    for row in range(len(near)):
        goal, size, rank = first + row, 1, 0
        push(heap, 0, 0, goal)
        while rank < near.shape[1]:
            cost, node = heap[0]["key"], heap[0]["node"]
            pop(heap, size)
            size -= 1
            if settled_for[node] == goal:
                continue
            settled_for[node] = goal
            found = near[row, rank]
            found["node"], found["ticks"] = node, cost >> LENGTH_BITS
            found["units"] = cost & LENGTH_MASK
            rank += 1
            for arc in range(first_in[node], first_in[node + 1]):
                if settled_for[arcs[arc, 0]] != goal:
                    push(heap, size, cost + arcs[arc, 1], arcs[arc, 0])
                    size += 1
