"""Describes the pairs of a request and a vehicle that the assignment mask allows."""

import math
from typing import Any, NamedTuple

import numpy as np

from openhail_core.candidates.kernels.outlook import describe_vehicle, driving_reward
from openhail_core.candidates.kernels.workspace import Workspace, zone_of_vehicle
from openhail_core.compiling import entry, inlined, kernel, specialised
from openhail_core.engine.index import scan
from openhail_core.engine.index.scan import ScanIndex
from openhail_core.engine.model import insertion, removal, stops
from openhail_core.engine.model.insertion import Query
from openhail_core.engine.model.orders import FEASIBLE
from openhail_core.engine.model.pricing import loss_cost, wait_cost
from openhail_core.engine.model.requests import request_after
from openhail_core.engine.model.stops import Draft
from openhail_core.engine.model.vehicles import (
    allowed_pickup_s,
    free_state,
    latest_pickup_s,
    plan_ride,
    wanted_s,
)
from openhail_core.engine.policy.observed import reserve_after_km
from openhail_core.engine.policy.pooled_rides import quote_request
from openhail_core.engine.state.derived import State, Tours
from openhail_core.engine.support.rows import Row
from openhail_core.engine.support.scalars import FALSE, TRUE, as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.world import World
from openhail_core.scenario.locating import zone_at
from openhail_core.schema.candidates import RIDE
from openhail_core.schema.codes import NONE
from openhail_core.schema.records import ALONE

ANY_VEHICLE = as_int(NONE)


class Rider(NamedTuple):
    """What all of a request's candidates share."""

    request: int  # its index in the state
    row: int  # NONE for a rider who has a vehicle
    request_id: int
    party: int
    origin_zone: int
    destination_zone: int
    fare: float
    gain: float  # to the fleet, before any vehicle's driving


@kernel
def _rider(state: State, space: Workspace, index: int, row: int, id_: int, gain: float) -> Rider:
    request = state.requests[index]
    return Rider(
        index,
        row,
        id_,
        as_int(state.riders[index]["party"] if len(state.riders) else 1),
        as_int(zone_at(space.zones, request["origin_x_km"], request["origin_y_km"])),
        as_int(zone_at(space.zones, request["destination_x_km"], request["destination_y_km"])),
        0.0 if row == NONE else state.rides[index]["fare"],
        gain,
    )


@inlined
def loss_of(world: World, request: Row) -> float:
    """An observation shows a booking only by its later wanted time."""
    return loss_cost(world.parameters[0], wanted_s(request) > request["time_s"])


@inlined
def rider_in(world: World, state: State, space: Workspace, row: int) -> Rider:
    index = state.slots[row]
    gain = state.rides[index]["fare"] + loss_of(world, state.requests[index])
    request_id = as_int(space.request_ids[row]) if len(space.request_ids) else index
    return _rider(state, space, index, row, request_id, gain)


@inlined
def describe_rider(rider: Rider, candidate: Row) -> None:
    candidate["kind"], candidate["row"], candidate["request_id"] = RIDE, rider.row, rider.request_id
    candidate["origin_zone"], candidate["end_zone"] = rider.origin_zone, rider.destination_zone
    candidate["party"], candidate["fare"], candidate["holder"] = rider.party, rider.fare, NONE


@inlined
def _driving_and_waiting(world: World, vehicle: int, km: float, waited_s: float) -> float:
    parameters = world.parameters[0]
    return driving_reward(parameters, world.specs[vehicle], km) - wait_cost(parameters, waited_s)


@inlined
def _scan_fleet(index: ScanIndex, world: World, state: State, row: int, out: np.ndarray) -> int:
    travel, request = world.travel, state.requests[state.slots[row]]
    limit_s = latest_pickup_s(world.parameters[0], request)
    origin, now_s = seam.origin_of(travel, request), state.tally[0]["now_s"]
    next_origin = seam.origin_of(travel, request_after(state.requests, state.slots[row]))
    count = as_int(0)
    for position in range(scan.list_in_time(index, travel, origin, next_origin, now_s, limit_s)):
        out[count] = index.listed[position]
        count += index.ready_s[index.listed[position]] <= limit_s
    return count


