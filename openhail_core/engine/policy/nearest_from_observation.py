"""The `nearest` and `random` rules as functions of an observation."""

import numpy as np

from openhail_core.compiling import entry, merged
from openhail_core.engine.model.vehicles import Free, allowed_pickup_s, latest_pickup_s, plan_ride
from openhail_core.engine.policy.destinations import charging_order, parking_order
from openhail_core.engine.policy.observed import (
    Rows,
    Scratch,
    Vehicles,
    list_nearby,
    observed_free,
    read_row,
    reserve_after_km,
)
from openhail_core.engine.support.flag_scan import list_flagged
from openhail_core.engine.support.matching import (
    Matching,
    add_candidate,
    choose_vehicles,
    would_rank,
)
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.nearby import closest_post
from openhail_core.engine.world import World
from openhail_core.schema import codes


@merged
def _assign(
    world: World,
    scratch: Scratch,
    matching: Matching,
    now_s: float,
    vehicles: Vehicles,
    rows: Rows,
    serve: np.ndarray,
) -> None:
    travel, parameters, count, waiting = (
        world.travel,
        world.parameters[0],
        len(world.specs),
        as_int(0),
    )
    while waiting < len(serve) and read_row(travel, rows, waiting, scratch.requests[waiting]):
        waiting += 1
    wanted, (loc, nodes, free_s, _, _) = min(waiting, count), vehicles
    for row in range(waiting):
        request = scratch.requests[row]
        matching.rows[row]["candidates"], matching.rows[row]["issued_s"] = 0, request["time_s"]
        reserve_km = reserve_after_km(world, scratch.locations, request)
        limit_s = latest_pickup_s(parameters, request)
        origin, widest = seam.origin_of(travel, request), seam.widest_gap(travel, now_s, limit_s)
        nearby = list_nearby(travel, vehicles, origin, widest, scratch.flags, scratch.listed)
        for position in range(nearby):
            vehicle = as_int(scratch.listed[position])
            gap = seam.gap_to(travel, seam.place_at(travel, loc, nodes, vehicle), origin)
            if (gap <= widest) & (free_s[vehicle] <= limit_s):
                spec, free = world.specs[vehicle], observed_free(travel, vehicles, vehicle)
                pickup_s = allowed_pickup_s(travel, spec, free, request, reserve_km, limit_s)
                if now_s <= pickup_s <= limit_s and would_rank(
                    matching, row, wanted, pickup_s, vehicle
                ):
                    limit_s = add_candidate(matching, row, wanted, pickup_s, vehicle, limit_s)
                    widest = seam.widest_gap(travel, now_s, limit_s)
    for row in range(waiting, len(serve)):
        serve[row] = count
    choose_vehicles(matching, waiting, count, parameters["max_wait_s"], serve)


@merged
def _order(world: World, scratch: Scratch, vehicle: int, free: Free, low: bool, parks: bool) -> int:
    spec, seen, place, code = world.specs[vehicle], scratch.posts_seen[vehicle], free.place, 0
    if low:
        if seen["x_km"] != place.x_km or seen["y_km"] != place.y_km:
            seen["x_km"], seen["y_km"] = place.x_km, place.y_km
            seen["site"], seen["km"] = closest_post(
                world.travel, world.near_sites, scratch.locations, place
            )
        code = charging_order(spec, free, seen["site"], seen["km"])
    if parks and not code:
        code = parking_order(world.travel, world.near_locations, scratch.locations, spec, free)
    return code


@entry
def decide(
    world: World,
    scratch: Scratch,
    matching: Matching,
    now_s: float,
    vehicles: Vehicles,
    rows: Rows,
    low_soc: float,
    parks_dropped: bool,
    parks_assigned: bool,
    serve: np.ndarray,
    reposition: np.ndarray,
) -> None:
    """Write the assignment rule's `serve`, and orders for vehicles that are low or after a ride.

    `reposition` is all zero. The flags say who is sent to a location when its battery is not low.
    """
    _assign(world, scratch, matching, now_s, vehicles, rows, serve)
    travel, (_, _, _, energy_kwh, jobs) = world.travel, vehicles
    for vehicle in range(len(reposition)):
        low, job = energy_kwh[vehicle] <= low_soc * scratch.battery_kwh[vehicle], jobs[vehicle]
        scratch.flags[vehicle] = (job == codes.DROPPED_OFF) | (low & (job != codes.SERVING))
    count = list_flagged(scratch.flags, scratch.listed)
    for position in range(count + len(serve)):
        vehicle = as_int(scratch.listed[position] if position < count else serve[position - count])
        if vehicle == len(reposition):
            continue
        spec, free = world.specs[vehicle], observed_free(travel, vehicles, vehicle)
        parks = parks_dropped and jobs[vehicle] == codes.DROPPED_OFF
        if position >= count:
            request = scratch.requests[position - count]
            free, parks = plan_ride(travel, spec, free, request).after, parks_assigned
        low = free.energy_kwh <= low_soc * spec["battery_kwh"]
        reposition[vehicle] = _order(world, scratch, vehicle, free, low, parks)
