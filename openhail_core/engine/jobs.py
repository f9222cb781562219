"""How a vehicle goes from one job to the next.

These change only vehicles, sites and totals. `filing` brings the heap and the index up to date.
"""

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine import lists
from openhail_core.engine.accounts import book_job, book_ride, log_job, log_stretch
from openhail_core.engine.charging import charge_duration_s
from openhail_core.engine.places import measure_reserves
from openhail_core.engine.state import DROPPED, UNSETTLED, State
from openhail_core.engine.stations import comes_later, join_queue, leave_queue, unsettle
from openhail_core.engine.travel import arrival_s
from openhail_core.engine.vehicle import (
    Free,
    driven_km,
    free_state,
    is_driving_to_location,
    km_to_site,
)
from openhail_core.engine.world import Record, World
from openhail_core.env import codes
from openhail_core.env.codes import NONE
from openhail_core.scenario.clock import INSTANT_S

# An idle vehicle this close to its target level does not queue.
_NEARLY_FULL_KWH = 0.1


@inlined
def free_now(world: World, state: State, vehicle: int) -> Free:
    car, now_s = state.fleet[vehicle], state.tally[0]["now_s"]
    return free_state(world.rules[0], world.specs[vehicle], car, now_s)


@inlined
def _close_job(world: World, state: State, vehicle: int, reached: Free, whole: bool) -> None:
    """Book the job as far as it has `reached`, give up its post or place, and start from there."""
    rules, work, car = world.rules[0], state.work[0], state.fleet[vehicle]
    km = 0.0
    if is_driving_to_location(car["job"]):
        km = car["leg_km"] if whole else driven_km(rules, car, reached.time_s)
    elif car["job"] == codes.QUEUED:
        leave_queue(state.marks, state.sites[car["target"]], vehicle)
    elif car["job"] == codes.CHARGING:
        state.sites[car["target"]]["occupancy"] -= 1
        unsettle(state, car["target"])
    cost = book_job(rules, state.tally[0], world.specs[vehicle], car, km, reached)
    work["reposition"] -= cost - car["billed"]
    if len(state.log):
        work["logged"] = log_job(state.log, work["logged"], vehicle, car, reached)
    car["x_km"], car["y_km"], car["start_s"], car["energy_kwh"] = reached
    car["billed"] = 0.0
    lists.touch(state, vehicle)


@inlined
def start_ride(
    world: World,
    state: State,
    vehicle: int,
    request_index: int,
    free: Free,
    plan: tuple[float, float, Free],
) -> None:
    """Give a vehicle a ride as `plan_ride` planned it from `free`, after any that it has."""
    pickup_km, pickup_s, after = plan
    rules, spec, tally = world.rules[0], world.specs[vehicle], state.tally[0]
    car, ride = state.fleet[vehicle], state.rides[request_index]
    request = state.requests[request_index]
    _close_job(world, state, vehicle, free, False)
    ride["vehicle"], ride["pickup_s"], ride["drop_off_s"] = vehicle, pickup_s, after.time_s
    if free.time_s > tally["now_s"]:
        ride["previous"] = car["last_ride"]
    else:
        car["rides_from_x_km"], car["rides_from_y_km"], car["rides_from_s"], _ = free
    state.work[0]["service"] += book_ride(rules, tally, spec, request, ride, free, pickup_km)
    car["job"], car["target"], car["last_ride"] = codes.SERVING, NONE, request_index
    car["x_km"] = car["to_x_km"] = after.x_km
    car["y_km"] = car["to_y_km"] = after.y_km
    car["start_s"] = car["end_s"] = after.time_s
    car["energy_kwh"] = car["end_kwh"] = max(after.energy_kwh, 0.0)
    if len(state.log):
        boarded_kwh = free.energy_kwh - pickup_km * spec["kwh_per_km"]
        boarded = Free(request["origin_x_km"], request["origin_y_km"], pickup_s, boarded_kwh)
        _log_ride(state.log, state.work[0], vehicle, request_index, free, boarded, after)


@kernel
def _log_ride(
    log: np.ndarray, work: Record, vehicle: int, request: int, free: Free, boarded: Free, end: Free
) -> None:
    labels = (vehicle, codes.IS_PICKING_UP, NONE, request)
    count = log_stretch(log, work["logged"], labels, free, boarded)
    labels = (vehicle, codes.IS_CARRYING, NONE, request)
    work["logged"] = log_stretch(log, count, labels, boarded, end)


@inlined
def start_leg(world: World, state: State, vehicle: int, free: Free, code: int) -> None:
    """Send a vehicle from `free` to the location that a reposition code names."""
    rules, car, location = world.rules[0], state.fleet[vehicle], (code - 1) >> 1
    site = state.sites[location]
    _close_job(world, state, vehicle, free, False)
    km = km_to_site(rules, free.x_km, free.y_km, site)
    car["job"] = codes.MOVING if code & 1 else codes.GOING_TO_CHARGE
    car["target"], car["leg_km"] = location, km
    car["to_x_km"], car["to_y_km"] = site["x_km"], site["y_km"]
    car["end_s"] = arrival_s(rules, free.time_s, km)
    car["end_kwh"] = max(free.energy_kwh - km * world.specs[vehicle]["kwh_per_km"], 0.0)


