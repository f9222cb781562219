"""The scan index: a few plain columns, which a search runs through from end to end.

It suits streets, where the straight line says little about a drive and one row of a table says all.
It also suits vehicles that hold stops, for which a search wants all that are in reach.
"""

import math
from typing import NamedTuple

import numpy as np

from openhail_core.compiling import inlined
from openhail_core.engine.index.grid_search import Search
from openhail_core.engine.model.vehicles import Free, allowed_pickup_s, free_state, latest_pickup_s
from openhail_core.engine.support.flag_scan import list_flagged, new_flags
from openhail_core.engine.support.matching import Matching, add_candidate, would_rank
from openhail_core.engine.support.rows import RequestRow
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.seam import Travel
from openhail_core.engine.travel.terms import Place
from openhail_core.engine.world import World
from openhail_core.schema import codes


class ScanIndex(NamedTuple):
    """Where and when each vehicle can next turn, and scratch space for a search."""

    points_km: np.ndarray  # (N, 2)
    nodes: np.ndarray  # (N,)
    ready_s: np.ndarray  # (N,)
    jobs: np.ndarray  # (N,)
    flags: np.ndarray  # for `list_flagged`
    listed: np.ndarray  # (N,) vehicles


def new_scan_index(vehicles: int) -> ScanIndex:
    return ScanIndex(
        points_km=np.empty((vehicles, 2)),
        nodes=np.empty(vehicles, np.int32),
        ready_s=np.empty(vehicles),
        jobs=np.empty(vehicles, np.int32),
        flags=new_flags(vehicles),
        listed=np.empty(vehicles, np.int32),
    )


@inlined
def clear(index: ScanIndex) -> None:
    """Nothing is left of a vehicle once it has been updated."""


@inlined
def prefetch(index: ScanIndex, vehicle: int) -> None:
    """The columns stay in the cache."""


@inlined
def update(
    index: ScanIndex,
    world: World,
    fleet: np.ndarray,
    links: np.ndarray,
    vehicle: int,
    time_s: float,
) -> float:
    enter(index, vehicle, fleet[vehicle]["job"], free_state(world, vehicle, fleet[vehicle], time_s))
    return math.inf


@inlined
def enter(index: ScanIndex, vehicle: int, job: int, turn: Free) -> None:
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
    travel, (row, wanted, now_s, reserve_km, next_origin) = world.travel, search
    origin, limit_s = seam.origin_of(travel, request), latest_pickup_s(world.parameters[0], request)
    widest = seam.widest_gap(travel, now_s, limit_s)
    seam.prefetch_trip(travel, request)
    for position in range(list_within(index, travel, origin, next_origin, widest)):
        vehicle = as_int(index.listed[position])
        place = seam.place_at(travel, index.points_km, index.nodes, vehicle)
        if (seam.gap_to(travel, place, origin) > widest) | (index.ready_s[vehicle] > limit_s):
            continue
        # Many stand at one location and tie, so the columns alone say whether it would rank.
        effort = seam.effort_to(travel, place, origin)
        pickup_s = seam.arrival_s(travel, max(index.ready_s[vehicle], now_s), effort)
        if pickup_s <= limit_s and would_rank(matching, row, wanted, pickup_s, vehicle):
            free, spec = free_state(world, vehicle, fleet[vehicle], now_s), world.specs[vehicle]
            if allowed_pickup_s(travel, spec, free, request, reserve_km, limit_s) <= limit_s:
                limit_s = add_candidate(matching, row, wanted, pickup_s, vehicle, limit_s)
                widest = seam.widest_gap(travel, now_s, limit_s)
