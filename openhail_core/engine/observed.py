"""Masks and the built-in rules as functions of an observation, whoever made it."""

from typing import NamedTuple

import numpy as np

from openhail_core.compiling import entry, inlined, kernel
from openhail_core.engine.matching import add_candidate, choose_vehicles, would_rank
from openhail_core.engine.places import charging_code, closest_post, parking_order
from openhail_core.engine.state import Matching
from openhail_core.engine.travel import arrival_s, metric_km, metric_of, odometer_km
from openhail_core.engine.vehicle import (
    Free,
    can_spare,
    energy_to_spare_kwh,
    km_to_rider,
    km_to_site,
    latest_pickup_s,
    plan_ride,
)
from openhail_core.engine.world import Record, World
from openhail_core.env import codes

# V.loc, V.time, V.Q and V.type.
Vehicles = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
# request.time, request.orig, request.dest and request.process_time.
Rows = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


# The closest post from where a vehicle last was. Most low vehicles stand still, step after step.
POST_SEEN = np.dtype([("x_km", "f8"), ("y_km", "f8"), ("km", "f8"), ("site", "i8")])


class Scratch(NamedTuple):
    sites: np.ndarray  # (D,) SITE, with the observation's capacities
    site_km: np.ndarray  # (3, D) their x, y and reserve again, as plain rows
    requests: np.ndarray  # (M,) REQUEST
    squares: np.ndarray  # (N,) squared straight lines to a rider
    listed: np.ndarray  # (N,) vehicles
    battery_kwh: np.ndarray  # (N,)
    posts_seen: np.ndarray  # (N,) POST_SEEN


@inlined
def _free(vehicles: Vehicles, vehicle: int) -> Free:
    loc, time_s, energy_kwh, _ = vehicles
    return Free(loc[vehicle, 0], loc[vehicle, 1], time_s[vehicle], energy_kwh[vehicle])


@inlined
def _read_row(rows: Rows, row: int, request: Record) -> bool:
    """Copy a row into a record. Returns whether it holds a request."""
    time_s, origin, destination, km = rows
    request["time_s"], request["distance_km"] = time_s[row], km[row]
    request["origin_x_km"], request["origin_y_km"] = origin[row, 0], origin[row, 1]
    request["destination_x_km"] = destination[row, 0]
    request["destination_y_km"] = destination[row, 1]
    return km[row] >= 0.0 and abs(time_s[row]) < np.inf


@inlined
def _reserve_km(world: World, sites: np.ndarray, request: Record) -> float:
    x_km, y_km = request["destination_x_km"], request["destination_y_km"]
    return closest_post(world.rules[0], world.near_sites, sites, x_km, y_km)[1]


@inlined
def _pickup(
    world: World, vehicles: Vehicles, vehicle: int, request: Record, reserve_km: float
) -> tuple[float, bool]:
    """When the vehicle would pick the rider up, and whether it has the energy to."""
    rules, free = world.rules[0], _free(vehicles, vehicle)
    km = km_to_rider(rules, free.x_km, free.y_km, request)
    needed_km = km + request["distance_km"] + reserve_km
    return arrival_s(rules, free.time_s, km), can_spare(
        world.specs[vehicle], free.energy_kwh, needed_km
    )


@inlined
def _list_nearby(scratch: Scratch, vehicles: Vehicles, request: Record, reach: float) -> int:
    """List the vehicles within a squared straight line of the rider, and count them.

    The first loop is vectorised, and the second has no branch to mispredict.
    """
    loc, x_km, y_km = vehicles[0], request["origin_x_km"], request["origin_y_km"]
    for vehicle in range(len(loc)):
        scratch.squares[vehicle] = (loc[vehicle, 0] - x_km) ** 2 + (loc[vehicle, 1] - y_km) ** 2
    count = 0
    for vehicle in range(len(loc)):
        scratch.listed[np.uint64(count)] = vehicle
        count += scratch.squares[vehicle] <= reach
    return count


@inlined
def _square_reach(rules: Record, now_s: float, limit_s: float) -> float:
    return ((odometer_km(rules, limit_s + 1e-5) - odometer_km(rules, now_s)) + 1e-6) ** 2


@entry
def fill_assignment_mask(
    world: World, scratch: Scratch, now_s: float, vehicles: Vehicles, rows: Rows, mask: np.ndarray
) -> None:
    """`mask` is (M, N + 1) and all false."""
    rules, count, request = world.rules[0], len(world.specs), scratch.requests[0]
    for row in range(len(mask)):
        mask[row, count] = True
        if not _read_row(rows, row, request):
            continue
        reserve_km, limit_s = (
            _reserve_km(world, scratch.sites, request),
            latest_pickup_s(rules, request),
        )
        reach = _square_reach(rules, now_s, limit_s)
        for position in range(_list_nearby(scratch, vehicles, request, reach)):
            vehicle = scratch.listed[position]
            pickup_s, has_energy = _pickup(world, vehicles, vehicle, request, reserve_km)
            mask[row, vehicle] = has_energy and pickup_s <= limit_s


