"""A review's first half: expected demand, the fleet's cover, and how short energy is."""

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.controllers.planning.kernels import cover, values
from openhail_core.controllers.planning.kernels.desk import Desk, Sight
from openhail_core.engine.travel import value_in_force
from openhail_core.engine.world import Record, World
from openhail_core.scenario.clock import HOUR_S, QUARTER_S, QUARTERS_PER_DAY

_QUARTERS_SOON, _QUARTERS_LATER, _QUARTERS_OF_ENERGY = 3, 16, 48
# Without a city's pattern, a request that was seen fades from the forecast at this pace.
_MEMORY_S = 3 * HOUR_S


@inlined
def spot_of(desk: Desk, sight: Sight, vehicle: int) -> int:
    """Where a vehicle will wait if it gets no other order."""
    target, loc = sight.targets[vehicle], sight.vehicles[0]
    if 0 <= target < len(desk.sites):
        return target
    return cover.spot_at(desk, loc[vehicle, 0], loc[vehicle, 1])


@inlined
def note_request(head: Record, flows: np.ndarray, request: Record, net_fare: float) -> None:
    """Learn the demand from a request, where there is no pattern to go by."""
    origin = cover.cell_at(head, request["origin_x_km"], request["origin_y_km"])
    destination = cover.cell_at(head, request["destination_x_km"], request["destination_y_km"])
    flows[0, 0, origin] += 1.0 / head["watched_s"]
    flows[0, 1, destination] += 1.0 / head["watched_s"]
    head["totals"][0] += 1.0 / head["watched_s"]
    share = 1.0 / (head["totals"][0] * head["watched_s"] + 1.0)
    head["fare"] += share * (max(net_fare, 0.01) - head["fare"])
    head["trip_km"] += share * (max(request["distance_km"], 0.01) - head["trip_km"])


@inlined
def _age_seen_demand(desk: Desk, flows: np.ndarray, elapsed_s: float) -> None:
    head = desk.head[0]
    kept = head["watched_s"] / (head["watched_s"] + elapsed_s)
    head["watched_s"] = min(head["watched_s"] + elapsed_s, _MEMORY_S)
    head["totals"][0] *= kept
    for index in range(len(desk.cells)):
        flows[0, 0, index] *= kept
        flows[0, 1, index] *= kept
        desk.cells[index]["fare"] = head["fare"]


@inlined
def _quarter(head: Record, time_s: float) -> int:
    return 0 if head["learns_demand"] else int(time_s / QUARTER_S + 0.5) % QUARTERS_PER_DAY


@kernel
def _expected_requests(rules: Record, head: Record, now_s: float, quarters: int) -> float:
    requests = 0.0
    for ahead in range(quarters):
        from_s = now_s + ahead * QUARTER_S
        within_s = min(max(rules["end_s"] - from_s, 0.0), QUARTER_S)
        requests += head["totals"][_quarter(head, from_s)] * within_s
    return requests


@kernel
def _forecast(rules: Record, desk: Desk, flows: np.ndarray, now_s: float) -> None:
    head, left_s = desk.head[0], max(rules["end_s"] - now_s, 0.0)
    for index in range(len(desk.cells)):
        desk.cells[index]["outflow"] = desk.cells[index]["inflow"] = 0.0
    for ahead in range(_QUARTERS_SOON):
        quarter = _quarter(head, now_s + ahead * QUARTER_S)
        for index in range(len(desk.cells)):
            desk.cells[index]["outflow"] += flows[quarter, 0, index] / _QUARTERS_SOON
            desk.cells[index]["inflow"] += flows[quarter, 1, index] / _QUARTERS_SOON

    for index in range(len(desk.spots)):
        spot, outflow, inflow = desk.spots[index], 1e-9, 1e-9
        last = np.int64(spot["first"])
        # Each spot's rows end with one that is out of any reach.
        while desk.reach[last]["km"] <= head["reach_km"]:
            cell = desk.cells[desk.reach[last]["cell"]]
            outflow, inflow, last = outflow + cell["outflow"], inflow + cell["inflow"], last + 1
        spot["last"], spot["outflow"], spot["inflow"] = last, outflow, inflow

    window_s, drain_s = min(head["window_s"], left_s), min(head["drain_s"], left_s)
    patience_s = min(head["patience_s"], left_s - window_s)
    for index in range(len(desk.cells)):
        cell, around = desk.cells[index], desk.spots[len(desk.sites) + index]
        # Where requests are rare, a vehicle waits for one far longer than the window.
        awaited = around["outflow"] * patience_s
        load = around["outflow"] * window_s + awaited / (1.0 + awaited)
        cover.set_load(cell, load + max(around["outflow"] - around["inflow"], 0.0) * drain_s)
        cell["worth"] = cell["fare"] * cell["outflow"] / around["outflow"]


