"""Ranks a network's nodes by contraction (Geisberger, Sanders, Schultes and Delling, 2008).

Nodes are taken out one by one, the least important first. A shortcut joins two of a node's
neighbours unless a search finds a way round that costs no more. Each node keeps the arcs that it
had when it was taken out, which all lead to higher nodes.
"""

from typing import NamedTuple

import numpy as np

from openhail_core.compiling import entry, inlined, kernel
from openhail_core.errors import DataError
from openhail_core.routing.graph import Graph, edge_costs
from openhail_core.routing.queries import LENGTH_BITS, NO_PATH, TICK_S

OUT, IN = 0, 1
ARC = np.dtype([("node", "i4"), ("edges", "i4"), ("cost", "i8")], align=True)
ARC_LIST = np.dtype([("first", "i8"), ("count", "i8"), ("room", "i8")], align=True)
QUEUED = np.dtype([("key", "i8"), ("node", "i8")], align=True)
# `cost` is what the search has found, and `needed` the most that spares a shortcut to this node.
_VISIT = np.dtype([("cost", "i8"), ("needed", "i8")], align=True)
_PROGRESS = np.dtype([("arcs", "i8"), ("most_cost", "i8")], align=True)

_MOST_ARCS = 30_000_000
_MOST_CROWDED_NODES = 5_000
_MOST_SCANNED = 4_000  # arcs in one search; giving up only adds a needless shortcut
_MOST_SEARCHED_PAIRS = 10_000  # of neighbours; beyond it the searches cost more than they save
_NODES_AT_ONCE = 64  # Python sees an interruption between calls


class Hierarchy(NamedTuple):
    order: np.ndarray  # (n,) the nodes, highest first
    lists: np.ndarray  # (2, n) ARC_LIST: each node's arcs OUT to higher nodes, and IN from them
    arcs: np.ndarray  # ARC
    most_cost: int  # no fastest path costs more


class _Work(NamedTuple):
    lists: np.ndarray
    arcs: np.ndarray
    progress: np.ndarray
    levels: np.ndarray
    visits: np.ndarray
    visited: np.ndarray
    frontier: np.ndarray
    positions: np.ndarray  # of a node in the list being changed, or -1


def not_street_like() -> DataError:
    return DataError(
        "The fastest paths of this network do not fit in memory, because it has too many edges "
        "between distant nodes. Check that its edges are streets, or import a smaller area."
    )


def contract(graph: Graph) -> Hierarchy:
    count = len(graph.nodes)
    usable, costs = edge_costs(graph, 2**LENGTH_BITS)
    ends = graph.edges["from_node"][usable], graph.edges["to_node"][usable]
    # Memory is taken only as arcs are written.
    arcs = np.empty(2 * len(usable) + min(_MOST_ARCS, 16 * count * count), ARC)
    lists = np.zeros((2, count), ARC_LIST)
    for side in (OUT, IN):
        by_node = np.argsort(ends[side], kind="stable")
        own = arcs[side * len(usable) :][: len(usable)]
        own["node"], own["edges"], own["cost"] = ends[1 - side][by_node], 1, costs[by_node]
        degrees = np.bincount(ends[side], minlength=count)
        lists[side]["count"] = lists[side]["room"] = degrees
        lists[side]["first"] = side * len(usable) + np.cumsum(degrees) - degrees

    most_cost = (int(graph.constants[0]["most_s"] / TICK_S) + 1 << LENGTH_BITS) - 1
    work = _Work(
        lists,
        arcs,
        np.array([(2 * len(usable), most_cost)], _PROGRESS),
        levels=np.zeros(count, np.int64),
        visits=np.full(count, np.array((NO_PATH, -1), _VISIT)),
        visited=np.empty(count, np.int64),
        frontier=np.empty(_MOST_SCANNED + count + 1, QUEUED),
        positions=np.full(count, -1, np.int64),
    )
    # All keys begin too low, so each node is rated before any is taken out. The shuffle keeps a
    # regular grid's ties from being broken row by row.
    queue = np.zeros(count, QUEUED)
    queue["key"] = np.arange(-count, 0)
    queue["node"] = np.random.default_rng(0).permutation(count)
    order = np.empty(count, np.int64)
    for left in range(count, 0, -_NODES_AT_ONCE):
        # Streets thin out as they are contracted. A large graph that thickens would take hours.
        remaining = lists["count"][OUT, queue["node"][:left]].sum()
        if left > _MOST_CROWDED_NODES and remaining > 1.2 * len(usable):
            raise not_street_like()
        if not _take_out(work, queue, order, left, max(left - _NODES_AT_ONCE, 0)):
            raise not_street_like()
    return Hierarchy(order, lists, arcs, most_cost)


