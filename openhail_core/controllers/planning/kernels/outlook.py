"""A review's first half: expected demand, the fleet's cover, and how short energy is."""

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.controllers.planning.kernels import cover, values
from openhail_core.controllers.planning.kernels.state import (
    ENERGIES,
    POSITIONS,
    ObservationArrays,
    PlannerState,
)
from openhail_core.engine.support.rows import ParameterRow, RequestRow, Row
from openhail_core.engine.support.schedules import value_in_force
from openhail_core.engine.travel import seam
from openhail_core.engine.world import World
from openhail_core.scenario.clock import HOUR_S, QUARTER_S, QUARTERS_PER_DAY

_QUARTERS_SOON, _QUARTERS_LATER, _QUARTERS_OF_ENERGY = 3, 16, 48
# Without a city's pattern, a request that was seen fades from the forecast at this pace.
_MEMORY_S = 3 * HOUR_S


@inlined
def spot_of(state: PlannerState, observed: ObservationArrays, vehicle: int) -> int:
    """Where a vehicle will wait if it gets no other order."""
    target, loc = observed.targets[vehicle], observed.vehicles[POSITIONS]
    if 0 <= target < len(state.locations):
        return target
    return cover.spot_at(state, loc[vehicle, 0], loc[vehicle, 1])


@inlined
def note_request(scalars: Row, flows: np.ndarray, request: RequestRow, net_fare: float) -> None:
    """Learn the demand from a request, where there is no pattern to go by."""
    origin = cover.cell_at(scalars, request["origin_x_km"], request["origin_y_km"])
    destination = cover.cell_at(scalars, request["destination_x_km"], request["destination_y_km"])
    flows[0, 0, origin] += 1.0 / scalars["watched_s"]
    flows[0, 1, destination] += 1.0 / scalars["watched_s"]
    scalars["totals"][0] += 1.0 / scalars["watched_s"]
    share = 1.0 / (scalars["totals"][0] * scalars["watched_s"] + 1.0)
    scalars["fare"] += share * (max(net_fare, 0.01) - scalars["fare"])
    scalars["trip_km"] += share * (max(request["distance_km"], 0.01) - scalars["trip_km"])


@inlined
def _age_seen_demand(state: PlannerState, flows: np.ndarray, elapsed_s: float) -> None:
    scalars = state.scalars[0]
    kept = scalars["watched_s"] / (scalars["watched_s"] + elapsed_s)
    scalars["watched_s"] = min(scalars["watched_s"] + elapsed_s, _MEMORY_S)
    scalars["totals"][0] *= kept
    for index in range(len(state.cells)):
        flows[0, 0, index] *= kept
        flows[0, 1, index] *= kept
        state.cells[index]["fare"] = scalars["fare"]


@inlined
def _quarter(scalars: Row, time_s: float) -> int:
    return 0 if scalars["learns_demand"] else int(time_s / QUARTER_S + 0.5) % QUARTERS_PER_DAY


@kernel
def _expected_requests(
    parameters: ParameterRow, scalars: Row, now_s: float, quarters: int
) -> float:
    requests = 0.0
    for ahead in range(quarters):
        from_s = now_s + ahead * QUARTER_S
        within_s = min(max(parameters["end_s"] - from_s, 0.0), QUARTER_S)
        requests += scalars["totals"][_quarter(scalars, from_s)] * within_s
    return requests


@kernel
def _forecast(
    parameters: ParameterRow, state: PlannerState, flows: np.ndarray, now_s: float
) -> None:
    scalars, left_s = state.scalars[0], max(parameters["end_s"] - now_s, 0.0)
    for index in range(len(state.cells)):
        state.cells[index]["outflow"] = state.cells[index]["inflow"] = 0.0
    for ahead in range(_QUARTERS_SOON):
        quarter = _quarter(scalars, now_s + ahead * QUARTER_S)
        for index in range(len(state.cells)):
            state.cells[index]["outflow"] += flows[quarter, 0, index] / _QUARTERS_SOON
            state.cells[index]["inflow"] += flows[quarter, 1, index] / _QUARTERS_SOON

    for index in range(len(state.spots)):
        spot, outflow, inflow = state.spots[index], 1e-9, 1e-9
        last = np.int64(spot["first"])
        # Each spot's rows end with one that is out of any reach.
        while state.reach[last]["km"] <= scalars["reach_km"]:
            cell = state.cells[state.reach[last]["cell"]]
            outflow, inflow, last = outflow + cell["outflow"], inflow + cell["inflow"], last + 1
        spot["last"], spot["outflow"], spot["inflow"] = last, outflow, inflow

    window_s, drain_s = min(scalars["window_s"], left_s), min(scalars["drain_s"], left_s)
    patience_s = min(scalars["patience_s"], left_s - window_s)
    for index in range(len(state.cells)):
        cell, around = state.cells[index], state.spots[len(state.locations) + index]
        # Where requests are rare, a vehicle waits for one far longer than the window.
        awaited = around["outflow"] * patience_s
        load = around["outflow"] * window_s + awaited / (1.0 + awaited)
        cover.set_load(cell, load + max(around["outflow"] - around["inflow"], 0.0) * drain_s)
        cell["worth"] = cell["fare"] * cell["outflow"] / around["outflow"]


