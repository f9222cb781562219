"""Judges assignments and moves, and carries out the feasible ones."""

from typing import NamedTuple

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine.jobs import change_intention, free_now, start_leg, start_ride
from openhail_core.engine.state import ASK_AS_DISPATCHER, State
from openhail_core.engine.vehicle import ROUNDING_KWH, Free, km_to_site, latest_pickup_s, plan_ride
from openhail_core.engine.world import Record, World
from openhail_core.env import codes
from openhail_core.env.codes import NONE
from openhail_core.scenario.clock import INSTANT_S

FEASIBLE, OUT_OF_RANGE, EMPTY_ROW, LATE_PICKUP, RIDE_ENERGY, NO_POST, MOVE_ENERGY, PAST = range(8)


class Fault(NamedTuple):
    kind: int
    vehicle: int
    subject: int  # the row or the location
    amount: float  # the time of a late pickup, or the energy that would be left


@inlined
def _ride_fault(rules: Record, request: Record, pickup_s: float, after: Free) -> int:
    if pickup_s > latest_pickup_s(rules, request):
        return LATE_PICKUP
    return RIDE_ENERGY if after.energy_kwh < -ROUNDING_KWH else FEASIBLE


@inlined
def _move_fault(
    world: World, state: State, vehicle: int, free: Free, target: int, code: int
) -> Fault:
    location = (code - 1) >> 1
    site = state.sites[location]
    if not code & 1 and site["capacity"] == 0:
        return Fault(NO_POST, vehicle, location, 0.0)
    km = km_to_site(world.rules[0], free.x_km, free.y_km, site)
    left_kwh = free.energy_kwh - km * world.specs[vehicle]["kwh_per_km"]
    kind = MOVE_ENERGY if location != target and left_kwh < -ROUNDING_KWH else FEASIBLE
    return Fault(kind, vehicle, location, left_kwh)


@inlined
def is_past(state: State, asked_s: float) -> bool:
    return 0.0 < asked_s < state.tally[0]["now_s"] - INSTANT_S


@inlined
def carry_out_rides(world: World, state: State) -> None:
    """Carry out `state.serve` for the rows on show. What is skipped is struck from it."""
    rules, tally, nobody = world.rules[0], state.tally[0], len(state.fleet)
    for row in range(tally["waiting"]):
        vehicle = state.serve[row]
        if vehicle == nobody:
            continue
        request, free = state.requests[state.slots[row]], free_now(world, state, vehicle)
        plan = plan_ride(rules, world.specs[vehicle], free, request)
        if _ride_fault(rules, request, plan[1], plan[2]) == FEASIBLE:
            start_ride(world, state, vehicle, state.slots[row], free, plan)
        else:
            state.serve[row] = nobody
            tally["rejected"] += 1


@inlined
def carry_out_move(world: World, state: State, vehicle: int, code: int) -> None:
    # `nearest` repeats its order to every low vehicle at every step, so that case is kept quick.
    car = state.fleet[vehicle]
    seeks_post = codes.CHARGING <= car["job"] <= codes.GOING_TO_CHARGE
    if seeks_post and code == 2 * car["target"] + 2 and state.sites[car["target"]]["capacity"]:
        return
    _judge_and_move(world, state, vehicle, code)


@kernel
def _judge_and_move(world: World, state: State, vehicle: int, code: int) -> None:
    free, target = free_now(world, state, vehicle), state.fleet[vehicle]["target"]
    fault = _move_fault(world, state, vehicle, free, target, code)
    if fault.kind != FEASIBLE:
        state.tally[0]["rejected"] += 1
    elif fault.subject == target:
        change_intention(world, state, vehicle, code & 1 == 0)
    else:
        start_leg(world, state, vehicle, free, code)


@kernel
def first_fault(world: World, state: State, reposition: np.ndarray, asked_s: float) -> Fault:
    """Find the first infeasible order in `state.serve` and `reposition`, changing nothing."""
    fault = _draft_rides(world, state)
    by_dispatcher = state.work[0]["asks"] == ASK_AS_DISPATCHER
    for vehicle in range(len(state.fleet)):
        drafted = state.marks[vehicle]["draft"] != NONE
        # An agent cannot know whom the dispatcher is about to assign, so that is no fault of its.
        if reposition[vehicle] and fault.kind == FEASIBLE and not (drafted and by_dispatcher):
            target = NONE if drafted else state.fleet[vehicle]["target"]
            free = _drafted_state(world, state, vehicle)
            fault = _move_fault(world, state, vehicle, free, target, reposition[vehicle])
        state.marks[vehicle]["draft"] = NONE
    if fault.kind == FEASIBLE and is_past(state, asked_s):
        return Fault(PAST, NONE, NONE, asked_s)
    return fault


@inlined
def _draft_rides(world: World, state: State) -> Fault:
    rules = world.rules[0]
    for row in range(len(state.serve)):
        vehicle = state.serve[row]
        if vehicle == len(state.fleet):
            continue
        if row >= state.tally[0]["waiting"]:
            return Fault(EMPTY_ROW, vehicle, row, 0.0)
        request, free = state.requests[state.slots[row]], _drafted_state(world, state, vehicle)
        _, pickup_s, after = plan_ride(rules, world.specs[vehicle], free, request)
        kind = _ride_fault(rules, request, pickup_s, after)
        if kind != FEASIBLE:
            return Fault(kind, vehicle, row, pickup_s if kind == LATE_PICKUP else after.energy_kwh)
        state.marks[vehicle]["draft"] = row
        state.drafts[row]["time_s"] = after.time_s
        state.drafts[row]["energy_kwh"] = max(after.energy_kwh, 0.0)
    return Fault(FEASIBLE, NONE, NONE, 0.0)


@inlined
def _drafted_state(world: World, state: State, vehicle: int) -> Free:
    row = state.marks[vehicle]["draft"]
    if row == NONE:
        return free_now(world, state, vehicle)
    request, draft = state.requests[state.slots[row]], state.drafts[row]
    return Free(
        request["destination_x_km"],
        request["destination_y_km"],
        draft["time_s"],
        draft["energy_kwh"],
    )
