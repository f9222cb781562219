"""Finds a request's earliest pickups through the index, exactly as a scan of the fleet would.

The index only rules vehicles out, by lower bounds. Those left are judged by the same arithmetic as
the assignment mask. Bounds are compared as odometer readings, which holds under any speed table.
"""

import numpy as np

from openhail_core.compiling import inlined
from openhail_core.engine import index
from openhail_core.engine.fetching import fetch_vehicle
from openhail_core.engine.jobs import free_now
from openhail_core.engine.matching import add_candidate, would_rank
from openhail_core.engine.places import block_of, closest_post
from openhail_core.engine.state import Matching, State
from openhail_core.engine.travel import arrival_s, odometer_km, straight_km
from openhail_core.engine.vehicle import can_spare, km_to_rider, latest_pickup_s
from openhail_core.engine.world import Record, World
from openhail_core.env.codes import NONE

_WALKS, _LEADS = range(2)  # rows of `state.leads`
_CELLS_A_ROUND = 9


@inlined
def find_candidates(world: World, state: State, matching: Matching, row: int, wanted: int) -> None:
    """Fill a row of `matching` with the `wanted` earliest pickups that the mask allows."""
    rules, request = world.rules[0], state.requests[state.slots[row]]
    matching.rows[row]["candidates"], matching.rows[row]["issued_s"] = 0, request["time_s"]
    _, reserve_km = closest_post(
        rules,
        world.near_sites,
        state.sites,
        request["destination_x_km"],
        request["destination_y_km"],
    )
    limit_s = _search_locations(world, state, matching, row, wanted, reserve_km)
    _search_cells(world, state, matching, row, wanted, reserve_km, limit_s)


@inlined
def _limit_km(rules: Record, limit_s: float) -> float:
    # With a margin for rounding, and for a re-filing that was skipped just before a leg's end.
    return odometer_km(rules, limit_s + 1e-5) + 1e-6


@inlined
def _search_locations(
    world: World, state: State, matching: Matching, row: int, wanted: int, reserve_km: float
) -> float:
    rules, request, now_s = (
        world.rules[0],
        state.requests[state.slots[row]],
        state.tally[0]["now_s"],
    )
    block = block_of(rules, request["origin_x_km"], request["origin_y_km"])
    now_km, limit_s = odometer_km(rules, now_s), latest_pickup_s(rules, request)
    reach_km = _limit_km(rules, limit_s) - now_km
    for rank in range(world.near_locations.shape[1]):
        near = world.near_locations[block, rank]
        if near["least_km"] > reach_km:
            break
        site = state.sites[near["location"]]
        if not site["parked"]:
            continue
        km = km_to_rider(rules, site["x_km"], site["y_km"], request)
        pickup_s, vehicle = arrival_s(rules, now_s, km), NONE
        needed_km = km + request["distance_km"] + reserve_km
        while pickup_s <= limit_s and would_rank(matching, row, wanted, pickup_s, vehicle + 1):
            vehicle = index.next_parked(state, near["location"], vehicle, needed_km)
            if vehicle == NONE or not would_rank(matching, row, wanted, pickup_s, vehicle):
                break
            energy_kwh = free_now(world, state, vehicle).energy_kwh
            if can_spare(world.specs[vehicle], energy_kwh, needed_km):
                limit_s = add_candidate(matching, row, wanted, pickup_s, vehicle, limit_s)
                reach_km = _limit_km(rules, limit_s) - now_km
    return limit_s


