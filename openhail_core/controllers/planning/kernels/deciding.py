"""One epoch's action from one observation.

Vehicles choose one after another, each seeing the orders before it, so they do not herd.
"""

import math

import numpy as np

from openhail_core.compiling import entry, inlined, kernel
from openhail_core.controllers.planning.kernels import assigning, cover, network, outlook, values
from openhail_core.controllers.planning.kernels.options import list_options
from openhail_core.controllers.planning.kernels.state import (
    JOBS,
    Demand,
    ObservationArrays,
    PlannerState,
    PolicyNetwork,
)
from openhail_core.engine.model.codes import wants_post
from openhail_core.engine.model.vehicles import Free, plan_ride
from openhail_core.engine.policy.observed import observed_free
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.nearby import measure_reserves
from openhail_core.engine.world import World
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.schema import codes
from openhail_core.schema.codes import NONE

NO_TIME = -1.0


@inlined
def _note_posts(
    world: World, state: PlannerState, observed: ObservationArrays, recount: bool
) -> None:
    """Note the posts in service and, with `recount`, who holds or wants them."""
    locations, jobs, changed = state.locations, observed.vehicles[JOBS], False
    for location in range(len(locations)):
        posts = min(observed.capacity[location], state.spots[location]["most_posts"])
        changed |= locations[location]["capacity"] != posts
        locations[location]["capacity"] = posts
    if changed:
        measure_reserves(world.travel, world.near_sites, locations)
    if recount:
        state.scalars[0]["counted_s"] = state.scalars[0]["now_s"]
        for location in range(len(locations)):
            state.spots[location]["claims"] = state.spots[location]["queued"] = 0
        for vehicle in range(len(jobs)):
            if wants_post(jobs[vehicle]) and 0 <= observed.targets[vehicle] < len(locations):
                state.spots[observed.targets[vehicle]]["claims"] += 1
                state.spots[observed.targets[vehicle]]["queued"] += jobs[vehicle] == codes.QUEUED


@inlined
def _any_dropped_off(jobs: np.ndarray) -> bool:
    dropped = 0
    for vehicle in range(len(jobs)):
        dropped += jobs[vehicle] == codes.DROPPED_OFF
    return dropped > 0


@inlined
def _withdraw(state: PlannerState, vehicle: int, job: int) -> None:
    plan = state.plans[vehicle]
    cover.add_supply(state, plan["spot"], -plan["weight"])
    state.spots[plan["spot"]]["claims"] -= wants_post(job)


@kernel
def _order(
    world: World, state: PlannerState, policy: PolicyNetwork, vehicle: int, free: Free, job: int
) -> int:
    """Choose the order of a vehicle that has been withdrawn, and count it where it is going."""
    parameters, scalars, spec, plan = (
        world.parameters[0],
        state.scalars[0],
        world.specs[vehicle],
        state.plans[vehicle],
    )
    list_options(world.travel, parameters, spec, state, free, job, plan["spot"])
    if scalars["options"] == 1:
        option = scalars["offers"][0]
    elif scalars["learned"]:
        option = scalars["offers"][
            network.choose_option(world.travel, parameters, spec, state, policy, vehicle, free, job)
        ]
    else:
        option = scalars["offers"][values.best_option(parameters, spec, state, free)]
    spare_km = cover.range_km(spec, free.energy_kwh) - option["km"]
    plan["weight"] = cover.readiness(scalars, spare_km, max(free.time_s - scalars["now_s"], 0.0))
    plan["spot"] = option["spot"]
    cover.add_supply(state, option["spot"], plan["weight"])
    state.spots[option["spot"]]["claims"] += option["charges"]
    if option["code"]:
        cover.measure_gain(state, option["spot"])
    return option["code"]


@inlined
def _record_ride(
    world: World,
    state: PlannerState,
    demand: Demand,
    policy: PolicyNetwork,
    observed: ObservationArrays,
    row: int,
    vehicle: int,
    after: Free,
) -> None:
    parameters, scalars, request, plan = (
        world.parameters[0],
        state.scalars[0],
        demand.requests[row],
        state.plans[vehicle],
    )
    free = observed_free(world.travel, observed.vehicles, vehicle)
    network.bill(world.travel, parameters, world.specs[vehicle], state, policy, vehicle, free)
    plan["x_km"], plan["y_km"], plan["energy_kwh"] = (
        after.place.x_km,
        after.place.y_km,
        after.energy_kwh,
    )
    if scalars["rides"] == len(policy.rides):
        return
    ride, origin = policy.rides[scalars["rides"]], seam.origin_of(world.travel, request)
    km = seam.distance_km(world.travel, free.place, origin)
    scalars["rides"] += 1
    ride["time_s"], ride["decision"], ride["vehicle"] = scalars["now_s"], plan["decision"], vehicle
    pickup_per_km = parameters["cost_per_km"] + scalars["per_wait_s"] / scalars["km_per_s"]
    ride["net_fare"] = assigning.net_fare(parameters, observed, row, request) - km * pickup_per_km
    ride["net_fare"] += scalars["per_lost_request"]
    ride["backup"], ride["saving"] = NONE, 0.0
    for rank in range(demand.matching.rows[row]["candidates"]):
        other = demand.matching.candidates[row, rank]["vehicle"]
        if other != vehicle and ride["backup"] == NONE:
            backup = observed_free(world.travel, observed.vehicles, other)
            further_km = seam.distance_km(world.travel, backup.place, origin) - km
            ride["backup"], ride["saving"] = other, further_km * pickup_per_km


