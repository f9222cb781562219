"""Fastest paths between pairs of nodes, as the edges that each uses."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from openhail_core.scenario.streets import StreetNetwork

# The searches that run together hold this many nodes, at 12 bytes each.
NODES_AT_ONCE = 8_000_000


def path_edges(
    streets: StreetNetwork, edge_s: np.ndarray, origin: np.ndarray, destination: np.ndarray
) -> csr_array:
    """Return a (pairs, edges) matrix with a one for each edge of each pair's fastest path."""
    steps = [(np.empty(0, int), np.empty(0, int)), *_steps(streets, edge_s, origin, destination)]
    pair, edge = (np.concatenate(part, dtype=np.int32) for part in zip(*steps, strict=True))
    return csr_array((np.ones(len(pair)), (pair, edge)), (len(origin), len(edge_s)))


def path_km(
    streets: StreetNetwork, edge_s: np.ndarray, origin: np.ndarray, destination: np.ndarray
) -> np.ndarray:
    nodes = len(streets.node_km)
    distinct, place = np.unique(origin * nodes + destination, return_inverse=True)
    km = np.zeros(len(distinct))
    for pair, edge in _steps(streets, edge_s, *np.divmod(distinct, nodes)):
        km[pair] += streets.edge_km[edge]
    return km[place]


def _steps(
    streets: StreetNetwork, edge_s: np.ndarray, origin: np.ndarray, destination: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Walk all paths back from their ends, and yield the pairs still under way and their edges."""
    nodes = len(streets.node_km)
    graph = csr_array((edge_s, (streets.edge_from, streets.edge_to)), (nodes, nodes))
    first_edge = graph.indptr
    sources, source = np.unique(origin, return_inverse=True)
    at_once = max(1, NODES_AT_ONCE // nodes)
    for first in range(0, len(sources), at_once):
        _, before = dijkstra(
            graph, indices=sources[first : first + at_once], return_predecessors=True
        )
        pair = np.flatnonzero((source >= first) & (source < first + at_once))
        node = destination[pair]
        while (under_way := node != origin[pair]).any():
            pair, node = pair[under_way], node[under_way]
            previous = before[source[pair] - first, node]
            edge = first_edge[previous]
            while (is_other := streets.edge_to[edge] != node).any():
                edge += is_other
            yield pair, edge
            node = previous