@kernel
def _count_fleet(
    world: World, state: PlannerState, observed: ObservationArrays, now_s: float
) -> None:
    scalars, (_, _, time_s, energy_kwh, _) = state.scalars[0], observed.vehicles
    for index in range(len(state.spots)):
        state.spots[index]["supply"], state.spots[index]["settled_km"] = 0.0, 1e30
    for vehicle in range(len(state.plans)):
        plan, spot = state.plans[vehicle], spot_of(state, observed, vehicle)
        spare_km = cover.range_km(world.specs[vehicle], energy_kwh[vehicle])
        plan["spot"] = spot
        plan["weight"] = cover.readiness(scalars, spare_km, max(time_s[vehicle] - now_s, 0.0))
        state.spots[spot]["supply"] += plan["weight"]
    for index in range(len(state.cells)):
        state.cells[index]["supply"] = 0.0
    for index in range(len(state.spots)):
        place = state.spots[index]
        if place["supply"] > 0.0:
            for entry in range(place["first"], place["last"]):
                state.cells[state.reach[entry]["cell"]]["supply"] += place["supply"]
    for index in range(len(state.cells)):
        cover.set_supply(scalars, state.cells[index], state.cells[index]["supply"])
    gains = 0.0
    for index in range(len(state.spots)):
        gains += cover.measure_gain(state, index) * state.spots[index]["outflow"]
    outflows = 0.0
    for index in range(len(state.spots)):
        outflows += state.spots[index]["outflow"]
    scalars["mean_gain"] = gains / outflows


@kernel
def _weigh_energy(
    world: World, state: PlannerState, observed: ObservationArrays, now_s: float
) -> None:
    parameters, scalars, vehicles = world.parameters[0], state.scalars[0], len(state.plans)
    held_kwh = battery_kwh = kwh_per_km = charge_kw = 0.0
    for vehicle in range(vehicles):
        spec = world.specs[vehicle]
        held_kwh += observed.vehicles[ENERGIES][vehicle]
        battery_kwh += spec["battery_kwh"]
        full_km = cover.range_km(spec, spec["battery_kwh"])
        scalars["longest_range_km"] = max(scalars["longest_range_km"], full_km)
        kwh_per_km += spec["kwh_per_km"] / vehicles
        charge_kw += spec["charge_kw"] / vehicles
    posts, claims, power_kw = 0, 0, 0.0
    for location in range(len(state.locations)):
        site = state.locations[location]
        posts, claims = posts + site["capacity"], claims + state.spots[location]["claims"]
        power_kw += site["capacity"] * min(site["power_kw"], charge_kw)
    scalars["mean_soc"], scalars["post_pressure"] = held_kwh / battery_kwh, claims / (posts + 1.0)
    scalars["charge_duration_s"] = (
        0.4 * battery_kwh / vehicles * HOUR_S * (posts + 1) / (power_kw + charge_kw)
    )

    # A ride brings about a third of its length in empty driving.
    km_each = 1.35 * scalars["trip_km"] / vehicles
    quarter_km = scalars["km_per_s"] * QUARTER_S
    scalars["busy"] = _expected_requests(parameters, scalars, now_s, 2) * km_each / (2 * quarter_km)
    later_km = _expected_requests(parameters, scalars, now_s, _QUARTERS_LATER) * km_each
    scalars["later_busy"] = later_km / (_QUARTERS_LATER * quarter_km)
    ahead_s = min(max(parameters["end_s"] - now_s, 0.0), _QUARTERS_OF_ENERGY * QUARTER_S)
    need_km = _expected_requests(parameters, scalars, now_s, _QUARTERS_OF_ENERGY) * km_each
    scalars["need_km"] = min(need_km, ahead_s * scalars["km_per_s"])
    supply_kwh = held_kwh + power_kw * ahead_s / HOUR_S + 1e-9
    scalars["scarcity"] = scalars["need_km"] * vehicles * kwh_per_km / supply_kwh

    prices, steps = parameters["prices"], parameters["price_steps"]
    scalars["cost_per_kwh"], scalars["later_cost_per_kwh"] = (
        value_in_force(prices, steps, now_s),
        0.0,
    )
    for eighth in range(8):
        later_s = now_s + ahead_s * (eighth + 0.5) / 8
        scalars["later_cost_per_kwh"] += value_in_force(prices, steps, later_s) / 8
    values.price_energy(scalars, kwh_per_km, parameters["energy_left_per_kwh"])


@inlined
def review_outlook(
    world: World, state: PlannerState, flows: np.ndarray, observed: ObservationArrays, now_s: float
) -> None:
    parameters, scalars = world.parameters[0], state.scalars[0]
    if scalars["learns_demand"] or now_s // QUARTER_S != scalars["forecast_s"] // QUARTER_S:
        if scalars["learns_demand"] and scalars["reviews"]:
            _age_seen_demand(state, flows, now_s - scalars["forecast_s"])
        scalars["km_per_s"] = seam.usual_km_per_s(world.travel, now_s)
        scalars["reach_km"] = max(scalars["km_per_s"] * parameters["max_wait_s"], 1e-3)
        scalars["forecast_s"] = now_s
        _forecast(parameters, state, flows, now_s)
    _count_fleet(world, state, observed, now_s)
    _weigh_energy(world, state, observed, now_s)
