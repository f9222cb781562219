"""The planner's judgement: what energy, an order and a ride are worth, in money."""

import math

from openhail_core.compiling import inlined, kernel
from openhail_core.controllers.planning.kernels import cover
from openhail_core.controllers.planning.kernels.state import PlannerState
from openhail_core.engine.model.vehicles import Free
from openhail_core.engine.support.rows import ParameterRow, RequestRow, Row, SpecRow
from openhail_core.scenario.clock import HOUR_S
from openhail_core.schema.codes import CARRY_ON, CHARGING


@inlined
def price_energy(scalars: Row, kwh_per_km: float, left_per_kwh: float) -> None:
    scarcity = min(max(scalars["scarcity"] - scalars["scarce_from"], 0.0), 1.0)
    fare_per_km = (
        scalars["fare"] / scalars["trip_km"] * min(scalars["need_km"] / scalars["trip_km"], 1.0)
    )
    scalars["km_price"] = fare_per_km * (
        scalars["range_price"] + scalars["scarce_price"] * scarcity
    )
    scalars["km_price"] += scalars["later_cost_per_kwh"] * kwh_per_km
    # Whatever is not driven is paid for at the end, so no range is worth less than that.
    scalars["left_km_price"] = left_per_kwh * kwh_per_km
    if left_per_kwh > 0.0:
        scalars["km_price"] = max(scalars["km_price"], scalars["left_km_price"])
    scalars["kwh_worth"] = scalars["km_price"] / max(kwh_per_km, 1e-6)
    scalars["shortage_price"] = fare_per_km * scalars["low_price"] * scalars["low_km"] ** 3
    scalars["useful_km"] = scalars["need_slack"] * scalars["need_km"] + 2.0 * scalars["trip_km"]


@inlined
def range_value(scalars: Row, held_km: float) -> float:
    """What a battery's range is worth: most when it is short, least beyond the day's need."""
    useful_km = min(max(held_km, 0.0), scalars["useful_km"])
    return (
        scalars["km_price"] * useful_km
        + scalars["left_km_price"] * max(held_km - useful_km, 0.0)
        - scalars["shortage_price"] / (scalars["low_km"] + useful_km) ** 2
    )


@inlined
def _charge_value(
    parameters: ParameterRow, spec: SpecRow, state: PlannerState, option: Row, energy_kwh: float
) -> tuple[float, float]:
    """The energy that a visit to a post would reach soon, and what it would cost."""
    scalars, site = state.scalars[0], state.locations[option["spot"]]
    power_kw = min(site["power_kw"], spec["charge_kw"])
    delay_s = option["km"] / scalars["km_per_s"] + option["wait_s"]
    plugged_s = scalars["charge_s"] / (1.0 + delay_s / scalars["charge_s"]) ** 2
    room_kwh = max(parameters["target_soc"] * spec["battery_kwh"] - energy_kwh, 0.0)
    added_kwh = min(power_kw * plugged_s / HOUR_S, room_kwh)
    # A post that others want should go to whoever needs it most.
    wanted = min((state.spots[option["spot"]]["claims"] + 0.5) / max(site["capacity"], 1), 1.0)
    crowding = scalars["crowding"] * wanted * scalars["fare"] / scalars["trip_km"]
    cost = added_kwh * scalars["cost_per_kwh"] + crowding * cover.range_km(spec, added_kwh)
    return energy_kwh + added_kwh, cost


@inlined
def keeps_post(state: PlannerState, job: int, site: int) -> bool:
    """The unplugging rule. Where energy is short, a post that stands empty costs the most."""
    scalars = state.scalars[0]
    if job != CHARGING or scalars["learned"] or scalars["scarcity"] < scalars["keep_from"]:
        return False
    return scalars["cost_per_kwh"] <= scalars["kwh_worth"] and state.spots[site]["queued"] == 0


@kernel
def best_option(parameters: ParameterRow, spec: SpecRow, state: PlannerState, free: Free) -> int:
    scalars, best, best_value = state.scalars[0], 0, -math.inf
    for index in range(scalars["options"]):
        option = scalars["offers"][index]
        energy_kwh = free.energy_kwh - option["km"] * spec["kwh_per_km"]
        value, gain = -option["km"] * parameters["cost_per_km"], option["gain"]
        if option["charges"]:
            energy_kwh, cost = _charge_value(parameters, spec, state, option, energy_kwh)
            value, gain = value - cost, gain * scalars["charging_cover"]
        arrived = 1.0 / (1.0 + option["km"] / (scalars["km_per_s"] * scalars["travel_s"]))
        gain = arrived * gain + (1.0 - arrived) * scalars["path_share"] * option["path_gain"]
        held_km = cover.range_km(spec, energy_kwh)
        value += gain * cover.readiness(scalars, held_km, 0.0) + range_value(scalars, held_km)
        if option["code"] == CARRY_ON:
            value += scalars["inertia"] * scalars["fare"]
        if value > best_value:
            best, best_value = index, value
    return best


@inlined
def price_per_s(scalars: Row) -> float:
    """What a vehicle's time is worth."""
    return scalars["time_share"] * scalars["mean_gain"] / scalars["window_s"]


@inlined
def ride_value(
    parameters: ParameterRow, state: PlannerState, request: RequestRow, net_fare: float
) -> float:
    """What a request is worth to any vehicle, before the cost of using that vehicle."""
    scalars = state.scalars[0]
    spot = cover.spot_at(state, request["destination_x_km"], request["destination_y_km"])
    ride_s = request["distance_km"] / scalars["km_per_s"]
    ahead = (
        scalars["drop_off_share"] * state.spots[spot]["gain"] / (1.0 + ride_s / scalars["ride_s"])
    )
    return net_fare + scalars["per_lost_request"] + ahead - price_per_s(scalars) * ride_s


@inlined
def least_vehicle_cost(scalars: Row, km: float) -> float:
    """No vehicle gives up less for a drive of `km` than the one with the longest range."""
    longest_km = scalars["longest_range_km"]
    return range_value(scalars, longest_km) - range_value(scalars, longest_km - km)


@inlined
def vehicle_cost(
    spec: SpecRow, state: PlannerState, vehicle: int, energy_kwh: float, km: float, plugged: bool
) -> float:
    """What the fleet gives up when a vehicle drives `km` for a rider: energy, cover and a post."""
    scalars, plan = state.scalars[0], state.plans[vehicle]
    reached_kwh = energy_kwh
    if plugged:
        reached_kwh += spec["charge_kw"] * scalars["unplug_s"] / HOUR_S
        reached_kwh = min(reached_kwh, spec["battery_kwh"])
    cost = range_value(scalars, cover.range_km(spec, reached_kwh))
    cost -= range_value(scalars, cover.range_km(spec, energy_kwh) - km)
    return cost + scalars["loss_share"] * plan["weight"] * cover.measure_loss(state, plan["spot"])