@inlined
def _search_cells(
    world: World,
    state: State,
    matching: Matching,
    row: int,
    wanted: int,
    reserve_km: float,
    limit_s: float,
) -> None:
    """Walk the lists of many cells side by side, a vehicle of each in a round.

    A round decides by arithmetic, not by branches, so its reads of memory overlap.
    """
    rules, request = world.rules[0], state.requests[state.slots[row]]
    home = index.cell_of(rules, request["origin_x_km"], request["origin_y_km"])
    now_km, limit_km = odometer_km(rules, state.tally[0]["now_s"]), _limit_km(rules, limit_s)
    onward_km, rings, walks, opened = request["distance_km"] + reserve_km, world.rings, 0, 0
    while True:
        if opened < len(rings) and now_km + rings[opened]["least_km"] <= limit_km:
            until = min(opened + _CELLS_A_ROUND + opened // 2, len(rings))
            walks = _open_cells(state, rings[opened:until], home, now_km, limit_km, walks)
            opened = until
        elif not walks:
            return
        walks, leads = _walk_on(rules, state, request, onward_km, now_km, limit_km, walks)
        # The likeliest first, since it rules most of the others out.
        while leads:
            vehicle, leads = _take_soonest(state.leads[_LEADS], leads, limit_km)
            if vehicle == NONE:
                break
            fetch_vehicle(world.specs, state, vehicle)
            free = free_now(world, state, vehicle)
            km = km_to_rider(rules, free.x_km, free.y_km, request)
            pickup_s = arrival_s(rules, free.time_s, km)
            needed_km = km + request["distance_km"] + reserve_km
            energy_kwh = free.energy_kwh
            while pickup_s <= limit_s and would_rank(matching, row, wanted, pickup_s, vehicle):
                if can_spare(world.specs[vehicle], energy_kwh, needed_km):
                    limit_s = add_candidate(matching, row, wanted, pickup_s, vehicle, limit_s)
                    limit_km = _limit_km(rules, limit_s)
                vehicle = state.nodes[vehicle]["below"]
                if vehicle == NONE:
                    break
                energy_kwh = state.fleet[vehicle]["energy_kwh"]


@inlined
def _open_cells(
    state: State, rings: np.ndarray, home: int, now_km: float, limit_km: float, count: int
) -> int:
    """Begin a walk in each cell whose first vehicle may be in time. Returns the walks' number."""
    for position in range(len(rings)):
        ring, walk = rings[position], state.leads[_WALKS, np.uint64(count)]
        cell = state.cells[np.uint64(home + ring["offset"])]  # unsigned: no test for a negative
        walk["vehicle"], walk["km"] = cell["next"], ring["least_km"]
        count += max(cell["next_ready_km"], now_km) + ring["least_km"] <= limit_km
    return count


@inlined
def _walk_on(
    rules: Record,
    state: State,
    request: Record,
    onward_km: float,
    now_km: float,
    limit_km: float,
    count: int,
) -> tuple[int, int]:
    """Judge each walk's vehicle from its node. Returns the numbers of walks left, and of leads."""
    x_km = request["origin_x_km"] - rules["west_km"]
    y_km = request["origin_y_km"] - rules["south_km"]
    detour_factor, blur_km, walks, leads = rules["detour_factor"], rules["blur_km"], 0, 0
    for position in range(count):
        walk = state.leads[_WALKS, position]
        vehicle, least_km = walk["vehicle"], walk["km"]
        node = state.nodes[np.uint64(vehicle)]
        gone_km = max(now_km - node["ready_km"], 0.0)
        east_km = node["x_km"] + gone_km * node["east"] - x_km
        north_km = node["y_km"] + gone_km * node["north"] - y_km
        km = (straight_km(east_km, north_km) - blur_km) * detour_factor
        used_km = gone_km * ((node["east"] != 0.0) | (node["north"] != 0.0))
        lead, soonest_km = state.leads[_LEADS, np.uint64(leads)], node["ready_km"] + gone_km + km
        lead["vehicle"], lead["km"] = vehicle, soonest_km
        leads += (soonest_km <= limit_km) & (node["range_km"] >= used_km + km + onward_km)
        walk = state.leads[_WALKS, np.uint64(walks)]
        walk["vehicle"], walk["km"] = node["next"], least_km
        # A head is never ready, so this also stops at the end of the list.
        walks += max(node["next_ready_km"], now_km) + least_km <= limit_km
    return walks, leads


@inlined
def _take_soonest(leads: np.ndarray, count: int, limit_km: float) -> tuple[int, int]:
    """Remove the soonest lead within the limit. Returns it, or NONE, and the number left."""
    best, best_km = 0, leads[0]["km"]
    for position in range(1, count):
        is_sooner = leads[position]["km"] < best_km
        best, best_km = position if is_sooner else best, min(leads[position]["km"], best_km)
    vehicle, last = leads[best]["vehicle"], leads[count - 1]
    leads[best]["vehicle"], leads[best]["km"] = last["vehicle"], last["km"]
    return vehicle if best_km <= limit_km else NONE, count - 1
