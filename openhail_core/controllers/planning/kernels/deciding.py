"""One epoch's action from one observation.

Vehicles choose one after another, each seeing the orders before it, so they do not herd.
"""

import math
from typing import Any

import numpy as np

from openhail_core.compiling import entry, inlined, kernel
from openhail_core.controllers.planning.kernels import assigning, cover, network, outlook, values
from openhail_core.controllers.planning.kernels.desk import Brain, Demand, Desk, Sight
from openhail_core.controllers.planning.kernels.options import list_options, wants_post
from openhail_core.engine.observed import observed_free
from openhail_core.engine.places import measure_reserves
from openhail_core.engine.vehicle import Free, km_to_rider, plan_ride
from openhail_core.engine.world import World
from openhail_core.env import codes
from openhail_core.env.codes import NONE
from openhail_core.scenario.clock import INSTANT_S

NO_TIME = -1.0
# Every other type of integer, and every constant, would have the kernels below compiled again.
_job: Any = np.int64


@inlined
def _note_posts(world: World, desk: Desk, sight: Sight, recount: bool) -> None:
    """Note the posts in service and, with `recount`, who holds or wants them."""
    sites, jobs, changed = desk.sites, sight.vehicles[3], False
    for location in range(len(sites)):
        changed |= sites[location]["capacity"] != sight.capacity[location]
        sites[location]["capacity"] = sight.capacity[location]
    if changed:
        measure_reserves(world.rules, world.near_sites, sites)
    if recount:
        desk.head[0]["counted_s"] = desk.head[0]["now_s"]
        for location in range(len(sites)):
            desk.spots[location]["claims"] = 0
        for vehicle in range(len(jobs)):
            if wants_post(jobs[vehicle]) and 0 <= sight.targets[vehicle] < len(sites):
                desk.spots[sight.targets[vehicle]]["claims"] += 1


@inlined
def _any_dropped_off(jobs: np.ndarray) -> bool:
    dropped = 0
    for vehicle in range(len(jobs)):
        dropped += jobs[vehicle] == codes.DROPPED_OFF
    return dropped > 0


@inlined
def _withdraw(desk: Desk, vehicle: int, job: int) -> None:
    car = desk.cars[vehicle]
    cover.add_supply(desk, car["spot"], -car["weight"])
    desk.spots[car["spot"]]["claims"] -= wants_post(job)


@kernel
def _order(world: World, desk: Desk, brain: Brain, vehicle: int, free: Free, job: int) -> int:
    """Choose the order of a vehicle that has been withdrawn, and count it where it is going."""
    rules, head, spec, car = world.rules[0], desk.head[0], world.specs[vehicle], desk.cars[vehicle]
    list_options(rules, spec, desk, free, job, car["spot"])
    if head["options"] == 1:
        option = head["offers"][0]
    elif head["learned"]:
        option = head["offers"][network.choose_option(rules, spec, desk, brain, vehicle, free, job)]
    else:
        option = head["offers"][values.best_option(rules, spec, desk, free)]
    spare_km = cover.range_km(spec, free.energy_kwh) - option["km"]
    car["weight"] = cover.readiness(head, spare_km, max(free.time_s - head["now_s"], 0.0))
    car["spot"] = option["spot"]
    cover.add_supply(desk, option["spot"], car["weight"])
    desk.spots[option["spot"]]["claims"] += option["charges"]
    if option["code"]:
        cover.measure_gain(desk, option["spot"])
    return option["code"]


