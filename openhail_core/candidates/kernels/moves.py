"""Describes the orders that the reposition mask allows a free vehicle."""

import numpy as np

from openhail_core.candidates.kernels.outlook import (
    Outlook,
    after_charge,
    after_drive,
    at_target,
    describe_vehicle,
)
from openhail_core.candidates.kernels.workspace import Workspace
from openhail_core.compiling import entry, inlined, kernel
from openhail_core.engine.model.codes import move_code, wants_post
from openhail_core.engine.model.posts import posts_within_limit, rating_kw
from openhail_core.engine.model.vehicles import free_state, may_move
from openhail_core.engine.state.derived import State
from openhail_core.engine.support.rows import LocationRow, ParameterRow, Row, SpecRow, VehicleRow
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.world import World
from openhail_core.schema import codes
from openhail_core.schema.candidates import MOVE
from openhail_core.schema.codes import CARRY_ON, NEARLY_FULL_KWH, NONE


@inlined
def count_vehicle(sites: np.ndarray, car: VehicleRow, sign: int) -> None:
    if car["target"] != NONE:
        sites[car["target"]]["bound"] += sign
        sites[car["target"]]["claims"] += sign * wants_post(car["job"])


@kernel
def count_fleet(sites: np.ndarray, fleet: np.ndarray) -> None:
    for site in sites:
        site["bound"] = site["claims"] = 0
    for car in fleet:
        count_vehicle(sites, car, 1)


@inlined
def _usable_posts(parameters: ParameterRow, site: LocationRow, spec: SpecRow) -> int:
    return posts_within_limit(parameters, site, rating_kw(site, spec)) if site["capacity"] else 0


@inlined
def _write_end(candidate: Row, end: Outlook, forgone: float) -> None:
    candidate["end_s"], candidate["end_kwh"] = end.time_s, end.energy_kwh
    candidate["reward"] = end.reward - forgone


@inlined
def _write_arrival(candidate: Row, arrival: Outlook) -> None:
    candidate["arrive_s"], candidate["arrive_kwh"], candidate["drive_reward"] = arrival


@kernel
def describe_moves(
    world: World, state: State, space: Workspace, vehicle: int, out: np.ndarray
) -> int:
    """Write a vehicle's candidates in the order of their codes, and count them.

    `space.sites` must count the other vehicles. The codes are left in `space.listed` too.
    """
    travel, parameters, spec = world.travel, world.parameters[0], world.specs[vehicle]
    car, stay, count = state.fleet[vehicle], out[0], as_int(1)
    free = free_state(world, vehicle, car, state.tally[0]["now_s"])
    forgone = describe_vehicle(world, state, space, vehicle, free, stay)
    _write_end(stay, Outlook(stay["start_s"], stay["start_kwh"], forgone), forgone)
    stay["kind"], stay["end_zone"], stay["location"] = MOVE, stay["start_zone"], car["target"]
    _write_arrival(stay, at_target(world, state, vehicle, free))
    stay["code"] = space.listed[0] = CARRY_ON
    stay["charges"], stay["bound_there"], stay["usable_posts"] = wants_post(car["job"]), 0, 0
    if car["target"] != NONE:
        counts = space.sites[car["target"]]
        stay["bound_there"] = counts["claims"] if stay["charges"] else counts["bound"]
        stay["usable_posts"] = _usable_posts(parameters, state.locations[car["target"]], spec)
    nearly_full_kwh = parameters["target_soc"] * spec["battery_kwh"] - NEARLY_FULL_KWH

    for location in range(len(state.locations)):
        site, counts = state.locations[location], space.sites[location]
        km, effort = seam.drive(travel, free.place, seam.place_of(travel, site))
        if not may_move(spec["kwh_per_km"], free.energy_kwh, km, site["reserve_km"]):
            continue
        end = after_drive(parameters, spec, free, km, seam.arrival_s(travel, free.time_s, effort))
        if location == car["target"]:
            end = at_target(world, state, vehicle, free)
        arrival = end
        for charges in range(2 if site["capacity"] else 1):
            is_there = location == car["target"] and car["job"] == codes.IDLE
            if charges and not (is_there and free.energy_kwh >= nearly_full_kwh):
                end = after_charge(parameters, spec, site, space.car[0], end)
            out[count] = stay
            candidate = out[count]
            _write_end(candidate, end, forgone)
            _write_arrival(candidate, arrival)
            candidate["code"] = space.listed[count] = move_code(location, charges)
            candidate["location"], candidate["end_zone"] = location, counts["zone"]
            candidate["charges"] = charges > 0
            candidate["bound_there"] = counts["claims"] if charges else counts["bound"]
            candidate["usable_posts"] = _usable_posts(parameters, site, spec)
            count += 1

    if count > 1 and car["job"] == codes.DROPPED_OFF and not parameters["kerbside"]:
        count -= 1
        for position in range(count):
            out[position], space.listed[position] = out[position + 1], space.listed[position + 1]
    return count


@entry
def list_moves(
    world: World,
    state: State,
    space: Workspace,
    wanted: np.ndarray,
    first_vehicle: int,
    out: np.ndarray,
) -> tuple[int, int]:
    """Describe flagged vehicles while there is room. Returns the count, and the next or NONE."""
    count = as_int(0)
    count_fleet(space.sites, state.fleet)
    for vehicle in range(first_vehicle, len(state.fleet)):
        car = state.fleet[vehicle]
        if wanted[vehicle] and car["job"] != codes.SERVING:
            if count + 2 * len(state.locations) + 1 > len(out):
                return count, vehicle
            count_vehicle(space.sites, car, -1)
            count += describe_moves(world, state, space, vehicle, out[count:])
            count_vehicle(space.sites, car, 1)
    return count, as_int(NONE)
