"""On streets, the vehicles by the node at which they are next free.

A search visits nodes in order of their time to the rider, and so meets only the vehicles nearby.
Hundreds may stand at one node and tie. A node therefore has a few lists, each for a range of
vehicles, and a search stops after the first list that settles the tie.
"""

import math
from typing import NamedTuple

import numpy as np

from openhail_core.compiling import inlined
from openhail_core.engine.support.prefetch import prefetch_row
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.seam import Travel
from openhail_core.engine.travel.terms import Place
from openhail_core.scenario.streets import MOST_TABLE_NODES
from openhail_core.schema.codes import NONE
from openhail_core.schema.records import record

# A vehicle's battery lasts no more than `range_km`, and `km_per_s` more for each second since it
# was ready. `group` is which of a node's lists takes it.
ENTRY = record(f8="ready_s", f4="range_km km_per_s", i4="node group ahead behind")
# No vehicle of a list is ready sooner, or had more range at `seen_s`, or gains it faster.
BOUNDS = record(f8="ready_s seen_s range_km km_per_s")
# No vehicle at the node is ready before `ready_s`.
NODE = record(f8="ready_s", i8="vehicles")

VEHICLES_A_GROUP, _MOST_GROUPS = 512, 16
# A fleet with more nodes than this for each vehicle is quicker to scan.
MOST_NODES_A_VEHICLE = 16
ROUNDING_S = 1e-5
_ROUNDED_UP = 1 + 1e-6  # through float32


class NodeLists(NamedTuple):
    """All are empty where the fleet is scanned."""

    entries: np.ndarray  # (N,) ENTRY
    nodes: np.ndarray  # (n,) NODE
    first: np.ndarray  # (n, groups) the vehicle that heads each list, or NONE
    bounds: np.ndarray  # (n, groups) BOUNDS, of the lists that are not empty


class Range(NamedTuple):
    """The most that a vehicle's battery lasts at a time, and how fast that may grow."""

    km: float
    at_s: float
    km_per_s: float


def new_node_lists(vehicles: int, nodes: int) -> NodeLists:
    if MOST_NODES_A_VEHICLE * vehicles < min(nodes, MOST_TABLE_NODES):
        vehicles = nodes = 0
    groups = min(1 + vehicles // VEHICLES_A_GROUP, _MOST_GROUPS)
    lists = NodeLists(
        np.zeros(vehicles, ENTRY),
        np.zeros(nodes, NODE),
        np.full((nodes, groups), NONE, np.int32),
        np.zeros((nodes, groups), BOUNDS),
    )
    lists.entries["node"], lists.nodes["ready_s"] = NONE, math.inf
    lists.entries["group"] = np.arange(vehicles) * groups // max(vehicles, 1)
    return lists


@inlined
def first_of_group(lists: NodeLists, group: int) -> int:
    """No vehicle of this group or a later one has a lower index."""
    return group * len(lists.entries) // lists.first.shape[1]


@inlined
def prefetch(lists: NodeLists, vehicle: int) -> None:
    prefetch_row(lists.entries, vehicle)


@inlined
def enter(lists: NodeLists, vehicle: int, node: int, ready_s: float, range_: Range) -> None:
    entries = lists.entries
    if not len(entries):
        return
    entry, here = entries[np.uint64(vehicle)], lists.nodes[np.uint64(node)]
    group = np.uint64(entry["group"])
    bounds = lists.bounds[np.uint64(node), group]
    if lists.first[np.uint64(node), group] == NONE:
        bounds["ready_s"], bounds["range_km"], bounds["km_per_s"] = math.inf, 0.0, 0.0
    if entry["node"] != node:
        if entry["node"] != NONE:
            _leave(lists, entry)
        behind = lists.first[np.uint64(node), group]
        entry["node"], entry["ahead"], entry["behind"] = node, NONE, behind
        if behind != NONE:
            entries[np.uint64(behind)]["ahead"] = vehicle
        lists.first[np.uint64(node), group] = vehicle
        here["vehicles"] += 1
    entry["ready_s"], entry["range_km"] = ready_s, range_.km * _ROUNDED_UP
    entry["km_per_s"] = range_.km_per_s * _ROUNDED_UP
    bounds["range_km"] = max(most_range_km(bounds, range_.at_s), range_.km)
    bounds["seen_s"] = range_.at_s
    bounds["km_per_s"] = max(bounds["km_per_s"], range_.km_per_s)
    bounds["ready_s"] = min(bounds["ready_s"], ready_s)
    here["ready_s"] = min(here["ready_s"], ready_s)


@inlined
def most_range_km(bounds: np.void, time_s: float) -> float:
    return bounds["range_km"] + bounds["km_per_s"] * max(time_s - bounds["seen_s"], 0.0)


@inlined
def _leave(lists: NodeLists, entry: np.void) -> None:
    ahead, behind, node = entry["ahead"], entry["behind"], np.uint64(entry["node"])
    if ahead == NONE:
        lists.first[node, np.uint64(entry["group"])] = behind
    else:
        lists.entries[np.uint64(ahead)]["behind"] = behind
    if behind != NONE:
        lists.entries[np.uint64(behind)]["ahead"] = ahead
    left = lists.nodes[node]
    left["vehicles"] -= 1
    left["ready_s"] = left["ready_s"] if left["vehicles"] else math.inf


@inlined
def flag_in_time(
    lists: NodeLists,
    travel: Travel,
    ends: tuple[Place, Place],
    now_s: float,
    limit_s: float,
    flags: np.ndarray,
) -> bool:
    """Flag the vehicles that may reach the first place by `limit_s`. The second is a hint.

    Returns False, with nothing done, if some may lie beyond the nodes that are known to be near.
    """
    if not len(lists.entries):
        return False
    (end, next_end), known = ends, seam.near_count(travel)
    limit_s += ROUNDING_S
    s_per_effort = seam.least_s_per_effort(travel, now_s, limit_s)
    farthest_s = seam.near_node(travel, end, known - 1)[1].effort * s_per_effort
    if known < len(lists.nodes) and now_s + farthest_s <= limit_s:
        return False
    seam.prefetch_near(travel, next_end)
    for vehicle in range(len(flags)):
        flags[vehicle] = False
    for rank in range(known):
        near, way = seam.near_node(travel, end, rank)
        node, ready_by_s = np.uint64(near), limit_s - way.effort * s_per_effort
        if ready_by_s < now_s:
            break
        if lists.nodes[node]["ready_s"] > ready_by_s:
            continue
        soonest_s = math.inf
        for group in range(lists.first.shape[1]):
            vehicle = as_int(lists.first[node, group])
            while vehicle != NONE:
                entry = lists.entries[np.uint64(vehicle)]
                flags[np.uint64(vehicle)] = entry["ready_s"] <= ready_by_s
                vehicle, soonest_s = as_int(entry["behind"]), min(soonest_s, entry["ready_s"])
        lists.nodes[node]["ready_s"] = soonest_s
    return True
