"""The moves of the `insertion` rule: charging that avoids queues, and rebalancing."""

import math

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine.index import scan
from openhail_core.engine.model.codes import (
    is_driving_to_location,
    location_of,
    move_code,
    wants_post,
)
from openhail_core.engine.model.orders import carry_out_move
from openhail_core.engine.model.vehicles import Free, can_spare, free_state, may_move, wanted_s
from openhail_core.engine.policy.destinations import parking_order
from openhail_core.engine.state.derived import State
from openhail_core.engine.support import work_lists
from openhail_core.engine.support.scalars import TRUE, as_int
from openhail_core.engine.support.work_lists import DROPPED, DUE, WATCHED
from openhail_core.engine.travel import seam
from openhail_core.engine.world import World
from openhail_core.scenario.clock import HOUR_S, INSTANT_S
from openhail_core.schema import codes
from openhail_core.schema.codes import CARRY_ON, NONE

# As an order: the vehicle is among those to consider, and has none yet.
_CONSIDERED = -1


@inlined
def order_moves(world: World, state: State) -> None:
    """Choose the orders, in `tours.orders`, and then carry them out as an agent's would be."""
    lists, orders, tally = state.lists, state.tours.orders, state.tally[0]
    for position in range(work_lists.length(lists, DROPPED)):
        vehicle = work_lists.item(lists, DROPPED, position)
        if state.fleet[vehicle]["job"] == codes.DROPPED_OFF:
            _consider(lists, orders, vehicle)
    for row in range(tally["waiting"]):
        vehicle = state.serve[row]
        if vehicle < len(orders) and state.fleet[vehicle]["job"] == codes.SERVING:
            _consider(lists, orders, vehicle)
    if work_lists.length(lists, WATCHED):
        _consider_the_low(world, state)
    work_lists.sort(lists, DUE)
    _charge_or_park(world, state)
    for row in range(tally["waiting"]):
        if _shows_shortage(world, state, row):
            _rebalance(world, state, row)

    work_lists.sort(lists, DUE)
    for position in range(work_lists.length(lists, DUE)):
        vehicle = work_lists.item(lists, DUE, position)
        code, orders[vehicle] = orders[vehicle], CARRY_ON
        if code != _CONSIDERED:
            carry_out_move(world, state, vehicle, code)
    work_lists.clear(lists, DUE)


@inlined
def _consider(lists: np.ndarray, orders: np.ndarray, vehicle: int) -> None:
    if orders[vehicle] == CARRY_ON:
        orders[vehicle] = _CONSIDERED
        work_lists.append(lists, DUE, vehicle)


@kernel
def _consider_the_low(world: World, state: State) -> None:
    """A vehicle that stands still needs one look until it is dirty again."""
    lists, low_soc = state.lists, state.control[0]["autopilot"]["watch_soc"]
    count = work_lists.length(lists, WATCHED)
    work_lists.clear(lists, WATCHED)
    for position in range(count):
        vehicle = work_lists.item(lists, WATCHED, position)
        car, has_stops = state.fleet[vehicle], state.tours.tours[vehicle]["count"] > 0
        if not has_stops and (car["job"] == codes.IDLE or car["job"] == codes.MOVING):
            free = free_state(world, vehicle, car, state.tally[0]["now_s"])
            if free.energy_kwh <= low_soc * world.specs[vehicle]["battery_kwh"]:
                _consider(lists, state.tours.orders, vehicle)
        state.links[vehicle]["watched"] = is_driving_to_location(car["job"]) and not wants_post(
            car["job"]
        )
        if state.links[vehicle]["watched"]:
            work_lists.append(lists, WATCHED, vehicle)


@inlined
def _charge_or_park(world: World, state: State) -> None:
    autopilot, claims, is_counted = state.control[0]["autopilot"], state.tours.claims, False
    for position in range(work_lists.length(state.lists, DUE)):
        vehicle, code = work_lists.item(state.lists, DUE, position), as_int(CARRY_ON)
        car, spec = state.fleet[vehicle], world.specs[vehicle]
        free = free_state(world, vehicle, car, state.tally[0]["now_s"])
        if free.energy_kwh <= autopilot["low_soc"] * spec["battery_kwh"]:
            if not is_counted:
                _count_claims(state.fleet, claims)
                is_counted = True
            code = _charging_order(world, state.locations, claims, vehicle, free)
        has_ridden = car["job"] == codes.SERVING or car["job"] == codes.DROPPED_OFF
        if code:
            claims[location_of(code)] += 1
        elif has_ridden and autopilot["parks"]:
            code = parking_order(world.travel, world.near_locations, state.locations, spec, free)
        if code:
            state.tours.orders[vehicle] = code