@kernel
def _count_fleet(world: World, desk: Desk, sight: Sight, now_s: float) -> None:
    head, (_, time_s, energy_kwh, _) = desk.head[0], sight.vehicles
    for index in range(len(desk.spots)):
        desk.spots[index]["supply"], desk.spots[index]["settled_km"] = 0.0, 1e30
    for vehicle in range(len(desk.cars)):
        car, spot = desk.cars[vehicle], spot_of(desk, sight, vehicle)
        spare_km = cover.range_km(world.specs[vehicle], energy_kwh[vehicle])
        car["spot"] = spot
        car["weight"] = cover.readiness(head, spare_km, max(time_s[vehicle] - now_s, 0.0))
        desk.spots[spot]["supply"] += car["weight"]
    for index in range(len(desk.cells)):
        desk.cells[index]["supply"] = 0.0
    for index in range(len(desk.spots)):
        place = desk.spots[index]
        if place["supply"] > 0.0:
            for entry in range(place["first"], place["last"]):
                desk.cells[desk.reach[entry]["cell"]]["supply"] += place["supply"]
    for index in range(len(desk.cells)):
        cover.set_supply(head, desk.cells[index], desk.cells[index]["supply"])
    gains = 0.0
    for index in range(len(desk.spots)):
        gains += cover.measure_gain(desk, index) * desk.spots[index]["outflow"]
    outflows = 0.0
    for index in range(len(desk.spots)):
        outflows += desk.spots[index]["outflow"]
    head["mean_gain"] = gains / outflows


@kernel
def _weigh_energy(world: World, desk: Desk, sight: Sight, now_s: float) -> None:
    rules, head, vehicles = world.rules[0], desk.head[0], len(desk.cars)
    held_kwh = battery_kwh = kwh_per_km = charge_kw = 0.0
    for vehicle in range(vehicles):
        spec = world.specs[vehicle]
        held_kwh += sight.vehicles[2][vehicle]
        battery_kwh += spec["battery_kwh"]
        full_km = cover.range_km(spec, spec["battery_kwh"])
        head["longest_range_km"] = max(head["longest_range_km"], full_km)
        kwh_per_km += spec["kwh_per_km"] / vehicles
        charge_kw += spec["charge_kw"] / vehicles
    posts, claims, power_kw = 0, 0, 0.0
    for location in range(len(desk.sites)):
        site = desk.sites[location]
        posts, claims = posts + site["capacity"], claims + desk.spots[location]["claims"]
        power_kw += site["capacity"] * min(site["power_kw"], charge_kw)
    head["mean_soc"], head["post_pressure"] = held_kwh / battery_kwh, claims / (posts + 1.0)
    head["charge_duration_s"] = (
        0.4 * battery_kwh / vehicles * HOUR_S * (posts + 1) / (power_kw + charge_kw)
    )

    # A ride brings about a third of its length in empty driving.
    km_each = 1.35 * head["trip_km"] / vehicles
    quarter_km = head["km_per_s"] * QUARTER_S
    head["busy"] = _expected_requests(rules, head, now_s, 2) * km_each / (2 * quarter_km)
    later_km = _expected_requests(rules, head, now_s, _QUARTERS_LATER) * km_each
    head["later_busy"] = later_km / (_QUARTERS_LATER * quarter_km)
    ahead_s = min(max(rules["end_s"] - now_s, 0.0), _QUARTERS_OF_ENERGY * QUARTER_S)
    need_km = _expected_requests(rules, head, now_s, _QUARTERS_OF_ENERGY) * km_each
    head["need_km"] = min(need_km, ahead_s * head["km_per_s"])
    supply_kwh = held_kwh + power_kw * ahead_s / HOUR_S + 1e-9
    head["scarcity"] = head["need_km"] * vehicles * kwh_per_km / supply_kwh

    prices, steps = rules["prices"], rules["price_steps"]
    head["cost_per_kwh"], head["later_cost_per_kwh"] = value_in_force(prices, steps, now_s), 0.0
    for eighth in range(8):
        later_s = now_s + ahead_s * (eighth + 0.5) / 8
        head["later_cost_per_kwh"] += value_in_force(prices, steps, later_s) / 8
    values.price_energy(head, kwh_per_km)


@inlined
def survey(world: World, desk: Desk, flows: np.ndarray, sight: Sight, now_s: float) -> None:
    rules, head = world.rules[0], desk.head[0]
    if head["learns_demand"] or now_s // QUARTER_S != head["forecast_s"] // QUARTER_S:
        if head["learns_demand"] and head["reviews"]:
            _age_seen_demand(desk, flows, now_s - head["forecast_s"])
        head["km_per_s"] = value_in_force(rules["speeds"], rules["speed_steps"], now_s)
        head["reach_km"] = max(head["km_per_s"] * rules["max_wait_s"], 1e-3)
        head["forecast_s"] = now_s
        _forecast(rules, desk, flows, now_s)
    _count_fleet(world, desk, sight, now_s)
    _weigh_energy(world, desk, sight, now_s)