@inlined
def _review(
    world: World,
    state: PlannerState,
    policy: PolicyNetwork,
    observed: ObservationArrays,
    everyone: bool,
    reposition: np.ndarray,
) -> None:
    """Reconsider every vehicle that has no ride, or only those that have just dropped off."""
    scalars, jobs, vehicles = state.scalars[0], observed.vehicles[JOBS], len(reposition)
    for turn in range(vehicles):
        vehicle = (turn + 37 * scalars["reviews"]) % vehicles
        job, plan = as_int(jobs[vehicle]), state.plans[vehicle]
        if job == codes.SERVING or plan["ordered"] == scalars["stamp"]:
            continue
        if not everyone and job != codes.DROPPED_OFF:
            continue
        free, spot = (
            observed_free(world.travel, observed.vehicles, vehicle),
            state.spots[plan["spot"]],
        )
        charges_on = values.keeps_post(state, job, plan["spot"])
        held_km = cover.range_km(world.specs[vehicle], free.energy_kwh)
        # Where the planner left an idle vehicle be, it would leave a fuller one too.
        is_parked = job == codes.IDLE and not scalars["learned"]
        if is_parked and held_km >= spot["settled_km"]:
            continue
        _withdraw(state, vehicle, job)
        if job == codes.DROPPED_OFF:
            plan["spot"] = cover.spot_at(state, free.place.x_km, free.place.y_km)
        reposition[vehicle] = _order(world, state, policy, vehicle, free, job)
        if is_parked and not reposition[vehicle]:
            spot["settled_km"] = held_km
        if charges_on:
            # Its post counts as free for the others, and it gives way once one of them is there.
            reposition[vehicle] = codes.CARRY_ON


@entry
def decide(
    world: World,
    state: PlannerState,
    demand: Demand,
    policy: PolicyNetwork,
    observed: ObservationArrays,
    serve: np.ndarray,
    reposition: np.ndarray,
    now_s: float,
) -> float:
    """Fill `serve` and `reposition`, and return the time to ask for."""
    parameters, scalars = world.parameters[0], state.scalars[0]
    scalars["now_s"], scalars["stamp"] = now_s, scalars["stamp"] + 1
    for vehicle in range(len(reposition)):
        reposition[vehicle] = codes.CARRY_ON
    is_due = now_s + INSTANT_S >= scalars["due_s"]
    _note_posts(
        world, state, observed, is_due or now_s >= scalars["counted_s"] + scalars["recount_s"]
    )
    if is_due:
        outlook.review_outlook(world, state, demand.flows, observed, now_s)
        scalars["due_s"] = ((now_s + INSTANT_S) // scalars["review_s"] + 1.0) * scalars["review_s"]
        scalars["reviews"] += 1

    for row in range(
        assigning.assign(world, state, demand, observed, int(network.is_training(policy)), serve)
    ):
        vehicle = serve[row]
        if vehicle < len(reposition):
            free, plan = (
                observed_free(world.travel, observed.vehicles, vehicle),
                state.plans[vehicle],
            )
            after = plan_ride(world.travel, world.specs[vehicle], free, demand.requests[row]).after
            if network.is_training(policy):
                _record_ride(world, state, demand, policy, observed, row, vehicle, after)
            _withdraw(state, vehicle, observed.vehicles[JOBS][vehicle])
            plan["spot"], plan["ordered"] = (
                cover.spot_at(state, after.place.x_km, after.place.y_km),
                scalars["stamp"],
            )
            job = as_int(codes.DROPPED_OFF)
            reposition[vehicle] = _order(world, state, policy, vehicle, after, job)
    if is_due or (not scalars["kerbside"] and _any_dropped_off(observed.vehicles[JOBS])):
        _review(world, state, policy, observed, is_due, reposition)
    # A scenario that has a clock is taken as it comes: asking would change what it studies.
    return (
        scalars["due_s"]
        if min(parameters["clock_s"], parameters["max_gap_s"]) == math.inf
        else NO_TIME
    )
