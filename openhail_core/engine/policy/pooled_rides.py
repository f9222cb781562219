"""Gives out rides where vehicles hold stops: the agent's choices, or those of a built-in rule."""

import math

import numpy as np

from openhail_core.compiling import entry, inlined, kernel, merged
from openhail_core.engine.index import scan
from openhail_core.engine.model import insertion, removal, stops
from openhail_core.engine.model.codes import wants_post
from openhail_core.engine.model.insertion import Query
from openhail_core.engine.model.orders import FEASIBLE, TAKEN, Fault, reject
from openhail_core.engine.model.requests import request_after
from openhail_core.engine.model.routes import follow_routes
from openhail_core.engine.model.vehicles import free_state, latest_pickup_s, wanted_s
from openhail_core.engine.state.derived import INSERTION_RULE, State
from openhail_core.engine.support import work_lists
from openhail_core.engine.support.matching import (
    Matching,
    add_candidate,
    choose_vehicles,
    would_rank,
)
from openhail_core.engine.support.pointers import call_at
from openhail_core.engine.support.scalars import FALSE, TRUE, as_int
from openhail_core.engine.support.work_lists import DIRTY
from openhail_core.engine.travel import seam
from openhail_core.engine.world import World
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.schema import codes
from openhail_core.schema.codes import NONE

# To a matching by cost, a row without a vehicle counts as this much effort: more than any ride.
_UNSERVED = 1e6
# The rule looks again at a rider once the fleet's size over each of these have asked after them.
_LAG_DIVISORS = (16, 4)
_LEAST_GAIN = 1e-6  # of effort, so that rounding alone moves nobody


@inlined
def give_rides(world: World, state: State, matching: Matching, by_rule: bool) -> None:
    """Carry out re-assignments, routes, and `state.serve`, in which the rule leaves its choices."""
    tally, control, nobody = state.tally[0], state.control[0], len(state.fleet)
    autopilot, pools = control["autopilot"], world.parameters[0]["pools"]
    if state.tours.reassigns[0] or state.tours.routes[0]:
        removal.follow_reassigns(world, state)
        follow_routes(world, state)
        if by_rule and not pools:  # A vehicle that has lost a rider is free sooner, and elsewhere.
            _update_index(world, state)
    if by_rule and autopilot["reassigns"]:
        _reassign_by_rule(world, state)
    if by_rule and autopilot["ride_hook"]:
        call_at(autopilot["ride_hook"], (world, state, matching))
        by_rule = FALSE
    by_cost = by_rule and autopilot["rule"] == INSERTION_RULE
    is_matched = by_rule and (autopilot["batch"] or not by_cost)
    if is_matched:
        _match(world, state, matching, by_cost)
    for row in range(tally["waiting"]):
        if matching.interrupted[0]:
            return
        vehicle, taken_by = state.serve[row], state.rides[state.slots[row]]["vehicle"]
        if by_rule and not is_matched:
            vehicle = nobody
        if taken_by != NONE:
            if vehicle != nobody and vehicle != taken_by:
                reject(control, tally, Fault(TAKEN, vehicle, row, float(taken_by)))
            state.serve[row] = taken_by
            continue
        if vehicle != nobody:
            fault = insertion.insert(world, state, vehicle, row, pools)
            if fault.kind != FEASIBLE:
                vehicle = nobody
                if not by_cost:
                    reject(control, tally, fault)
        if by_cost and vehicle == nobody:
            vehicle = _cheapest(world, state, row)
            if vehicle != nobody:
                insertion.insert(world, state, vehicle, row, pools)
        state.serve[row] = vehicle


@merged
def _update_index(world: World, state: State) -> None:
    for position in range(work_lists.length(state.lists, DIRTY)):
        vehicle = work_lists.item(state.lists, DIRTY, position)
        car, tour = state.fleet[vehicle], state.tours.tours[vehicle]
        chance = stops.first_chance(world, vehicle, car, tour, state.tally[0]["now_s"])
        scan.enter(state.index, vehicle, car["job"], chance)


