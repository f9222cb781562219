"""The planner's judgement: what energy, an order and a ride are worth, in money."""

import math

from openhail_core.compiling import inlined, kernel
from openhail_core.controllers.planning.kernels import cover
from openhail_core.controllers.planning.kernels.desk import Desk
from openhail_core.engine.vehicle import Free
from openhail_core.engine.world import Record
from openhail_core.scenario.clock import HOUR_S


@inlined
def price_energy(head: Record, kwh_per_km: float) -> None:
    scarcity = min(max(head["scarcity"] - head["scarce_from"], 0.0), 1.0)
    fare_per_km = head["fare"] / head["trip_km"] * min(head["need_km"] / head["trip_km"], 1.0)
    head["km_price"] = fare_per_km * (head["range_price"] + head["scarce_price"] * scarcity)
    head["km_price"] += head["later_cost_per_kwh"] * kwh_per_km
    head["shortage_price"] = fare_per_km * head["low_price"] * head["low_km"] ** 3
    head["useful_km"] = head["need_slack"] * head["need_km"] + 2.0 * head["trip_km"]


@inlined
def range_value(head: Record, held_km: float) -> float:
    """What a battery's range is worth: most when it is short, nothing beyond the day's need."""
    useful_km = min(max(held_km, 0.0), head["useful_km"])
    return head["km_price"] * useful_km - head["shortage_price"] / (head["low_km"] + useful_km) ** 2


@inlined
def _charge_value(
    rules: Record, spec: Record, desk: Desk, option: Record, energy_kwh: float
) -> tuple[float, float]:
    """The energy that a visit to a post would reach soon, and what it would cost."""
    head, site = desk.head[0], desk.sites[option["spot"]]
    power_kw = min(site["power_kw"], spec["charge_kw"])
    delay_s = option["km"] / head["km_per_s"] + option["wait_s"]
    plugged_s = head["charge_s"] / (1.0 + delay_s / head["charge_s"]) ** 2
    room_kwh = max(rules["target_soc"] * spec["battery_kwh"] - energy_kwh, 0.0)
    added_kwh = min(power_kw * plugged_s / HOUR_S, room_kwh)
    # A post that others want should go to whoever needs it most.
    wanted = min((desk.spots[option["spot"]]["claims"] + 0.5) / max(site["capacity"], 1), 1.0)
    crowding = head["crowding"] * wanted * head["fare"] / head["trip_km"]
    cost = added_kwh * head["cost_per_kwh"] + crowding * cover.range_km(spec, added_kwh)
    return energy_kwh + added_kwh, cost


@kernel
def best_option(rules: Record, spec: Record, desk: Desk, free: Free) -> int:
    head, best, best_value = desk.head[0], 0, -math.inf
    for index in range(head["options"]):
        option = head["offers"][index]
        energy_kwh = free.energy_kwh - option["km"] * spec["kwh_per_km"]
        value, gain = -option["km"] * rules["cost_per_km"], option["gain"]
        if option["charges"]:
            energy_kwh, cost = _charge_value(rules, spec, desk, option, energy_kwh)
            value, gain = value - cost, gain * head["charging_cover"]
        arrived = 1.0 / (1.0 + option["km"] / (head["km_per_s"] * head["travel_s"]))
        gain = arrived * gain + (1.0 - arrived) * head["path_share"] * option["path_gain"]
        held_km = cover.range_km(spec, energy_kwh)
        value += gain * cover.readiness(head, held_km, 0.0) + range_value(head, held_km)
        if option["code"] == 0:
            value += head["inertia"] * head["fare"]
        if value > best_value:
            best, best_value = index, value
    return best


@inlined
def price_per_s(head: Record) -> float:
    """What a vehicle's time is worth."""
    return head["time_share"] * head["mean_gain"] / head["window_s"]


@inlined
def ride_value(rules: Record, desk: Desk, request: Record, net_fare: float) -> float:
    """What a request is worth to any vehicle, before the cost of using that vehicle."""
    head = desk.head[0]
    spot = cover.spot_at(desk, request["destination_x_km"], request["destination_y_km"])
    ride_s = request["distance_km"] / head["km_per_s"]
    ahead = head["drop_off_share"] * desk.spots[spot]["gain"] / (1.0 + ride_s / head["ride_s"])
    return net_fare + ahead - price_per_s(head) * ride_s


@inlined
def least_vehicle_cost(head: Record, km: float) -> float:
    """No vehicle gives up less for a drive of `km` than the one with the longest range."""
    longest_km = head["longest_range_km"]
    return range_value(head, longest_km) - range_value(head, longest_km - km)


@inlined
def vehicle_cost(
    spec: Record, desk: Desk, vehicle: int, energy_kwh: float, km: float, plugged: bool
) -> float:
    """What the fleet gives up when a vehicle drives `km` for a rider: energy, cover and a post."""
    head, car = desk.head[0], desk.cars[vehicle]
    reached_kwh = energy_kwh
    if plugged:
        reached_kwh += spec["charge_kw"] * head["unplug_s"] / HOUR_S
        reached_kwh = min(reached_kwh, spec["battery_kwh"])
    cost = range_value(head, cover.range_km(spec, reached_kwh))
    cost -= range_value(head, cover.range_km(spec, energy_kwh) - km)
    return cost + head["loss_share"] * car["weight"] * cover.measure_loss(desk, car["spot"])
