"""Finds a request's earliest pickups through the grid index, exactly as a scan of the fleet would.

The index only rules vehicles out, by lower bounds. Those left are judged by the assignment mask's
own rule.
"""

from typing import NamedTuple

import numpy as np

from openhail_core.compiling import inlined, merged
from openhail_core.engine.index import grid
from openhail_core.engine.index.grid_layout import GridIndex
from openhail_core.engine.model.vehicles import allowed_pickup_s, free_state, latest_pickup_s
from openhail_core.engine.support.matching import Matching, add_candidate, would_rank
from openhail_core.engine.support.prefetch import prefetch_row
from openhail_core.engine.support.rows import RequestRow
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.nearby import block_of
from openhail_core.engine.travel.seam import Travel
from openhail_core.engine.travel.terms import Place
from openhail_core.engine.world import World
from openhail_core.schema.codes import NONE

_WALKS, _SHORTLIST = range(2)  # rows of `pending`
_CELLS_A_ROUND = 9


class Search(NamedTuple):
    """Asks for the `wanted` earliest pickups of a request, into a row of the matching."""

    row: int
    wanted: int
    now_s: float
    reserve_km: float  # from the destination to the closest post
    next_origin: Place  # of the search that will probably follow


@inlined
def find_candidates(
    index: GridIndex,
    world: World,
    fleet: np.ndarray,
    locations: np.ndarray,
    matching: Matching,
    request: RequestRow,
    search: Search,
) -> None:
    limit_s = _search_locations(index, world, fleet, locations, matching, request, search)
    _search_cells(index, world, fleet, matching, request, search, limit_s)


@inlined
def _limit_km(travel: Travel, limit_s: float) -> float:
    # With a margin for rounding, and for a change of cell that was skipped just before a leg's end.
    return seam.reach_km(travel, limit_s + 1e-5) + 1e-6


@merged
def _search_locations(
    index: GridIndex,
    world: World,
    fleet: np.ndarray,
    locations: np.ndarray,
    matching: Matching,
    request: RequestRow,
    search: Search,
) -> float:
    travel, (row, wanted, now_s, reserve_km, _) = world.travel, search
    origin, limit_s = seam.origin_of(travel, request), latest_pickup_s(world.parameters[0], request)
    block, now_km = block_of(travel, origin), seam.reach_km(travel, now_s)
    reach_km = _limit_km(travel, limit_s) - now_km
    for rank in range(world.near_locations.shape[1]):
        near = world.near_locations[block, rank]
        if near["line_km"] > reach_km:
            break
        location = as_int(near["location"])
        if not index.parked[location, len(fleet)]:
            continue
        km, effort = seam.drive(travel, seam.place_of(travel, locations[location]), origin)
        pickup_s, vehicle = seam.arrival_s(travel, now_s, effort), as_int(NONE)
        needed_km = km + request["distance_km"] + reserve_km
        while pickup_s <= limit_s and would_rank(matching, row, wanted, pickup_s, vehicle + 1):
            vehicle = grid.next_parked(index, location, vehicle, now_s, needed_km)
            if vehicle == NONE or not would_rank(matching, row, wanted, pickup_s, vehicle):
                break
            free, spec = free_state(world, vehicle, fleet[vehicle], now_s), world.specs[vehicle]
            if allowed_pickup_s(travel, spec, free, request, reserve_km, limit_s) <= limit_s:
                limit_s = add_candidate(matching, row, wanted, pickup_s, vehicle, limit_s)
                reach_km = _limit_km(travel, limit_s) - now_km
    return limit_s


