"""The built-in rules as functions of an observation."""

import numpy as np

from openhail_core.compiling import entry, inlined
from openhail_core.engine.matching import add_candidate, choose_vehicles, would_rank
from openhail_core.engine.observed import (
    Rows,
    Scratch,
    Vehicles,
    list_nearby,
    observed_free,
    plan_pickup,
    read_row,
    reserve_after_km,
    square_reach,
)
from openhail_core.engine.places import charging_code, closest_post, parking_order
from openhail_core.engine.sifting import list_flagged
from openhail_core.engine.state import Matching
from openhail_core.engine.vehicle import (
    Free,
    latest_pickup_s,
    plan_ride,
)
from openhail_core.engine.world import World
from openhail_core.env import codes


@inlined
def _assign(
    world: World,
    scratch: Scratch,
    matching: Matching,
    now_s: float,
    vehicles: Vehicles,
    rows: Rows,
    serve: np.ndarray,
) -> None:
    rules, count, waiting = world.rules[0], len(world.specs), 0
    while waiting < len(serve) and read_row(rows, waiting, scratch.requests[waiting]):
        waiting += 1
    wanted = min(waiting, count)
    for row in range(waiting):
        request = scratch.requests[row]
        matching.rows[row]["candidates"], matching.rows[row]["issued_s"] = 0, request["time_s"]
        reserve_km, limit_s = (
            reserve_after_km(world, scratch.sites, request),
            latest_pickup_s(rules, request),
        )
        reach = square_reach(rules, now_s, limit_s)
        for position in range(list_nearby(scratch, vehicles, request, reach)):
            vehicle = scratch.listed[position]
            if (scratch.squares[vehicle] <= reach) & (vehicles[1][vehicle] <= limit_s):
                pickup_s, has_energy = plan_pickup(world, vehicles, vehicle, request, reserve_km)
                ranks = pickup_s <= limit_s and would_rank(matching, row, wanted, pickup_s, vehicle)
                if has_energy and ranks and pickup_s >= now_s:
                    limit_s = add_candidate(matching, row, wanted, pickup_s, vehicle, limit_s)
                    reach = square_reach(rules, now_s, limit_s)
    for row in range(waiting, len(serve)):
        serve[row] = count
    choose_vehicles(matching, waiting, count, rules["max_wait_s"], serve)


@inlined
def _order(world: World, scratch: Scratch, vehicle: int, free: Free, low: bool, parks: bool) -> int:
    rules, spec, seen, code = world.rules[0], world.specs[vehicle], scratch.posts_seen[vehicle], 0
    if low:
        if seen["x_km"] != free.x_km or seen["y_km"] != free.y_km:
            seen["x_km"], seen["y_km"] = free.x_km, free.y_km
            seen["site"], seen["km"] = closest_post(
                rules, world.near_sites, scratch.sites, free.x_km, free.y_km
            )
        code = charging_code(spec, free, seen["site"], seen["km"])
    if parks and not code:
        code = parking_order(rules, world.near_locations, scratch.sites, spec, free)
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
    orders_assigned: bool,
    serve: np.ndarray,
    reposition: np.ndarray,
) -> None:
    """Write the assignment rule's `serve`, and orders for vehicles that are low or dropped off.

    `reposition` is all zero. With `orders_assigned`, the newly assigned count as dropped off.
    """
    _assign(world, scratch, matching, now_s, vehicles, rows, serve)
    _, _, energy_kwh, jobs = vehicles
    for vehicle in range(len(reposition)):
        low, job = energy_kwh[vehicle] <= low_soc * scratch.battery_kwh[vehicle], jobs[vehicle]
        scratch.flags[vehicle] = (job == codes.DROPPED_OFF) | (low & (job != codes.SERVING))
    for position in range(list_flagged(scratch.flags, scratch.listed)):
        vehicle = scratch.listed[position]
        low = energy_kwh[vehicle] <= low_soc * scratch.battery_kwh[vehicle]
        free, dropped = observed_free(vehicles, vehicle), jobs[vehicle] == codes.DROPPED_OFF
        reposition[vehicle] = _order(world, scratch, vehicle, free, low, dropped)
    for row in range(len(serve)):
        vehicle = serve[row]
        if vehicle < len(reposition):
            spec, before = world.specs[vehicle], observed_free(vehicles, vehicle)
            free = plan_ride(world.rules[0], spec, before, scratch.requests[row])[2]
            low = free.energy_kwh <= low_soc * spec["battery_kwh"]
            reposition[vehicle] = _order(world, scratch, vehicle, free, low, orders_assigned)
