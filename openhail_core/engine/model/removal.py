"""Takes waiting riders out of a vehicle's stops: when they cancel, or move to another vehicle."""

import math

import numpy as np

from openhail_core.compiling import inlined, kernel, merged
from openhail_core.engine.model import insertion, ledger, stops
from openhail_core.engine.model.codes import is_driving_to_location, move_code
from openhail_core.engine.model.insertion import Query
from openhail_core.engine.model.jobs import start_leg
from openhail_core.engine.model.orders import (
    CANNOT_SPARE,
    CANNOT_TAKE,
    FEASIBLE,
    NOT_WAITING,
    Fault,
    reject,
)
from openhail_core.engine.model.pricing import wait_cost
from openhail_core.engine.model.stops import Draft
from openhail_core.engine.model.vehicles import ROUNDING_KWH, job_start, wanted_s
from openhail_core.engine.state.derived import State, Tours
from openhail_core.engine.support.scalars import FALSE, TRUE, as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.world import World
from openhail_core.schema import codes
from openhail_core.schema.codes import NONE
from openhail_core.schema.ledger import FARE, WAIT


@kernel
def awaited_vehicle(tours: Tours, rides: np.ndarray, issued: int, index: int) -> int:
    """The vehicle for which a rider is waiting, or NONE."""
    vehicle = as_int(rides[index]["vehicle"] if 0 <= index < issued else NONE)
    for position in range(tours.tours[vehicle]["count"] if vehicle != NONE else 0):
        stop = tours.stops[vehicle, position]
        if stop["request"] == index and stop["change"] > 0:
            return vehicle
    return as_int(NONE)


@inlined
def start_draft(tours: Tours, vehicle: int) -> Draft:
    """Copy a vehicle's stops to the draft, for `strike_out`."""
    count = as_int(tours.tours[vehicle]["count"])
    for position in range(count):
        tours.draft[position] = tours.stops[vehicle, position]
    return Draft(vehicle, count, count)


@kernel
def strike_out(draft: np.ndarray, plan: Draft, index: int) -> Draft:
    length, first, follows_gap = as_int(0), plan.first, False
    for position in range(plan.length):
        is_struck = draft[position]["request"] == index
        if is_struck:
            first = min(first, length)
        else:
            draft[length] = draft[position]
            if follows_gap:
                draft[length]["leg_km"] = math.nan
            length += 1
        follows_gap = is_struck
    return Draft(plan.vehicle, length, first)


@inlined
def draft_without(tours: Tours, vehicle: int, index: int) -> Draft:
    return strike_out(tours.draft, start_draft(tours, vehicle), index)


@kernel
def adopt_shorter(world: World, state: State, plan: Draft, cause: int) -> None:
    """Put in force a draft from which stops were struck. A move that was to follow still does."""
    vehicle, car = plan.vehicle, state.fleet[plan.vehicle]
    job, target = car["job"], as_int(car["target"])
    _, added_km = stops.judge_draft(world, state, plan, FALSE)
    stops.adopt_draft(world, state, plan, added_km, cause)
    if is_driving_to_location(job):
        free, end = (
            job_start(world.travel, car),
            seam.place_of(world.travel, state.locations[target]),
        )
        km = seam.distance_km(world.travel, free.place, end)
        if free.energy_kwh - km * world.specs[vehicle]["kwh_per_km"] >= -ROUNDING_KWH:
            start_leg(world, state, vehicle, free, move_code(target, job == codes.GOING_TO_CHARGE))


@kernel
def hand_over(world: World, state: State, index: int, vehicle: int) -> None:
    """Make a ride another vehicle's, with its fare and the price of its wait as it stands."""
    ride = state.rides[index]
    cost = wait_cost(world.parameters[0], ride["pickup_s"] - wanted_s(state.requests[index]))
    for holder, sign in ((as_int(ride["vehicle"]), -1.0), (vehicle, 1.0)):
        ledger.book(state, FARE, holder, index, sign * ride["fare"])
        ledger.book(state, WAIT, holder, index, -sign * cost)
    if len(state.logs.decisions):
        decision = state.logs.decisions[index]
        decision["moved_s"], decision["moved_from"] = state.tally[0]["now_s"], ride["vehicle"]
        decision["moves"] += 1
    ride["vehicle"] = vehicle
    state.tally[0]["reassignments"] += 1


@kernel
def reassign(world: World, state: State, index: int, vehicle: int) -> Fault:
    """Move a waiting rider to a vehicle, if that is feasible."""
    tours, pools = state.tours, world.parameters[0]["pools"]
    holder = awaited_vehicle(tours, state.rides, state.tally[0]["issued"], index)
    if holder == NONE:
        return Fault(NOT_WAITING, vehicle, index, 0.0)
    if holder == vehicle:
        return Fault(FEASIBLE, vehicle, index, 0.0)
    tours.asked[0] = vehicle
    insertion.quote(world, state, Query(index, as_int(1), TRUE, pools, math.inf))
    if tours.quotes[0]["cost"] == math.inf:
        return Fault(CANNOT_TAKE, vehicle, index, 0.0)
    shorter = draft_without(tours, holder, index)
    if stops.judge_draft(world, state, shorter, FALSE)[0].kind != FEASIBLE:
        return Fault(CANNOT_SPARE, vehicle, index, 0.0)
    adopt_shorter(world, state, shorter, index)
    hand_over(world, state, index, vehicle)
    plan, fault, added_km = insertion.draft_quoted(world, state, vehicle, index, tours.quotes[0])
    stops.adopt_draft(world, state, plan, added_km, index)
    return fault


@merged
def follow_reassigns(world: World, state: State) -> None:
    """Carry out and empty the agent's `tours.reassigns`."""
    pairs = state.tours.reassigns
    for pair in range(pairs[0]):
        fault = reassign(world, state, pairs[1 + 2 * pair], pairs[2 + 2 * pair])
        if fault.kind != FEASIBLE:
            reject(state.control[0], state.tally[0], fault)
    pairs[0] = 0
