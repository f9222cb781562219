"""How a vehicle goes from one job to the next.

These change only vehicles, locations and totals, and mark the vehicle as dirty. index/update.py
then brings the heap and the index up to date.
"""

import math

import numpy as np

from openhail_core.compiling import inlined, kernel, merged
from openhail_core.engine.model import accounts, ledger
from openhail_core.engine.model.accounts import Labels, log_stretch
from openhail_core.engine.model.codes import is_driving_to_location, location_of, orders_charge
from openhail_core.engine.model.pricing import driving_cost, wait_cost
from openhail_core.engine.model.queues import join_queue, leave_queue, unsettle
from openhail_core.engine.model.vehicles import (
    Free,
    RidePlan,
    direct_arrival_s,
    free_state,
    has_rides,
    job_start,
)
from openhail_core.engine.state.derived import State
from openhail_core.engine.support import work_lists
from openhail_core.engine.support.rows import RequestRow, Row, VehicleRow
from openhail_core.engine.support.scalars import FALSE, TRUE
from openhail_core.engine.support.work_lists import DIRTY, DROPPED
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.seam import Travel
from openhail_core.engine.world import World
from openhail_core.schema import codes
from openhail_core.schema.codes import NEARLY_FULL_KWH, NONE
from openhail_core.schema.ledger import FARE, RIDE_DRIVING, WAIT


@inlined
def mark_dirty(lists: np.ndarray, links: np.ndarray, vehicle: int) -> None:
    """Note that a vehicle's job changed, so that heap and index follow before time moves on."""
    if not links[vehicle]["dirty"]:
        links[vehicle]["dirty"] = True
        work_lists.append(lists, DIRTY, vehicle)


@inlined
def mark_all_dirty(lists: np.ndarray, links: np.ndarray) -> None:
    # Downwards, since the grid index groups vehicles at one point from the highest.
    for vehicle in range(len(links) - 1, -1, -1):
        mark_dirty(lists, links, vehicle)


@inlined
def close_job(world: World, state: State, vehicle: int, reached: Free, whole: bool) -> None:
    """Book the job as far as it has `reached`, give up its post or place, and start from there."""
    travel, car, km = world.travel, state.fleet[vehicle], 0.0
    if is_driving_to_location(car["job"]):
        km = car["leg_km"] if whole else seam.driven_km(travel, car, reached.time_s)
    elif car["job"] == codes.QUEUED:
        leave_queue(state.links, state.locations[car["target"]], vehicle)
        if world.parameters[0]["site_limit_kw"] < math.inf:  # The next in the queue may fit.
            unsettle(state.lists, state.locations, car["target"])
    elif car["job"] == codes.CHARGING:
        state.locations[car["target"]]["load_kw"] -= car["power_kw"]
        state.locations[car["target"]]["occupancy"] -= 1
        unsettle(state.lists, state.locations, car["target"])
    spec = world.specs[vehicle]
    cost = accounts.count_job(world.parameters[0], state.tally[0], spec, car, km, reached)
    ledger.book_job(state, vehicle, cost)
    log = state.logs.stretches
    if len(log):
        labels, start = accounts.job_labels(vehicle, car), job_start(travel, car)
        logged = state.control[0]["logged"]
        logged["stretches"] = log_stretch(
            log, logged["stretches"], labels, start, reached, km, cost
        )
    seam.put_place(travel, car, reached.place)
    car["start_s"], car["energy_kwh"] = reached.time_s, reached.energy_kwh
    mark_dirty(state.lists, state.links, vehicle)


@inlined
def serve_until(travel: Travel, car: VehicleRow, after: Free) -> None:
    """Make rides the job of a vehicle whose last was closed. They leave it free as `after` says."""
    car["job"], car["target"] = codes.SERVING, NONE
    seam.put_place(travel, car, after.place)
    seam.put_end(travel, car, after.place)
    car["start_s"] = car["end_s"] = after.time_s
    car["energy_kwh"] = car["end_kwh"] = max(after.energy_kwh, 0.0)


@merged
def start_ride(
    world: World, state: State, vehicle: int, index: int, free: Free, plan: RidePlan
) -> None:
    """Give a vehicle the request at `index`, as planned from `free`, after any that it has."""
    parameters, spec, tally = world.parameters[0], world.specs[vehicle], state.tally[0]
    car, ride, request = state.fleet[vehicle], state.rides[index], state.requests[index]
    if has_rides(world.travel, car, tally["now_s"]):
        ride["previous"] = car["last_ride"]
    else:
        car["rides_from_x_km"], car["rides_from_y_km"] = free.place.x_km, free.place.y_km
        car["rides_from_s"] = free.time_s
    close_job(world, state, vehicle, free, FALSE)
    ride["vehicle"], ride["pickup_s"], ride["drop_off_s"] = (
        vehicle,
        plan.pickup_s,
        plan.after.time_s,
    )
    party = state.riders[index]["party"] if len(state.riders) else 1
    wait_s = accounts.count_single_ride(tally, spec, request, party, free.time_s, plan)
    tally["delay_s"] += plan.after.time_s - direct_arrival_s(world.travel, request)
    cost = driving_cost(parameters, plan.pickup_km + request["distance_km"])
    ledger.book(state, FARE, vehicle, index, ride["fare"])
    ledger.book(state, RIDE_DRIVING, vehicle, index, -cost)
    if parameters["per_wait_min"]:
        ledger.book(state, WAIT, vehicle, index, -wait_cost(parameters, wait_s))
    serve_until(world.travel, car, plan.after)
    car["last_ride"] = index
    log = state.logs.stretches
    if len(log):
        subjects = vehicle, index, party
        _log_ride(world, log, state.control[0]["logged"], subjects, request, free, plan)


