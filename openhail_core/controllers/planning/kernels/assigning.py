"""Which vehicle serves which request: by least wait for `ppo`, by greatest value for `planner`."""

import math

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.controllers.planning.kernels import outlook, values
from openhail_core.controllers.planning.kernels.state import Demand, ObservationArrays, PlannerState
from openhail_core.engine.model.pricing import fare
from openhail_core.engine.model.vehicles import allowed_pickup_s, latest_pickup_s
from openhail_core.engine.policy.observed import (
    list_nearby,
    observed_free,
    read_row,
    reserve_after_km,
)
from openhail_core.engine.support.matching import add_candidate, choose_vehicles, would_rank
from openhail_core.engine.support.rows import ParameterRow, RequestRow
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.world import World
from openhail_core.scenario.clock import HOUR_S
from openhail_core.schema import codes


@inlined
def net_fare(
    parameters: ParameterRow, observed: ObservationArrays, row: int, request: RequestRow
) -> float:
    """The fare less the cost of the trip itself, with what losing a booking would cost more."""
    factor = observed.fare_factors[row] if len(observed.fare_factors) else 1.0
    net = fare(parameters, request) * factor - parameters["cost_per_km"] * request["distance_km"]
    if len(observed.wanted_s) and observed.wanted_s[row] > observed.rows[0][row]:
        net += parameters["per_lost_booking"] - parameters["per_lost_request"]
    return net


@kernel
def _find_candidates(
    world: World,
    state: PlannerState,
    demand: Demand,
    observed: ObservationArrays,
    row: int,
    wanted: int,
) -> None:
    """Rank the vehicles that the mask allows by their cost, which stands in for a pickup time."""
    parameters, scalars, request, matching = (
        world.parameters[0],
        state.scalars[0],
        demand.requests[row],
        demand.matching,
    )
    travel, (loc, nodes, time_s, _, jobs) = world.travel, observed.vehicles
    reserve_km = reserve_after_km(world, state.locations, request)
    origin, limit_s = seam.origin_of(travel, request), latest_pickup_s(parameters, request)
    widest = seam.widest_gap(travel, scalars["now_s"], limit_s)
    nearby = list_nearby(travel, observed.vehicles, origin, widest, demand.flags, demand.listed)
    wait_per_s = scalars["wait_price"] * scalars["fare"] / HOUR_S
    price_per_s = values.price_per_s(scalars) + wait_per_s + scalars["per_wait_s"]
    if scalars["learned"]:
        worst, zero = math.inf, request["time_s"]
    else:
        net = net_fare(parameters, observed, row, request)
        # Costs count from now, but a rider who has booked does not wait yet.
        net += max(request["time_s"] - scalars["now_s"], 0.0) * (wait_per_s + scalars["per_wait_s"])
        worst = zero = values.ride_value(parameters, state, request, net)
    matching.rows[row]["candidates"], matching.rows[row]["issued_s"] = 0, zero
    least = values.least_vehicle_cost(scalars, request["distance_km"])
    per_km = parameters["cost_per_km"] + price_per_s / scalars["km_per_s"]

    for position in range(nearby):
        vehicle = as_int(demand.listed[position])
        gap = seam.gap_to(travel, seam.place_at(travel, loc, nodes, vehicle), origin)
        if gap > widest or time_s[vehicle] > limit_s:
            continue
        if len(observed.stop_counts) and observed.stop_counts[vehicle] + 2 > scalars["max_stops"]:
            continue
        spec, free = world.specs[vehicle], observed_free(travel, observed.vehicles, vehicle)
        cost = pickup_s = allowed_pickup_s(travel, spec, free, request, reserve_km, limit_s)
        if pickup_s > limit_s:
            continue
        if not scalars["learned"]:
            km = seam.distance_km(travel, free.place, origin)
            taken_s = max(pickup_s, request["time_s"]) - scalars["now_s"]
            cost = km * parameters["cost_per_km"] + price_per_s * taken_s
            if cost + least > worst:
                continue
            if values.keeps_post(state, jobs[vehicle], state.plans[vehicle]["spot"]):
                continue
            plugged = jobs[vehicle] == codes.CHARGING
            cost += values.vehicle_cost(
                spec, state, vehicle, free.energy_kwh, km + request["distance_km"], plugged
            )
        if cost <= worst and would_rank(matching, row, wanted, cost, vehicle):
            worst = add_candidate(matching, row, wanted, cost, vehicle, worst)
            if scalars["learned"]:
                widest = min(widest, seam.widest_gap(travel, scalars["now_s"], worst))
            elif per_km > 0.0:
                widest = min(widest, seam.widest_gap_in_km(travel, (worst - least) / per_km))


@inlined
def assign(
    world: World,
    state: PlannerState,
    demand: Demand,
    observed: ObservationArrays,
    spares: int,
    serve: np.ndarray,
) -> int:
    """Fill `serve`, keeping `spares` more candidates a row. Returns the number of requests."""
    parameters, scalars, vehicles, waiting = (
        world.parameters[0],
        state.scalars[0],
        len(state.plans),
        0,
    )
    while waiting < len(serve) and read_row(
        world.travel, observed.rows, waiting, demand.requests[waiting]
    ):
        waiting += 1
    newest_s = scalars["newest_s"]
    for row in range(waiting):
        request = demand.requests[row]
        if scalars["learns_demand"] and request["time_s"] > newest_s:
            worth = net_fare(parameters, observed, row, request) + scalars["per_lost_request"]
            outlook.note_request(scalars, demand.flows, request, worth)
            scalars["newest_s"] = request["time_s"]
        if len(observed.wanted_s):
            request["time_s"] = observed.wanted_s[row]  # from which its wait counts
        _find_candidates(world, state, demand, observed, row, min(waiting + spares, vehicles))
    for row in range(waiting, len(serve)):
        serve[row] = vehicles
    # Going unserved costs one more than this: the longest wait, or for the planner nothing.
    unserved = parameters["max_wait_s"] if scalars["learned"] else -1.0
    choose_vehicles(demand.matching, waiting, vehicles, unserved, serve)
    return waiting