@entry
def _take_out(work: _Work, queue: np.ndarray, order: np.ndarray, left: int, until: int) -> bool:
    """Contract nodes until so many are left. Return False if the arcs run out."""
    while left > until:
        node = queue[0]["node"]
        pop(queue, left)
        importance = _importance(work, node)
        if left > 1 and importance > queue[0]["key"]:
            push(queue, left - 1, importance, node)
            continue
        if not _add_shortcuts(work, node):
            return False
        _detach(work, node)
        left -= 1
        order[left] = node
    return True


@kernel
def _importance(work: _Work, node: int) -> int:
    """Low for a node that is low in the hierarchy so far, and needs few and short shortcuts."""
    out, into, arcs = work.lists[OUT, node], work.lists[IN, node], work.arcs
    pairs = out["count"] * into["count"]
    if pairs > _MOST_SEARCHED_PAIRS:
        # Each pair will get a shortcut, of about twice an arc's edges.
        return int(1000 * (work.levels[node] + 3 * pairs / (out["count"] + into["count"])))
    removed_edges, added, added_edges = 1, 0, 0
    for after in range(out["first"], out["first"] + out["count"]):
        removed_edges += arcs[after]["edges"]
    for before in range(into["first"], into["first"] + into["count"]):
        removed_edges += arcs[before]["edges"]
        _search_round(work, node, before)
        for after in range(out["first"], out["first"] + out["count"]):
            if work.visits[arcs[after]["node"]]["needed"] >= 0:
                added += 1
                added_edges += arcs[before]["edges"] + arcs[after]["edges"]
    growth = added / (out["count"] + into["count"] + 1) + added_edges / removed_edges
    return int(1000 * (work.levels[node] + growth))


@kernel
def _search_round(work: _Work, node: int, before: int) -> None:
    """Search from the start of arc `before` without passing `node`.

    Each node that follows `node` is left with the cost of the shortcut that it needs, or with -1.
    """
    arcs, visits, frontier = work.arcs, work.visits, work.frontier
    out, start = work.lists[OUT, node], arcs[before]["node"]
    limit, open_goals = 0, 0
    for after in range(out["first"], out["first"] + out["count"]):
        goal, cost = arcs[after]["node"], arcs[before]["cost"] + arcs[after]["cost"]
        visits[goal]["needed"] = -1
        if goal != start and cost <= work.progress[0]["most_cost"]:
            visits[goal]["needed"] = cost
            limit = max(limit, cost)
            open_goals += 1
    if out["count"] * work.lists[IN, node]["count"] > _MOST_SEARCHED_PAIRS:
        return

    visits[start]["cost"], work.visited[0] = 0, start
    frontier[0]["key"], frontier[0]["node"] = 0, start
    size, visited, scanned = 1, 1, 0
    while size > 0 and open_goals > 0 and scanned < _MOST_SCANNED:
        so_far, here = frontier[0]["key"], frontier[0]["node"]
        pop(frontier, size)
        size -= 1
        if so_far > visits[here]["cost"]:
            continue
        onward = work.lists[OUT, here]
        scanned += onward["count"]
        for arc in range(onward["first"], onward["first"] + onward["count"]):
            there, cost = arcs[arc]["node"], so_far + arcs[arc]["cost"]
            visit = visits[there]
            if cost < visit["cost"] and cost <= limit and there != node:
                if visit["cost"] == NO_PATH:
                    work.visited[visited] = there
                    visited += 1
                visit["cost"] = cost
                if cost <= visit["needed"]:
                    visit["needed"] = -1
                    open_goals -= 1
                push(frontier, size, cost, there)
                size += 1
    for index in range(visited):
        visits[work.visited[index]]["cost"] = NO_PATH