@merged
def _search_cells(
    index: GridIndex,
    world: World,
    fleet: np.ndarray,
    matching: Matching,
    request: RequestRow,
    search: Search,
    limit_s: float,
) -> None:
    """Walk the lists of many cells side by side, a vehicle of each in a round.

    A round decides by arithmetic, not by branches, so its reads of memory overlap.
    """
    travel, (row, wanted, now_s, reserve_km, _) = world.travel, search
    home = grid.cell_of(index.grid[0], request["origin_x_km"], request["origin_y_km"])
    now_km, limit_km = seam.reach_km(travel, now_s), _limit_km(travel, limit_s)
    onward_km, rings = request["distance_km"] + reserve_km, index.rings
    walks = opened = as_int(0)
    while True:
        if opened < len(rings) and now_km + rings[opened]["line_km"] <= limit_km:
            until = min(opened + _CELLS_A_ROUND + opened // 2, len(rings))
            walks = _open_cells(index, rings[opened:until], home, now_km, limit_km, walks)
            opened = until
        elif not walks:
            return
        walks, listed = _walk_on(index, request, onward_km, now_km, limit_km, walks)
        # The likeliest first, since it rules most of the others out.
        while listed:
            vehicle, listed = _take_soonest(index.pending[_SHORTLIST], listed, limit_km)
            if vehicle == NONE:
                break
            prefetch_row(index.parking, vehicle)
            while vehicle != NONE:
                free, spec = free_state(world, vehicle, fleet[vehicle], now_s), world.specs[vehicle]
                pickup_s = allowed_pickup_s(travel, spec, free, request, reserve_km, limit_s)
                if pickup_s <= limit_s:
                    if not would_rank(matching, row, wanted, pickup_s, vehicle):
                        break
                    limit_s = add_candidate(matching, row, wanted, pickup_s, vehicle, limit_s)
                    limit_km = _limit_km(travel, limit_s)
                vehicle = as_int(index.entries[vehicle]["beside"])


@inlined
def _open_cells(
    index: GridIndex, rings: np.ndarray, home: int, now_km: float, limit_km: float, count: int
) -> int:
    """Begin a walk in each cell whose first vehicle may be in time. Returns the walks' number."""
    for position in range(len(rings)):
        ring, walk = rings[position], index.pending[_WALKS, np.uint64(count)]
        cell = index.cells[np.uint64(home + ring["offset"])]  # unsigned: no test for a negative
        walk["vehicle"], walk["km"] = cell["next"], ring["line_km"]
        count += max(cell["next_ready_reach_km"], now_km) + ring["line_km"] <= limit_km
    return count


@inlined
def _walk_on(
    index: GridIndex,
    request: RequestRow,
    onward_km: float,
    now_km: float,
    limit_km: float,
    count: int,
) -> tuple[int, int]:
    """Judge each walk's vehicle from its entry. Counts the walks left, and the shortlist."""
    x_km = request["origin_x_km"] - index.grid[0]["west_km"]
    y_km = request["origin_y_km"] - index.grid[0]["south_km"]
    blur_km, walks, listed = index.grid[0]["blur_km"], 0, 0
    for position in range(count):
        walk = index.pending[_WALKS, position]
        vehicle, line_km = walk["vehicle"], walk["km"]
        entry = index.entries[np.uint64(vehicle)]
        gone_km = max(now_km - entry["ready_reach_km"], 0.0)
        east_km = entry["x_km"] + gone_km * entry["east"] - x_km
        north_km = entry["y_km"] + gone_km * entry["north"] - y_km
        km = seam.straight_km(east_km, north_km) - blur_km
        used_km = gone_km * ((entry["east"] != 0.0) | (entry["north"] != 0.0))
        soonest_km = entry["ready_reach_km"] + gone_km + km
        shortlisted = index.pending[_SHORTLIST, np.uint64(listed)]
        shortlisted["vehicle"], shortlisted["km"] = vehicle, soonest_km
        listed += (soonest_km <= limit_km) & (entry["range_km"] >= used_km + km + onward_km)
        walk = index.pending[_WALKS, np.uint64(walks)]
        walk["vehicle"], walk["km"] = entry["next"], line_km
        # A head is never ready, so this also stops at the end of the list.
        walks += max(entry["next_ready_reach_km"], now_km) + line_km <= limit_km
    return walks, listed


@inlined
def _take_soonest(shortlist: np.ndarray, count: int, limit_km: float) -> tuple[int, int]:
    """Remove the soonest vehicle within the limit. Returns it, or NONE, and the number left."""
    best, best_km = 0, shortlist[0]["km"]
    for position in range(1, count):
        is_sooner = shortlist[position]["km"] < best_km
        best, best_km = position if is_sooner else best, min(shortlist[position]["km"], best_km)
    vehicle, last = shortlist[best]["vehicle"], shortlist[count - 1]
    shortlist[best]["vehicle"], shortlist[best]["km"] = last["vehicle"], last["km"]
    return vehicle if best_km <= limit_km else NONE, count - 1
