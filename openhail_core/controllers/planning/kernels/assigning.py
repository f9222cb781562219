"""Which vehicle serves which request: by least wait for `ppo`, by greatest value for `planner`."""

import math

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.controllers.planning.kernels import outlook, values
from openhail_core.controllers.planning.kernels.desk import Demand, Desk, Sight
from openhail_core.engine.matching import add_candidate, choose_vehicles, would_rank
from openhail_core.engine.observed import read_row, square_reach
from openhail_core.engine.places import closest_post
from openhail_core.engine.travel import arrival_s, straight_km
from openhail_core.engine.vehicle import can_spare, km_to_rider, latest_pickup_s
from openhail_core.engine.world import Record, World
from openhail_core.env import codes
from openhail_core.scenario.clock import HOUR_S


@inlined
def net_fare(rules: Record, request: Record) -> float:
    """The fare less the cost of the trip itself."""
    line_km = straight_km(
        request["destination_x_km"] - request["origin_x_km"],
        request["destination_y_km"] - request["origin_y_km"],
    )
    fare = rules["base_fare"] + rules["fare_per_km"] * line_km
    return fare - rules["cost_per_km"] * request["distance_km"]


@kernel
def _find_candidates(
    world: World, desk: Desk, demand: Demand, sight: Sight, row: int, wanted: int
) -> None:
    """Rank the vehicles that the mask allows by their cost, which stands in for a pickup time."""
    rules, head, request, matching = (
        world.rules[0],
        desk.head[0],
        demand.requests[row],
        demand.matching,
    )
    loc, time_s, energy_kwh, jobs = sight.vehicles
    x_km, y_km = request["destination_x_km"], request["destination_y_km"]
    reserve_km = closest_post(rules, world.near_sites, desk.sites, x_km, y_km)[1]
    limit_s = latest_pickup_s(rules, request)
    reach = square_reach(rules, head["now_s"], limit_s)
    x_km, y_km = request["origin_x_km"], request["origin_y_km"]
    for vehicle in range(len(demand.squares)):
        demand.squares[vehicle] = (loc[vehicle, 0] - x_km) ** 2 + (loc[vehicle, 1] - y_km) ** 2
    if head["learned"]:
        worst, zero = math.inf, request["time_s"]
    else:
        worst = zero = values.ride_value(rules, desk, request, net_fare(rules, request))
    matching.rows[row]["candidates"], matching.rows[row]["issued_s"] = 0, zero
    price_per_s = values.price_per_s(head) + head["wait_price"] * head["fare"] / HOUR_S
    least = values.least_vehicle_cost(head, request["distance_km"])
    per_km = rules["cost_per_km"] + price_per_s / head["km_per_s"]

    for vehicle in range(len(demand.squares)):
        if demand.squares[vehicle] > reach or time_s[vehicle] > limit_s:
            continue
        spec, km = (
            world.specs[vehicle],
            km_to_rider(rules, loc[vehicle, 0], loc[vehicle, 1], request),
        )
        cost = pickup_s = arrival_s(rules, time_s[vehicle], km)
        driven_km = km + request["distance_km"]
        if not (
            pickup_s <= limit_s and can_spare(spec, energy_kwh[vehicle], driven_km + reserve_km)
        ):
            continue
        if not head["learned"]:
            cost = km * rules["cost_per_km"] + price_per_s * (pickup_s - head["now_s"])
            if cost + least > worst:
                continue
            plugged = jobs[vehicle] == codes.CHARGING
            cost += values.vehicle_cost(
                spec, desk, vehicle, energy_kwh[vehicle], driven_km, plugged
            )
        if cost <= worst and would_rank(matching, row, wanted, cost, vehicle):
            worst = add_candidate(matching, row, wanted, cost, vehicle, worst)
            if head["learned"]:
                reach = min(reach, square_reach(rules, head["now_s"], worst))
            elif per_km > 0.0:
                reach = min(reach, ((worst - least) / per_km) ** 2)


@inlined
def assign(
    world: World, desk: Desk, demand: Demand, sight: Sight, spares: int, serve: np.ndarray
) -> int:
    """Fill `serve`, keeping `spares` more candidates a row. Returns the number of requests."""
    rules, head, vehicles, waiting = world.rules[0], desk.head[0], len(desk.cars), 0
    while waiting < len(serve) and read_row(sight.rows, waiting, demand.requests[waiting]):
        waiting += 1
    newest_s = head["newest_s"]
    for row in range(waiting):
        request = demand.requests[row]
        if head["learns_demand"] and request["time_s"] > newest_s:
            outlook.note_request(head, demand.flows, request, net_fare(rules, request))
            head["newest_s"] = request["time_s"]
        _find_candidates(world, desk, demand, sight, row, min(waiting + spares, vehicles))
    for row in range(waiting, len(serve)):
        serve[row] = vehicles
    # Going unserved costs one more than this: the longest wait, or for the planner nothing.
    unserved = rules["max_wait_s"] if head["learned"] else -1.0
    choose_vehicles(demand.matching, waiting, vehicles, unserved, serve)
    return waiting