@inlined
def _walk_fleet(index: Any, world: World, state: State, row: int, out: np.ndarray) -> int:
    """The other index finds the few soonest pickups, and here all are wanted."""
    travel, request = world.travel, state.requests[state.slots[row]]
    limit_s, now_s = latest_pickup_s(world.parameters[0], request), state.tally[0]["now_s"]
    origin, widest = seam.origin_of(travel, request), seam.widest_gap(travel, now_s, limit_s)
    count = as_int(0)
    for vehicle in range(len(state.fleet)):
        place = free_state(world, vehicle, state.fleet[vehicle], now_s).place
        out[count] = vehicle
        count += seam.gap_to(travel, place, origin) <= widest
    return count


# Lists the vehicles that may be in time for a row, and counts them.
_list_in_reach = specialised(ScanIndex, _scan_fleet, _walk_fleet)


@inlined
def _describe_single(
    tours: None,
    world: World,
    state: State,
    space: Workspace,
    rider: Rider,
    only: int,
    out: np.ndarray,
) -> int:
    travel, request = world.travel, state.requests[rider.request]
    reserve_km = reserve_after_km(world, state.locations, request)
    limit_s, now_s = latest_pickup_s(world.parameters[0], request), state.tally[0]["now_s"]
    space.listed[0], in_reach, count = only, as_int(1), as_int(0)
    if only == ANY_VEHICLE:
        in_reach = _list_in_reach(state.index, world, state, rider.row, space.listed)
    for position in range(in_reach):
        vehicle = as_int(space.listed[position])
        free, spec = free_state(world, vehicle, state.fleet[vehicle], now_s), world.specs[vehicle]
        if not allowed_pickup_s(travel, spec, free, request, reserve_km, limit_s) <= limit_s:
            continue
        plan, candidate = plan_ride(travel, spec, free, request), out[count]
        forgone = describe_vehicle(world, state, space, vehicle, free, candidate)
        describe_rider(rider, candidate)
        km, wait_s = plan.pickup_km + request["distance_km"], plan.pickup_s - request["time_s"]
        candidate["wait_s"] = wait_s = max(wait_s, 0.0)
        candidate["pickup_s"], candidate["pickup_km"] = plan.pickup_s, plan.pickup_km
        candidate["drop_off_s"] = candidate["end_s"] = plan.after.time_s
        candidate["end_kwh"] = plan.after.energy_kwh
        candidate["added_s"] = plan.after.time_s - free.time_s
        candidate["reward"] = (
            rider.gain + _driving_and_waiting(world, vehicle, km, wait_s) - forgone
        )
        space.listed[count] = vehicle
        count += 1
    return count


@inlined
def _describe_inserted(
    tours: Tours,
    world: World,
    state: State,
    space: Workspace,
    rider: Rider,
    only: int,
    out: np.ndarray,
) -> int:
    index, now_s = rider.request, state.tally[0]["now_s"]
    from_s, per_s = wanted_s(state.requests[index]), seam.effort_per_s(world.travel, now_s)
    quotes, count, draft = as_int(1), as_int(0), tours.draft
    if only == ANY_VEHICLE:
        quotes = quote_request(world, state, index, -1.0, -1.0)
    else:
        tours.asked[0] = only
        insertion.quote(world, state, Query(index, quotes, FALSE, TRUE, math.inf))
    for position in range(quotes):
        quoted, vehicle = tours.quotes[position], as_int(tours.asked[position])
        if quoted["cost"] == math.inf:
            continue
        plan, _, added_km = insertion.draft_quoted(world, state, vehicle, index, quoted)
        free, candidate = free_state(world, vehicle, state.fleet[vehicle], now_s), out[count]
        forgone = describe_vehicle(world, state, space, vehicle, free, candidate)
        describe_rider(rider, candidate)
        pickup, drop_off = draft[quoted["first"]], draft[quoted["second"] + 1]
        candidate["pickup_s"], candidate["pickup_km"] = pickup["arrive_s"], pickup["leg_km"]
        candidate["wait_s"] = max(pickup["arrive_s"] - from_s, 0.0)
        candidate["drop_off_s"] = drop_off["arrive_s"]
        candidate["end_s"] = draft[plan.length - 1]["arrive_s"]
        candidate["end_kwh"] = free.energy_kwh - added_km * world.specs[vehicle]["kwh_per_km"]
        if quoted["second"] + 2 < plan.length:
            candidate["end_zone"] = zone_of_vehicle(space, vehicle, free.place)
        candidate["added_s"] = max(quoted["cost"], 0.0) / per_s
        candidate["holder"] = state.rides[index]["vehicle"]
        candidate["reward"] = rider.gain + _reward_of_draft(world, state, plan, added_km) - forgone
        space.listed[count] = vehicle
        count += 1
    return count


