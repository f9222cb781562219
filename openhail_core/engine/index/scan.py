"""The scan index: a few plain columns, which a search runs through from end to end.

It suits vehicles that hold stops, for which a search wants all that are in reach, and streets,
where the straight line says little about a drive. On streets, a large fleet that does not pool is
also listed by node, and is scanned only when a search goes beyond the nodes known to be near.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from openhail_core.compiling import inlined, specialised
from openhail_core.engine.index import node_lists
from openhail_core.engine.index.grid_search import Search
from openhail_core.engine.index.node_lists import NodeLists, Range, new_node_lists
from openhail_core.engine.index.node_search import offer, search_nodes
from openhail_core.engine.model.vehicles import Free, free_state, latest_pickup_s
from openhail_core.engine.support.flag_scan import list_flagged, new_flags
from openhail_core.engine.support.matching import Matching
from openhail_core.engine.support.rows import RequestRow
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.seam import Travel
from openhail_core.engine.travel.terms import Place
from openhail_core.engine.world import World, world_of
from openhail_core.scenario.clock import HOUR_S
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes


class ScanIndex(NamedTuple):
    """Where and when each vehicle can next turn, and scratch space for a search."""

    points_km: np.ndarray  # (N, 2)
    nodes: np.ndarray  # (N,)
    ready_s: np.ndarray  # (N,)
    jobs: np.ndarray  # (N,)
    flags: np.ndarray  # for `list_flagged`
    listed: np.ndarray  # (N,) vehicles
    by_node: Any  # NodeLists, or None where places are not nodes


def new_scan_index(scenario: Scenario) -> ScanIndex:
    vehicles, nodes = scenario.fleet.vehicles, seam.node_count(world_of(scenario).travel)
    return ScanIndex(
        points_km=np.empty((vehicles, 2)),
        nodes=np.empty(vehicles, np.int32),
        ready_s=np.empty(vehicles),
        jobs=np.empty(vehicles, np.int32),
        flags=new_flags(vehicles),
        listed=np.empty(vehicles, np.int32),
        # Pooled vehicles change node at every corner, and the lists would cost more than they save.
        by_node=new_node_lists(0 if scenario.pools else vehicles, nodes) if nodes else None,
    )


@inlined
def _no_entry(lists: None, vehicle: int, node: int, ready_s: float, range_: Range) -> None:
    pass


@inlined
def _no_prefetch(lists: None, vehicle: int) -> None:
    pass


@inlined
def _no_flags(
    lists: None, travel: Travel, ends: Any, now_s: float, limit_s: float, flags: np.ndarray
) -> bool:
    return False


@inlined
def _no_search(
    lists: None,
    world: World,
    fleet: np.ndarray,
    matching: Matching,
    request: RequestRow,
    search: Search,
    limit_s: float,
) -> tuple[bool, float]:
    return False, limit_s


_enter_by_node = specialised(NodeLists, node_lists.enter, _no_entry)
_prefetch_by_node = specialised(NodeLists, node_lists.prefetch, _no_prefetch)
_flag_by_node = specialised(NodeLists, node_lists.flag_in_time, _no_flags)
_search_nodes = specialised(NodeLists, search_nodes, _no_search)


@inlined
def clear(index: ScanIndex) -> None:
    """Nothing is left of a vehicle once it has been updated."""


@inlined
def prefetch(index: ScanIndex, vehicle: int) -> None:
    _prefetch_by_node(index.by_node, vehicle)


@inlined
def update(
    index: ScanIndex,
    world: World,
    fleet: np.ndarray,
    links: np.ndarray,
    vehicle: int,
    time_s: float,
) -> float:
    car, spec = fleet[vehicle], world.specs[vehicle]
    free = free_state(world, vehicle, car, time_s)
    km_per_kwh = 1.0 / max(spec["kwh_per_km"], 1e-12)
    kwh_per_s = car["power_kw"] / HOUR_S if car["job"] == codes.CHARGING else 0.0
    range_ = Range(km_per_kwh * free.energy_kwh, time_s, km_per_kwh * kwh_per_s)
    _enter(index, vehicle, car["job"], free, range_)
    return math.inf


@inlined
def enter(index: ScanIndex, vehicle: int, job: int, turn: Free) -> None:
    _enter(index, vehicle, job, turn, Range(math.inf, 0.0, 0.0))


@inlined
def _enter(index: ScanIndex, vehicle: int, job: int, turn: Free, range_: Range) -> None:
    _enter_by_node(index.by_node, vehicle, turn.place.node, turn.time_s, range_)
    index.points_km[vehicle, 0], index.points_km[vehicle, 1], index.nodes[vehicle] = turn.place
    index.ready_s[vehicle], index.jobs[vehicle] = turn.time_s, job


@inlined
def list_within(
    index: ScanIndex, travel: Travel, end: Place, next_end: Place, widest: float
) -> int:
    """List the vehicles whose gap to a place is at most `widest`, and count them."""
    seam.flag_within(travel, index.points_km, index.nodes, end, next_end, widest, index.flags)
    return list_flagged(index.flags, index.listed)


@inlined
def list_in_time(
    index: ScanIndex, travel: Travel, end: Place, next_end: Place, seen_s: float, limit_s: float
) -> int:
    """List, in order, vehicles among which are all that can reach a place by `limit_s`.

    Each was entered at `seen_s` or is still as it was entered. Returns their number.
    """
    if _flag_by_node(index.by_node, travel, (end, next_end), seen_s, limit_s, index.flags):
        return list_flagged(index.flags, index.listed)
    return list_within(index, travel, end, next_end, seam.widest_gap(travel, seen_s, limit_s))


@inlined
def list_idle(index: ScanIndex) -> int:
    """List the vehicles that stand without a job, and count them."""
    for vehicle in range(len(index.jobs)):
        job = index.jobs[vehicle]
        index.flags[vehicle] = (job == codes.IDLE) | (job == codes.DROPPED_OFF)
    return list_flagged(index.flags, index.listed)


@inlined
def find_candidates(
    index: ScanIndex,
    world: World,
    fleet: np.ndarray,
    locations: np.ndarray,
    matching: Matching,
    request: RequestRow,
    search: Search,
) -> None:
    travel, (row, _, now_s, _, next_origin) = world.travel, search
    origin, limit_s = seam.origin_of(travel, request), latest_pickup_s(world.parameters[0], request)
    seam.prefetch_trip(travel, request)
    is_complete, limit_s = _search_nodes(
        index.by_node, world, fleet, matching, request, search, limit_s
    )
    if is_complete:
        return
    matching.rows[row]["candidates"] = 0  # The scan finds them again.
    widest = seam.widest_gap(travel, now_s, limit_s)
    for position in range(list_within(index, travel, origin, next_origin, widest)):
        vehicle = as_int(index.listed[position])
        place = seam.place_at(travel, index.points_km, index.nodes, vehicle)
        if (seam.gap_to(travel, place, origin) > widest) | (index.ready_s[vehicle] > limit_s):
            continue
        # Many stand at one location and tie, so the columns alone say whether it would rank.
        effort = seam.effort_to(travel, place, origin)
        pickup_s = seam.arrival_s(travel, max(index.ready_s[vehicle], now_s), effort)
        before_s = limit_s
        limit_s = offer(world, fleet, matching, request, search, vehicle, pickup_s, limit_s)
        if limit_s < before_s:
            widest = seam.widest_gap(travel, now_s, limit_s)