@kernel
def change_intention(world: World, state: State, vehicle: int, charge: bool) -> None:
    """Carry out an order that names the location which is the vehicle's target already."""
    car = state.fleet[vehicle]
    if is_driving_to_location(car["job"]):
        job = codes.GOING_TO_CHARGE if charge else codes.MOVING
        if job != car["job"]:
            car["job"] = job
            lists.touch(state, vehicle)
        return
    target_kwh = world.rules[0]["target_soc"] * world.specs[vehicle]["battery_kwh"]
    joins = (
        charge and car["job"] == codes.IDLE and car["energy_kwh"] < target_kwh - _NEARLY_FULL_KWH
    )
    leaves = not charge and car["job"] != codes.IDLE
    if joins or leaves:
        _close_job(world, state, vehicle, free_now(world, state, vehicle), False)
        car["job"] = codes.IDLE
    if joins:
        _queue_up(state, vehicle, state.tally[0]["now_s"])


@inlined
def _queue_up(state: State, vehicle: int, key_s: float) -> None:
    car = state.fleet[vehicle]
    car["job"], car["key_s"] = codes.QUEUED, key_s
    join_queue(state.fleet, state.marks, state.sites[car["target"]], vehicle)
    unsettle(state, car["target"])


@inlined
def finish_job(world: World, state: State, vehicle: int) -> None:
    car, now_s = state.fleet[vehicle], state.tally[0]["now_s"]
    job = car["job"]
    _close_job(
        world, state, vehicle, Free(car["to_x_km"], car["to_y_km"], now_s, car["end_kwh"]), True
    )
    car["job"], car["end_s"] = codes.IDLE, now_s
    if job == codes.SERVING:
        car["job"] = codes.DROPPED_OFF
        lists.append(state, DROPPED, vehicle)
    elif job == codes.GOING_TO_CHARGE:
        _queue_up(state, vehicle, now_s)


@inlined
def idle_the_dropped_off(state: State) -> None:
    for index in range(lists.length(state, DROPPED)):
        vehicle = state.lists[DROPPED, index]
        if state.fleet[vehicle]["job"] == codes.DROPPED_OFF:
            state.fleet[vehicle]["job"] = codes.IDLE
            lists.touch(state, vehicle)
    lists.truncate(state, DROPPED, 0)


@kernel
def hand_out_posts(world: World, state: State) -> None:
    """Plug in the head of the queue wherever a post is free."""
    rules, tally = world.rules[0], state.tally[0]
    for index in range(lists.length(state, UNSETTLED)):
        site = state.sites[state.lists[UNSETTLED, index]]
        while site["queue"] > 0 and site["occupancy"] < site["capacity"]:
            vehicle = site["first"]
            car, spec = state.fleet[vehicle], world.specs[vehicle]
            here = Free(car["x_km"], car["y_km"], tally["now_s"], car["energy_kwh"])
            _close_job(world, state, vehicle, here, False)
            car["job"], car["power_kw"] = codes.CHARGING, min(site["power_kw"], spec["charge_kw"])
            car["end_kwh"] = max(rules["target_soc"] * spec["battery_kwh"], car["energy_kwh"])
            car["end_s"] = tally["now_s"] + charge_duration_s(rules, spec, car)
            site["occupancy"] += 1
            tally["charges"] += 1
        site["unsettled"] = False
    lists.truncate(state, UNSETTLED, 0)


@kernel
def change_capacities(world: World, state: State) -> None:
    """Take posts out of service, or back, as the outages due by now require."""
    work, now_s = state.work[0], state.tally[0]["now_s"]
    changes = world.capacity_changes
    first = work["next_change"]
    while work["next_change"] < len(changes):
        change = changes[work["next_change"]]
        if change["time_s"] > now_s + INSTANT_S:
            break
        state.sites[change["location"]]["capacity"] = change["posts"]
        unsettle(state, change["location"])
        work["next_change"] += 1
    for index in range(first, work["next_change"]):
        location = changes[index]["location"]
        while state.sites[location]["occupancy"] > state.sites[location]["capacity"]:
            vehicle = _last_plugged_in(state.fleet, location)
            _close_job(world, state, vehicle, free_now(world, state, vehicle), False)
            _queue_up(state, vehicle, state.fleet[vehicle]["key_s"])
    measure_reserves(world.rules, world.near_sites, state.sites)
    # The closest post may be another one now, for any vehicle that is low.
    lists.touch_all(state)


@inlined
def _last_plugged_in(fleet: np.ndarray, location: int) -> int:
    last = NONE
    for vehicle in range(len(fleet)):
        plugged_in = (
            fleet[vehicle]["job"] == codes.CHARGING and fleet[vehicle]["target"] == location
        )
        if plugged_in and (last == NONE or comes_later(fleet, vehicle, last)):
            last = vehicle
    return last
