"""Hub labels, made from a contraction hierarchy (Abraham, Delling, Goldberg and Werneck, 2012).

A node's two labels hold its costs to and from a few higher nodes, its hubs. The highest node on
the fastest paths from a to b is a hub of both, so their cost is the least sum over shared hubs.
A hub is named by its place in the hierarchy's order.
"""

import numpy as np

from openhail_core.compiling import entry, inlined, kernel
from openhail_core.routing.contraction import Hierarchy, contract, not_street_like
from openhail_core.routing.graph import Graph
from openhail_core.routing.queries import LABEL_ENTRY, NO_PATH

_MOST_ENTRIES = 100_000_000
_NODES_AT_ONCE = 256  # Python sees an interruption between calls


def build_labels(graph: Graph) -> dict[str, np.ndarray]:
    """Return `labels`, and `label_spans`: where each node's labels out and in begin and end."""
    hierarchy, count = contract(graph), len(graph.nodes)
    # Memory is taken only as entries are written.
    labels = np.empty(min(_MOST_ENTRIES, 2 * count * (count + 1)), LABEL_ENTRY)
    spans = np.zeros((2, count, 2), np.int32)
    costs, hubs = np.full(count, NO_PATH), np.empty(count, np.int64)
    used = 0
    for first in range(0, count, _NODES_AT_ONCE):
        end = min(first + _NODES_AT_ONCE, count)
        used = _write_labels(hierarchy, labels, spans, costs, hubs, first, end, used)
        if used < 0:
            raise not_street_like()
    return {"label_spans": spans, "labels": labels[:used]}


@entry
def _write_labels(
    hierarchy: Hierarchy,
    labels: np.ndarray,
    spans: np.ndarray,
    costs: np.ndarray,
    hubs: np.ndarray,
    first: int,
    end: int,
    used: int,
) -> int:
    """Label the nodes `order[first:end]`. Return how many entries are used, or -1 if all are."""
    for rank in range(first, end):
        node = hierarchy.order[rank]
        for side in range(2):
            found = _gather(
                hierarchy, hierarchy.lists[side, node], labels, spans[side], costs, hubs
            )
            if used + found >= len(labels):
                return -1
            start = used
            for hub in hubs[:found]:
                if not _covered(labels, spans[1 - side, hierarchy.order[hub], 0], costs, hub):
                    _insert(labels, start, used, hub, costs[hub])
                    used += 1
            for hub in hubs[:found]:
                costs[hub] = NO_PATH
            labels[used]["hub"], labels[used]["cost"] = rank, 0
            used += 1
            spans[side, node, 0], spans[side, node, 1] = start, used
    return used


@kernel
def _gather(
    hierarchy: Hierarchy,
    arc_list: np.void,
    labels: np.ndarray,
    spans: np.ndarray,
    costs: np.ndarray,
    hubs: np.ndarray,
) -> int:
    """List the hubs of a node's higher neighbours, note their least costs, and count them."""
    found = 0
    for index in range(arc_list["first"], arc_list["first"] + arc_list["count"]):
        arc = hierarchy.arcs[index]
        for at in range(spans[arc["node"], 0], spans[arc["node"], 1]):
            hub, cost = labels[at]["hub"], labels[at]["cost"] + arc["cost"]
            if cost < costs[hub] and cost <= hierarchy.most_cost:
                if costs[hub] == NO_PATH:
                    hubs[found] = hub
                    found += 1
                costs[hub] = cost
    return found


@inlined
def _covered(labels: np.ndarray, at: int, costs: np.ndarray, hub: int) -> bool:
    """Whether the way through a higher hub, in this hub's own label at `at`, costs no more."""
    while labels[at]["hub"] != hub:
        if costs[labels[at]["hub"]] <= costs[hub] - labels[at]["cost"]:
            return True
        at += 1
    return False


@inlined
def _insert(labels: np.ndarray, start: int, end: int, hub: int, cost: int) -> None:
    while end > start and labels[end - 1]["hub"] > hub:
        labels[end] = labels[end - 1]
        end -= 1
    labels[end]["hub"], labels[end]["cost"] = hub, cost