@kernel
def _log_ride(
    world: World,
    log: np.ndarray,
    logged: Row,
    subjects: tuple[int, int, int],
    request: RequestRow,
    free: Free,
    plan: RidePlan,
) -> None:
    (vehicle, index, party), parameters = subjects, world.parameters[0]
    km, trip_km = plan.pickup_km, request["distance_km"]
    boarded_kwh = free.energy_kwh - km * world.specs[vehicle]["kwh_per_km"]
    boarded = Free(seam.origin_of(world.travel, request), plan.pickup_s, boarded_kwh)
    labels, cost = (
        Labels(vehicle, codes.IS_PICKING_UP, NONE, index, 0),
        driving_cost(parameters, km),
    )
    count = log_stretch(log, logged["stretches"], labels, free, boarded, km, cost)
    labels = Labels(vehicle, codes.IS_CARRYING, NONE, index, party)
    cost = driving_cost(parameters, trip_km)
    logged["stretches"] = log_stretch(log, count, labels, boarded, plan.after, trip_km, cost)


@inlined
def start_leg(world: World, state: State, vehicle: int, free: Free, code: int) -> None:
    """Send a vehicle from `free` to the location that a reposition code names."""
    travel, car, location = world.travel, state.fleet[vehicle], location_of(code)
    close_job(world, state, vehicle, free, FALSE)
    end = seam.place_of(travel, state.locations[location])
    km, effort = seam.drive(travel, free.place, end)
    seam.set_out(travel, car, end, km)
    car["job"] = codes.GOING_TO_CHARGE if orders_charge(code) else codes.MOVING
    car["target"], car["end_s"] = location, seam.arrival_s(travel, free.time_s, effort)
    car["end_kwh"] = max(free.energy_kwh - km * world.specs[vehicle]["kwh_per_km"], 0.0)


@kernel
def stop_job(world: World, state: State, vehicle: int) -> None:
    """Close the job of a vehicle that stands at a location, and leave it idle."""
    car = state.fleet[vehicle]
    free = free_state(world, vehicle, car, state.tally[0]["now_s"])
    close_job(world, state, vehicle, free, FALSE)
    car["job"] = codes.IDLE


@merged
def change_intention(world: World, state: State, vehicle: int, charge: bool) -> None:
    """Carry out an order that names the location which is the vehicle's target already."""
    car = state.fleet[vehicle]
    if is_driving_to_location(car["job"]):
        job = codes.GOING_TO_CHARGE if charge else codes.MOVING
        if job != car["job"]:
            car["job"] = job
            mark_dirty(state.lists, state.links, vehicle)
        return
    target_kwh = world.parameters[0]["target_soc"] * world.specs[vehicle]["battery_kwh"]
    joins = charge and car["job"] == codes.IDLE and car["energy_kwh"] < target_kwh - NEARLY_FULL_KWH
    if joins or (not charge and car["job"] != codes.IDLE):
        stop_job(world, state, vehicle)
    if joins:
        state.tally[0]["site_visits"] += 1
        queue_up(state, vehicle, state.tally[0]["now_s"])


@inlined
def queue_up(state: State, vehicle: int, key_s: float) -> None:
    car = state.fleet[vehicle]
    car["job"], car["key_s"] = codes.QUEUED, key_s
    join_queue(state.fleet, state.links, state.locations[car["target"]], vehicle)
    unsettle(state.lists, state.locations, car["target"])


@merged
def finish_job(world: World, state: State, vehicle: int) -> None:
    car, now_s = state.fleet[vehicle], state.tally[0]["now_s"]
    job, end = car["job"], Free(seam.end_of(world.travel, car), now_s, car["end_kwh"])
    close_job(world, state, vehicle, end, TRUE)
    car["job"], car["end_s"] = codes.IDLE, now_s
    if job == codes.SERVING:
        car["job"] = codes.DROPPED_OFF
        work_lists.append(state.lists, DROPPED, vehicle)
    elif job == codes.GOING_TO_CHARGE:
        state.tally[0]["site_visits"] += 1
        queue_up(state, vehicle, now_s)


@inlined
def idle_the_dropped_off(fleet: np.ndarray, lists: np.ndarray, links: np.ndarray) -> None:
    for position in range(work_lists.length(lists, DROPPED)):
        vehicle = work_lists.item(lists, DROPPED, position)
        if fleet[vehicle]["job"] == codes.DROPPED_OFF:
            fleet[vehicle]["job"] = codes.IDLE
            mark_dirty(lists, links, vehicle)
    work_lists.clear(lists, DROPPED)
