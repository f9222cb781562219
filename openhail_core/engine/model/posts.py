"""Hands out posts, and takes them out of service."""

import numpy as np

from openhail_core.compiling import inlined, kernel, merged
from openhail_core.engine.model.charging import charge_duration_s
from openhail_core.engine.model.jobs import mark_all_dirty, queue_up, stop_job
from openhail_core.engine.model.queues import comes_later, unsettle
from openhail_core.engine.state.derived import State
from openhail_core.engine.support import work_lists
from openhail_core.engine.support.rows import LocationRow, ParameterRow, SpecRow, VehicleRow
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.support.work_lists import UNSETTLED
from openhail_core.engine.travel.nearby import measure_reserves
from openhail_core.engine.world import World
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.schema import codes
from openhail_core.schema.codes import NONE

_ROUNDING_KW = 1e-6


@inlined
def rating_kw(site: LocationRow, spec: SpecRow) -> float:
    return min(site["power_kw"], spec["charge_kw"])


@inlined
def posts_within_limit(parameters: ParameterRow, site: LocationRow, power_kw: float) -> int:
    """How many vehicles of one rating can charge at a site at once."""
    return as_int(min(site["capacity"], (parameters["site_limit_kw"] + _ROUNDING_KW) / power_kw))


@inlined
def plug_in(
    parameters: ParameterRow, spec: SpecRow, car: VehicleRow, power_kw: float, now_s: float
) -> None:
    car["job"], car["power_kw"] = codes.CHARGING, power_kw
    car["end_kwh"] = max(parameters["target_soc"] * spec["battery_kwh"], car["energy_kwh"])
    car["end_s"] = now_s + charge_duration_s(parameters, spec, car)


@merged
def hand_out_posts(world: World, state: State) -> None:
    """Plug in the head of the queue wherever a post is free and the site has the power."""
    parameters, tally = world.parameters[0], state.tally[0]
    for position in range(work_lists.length(state.lists, UNSETTLED)):
        site = state.locations[work_lists.item(state.lists, UNSETTLED, position)]
        while site["queue"] > 0 and site["occupancy"] < site["capacity"]:
            vehicle = as_int(site["first"])
            car, spec = state.fleet[vehicle], world.specs[vehicle]
            power_kw = rating_kw(site, spec)
            if site["load_kw"] + power_kw > parameters["site_limit_kw"] + _ROUNDING_KW:
                break
            stop_job(world, state, vehicle)
            plug_in(parameters, spec, car, power_kw, tally["now_s"])
            site["load_kw"] += power_kw
            site["occupancy"] += 1
            tally["charges"] += 1
        site["unsettled"] = False
    work_lists.clear(state.lists, UNSETTLED)


@merged
def change_capacities(world: World, state: State) -> None:
    """Take posts out of service, or back, as the outages due by now require."""
    control, changes, locations = state.control[0], state.capacity_changes, state.locations
    first = control["next_change"]
    control["next_change"] = apply_changes(changes, first, locations, state.tally[0]["now_s"])
    for index in range(first, control["next_change"]):
        location = changes[index]["location"]
        unsettle(state.lists, locations, location)
        while locations[location]["occupancy"] > locations[location]["capacity"]:
            vehicle = _last_plugged_in(state.fleet, location)
            stop_job(world, state, vehicle)
            queue_up(state, vehicle, state.fleet[vehicle]["key_s"])
    measure_reserves(world.travel, world.near_sites, locations)
    # The closest post may be another one now, for any vehicle that is low.
    mark_all_dirty(state.lists, state.links)


@kernel
def apply_changes(changes: np.ndarray, first: int, locations: np.ndarray, now_s: float) -> int:
    """Set the capacities that the changes from `first` until now give. Returns the next change."""
    while first < len(changes) and changes[first]["time_s"] <= now_s + INSTANT_S:
        locations[changes[first]["location"]]["capacity"] = changes[first]["posts"]
        first += 1
    return first


@kernel
def _last_plugged_in(fleet: np.ndarray, location: int) -> int:
    last = as_int(NONE)
    for vehicle in range(len(fleet)):
        plugged_in = (
            fleet[vehicle]["job"] == codes.CHARGING and fleet[vehicle]["target"] == location
        )
        if plugged_in and (last == NONE or comes_later(fleet, vehicle, last)):
            last = vehicle
    return last