@kernel
def _reward_of_draft(world: World, state: State, plan: Draft, added_km: float) -> float:
    """What a vehicle's new stops change in its driving, its riders' waits and their discounts."""
    parameters, tours, vehicle, waited_s = world.parameters[0], state.tours, plan.vehicle, 0.0
    for stop in tours.draft[plan.first : plan.length]:
        if stop["change"] > 0:
            ride, before_s = state.rides[stop["request"]], wanted_s(state.requests[stop["request"]])
            waited_s += stop["arrive_s"] - (
                before_s if ride["vehicle"] == NONE else ride["pickup_s"]
            )
    reward, count = (
        _driving_and_waiting(world, vehicle, added_km, waited_s),
        tours.tours[vehicle]["count"],
    )
    if parameters["pools"] and parameters["pooling_discount"] and count:
        before = _fares_to_be_shared(state.rides, state.riders, tours.stops[vehicle, :count])
        after = _fares_to_be_shared(state.rides, state.riders, tours.draft[: plan.length])
        reward -= parameters["pooling_discount"] * (after - before)
    return reward


@inlined
def _fares_to_be_shared(rides: np.ndarray, riders: np.ndarray, planned: np.ndarray) -> float:
    """Those of the parties that these stops will have ride with another for the first time."""
    parties, shared_leg, fares = 0, NONE, 0.0
    for stop in planned:
        parties += 1 if stop["change"] < 0 else -1
    for position in range(len(planned)):
        stop = planned[position]
        if parties > 1 and (position == 0 or stop["leg_km"] > 0.0):
            shared_leg = position
        parties += 1 if stop["change"] > 0 else -1
        if stop["change"] < 0 and shared_leg != NONE and riders[stop["request"]]["status"] == ALONE:
            is_on_board = True
            for later in planned[shared_leg:position]:
                is_on_board &= later["request"] != stop["request"]
            fares += rides[stop["request"]]["fare"] if is_on_board else 0.0
    return fares


_describe = specialised(Tours, _describe_inserted, _describe_single)


@kernel
def describe_row(
    world: World, state: State, space: Workspace, rider: Rider, only: int, out: np.ndarray
) -> int:
    """Write a row's candidates, for `only` that vehicle or ANY_VEHICLE, and count them.

    `out` has room for the whole fleet. Their vehicles are left in `space.listed` too.
    """
    return _describe(state.tours, world, state, space, rider, only, out)


@entry
def list_rides(
    world: World, state: State, space: Workspace, first_row: int, out: np.ndarray
) -> tuple[int, int]:
    """Describe rows while there is room. Returns the count, and the next row or NONE."""
    count = as_int(0)
    for row in range(first_row, state.tally[0]["waiting"]):
        if count + len(state.fleet) > len(out):
            return count, row
        rider = rider_in(world, state, space, row)
        count += describe_row(world, state, space, rider, ANY_VEHICLE, out[count:])
    return count, as_int(NONE)


@entry
def list_reassignments(
    world: World, state: State, space: Workspace, first_holder: int, out: np.ndarray
) -> tuple[int, int]:
    """Like `list_rides`, for the riders who await each vehicle. It needs a state with stops."""
    tours, count = state.tours, as_int(0)
    for holder in range(first_holder, len(state.fleet)):
        planned = tours.stops[holder, : tours.tours[holder]["count"]]
        if count + len(planned) // 2 * len(state.fleet) > len(out):
            return count, holder
        for stop in planned:
            if stop["change"] <= 0:
                continue
            index = as_int(stop["request"])
            shorter = removal.draft_without(tours, holder, index)
            fault, added_km = stops.judge_draft(world, state, shorter, FALSE)
            if fault.kind == FEASIBLE:
                saved = _reward_of_draft(world, state, shorter, added_km)
                request_id = as_int(tours.ids[index]) if len(tours.ids) else index
                rider = _rider(state, space, index, as_int(NONE), request_id, saved)
                count += describe_row(world, state, space, rider, ANY_VEHICLE, out[count:])
    return count, as_int(NONE)
