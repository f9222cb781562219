"""Finds a request's earliest pickups through the lists by node, as a scan of the fleet would."""

import math

import numpy as np

from openhail_core.compiling import inlined
from openhail_core.engine.index.grid_search import Search
from openhail_core.engine.index.node_lists import (
    ROUNDING_S,
    NodeLists,
    first_of_group,
    most_range_km,
)
from openhail_core.engine.model.vehicles import allowed_pickup_s, free_state
from openhail_core.engine.support.matching import Matching, add_candidate, would_rank
from openhail_core.engine.support.rows import RequestRow
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.world import World
from openhail_core.schema.codes import NONE


@inlined
def search_nodes(
    lists: NodeLists,
    world: World,
    fleet: np.ndarray,
    matching: Matching,
    request: RequestRow,
    search: Search,
    limit_s: float,
) -> tuple[bool, float]:
    """Returns whether the search is complete, and the latest pickup that is worth looking for.

    It is not complete if some of those may lie beyond the nodes that are known to be near.
    """
    if not len(lists.entries):
        return False, limit_s
    travel, (row, wanted, now_s, reserve_km, next_origin) = world.travel, search
    origin, needed_km = seam.origin_of(travel, request), request["distance_km"] + reserve_km
    s_per_effort = seam.least_s_per_effort(travel, now_s, limit_s)
    seam.prefetch_near(travel, next_origin)
    for rank in range(seam.near_count(travel)):
        near, way = seam.near_node(travel, origin, rank)
        node, least_s = np.uint64(near), way.effort * s_per_effort - ROUNDING_S
        if now_s + least_s > limit_s:
            return True, limit_s
        if lists.nodes[node]["ready_s"] + least_s > limit_s:
            continue
        at_once_s, soonest_s, least_km = -math.inf, math.inf, needed_km + way.km
        for group in range(lists.first.shape[1]):
            vehicle, bounds = as_int(lists.first[node, group]), lists.bounds[node, group]
            if vehicle == NONE:
                continue
            is_ready = bounds["ready_s"] + least_s <= limit_s
            if not (is_ready & (most_range_km(bounds, now_s) >= least_km)):
                soonest_s = min(soonest_s, bounds["ready_s"])
                continue
            if at_once_s < now_s:
                seam.prefetch_drive(travel, near, origin)
                at_once_s = seam.arrival_s(travel, now_s, way.effort)
            if not would_rank(matching, row, wanted, at_once_s, first_of_group(lists, group)):
                soonest_s = lists.nodes[node]["ready_s"]
                break
            # The walk makes the list's bounds tight again.
            first_ready_s, most_km, most_km_per_s = math.inf, 0.0, 0.0
            while vehicle != NONE:
                entry = lists.entries[np.uint64(vehicle)]
                ready_s, km_per_s = entry["ready_s"], np.float64(entry["km_per_s"])
                range_km = entry["range_km"] + km_per_s * max(now_s - ready_s, 0.0)
                if (ready_s + least_s <= limit_s) & (range_km >= least_km):
                    pickup_s = at_once_s
                    if ready_s > now_s:
                        pickup_s = seam.arrival_s(travel, ready_s, way.effort)
                    limit_s = offer(
                        world, fleet, matching, request, search, vehicle, pickup_s, limit_s
                    )
                vehicle, first_ready_s = as_int(entry["behind"]), min(first_ready_s, ready_s)
                most_km, most_km_per_s = max(most_km, range_km), max(most_km_per_s, km_per_s)
            bounds["ready_s"], bounds["seen_s"] = first_ready_s, now_s
            bounds["range_km"], bounds["km_per_s"] = most_km, most_km_per_s
            soonest_s = min(soonest_s, first_ready_s)
        lists.nodes[node]["ready_s"] = soonest_s
    return seam.near_count(travel) == len(lists.nodes), limit_s


@inlined
def offer(
    world: World,
    fleet: np.ndarray,
    matching: Matching,
    request: RequestRow,
    search: Search,
    vehicle: int,
    pickup_s: float,
    limit_s: float,
) -> float:
    """Add a pickup to the row if it ranks and the mask allows it. Returns the new limit."""
    row, wanted, now_s, reserve_km, _ = search
    if pickup_s <= limit_s and would_rank(matching, row, wanted, pickup_s, vehicle):
        free, spec = free_state(world, vehicle, fleet[vehicle], now_s), world.specs[vehicle]
        if allowed_pickup_s(world.travel, spec, free, request, reserve_km, limit_s) <= limit_s:
            return add_candidate(matching, row, wanted, pickup_s, vehicle, limit_s)
    return limit_s