@inlined
def _after_rides(
    world: World, vehicles: Vehicles, rows: Rows, request: Record, serve: np.ndarray, vehicle: int
) -> tuple[Free, bool]:
    """The vehicle's state after the rides that `serve` gives it, and whether there are any."""
    free, assigned = _free(vehicles, vehicle), False
    for row in range(len(serve)):
        if serve[row] == vehicle and _read_row(rows, row, request):
            after = plan_ride(world.rules[0], world.specs[vehicle], free, request)[2]
            free = Free(after.x_km, after.y_km, after.time_s, max(after.energy_kwh, 0.0))
            assigned = True
    return free, assigned


@entry
def fill_reposition_mask(
    world: World,
    scratch: Scratch,
    vehicles: Vehicles,
    rows: Rows,
    serve: np.ndarray,
    mask: np.ndarray,
) -> None:
    """`mask` is (N, 1 + D) and all true. `serve` may be empty."""
    rules, sites, jobs = world.rules[0], scratch.sites, vehicles[3]
    # With energy to reach location 0 and go on from there to any location and its post, a vehicle
    # may go anywhere, and most have it.
    onward_km = 0.0
    for site in sites:
        km = km_to_site(rules, sites[0]["x_km"], sites[0]["y_km"], site) + site["reserve_km"]
        onward_km = max(onward_km, km + 1e-6)
    for vehicle in range(len(mask)):
        free, assigned = _after_rides(world, vehicles, rows, scratch.requests[0], serve, vehicle)
        job, spec = codes.DROPPED_OFF if assigned else jobs[vehicle], world.specs[vehicle]
        first_km = km_to_site(rules, free.x_km, free.y_km, sites[0])
        if job == codes.SERVING:
            mask[vehicle, 1:] = False
            continue
        somewhere = can_spare(spec, free.energy_kwh, first_km + onward_km)
        if not somewhere:
            somewhere = _flag_locations(rules, scratch.site_km, spec, free, mask[vehicle, 1:])
        mask[vehicle, 0] = not (job == codes.DROPPED_OFF and somewhere)


@kernel
def _flag_locations(
    rules: Record, site_km: np.ndarray, spec: Record, free: Free, allowed: np.ndarray
) -> bool:
    """Flag where a vehicle may go, in a vectorised loop. Returns whether it may go anywhere."""
    metric, kwh_per_km, count = metric_of(rules), spec["kwh_per_km"], 0
    x_km, y_km, reserve_km = site_km[0], site_km[1], site_km[2]
    for location in range(len(allowed)):
        km = metric_km(metric, x_km[location] - free.x_km, y_km[location] - free.y_km)
        can_go = free.energy_kwh >= energy_to_spare_kwh(km + reserve_km[location], kwh_per_km)
        allowed[location] = can_go
        count += can_go
    return count > 0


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
    while waiting < len(serve) and _read_row(rows, waiting, scratch.requests[waiting]):
        waiting += 1
    wanted = min(waiting, count)
    for row in range(waiting):
        request = scratch.requests[row]
        matching.rows[row]["candidates"], matching.rows[row]["issued_s"] = 0, request["time_s"]
        reserve_km, limit_s = (
            _reserve_km(world, scratch.sites, request),
            latest_pickup_s(rules, request),
        )
        reach = _square_reach(rules, now_s, limit_s)
        for position in range(_list_nearby(scratch, vehicles, request, reach)):
            vehicle = scratch.listed[position]
            if (scratch.squares[vehicle] <= reach) & (vehicles[1][vehicle] <= limit_s):
                pickup_s, has_energy = _pickup(world, vehicles, vehicle, request, reserve_km)
                ranks = pickup_s <= limit_s and would_rank(matching, row, wanted, pickup_s, vehicle)
                if has_energy and ranks and pickup_s >= now_s:
                    limit_s = add_candidate(matching, row, wanted, pickup_s, vehicle, limit_s)
                    reach = _square_reach(rules, now_s, limit_s)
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
    count = 0
    for vehicle in range(len(reposition)):
        low = energy_kwh[vehicle] <= low_soc * scratch.battery_kwh[vehicle]
        scratch.listed[np.uint64(count)] = vehicle
        count += (jobs[vehicle] == codes.DROPPED_OFF) | (low & (jobs[vehicle] != codes.SERVING))
    for position in range(count):
        vehicle = scratch.listed[position]
        low = energy_kwh[vehicle] <= low_soc * scratch.battery_kwh[vehicle]
        free, dropped = _free(vehicles, vehicle), jobs[vehicle] == codes.DROPPED_OFF
        reposition[vehicle] = _order(world, scratch, vehicle, free, low, dropped)
    for row in range(len(serve)):
        vehicle = serve[row]
        if vehicle < len(reposition):
            spec = world.specs[vehicle]
            free = plan_ride(world.rules[0], spec, _free(vehicles, vehicle), scratch.requests[row])[
                2
            ]
            low = free.energy_kwh <= low_soc * spec["battery_kwh"]
            reposition[vehicle] = _order(world, scratch, vehicle, free, low, orders_assigned)
