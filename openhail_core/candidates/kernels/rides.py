"""Describes the pairs of a request and a vehicle that the assignment mask allows."""

import math
from typing import Any, NamedTuple

import numpy as np

from openhail_core.candidates.kernels.outlook import describe_vehicle, driving_reward
from openhail_core.candidates.kernels.workspace import Workspace, zone_of_vehicle
from openhail_core.compiling import entry, inlined, kernel, specialised
from openhail_core.engine.index import scan
from openhail_core.engine.index.scan import ScanIndex
from openhail_core.engine.model import insertion
from openhail_core.engine.model.insertion import Query
from openhail_core.engine.model.pricing import wait_cost
from openhail_core.engine.model.requests import request_after
from openhail_core.engine.model.vehicles import (
    allowed_pickup_s,
    free_state,
    latest_pickup_s,
    plan_ride,
)
from openhail_core.engine.policy.observed import reserve_after_km
from openhail_core.engine.policy.pooled_rides import quote_row
from openhail_core.engine.state.derived import State, Tours
from openhail_core.engine.support.rows import Row
from openhail_core.engine.support.scalars import FALSE, TRUE, as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.world import World
from openhail_core.scenario.locating import zone_at
from openhail_core.schema.candidates import RIDE
from openhail_core.schema.codes import NONE

ANY_VEHICLE = as_int(NONE)


class Rider(NamedTuple):
    """What all of a request's candidates share."""

    row: int
    request_id: int
    party: int
    origin_zone: int
    destination_zone: int
    fare: float


@kernel
def rider_in(world: World, state: State, space: Workspace, row: int) -> Rider:
    index = state.slots[row]
    request = state.requests[index]
    return Rider(
        row,
        as_int(space.request_ids[row]) if len(space.request_ids) else index,
        as_int(state.riders[index]["party"] if len(state.riders) else 1),
        as_int(zone_at(space.zones, request["origin_x_km"], request["origin_y_km"])),
        as_int(zone_at(space.zones, request["destination_x_km"], request["destination_y_km"])),
        state.rides[index]["fare"],
    )


@inlined
def describe_rider(rider: Rider, candidate: Row) -> None:
    candidate["kind"], candidate["row"], candidate["request_id"] = RIDE, rider.row, rider.request_id
    candidate["origin_zone"], candidate["end_zone"] = rider.origin_zone, rider.destination_zone
    candidate["party"], candidate["fare"] = rider.party, rider.fare


@inlined
def _ride_reward(world: World, vehicle: int, paid: float, km: float, waited_s: float) -> float:
    parameters = world.parameters[0]
    earned = paid + parameters["per_lost_request"] - wait_cost(parameters, waited_s)
    return earned + driving_reward(parameters, world.specs[vehicle], km)


@inlined
def _scan_fleet(index: ScanIndex, world: World, state: State, row: int, out: np.ndarray) -> int:
    travel, request = world.travel, state.requests[state.slots[row]]
    limit_s = latest_pickup_s(world.parameters[0], request)
    widest = seam.widest_gap(travel, state.tally[0]["now_s"], limit_s)
    next_origin = seam.origin_of(travel, request_after(state.requests, state.slots[row]))
    count = as_int(0)
    for position in range(
        scan.list_within(index, travel, seam.origin_of(travel, request), next_origin, widest)
    ):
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
    travel, request = world.travel, state.requests[state.slots[rider.row]]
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
        candidate["reward"] = _ride_reward(world, vehicle, rider.fare, km, wait_s) - forgone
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
    index, now_s = state.slots[rider.row], state.tally[0]["now_s"]
    issued_s, per_s = state.requests[index]["time_s"], seam.effort_per_s(world.travel, now_s)
    quotes, count, draft = as_int(1), as_int(0), tours.draft
    if only == ANY_VEHICLE:
        quotes = quote_row(world, state, rider.row, FALSE, -1.0)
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
        candidate["wait_s"] = max(pickup["arrive_s"] - issued_s, 0.0)
        candidate["drop_off_s"] = drop_off["arrive_s"]
        candidate["end_s"] = draft[plan.length - 1]["arrive_s"]
        candidate["end_kwh"] = free.energy_kwh - added_km * world.specs[vehicle]["kwh_per_km"]
        if quoted["second"] + 2 < plan.length:
            candidate["end_zone"] = zone_of_vehicle(space, vehicle, free.place)
        candidate["added_s"] = max(quoted["cost"], 0.0) / per_s
        waited_s = candidate["wait_s"] + _added_wait_s(tours, vehicle, quoted)
        paid = rider.fare - _added_discounts(world, state, vehicle, quoted, rider.fare)
        candidate["reward"] = _ride_reward(world, vehicle, paid, added_km, waited_s) - forgone
        space.listed[count] = vehicle
        count += 1
    return count


@inlined
def _added_wait_s(tours: Tours, vehicle: int, quoted: Row) -> float:
    """How much later the draft picks up the vehicle's other parties."""
    later_s = 0.0
    for position in range(quoted["first"], tours.tours[vehicle]["count"]):
        stop, moved = tours.stops[vehicle, position], position + 1 + (position >= quoted["second"])
        if stop["change"] > 0:
            later_s += tours.draft[moved]["arrive_s"] - stop["arrive_s"]
    return later_s


@inlined
def _added_discounts(world: World, state: State, vehicle: int, quoted: Row, paid: float) -> float:
    """The new party's discount, if the draft has it ride with another."""
    draft, others = state.tours.draft, 0
    for position in range(state.tours.tours[vehicle]["count"] + 1, quoted["first"], -1):
        if position <= quoted["second"] + 1:
            if position <= quoted["second"]:
                others += 1 if draft[position]["change"] < 0 else -1
            if others > 0 and draft[position]["leg_km"] > 0.0:
                return world.parameters[0]["pooling_discount"] * paid
        else:
            others += 1 if draft[position]["change"] < 0 else -1
    return 0.0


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