@merged
def _reassign_by_rule(world: World, state: State) -> None:
    """Quote again for earlier riders. The moves made follow the count in `tours.reassigns`."""
    tours, moved, vehicles = state.tours, as_int(0), len(state.fleet)
    ready_soc, most = state.control[0]["autopilot"]["ready_soc"], len(tours.reassigns) // 2 - 1
    for turn in range(state.tally[0]["waiting"] * len(_LAG_DIVISORS)):
        slot = state.slots[turn // len(_LAG_DIVISORS)]
        lag = -(-vehicles // _LAG_DIVISORS[turn % len(_LAG_DIVISORS)])
        rider_id = (tours.ids[slot] if len(tours.ids) else slot) - lag
        index = _index_of(tours.ids, len(state.slots), rider_id)
        holder = removal.awaited_vehicle(tours, state.rides, state.tally[0]["issued"], index)
        for earlier in range(moved):
            holder = as_int(NONE) if tours.reassigns[1 + 2 * earlier] == rider_id else holder
        if holder == NONE or moved == most:
            continue
        below, best = _saved_effort(world, state, holder, index), as_int(NONE)
        for position in range(quote_request(world, state, index, below, ready_soc) if below else 0):
            if tours.quotes[position]["cost"] < math.inf:
                best = as_int(tours.asked[position])
        if best != NONE:
            removal.reassign(world, state, index, best)
            tours.reassigns[1 + 2 * moved], tours.reassigns[2 + 2 * moved] = rider_id, best
            moved += 1
    tours.reassigns[1 + 2 * moved] = NONE


@inlined
def _index_of(ids: np.ndarray, first: int, rider_id: int) -> int:
    for index in range(first, len(ids) if rider_id >= 0 else 0):
        if ids[index] == rider_id:
            return index
    return NONE if len(ids) else rider_id


@merged
def _saved_effort(world: World, state: State, vehicle: int, index: int) -> float:
    """The driving that a vehicle would save without a rider; 0 if it cannot spare them."""
    tours, now_s = state.tours, state.tally[0]["now_s"]
    plan, tour = removal.draft_without(tours, vehicle, index), tours.tours[vehicle]
    if stops.judge_draft(world, state, plan, FALSE)[0].kind != FEASIBLE:
        return 0.0
    saved = -_LEAST_GAIN
    if plan.first == 0:
        saved -= seam.driven_effort(world.travel, tour, now_s)
    for position in range(plan.first, tour["count"]):
        saved += tours.stops[vehicle, position]["leg_effort"]
    for position in range(plan.first, plan.length):
        saved -= tours.draft[position]["leg_effort"]
    return max(saved, 0.0)


@inlined
def quote_row(world: World, state: State, row: int, only_best: bool, ready_soc: float) -> int:
    return quote_request(world, state, state.slots[row], math.inf if only_best else -1.0, ready_soc)


@kernel
def quote_request(world: World, state: State, asking: int, below: float, ready_soc: float) -> int:
    """Have the vehicles in reach quote for a request, other than its own, and count them.

    Unless `below` is negative, only a vehicle that costs less than that and than all earlier ones
    gives its quote. Those that want a post are left alone until their charge is over `ready_soc`.
    """
    travel, index, now_s = world.travel, state.index, state.tally[0]["now_s"]
    request, holder, count = state.requests[asking], state.rides[asking]["vehicle"], as_int(0)
    limit_s = latest_pickup_s(world.parameters[0], request)
    if holder != NONE:
        limit_s = max(limit_s, state.rides[asking]["pickup_s"] + INSTANT_S)
    seam.prefetch_trip(travel, request)
    origin = seam.origin_of(travel, request)
    next_origin = seam.origin_of(travel, request_after(state.requests, asking))
    seen_s = now_s - world.parameters[0]["index_lag_s"]
    for position in range(scan.list_in_time(index, travel, origin, next_origin, seen_s, limit_s)):
        vehicle = as_int(index.listed[position])
        if wants_post(index.jobs[vehicle]) and wants_post(state.fleet[vehicle]["job"]):
            free = free_state(world, vehicle, state.fleet[vehicle], now_s)
            if free.energy_kwh <= ready_soc * world.specs[vehicle]["battery_kwh"]:
                continue
        state.tours.asked[count] = vehicle
        count += vehicle != holder
    insertion.quote(world, state, Query(asking, count, below >= 0.0, TRUE, below))
    return count


@inlined
def _cheapest(world: World, state: State, row: int) -> int:
    best, ready_soc = len(state.fleet), state.control[0]["autopilot"]["ready_soc"]
    for position in range(quote_row(world, state, row, TRUE, ready_soc)):
        if state.tours.quotes[position]["cost"] < math.inf:
            best = as_int(state.tours.asked[position])
    return best


@kernel
def _match(world: World, state: State, matching: Matching, by_cost: bool) -> None:
    rows, vehicles = state.tally[0]["waiting"], len(state.fleet)
    wanted, ready_soc = min(rows, vehicles), state.control[0]["autopilot"]["ready_soc"]
    for row in range(rows):
        issued_s = 0.0 if by_cost else wanted_s(state.requests[state.slots[row]])
        matching.rows[row]["candidates"], matching.rows[row]["issued_s"] = 0, issued_s
        if matching.interrupted[0] or state.rides[state.slots[row]]["vehicle"] != NONE:
            continue
        for position in range(quote_row(world, state, row, FALSE, ready_soc)):
            quoted, vehicle = state.tours.quotes[position], as_int(state.tours.asked[position])
            key = quoted["cost"] if by_cost else quoted["reach_s"]
            if quoted["cost"] < math.inf and would_rank(matching, row, wanted, key, vehicle):
                add_candidate(matching, row, wanted, key, vehicle, math.inf)
    unserved = _UNSERVED if by_cost else world.parameters[0]["max_wait_s"]
    choose_vehicles(matching, rows, vehicles, unserved, state.serve)


@kernel
def reason_for_loss(world: World, state: State, row: int) -> int:
    reason = codes.OUT_OF_REACH
    for position in range(quote_row(world, state, row, FALSE, -1.0)):
        if state.tours.quotes[position]["cost"] < math.inf:
            return codes.DECLINED
        if state.tours.quotes[position]["lacks_energy"]:
            reason = codes.OUT_OF_CHARGE
    return reason


@entry
def fill_costs(
    world: World, state: State, interrupted: np.ndarray, costs_s: np.ndarray, pickups_s: np.ndarray
) -> None:
    """Write each pair's cost of insertion and its pickup time. Both are (M, N) and infinite."""
    per_s = seam.effort_per_s(world.travel, state.tally[0]["now_s"])
    for row in range(state.tally[0]["waiting"]):
        if interrupted[0]:
            return
        for position in range(quote_row(world, state, row, FALSE, -1.0)):
            quoted, vehicle = state.tours.quotes[position], state.tours.asked[position]
            if quoted["cost"] < math.inf:
                costs_s[row, vehicle] = max(quoted["cost"], 0.0) / per_s
                pickups_s[row, vehicle] = quoted["pickup_s"]
