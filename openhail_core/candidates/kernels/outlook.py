"""Where a vehicle's present job leads, or another move, if nothing interrupts it."""

from typing import NamedTuple

from openhail_core.candidates.kernels.workspace import Workspace, zone_of_vehicle
from openhail_core.compiling import inlined, kernel
from openhail_core.engine.model.charging import electricity_cost
from openhail_core.engine.model.codes import is_driving_to_location, wants_post
from openhail_core.engine.model.posts import plug_in, rating_kw
from openhail_core.engine.model.pricing import driving_cost
from openhail_core.engine.model.vehicles import Free
from openhail_core.engine.output.observation import activity_now
from openhail_core.engine.state.derived import State
from openhail_core.engine.support.rows import LocationRow, ParameterRow, Row, SpecRow
from openhail_core.engine.travel import seam
from openhail_core.engine.world import World


class Outlook(NamedTuple):
    """When and with what energy a vehicle is free again, and the reward on the way there."""

    time_s: float
    energy_kwh: float
    reward: float


@inlined
def driving_reward(parameters: ParameterRow, spec: SpecRow, km: float) -> float:
    used_kwh = km * spec["kwh_per_km"]
    return -driving_cost(parameters, km) - parameters["energy_left_per_kwh"] * used_kwh


@inlined
def after_drive(
    parameters: ParameterRow, spec: SpecRow, free: Free, km: float, arrives_s: float
) -> Outlook:
    energy_kwh = max(free.energy_kwh - km * spec["kwh_per_km"], 0.0)
    return Outlook(arrives_s, energy_kwh, driving_reward(parameters, spec, km))


@kernel
def after_charge(
    parameters: ParameterRow, spec: SpecRow, site: LocationRow, car: Row, arrived: Outlook
) -> Outlook:
    """`car` is scratch space."""
    car["start_s"], car["energy_kwh"] = arrived.time_s, arrived.energy_kwh
    plug_in(parameters, spec, car, rating_kw(site, spec), arrived.time_s)
    cost = electricity_cost(parameters, spec, car, car["end_s"], car["end_kwh"])
    worth = parameters["energy_left_per_kwh"] * (car["end_kwh"] - arrived.energy_kwh)
    return Outlook(car["end_s"], car["end_kwh"], arrived.reward - cost + worth)


@inlined
def at_target(world: World, state: State, vehicle: int, free: Free) -> Outlook:
    """The end of the drive that the vehicle has been ordered, if any."""
    car = state.fleet[vehicle]
    if not is_driving_to_location(car["job"]):
        return Outlook(free.time_s, free.energy_kwh, 0.0)
    end = seam.place_of(world.travel, state.locations[car["target"]])
    km = seam.distance_km(world.travel, free.place, end)
    return after_drive(world.parameters[0], world.specs[vehicle], free, km, car["end_s"])


@inlined
def describe_vehicle(
    world: World, state: State, space: Workspace, vehicle: int, free: Free, candidate: Row
) -> float:
    """Write the fields that all of a vehicle's candidates share.

    Returns the reward of the rest of its present move or charge, which any other order forgoes.
    """
    car, spec, now_s = state.fleet[vehicle], world.specs[vehicle], state.tally[0]["now_s"]
    start = at_target(world, state, vehicle, free)
    if car["target"] < 0:
        candidate["start_zone"] = zone_of_vehicle(space, vehicle, free.place)
    else:
        candidate["start_zone"], site = (
            space.sites[car["target"]]["zone"],
            state.locations[car["target"]],
        )
        if wants_post(car["job"]) and site["capacity"]:
            start = after_charge(world.parameters[0], spec, site, space.car[0], start)
    if len(space.activities):
        candidate["activity"] = space.activities[vehicle]
    else:
        doing = activity_now(state.tours, world.travel, state.rides, vehicle, car, now_s)
        candidate["activity"] = doing[0]
    candidate["vehicle"], candidate["now_s"], candidate["env"] = vehicle, now_s, 0
    candidate["start_s"], candidate["start_kwh"] = start.time_s, start.energy_kwh
    candidate["depart_s"], candidate["depart_kwh"] = free.time_s, free.energy_kwh
    candidate["battery_kwh"], candidate["job_reward"] = spec["battery_kwh"], start.reward
    return start.reward