@inlined
def _record_ride(
    world: World,
    desk: Desk,
    demand: Demand,
    brain: Brain,
    sight: Sight,
    row: int,
    vehicle: int,
    after: Free,
) -> None:
    rules, head, request, car = (
        world.rules[0],
        desk.head[0],
        demand.requests[row],
        desk.cars[vehicle],
    )
    free = observed_free(sight.vehicles, vehicle)
    network.bill(rules, world.specs[vehicle], desk, brain, vehicle, free)
    car["x_km"], car["y_km"], car["energy_kwh"] = after.x_km, after.y_km, after.energy_kwh
    if head["rides"] == len(brain.rides):
        return
    ride, km = brain.rides[head["rides"]], km_to_rider(rules, free.x_km, free.y_km, request)
    head["rides"] += 1
    ride["time_s"], ride["decision"], ride["vehicle"] = head["now_s"], car["decision"], vehicle
    ride["net_fare"] = assigning.net_fare(rules, request) - km * rules["cost_per_km"]
    ride["backup"], ride["saving"] = NONE, 0.0
    for rank in range(demand.matching.rows[row]["candidates"]):
        other = demand.matching.candidates[row, rank]["vehicle"]
        if other != vehicle and ride["backup"] == NONE:
            backup = observed_free(sight.vehicles, other)
            further_km = km_to_rider(rules, backup.x_km, backup.y_km, request) - km
            ride["backup"], ride["saving"] = other, further_km * rules["cost_per_km"]


@inlined
def _review(
    world: World, desk: Desk, brain: Brain, sight: Sight, everyone: bool, reposition: np.ndarray
) -> None:
    """Reconsider every vehicle that has no ride, or only those that have just dropped off."""
    head, jobs, vehicles = desk.head[0], sight.vehicles[3], len(reposition)
    for turn in range(vehicles):
        vehicle = (turn + 37 * head["reviews"]) % vehicles
        job, car = _job(jobs[vehicle]), desk.cars[vehicle]
        if job == codes.SERVING or car["ordered"] == head["stamp"]:
            continue
        if not everyone and job != codes.DROPPED_OFF:
            continue
        free, spot = observed_free(sight.vehicles, vehicle), desk.spots[car["spot"]]
        held_km = cover.range_km(world.specs[vehicle], free.energy_kwh)
        # Where the planner left an idle vehicle be, it would leave a fuller one too.
        is_parked = job == codes.IDLE and not head["learned"]
        if is_parked and held_km >= spot["settled_km"]:
            continue
        _withdraw(desk, vehicle, job)
        if job == codes.DROPPED_OFF:
            car["spot"] = cover.spot_at(desk, free.x_km, free.y_km)
        reposition[vehicle] = _order(world, desk, brain, vehicle, free, job)
        if is_parked and not reposition[vehicle]:
            spot["settled_km"] = held_km


@entry
def decide(
    world: World,
    desk: Desk,
    demand: Demand,
    brain: Brain,
    sight: Sight,
    serve: np.ndarray,
    reposition: np.ndarray,
    now_s: float,
) -> float:
    """Fill `serve` and `reposition`, and return the time to ask for."""
    rules, head = world.rules[0], desk.head[0]
    head["now_s"], head["stamp"] = now_s, head["stamp"] + 1
    for vehicle in range(len(reposition)):
        reposition[vehicle] = 0
    is_due = now_s + INSTANT_S >= head["due_s"]
    _note_posts(world, desk, sight, is_due or now_s >= head["counted_s"] + head["recount_s"])
    if is_due:
        outlook.survey(world, desk, demand.flows, sight, now_s)
        head["due_s"] = ((now_s + INSTANT_S) // head["review_s"] + 1.0) * head["review_s"]
        head["reviews"] += 1

    for row in range(
        assigning.assign(world, desk, demand, sight, int(network.is_training(brain)), serve)
    ):
        vehicle = serve[row]
        if vehicle < len(reposition):
            free, car = observed_free(sight.vehicles, vehicle), desk.cars[vehicle]
            after = plan_ride(rules, world.specs[vehicle], free, demand.requests[row])[2]
            if network.is_training(brain):
                _record_ride(world, desk, demand, brain, sight, row, vehicle, after)
            _withdraw(desk, vehicle, sight.vehicles[3][vehicle])
            car["spot"], car["ordered"] = cover.spot_at(desk, after.x_km, after.y_km), head["stamp"]
            job = _job(codes.DROPPED_OFF)
            reposition[vehicle] = _order(world, desk, brain, vehicle, after, job)
    if is_due or (not head["kerbside"] and _any_dropped_off(sight.vehicles[3])):
        _review(world, desk, brain, sight, is_due, reposition)
    # A scenario that has a clock is taken as it comes: asking would change what it studies.
    return head["due_s"] if min(rules["clock_s"], rules["max_gap_s"]) == math.inf else NO_TIME