@kernel
def _add_shortcuts(work: _Work, node: int) -> bool:
    arcs, positions = work.arcs, work.positions
    out, into = work.lists[OUT, node], work.lists[IN, node]
    for before in range(into["first"], into["first"] + into["count"]):
        _search_round(work, node, before)
        start = arcs[before]["node"]
        own = work.lists[OUT, start]
        for place in range(own["count"]):
            positions[arcs[own["first"] + place]["node"]] = place
        for after in range(out["first"], out["first"] + out["count"]):
            goal = arcs[after]["node"]
            cost = work.visits[goal]["needed"]
            if cost < 0:
                continue
            opposite = work.lists[IN, goal]
            if positions[goal] < 0:
                forwards, backwards = _append(work, own), _append(work, opposite)
                if forwards < 0 or backwards < 0:
                    return False
            else:
                forwards = own["first"] + positions[goal]
                if arcs[forwards]["cost"] <= cost:
                    continue
                backwards = _find(arcs, opposite, start)
            arcs[forwards]["node"], arcs[backwards]["node"] = goal, start
            arcs[forwards]["cost"] = arcs[backwards]["cost"] = cost
            edges = min(arcs[before]["edges"] + arcs[after]["edges"], len(positions))
            arcs[forwards]["edges"] = arcs[backwards]["edges"] = edges
        for arc in range(own["first"], own["first"] + own["count"]):
            positions[arcs[arc]["node"]] = -1
    return True


@kernel
def _detach(work: _Work, node: int) -> None:
    """Take the node out of its neighbours' lists."""
    for side in range(2):
        own = work.lists[side, node]
        for arc in range(own["first"], own["first"] + own["count"]):
            neighbour = work.arcs[arc]["node"]
            theirs = work.lists[1 - side, neighbour]
            theirs["count"] -= 1
            last = theirs["first"] + theirs["count"]
            work.arcs[_find(work.arcs, theirs, node)] = work.arcs[last]
            work.levels[neighbour] = max(work.levels[neighbour], work.levels[node] + 1)


@inlined
def _find(arcs: np.ndarray, arc_list: np.void, node: int) -> int:
    arc = arc_list["first"]
    while arcs[arc]["node"] != node:
        arc += 1
    return arc


@kernel
def _append(work: _Work, arc_list: np.void) -> int:
    """Lengthen a list by one, moving it if it is full. Return the new arc, or -1 for none."""
    if arc_list["count"] == arc_list["room"]:
        first, room = work.progress[0]["arcs"], 2 * arc_list["room"] + 2
        if first + room > len(work.arcs):
            return -1
        for place in range(arc_list["count"]):
            work.arcs[first + place] = work.arcs[arc_list["first"] + place]
        arc_list["first"], arc_list["room"] = first, room
        work.progress[0]["arcs"] += room
    arc_list["count"] += 1
    return arc_list["first"] + arc_list["count"] - 1


@inlined
def push(heap: np.ndarray, size: int, key: int, node: int) -> None:
    """Add to a binary heap that holds `size` entries."""
    while size > 0 and heap[(size - 1) >> 1]["key"] > key:
        heap[size] = heap[(size - 1) >> 1]
        size = (size - 1) >> 1
    heap[size]["key"], heap[size]["node"] = key, node


@inlined
def pop(heap: np.ndarray, size: int) -> None:
    """Remove the first entry of a binary heap that holds `size` entries."""
    last, place = size - 1, 0
    while 2 * place + 1 < last:
        child = 2 * place + 1
        child += heap[child + 1]["key"] < heap[child]["key"]
        if heap[child]["key"] >= heap[last]["key"]:
            break
        heap[place] = heap[child]
        place = child
    heap[place] = heap[last]
