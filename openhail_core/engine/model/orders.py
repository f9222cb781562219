"""Judges assignments and moves, and carries out the feasible ones."""

from typing import NamedTuple

import numpy as np

from openhail_core.compiling import inlined, kernel, merged
from openhail_core.engine.model.codes import location_of, orders_charge, wants_post
from openhail_core.engine.model.jobs import change_intention, start_leg, start_ride
from openhail_core.engine.model.vehicles import (
    ROUNDING_KWH,
    Free,
    RidePlan,
    free_state,
    latest_pickup_s,
    plan_ride,
)
from openhail_core.engine.state.derived import ASK_AS_DISPATCHER, State
from openhail_core.engine.support.rows import ParameterRow, RequestRow, Row, TallyRow
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.world import World
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.schema.codes import NONE

PAUSED, FEASIBLE, OUT_OF_RANGE, INTERRUPTED, PAST = range(-1, 4)
EMPTY_ROW, LATE_PICKUP, RIDE_ENERGY, NO_POST, MOVE_ENERGY = range(4, 9)
# Where vehicles hold stops. From BROKEN_WAIT on they are faults of a route.
NO_INSERTION, TAKEN, BROKEN_WAIT, BROKEN_DELAY, OVERFULL, STOPS_ENERGY = range(9, 15)
TOO_MANY_STOPS, STOP_LEFT_OUT, UNKNOWN_STOP, IN_TWO_ROUTES = range(15, 19)
# Of a re-assignment.
NOT_WAITING, CANNOT_TAKE, CANNOT_SPARE = range(19, 22)


class Fault(NamedTuple):
    kind: int
    vehicle: int
    subject: int  # the row, the location or the request
    amount: float  # the time of a late pickup, or the energy that would be left


@inlined
def note_fault(control: Row, fault: Fault) -> None:
    """Keep a step's first fault, for its error."""
    noted = control["fault"]
    if noted["kind"] == FEASIBLE:
        noted["kind"], noted["vehicle"], noted["subject"], noted["amount"] = fault


@inlined
def reject(control: Row, tally: TallyRow, fault: Fault) -> None:
    tally["rejected"] += 1
    note_fault(control, fault)


@inlined
def _ride_fault(parameters: ParameterRow, request: RequestRow, plan: RidePlan) -> int:
    if plan.pickup_s > latest_pickup_s(parameters, request):
        return LATE_PICKUP
    return RIDE_ENERGY if plan.after.energy_kwh < -ROUNDING_KWH else FEASIBLE


@inlined
def _move_fault(
    world: World, locations: np.ndarray, vehicle: int, free: Free, target: int, code: int
) -> Fault:
    location = location_of(code)
    if orders_charge(code) and locations[location]["capacity"] == 0:
        return Fault(NO_POST, vehicle, location, 0.0)
    end = seam.place_of(world.travel, locations[location])
    km = seam.distance_km(world.travel, free.place, end)
    left_kwh = free.energy_kwh - km * world.specs[vehicle]["kwh_per_km"]
    kind = MOVE_ENERGY if location != target and left_kwh < -ROUNDING_KWH else FEASIBLE
    return Fault(kind, vehicle, location, left_kwh)


@inlined
def is_past(tally: TallyRow, asked_s: float) -> bool:
    return 0.0 < asked_s < tally["now_s"] - INSTANT_S


@merged
def carry_out_rides(world: World, state: State) -> None:
    """Carry out `state.serve` for the rows on show. What is skipped is struck from it."""
    tally, nobody = state.tally[0], len(state.fleet)
    for row in range(tally["waiting"]):
        vehicle, request = state.serve[row], state.requests[state.slots[row]]
        if vehicle == nobody:
            continue
        free = free_state(world, vehicle, state.fleet[vehicle], tally["now_s"])
        plan = plan_ride(world.travel, world.specs[vehicle], free, request)
        if _ride_fault(world.parameters[0], request, plan) == FEASIBLE:
            start_ride(world, state, vehicle, state.slots[row], free, plan)
        else:
            state.serve[row] = nobody
            tally["rejected"] += 1


@inlined
def changes_nothing(fleet: np.ndarray, locations: np.ndarray, vehicle: int, code: int) -> bool:
    """A quick test for the order that `nearest` repeats to every low vehicle at every step."""
    car = fleet[vehicle]
    repeats = wants_post(car["job"]) and orders_charge(code) and location_of(code) == car["target"]
    return repeats and locations[car["target"]]["capacity"] > 0


@kernel
def carry_out_move(world: World, state: State, vehicle: int, code: int) -> Fault:
    car = state.fleet[vehicle]
    free = free_state(world, vehicle, car, state.tally[0]["now_s"])
    fault = _move_fault(world, state.locations, vehicle, free, as_int(car["target"]), code)
    if fault.kind != FEASIBLE:
        state.tally[0]["rejected"] += 1
    elif fault.subject == car["target"]:
        change_intention(world, state, vehicle, orders_charge(code))
    else:
        start_leg(world, state, vehicle, free, code)
    return fault


@kernel
def first_fault(world: World, state: State, reposition: np.ndarray, asked_s: float) -> Fault:
    """Find the first infeasible order in `state.serve` and `reposition`, changing nothing."""
    for vehicle in range(len(state.fleet)):
        state.drafts[vehicle]["row"] = NONE
    for row in range(len(state.serve)):
        vehicle = state.serve[row]
        if vehicle == len(state.fleet):
            continue
        if row >= state.tally[0]["waiting"]:
            return Fault(EMPTY_ROW, vehicle, row, 0.0)
        request, free = state.requests[state.slots[row]], _drafted_state(world, state, vehicle)
        plan = plan_ride(world.travel, world.specs[vehicle], free, request)
        kind, left_kwh = _ride_fault(world.parameters[0], request, plan), plan.after.energy_kwh
        if kind != FEASIBLE:
            return Fault(kind, vehicle, row, plan.pickup_s if kind == LATE_PICKUP else left_kwh)
        draft = state.drafts[vehicle]
        draft["row"], draft["time_s"], draft["energy_kwh"] = (
            row,
            plan.after.time_s,
            max(left_kwh, 0.0),
        )

    by_dispatcher = state.control[0]["autopilot"]["asks"] == ASK_AS_DISPATCHER
    for vehicle in range(len(state.fleet)):
        drafted = state.drafts[vehicle]["row"] != NONE
        # An agent cannot know whom the dispatcher is about to assign, so that is no fault of its.
        if reposition[vehicle] and not (drafted and by_dispatcher):
            target = as_int(NONE if drafted else state.fleet[vehicle]["target"])
            free = _drafted_state(world, state, vehicle)
            fault = _move_fault(world, state.locations, vehicle, free, target, reposition[vehicle])
            if fault.kind != FEASIBLE:
                return fault
    return Fault(PAST if is_past(state.tally[0], asked_s) else FEASIBLE, NONE, NONE, asked_s)


@kernel
def _drafted_state(world: World, state: State, vehicle: int) -> Free:
    draft = state.drafts[vehicle]
    if draft["row"] == NONE:
        return free_state(world, vehicle, state.fleet[vehicle], state.tally[0]["now_s"])
    end = seam.destination_of(world.travel, state.requests[state.slots[draft["row"]]])
    return Free(end, draft["time_s"], draft["energy_kwh"])