@kernel
def _count_claims(fleet: np.ndarray, claims: np.ndarray) -> None:
    for location in range(len(claims)):
        claims[location] = 0
    for car in fleet:
        if wants_post(car["job"]):
            claims[car["target"]] += 1


@kernel
def _charging_order(
    world: World, locations: np.ndarray, claims: np.ndarray, vehicle: int, free: Free
) -> int:
    """The code for the allowed site at which the vehicle expects to have charged soonest."""
    travel, spec, best, best_s = world.travel, world.specs[vehicle], as_int(NONE), math.inf
    lacking_kwh = world.parameters[0]["target_soc"] * spec["battery_kwh"] - free.energy_kwh
    for location in range(len(locations)):
        site = locations[location]
        if not site["capacity"]:
            continue
        km, effort = seam.drive(travel, free.place, seam.place_of(travel, site))
        wanted_kwh = max(lacking_kwh + km * spec["kwh_per_km"], 0.0)
        charge_s = wanted_kwh / min(site["power_kw"], spec["charge_kw"]) * HOUR_S
        ahead = max(claims[location] - site["capacity"] + 1, 0) / site["capacity"]
        done_s = seam.arrival_s(travel, free.time_s, effort) + (1.0 + ahead) * charge_s
        if done_s < best_s - INSTANT_S and can_spare(spec["kwh_per_km"], free.energy_kwh, km):
            best, best_s = location, done_s
    return CARRY_ON if best == NONE else move_code(best, TRUE)


@inlined
def _shows_shortage(world: World, state: State, row: int) -> bool:
    parameters, share = world.parameters[0], state.control[0]["autopilot"]["rebalance_wait_share"]
    issued_s, ride = state.requests[state.slots[row]]["time_s"], state.rides[state.slots[row]]
    if share == math.inf:
        return False
    if ride["vehicle"] != NONE:
        return (
            ride["pickup_s"] - wanted_s(state.requests[state.slots[row]])
            > share * parameters["max_wait_s"]
        )
    # The rule sees only the observation, so it tells a request's first epoch by its age.
    age_s = state.tally[0]["now_s"] - issued_s
    if parameters["on_request"]:
        return not parameters["keep_requests"] or age_s <= INSTANT_S
    period_s = min(parameters["clock_s"], parameters["max_gap_s"])
    return not parameters["keep_requests"] or age_s < period_s - INSTANT_S


@kernel
def _rebalance(world: World, state: State, row: int) -> None:
    """Order the idle vehicle that would arrive first to the location closest to a row's origin."""
    travel, index, orders, now_s = (
        world.travel,
        state.index,
        state.tours.orders,
        state.tally[0]["now_s"],
    )
    rider = Free(seam.origin_of(travel, state.requests[state.slots[row]]), now_s, math.inf)
    code = parking_order(travel, world.near_locations, state.locations, world.specs[0], rider)
    if code == CARRY_ON:
        return
    location, low_soc = state.locations[location_of(code)], state.control[0]["autopilot"]["low_soc"]
    end, best, best_s, widest = seam.place_of(travel, location), as_int(NONE), math.inf, math.inf
    for position in range(scan.list_idle(index)):
        vehicle = as_int(index.listed[position])
        gap = seam.gap_to(travel, seam.place_at(travel, index.points_km, index.nodes, vehicle), end)
        car, spec = state.fleet[vehicle], world.specs[vehicle]
        if gap > widest or orders[vehicle] > 0 or car["job"] == codes.SERVING:
            continue
        km, effort = seam.drive(travel, seam.place_of(travel, car), end)
        arrives_s, energy_kwh = seam.arrival_s(travel, now_s, effort), car["energy_kwh"]
        is_sooner = arrives_s < best_s - INSTANT_S and energy_kwh > low_soc * spec["battery_kwh"]
        if is_sooner and may_move(spec["kwh_per_km"], energy_kwh, km, location["reserve_km"]):
            best, best_s, widest = vehicle, arrives_s, seam.widest_gap(travel, now_s, arrives_s)
    if best != NONE:
        _consider(state.lists, orders, best)
        orders[best] = code
