"""Energy and its price during a charge, in closed form.

A vehicle takes the lower of its post's power and its own. Its own falls linearly with the charge
level once the taper begins, so a charge is a straight line followed by an exponential.
"""

import math

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine.support.rows import ParameterRow, SpecRow, VehicleRow
from openhail_core.engine.support.schedules import FROM_S, VALUE, step_at
from openhail_core.scenario.clock import DAY_S, HOUR_S


@inlined
def _tapers(parameters: ParameterRow) -> bool:
    return parameters["taper_from_soc"] < 1.0 and parameters["taper_end_share"] < 1.0


@kernel
def _taper(parameters: ParameterRow, spec: SpecRow, car: VehicleRow) -> tuple[float, float, float]:
    """The energy and the power at which this charge starts to slow, and the kW lost per kWh."""
    from_kwh = parameters["taper_from_soc"] * spec["battery_kwh"]
    kw_per_kwh = spec["charge_kw"] * (1.0 - parameters["taper_end_share"])
    kw_per_kwh /= spec["battery_kwh"] - from_kwh
    meets_post_kwh = from_kwh + (spec["charge_kw"] - car["power_kw"]) / kw_per_kwh
    knee_kwh = max(meets_post_kwh, car["energy_kwh"])
    return knee_kwh, spec["charge_kw"] - (knee_kwh - from_kwh) * kw_per_kwh, kw_per_kwh


@kernel
def charge_duration_s(parameters: ParameterRow, spec: SpecRow, car: VehicleRow) -> float:
    """How long a vehicle just plugged in takes to reach its `end_kwh`."""
    steady_to_kwh, slowing_h = car["end_kwh"], 0.0
    if _tapers(parameters):
        knee_kwh, knee_kw, kw_per_kwh = _taper(parameters, spec, car)
        if knee_kwh < car["end_kwh"]:
            steady_to_kwh = knee_kwh
            lost_share = (car["end_kwh"] - knee_kwh) * kw_per_kwh / knee_kw
            slowing_h = -math.log1p(-lost_share) / kw_per_kwh
    return (steady_to_kwh - car["energy_kwh"]) * HOUR_S / car["power_kw"] + slowing_h * HOUR_S


@inlined
def charged_to_kwh(
    parameters: ParameterRow, spec: SpecRow, car: VehicleRow, time_s: float
) -> float:
    """The energy of a charging vehicle at `time_s`."""
    energy_kwh = car["energy_kwh"] + (time_s - car["start_s"]) * car["power_kw"] * (1.0 / HOUR_S)
    if _tapers(parameters):
        energy_kwh = _slowed_kwh(parameters, spec, car, energy_kwh)
    return min(energy_kwh, car["end_kwh"])


@kernel
def _slowed_kwh(
    parameters: ParameterRow, spec: SpecRow, car: VehicleRow, steady_kwh: float
) -> float:
    knee_kwh, knee_kw, kw_per_kwh = _taper(parameters, spec, car)
    if steady_kwh <= knee_kwh:
        return steady_kwh
    slowing_h = (steady_kwh - knee_kwh) / car["power_kw"]
    return knee_kwh - math.expm1(-kw_per_kwh * slowing_h) * knee_kw / kw_per_kwh


@inlined
def electricity_cost(
    parameters: ParameterRow, spec: SpecRow, car: VehicleRow, time_s: float, energy_kwh: float
) -> float:
    """The cost of a charge so far, given that it has reached `energy_kwh` at `time_s`."""
    if parameters["price_steps"] == 1:
        return (energy_kwh - car["energy_kwh"]) * parameters["prices"][0, VALUE]
    return _scheduled_cost(parameters, spec, car, time_s, energy_kwh)


@kernel
def _scheduled_cost(
    parameters: ParameterRow, spec: SpecRow, car: VehicleRow, time_s: float, energy_kwh: float
) -> float:
    prices, steps = parameters["prices"], parameters["price_steps"]
    day_s = np.floor(car["start_s"] / DAY_S) * DAY_S
    step = step_at(prices, steps, FROM_S, car["start_s"] - day_s)
    cost, paid_to_kwh = 0.0, car["energy_kwh"]
    while day_s + prices[step + 1, FROM_S] < time_s:
        reached_kwh = charged_to_kwh(parameters, spec, car, day_s + prices[step + 1, FROM_S])
        cost += (reached_kwh - paid_to_kwh) * prices[step, VALUE]
        paid_to_kwh = reached_kwh
        step += 1
        if step == steps:
            step, day_s = 0, day_s + DAY_S
    return cost + (energy_kwh - paid_to_kwh) * prices[step, VALUE]
