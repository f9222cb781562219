"""The transportation problem, by successive shortest paths.

A linear programme takes longer than the quarter of an hour of simulation between two of them.
"""

import numpy as np

from openhail_core.compiling_if_able import compiled


def least_cost_flow(supply: np.ndarray, demand: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Return how many go from each source to each sink: as many as can, at the least cost.

    `costs` is (sources, sinks), and none is negative. The supply must be at most the demand.
    """
    sources, sinks = supply.nonzero()[0], demand.nonzero()[0]
    used = np.ix_(sources, sinks)
    flow, part = np.zeros(costs.shape, np.int64), np.zeros((len(sources), len(sinks)), np.int64)
    nodes = len(sources) + len(sinks)
    left = np.concatenate([supply[sources], demand[sinks]], dtype=np.int64)
    scratch = np.zeros(nodes), np.empty(nodes), np.empty(nodes, np.int64), np.empty(nodes, bool)
    compiled(_solve)(np.ascontiguousarray(costs[used], float), left, part, *scratch)
    flow[used] = part
    return flow


def _solve(
    costs: np.ndarray,
    left: np.ndarray,
    flow: np.ndarray,
    price: np.ndarray,
    path: np.ndarray,
    via: np.ndarray,
    done: np.ndarray,
) -> None:
    """The nodes are the sources, then the sinks. Prices keep every edge's cost at 0 or more."""
    sources, sinks = costs.shape
    for start in range(sources):
        while left[start]:
            for node in range(sources + sinks):
                path[node], done[node] = np.inf, False
            node, path[start] = start, 0.0
            # Dijkstra's search, until it settles a sink that has room.
            while node < sources or not left[node]:
                done[node], here = True, path[node] + price[node]
                if node < sources:
                    for other in range(sources, sources + sinks):
                        onward = here + costs[node, other - sources] - price[other]
                        if not done[other] and onward < path[other]:
                            path[other], via[other] = onward, node
                else:
                    for other in range(sources):
                        onward = here - costs[other, node - sources] - price[other]
                        if flow[other, node - sources] and not done[other] and onward < path[other]:
                            path[other], via[other] = onward, node
                node, shortest = -1, np.inf
                for other in range(sources + sinks):
                    if not done[other] and path[other] < shortest:
                        node, shortest = other, path[other]
                if node < 0:
                    return
            end, amount = node, min(left[start], left[node])
            for other in range(sources + sinks):
                price[other] += min(path[other], path[end])
            while via[node] != start:
                source = via[node]
                node = via[source]
                amount = min(amount, flow[source, node - sources])
            left[start], left[end], node = left[start] - amount, left[end] - amount, end
            flow[via[node], node - sources] += amount
            while via[node] != start:
                source = via[node]
                node = via[source]
                flow[source, node - sources] -= amount
                flow[via[node], node - sources] += amount
