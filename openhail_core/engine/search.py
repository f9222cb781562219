"""Finds a request's earliest pickups through the index, exactly as a scan of the fleet would.

The index only rules vehicles out, by lower bounds. Those left are judged by the same arithmetic as
the assignment mask. Bounds are compared as odometer readings, which holds under any speed table.
"""

import numpy as np

from openhail_core.compiling import inlined
from openhail_core.engine import index
from openhail_core.engine.jobs import free_now
from openhail_core.engine.matching import add_candidate, would_rank
from openhail_core.engine.places import block_of, closest_post
from openhail_core.engine.state import Matching, State
from openhail_core.engine.travel import arrival_s, odometer_km
from openhail_core.engine.vehicle import can_spare, km_to_rider, latest_pickup_s
from openhail_core.engine.world import Record, World
from openhail_core.env.codes import NONE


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
    rules, request, nodes = world.rules[0], state.requests[state.slots[row]], state.nodes
    home = index.cell_of(rules, request["origin_x_km"], request["origin_y_km"])
    x_km, y_km = (
        request["origin_x_km"] - rules["west_km"],
        request["origin_y_km"] - rules["south_km"],
    )
    now_km, limit_km = odometer_km(rules, state.tally[0]["now_s"]), _limit_km(rules, limit_s)
    straight_share, onward_km = 1.0 / rules["detour_factor"], request["distance_km"] + reserve_km
    for ring_index in range(len(world.rings)):
        ring = world.rings[ring_index]
        if now_km + ring["least_km"] > limit_km:
            break
        cell = state.cells[np.uint64(home + ring["offset"])]  # unsigned: no test for a negative
        vehicle, ready_km = cell["next"], cell["next_ready_km"]
        # A head is never ready, so this also stops at the end of the list.
        while ready_km + ring["least_km"] <= limit_km:
            node = nodes[vehicle]
            gone_km = max(now_km - ready_km, 0.0)
            east_km = node["x_km"] + gone_km * node["east"] - x_km
            north_km = node["y_km"] + gone_km * node["north"] - y_km
            reach_km = (limit_km - ready_km - gone_km) * straight_share + rules["blur_km"]
            is_near = east_km * east_km + north_km * north_km <= reach_km * reach_km
            if is_near & (node["range_km"] >= onward_km):
                free = free_now(world, state, vehicle)
                km = km_to_rider(rules, free.x_km, free.y_km, request)
                pickup_s = arrival_s(rules, free.time_s, km)
                needed_km = km + request["distance_km"] + reserve_km
                if (
                    pickup_s <= limit_s
                    and would_rank(matching, row, wanted, pickup_s, vehicle)
                    and can_spare(world.specs[vehicle], free.energy_kwh, needed_km)
                ):
                    limit_s = add_candidate(matching, row, wanted, pickup_s, vehicle, limit_s)
                    limit_km = _limit_km(rules, limit_s)
            vehicle, ready_km = node["next"], node["next_ready_km"]
