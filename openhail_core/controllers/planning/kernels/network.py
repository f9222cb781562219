"""The `ppo` policy: one small network scores each of a vehicle's options.

Every feature is a ratio that means the same whatever the fleet's size and the locations.
learning/model.py holds the same network in PyTorch.
"""

import math

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.controllers.planning.kernels import cover
from openhail_core.controllers.planning.kernels import state as sizes
from openhail_core.controllers.planning.kernels.state import PlannerState, PolicyNetwork
from openhail_core.engine.model.vehicles import Free
from openhail_core.engine.support.rows import ParameterRow, Row, SpecRow
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.seam import Travel
from openhail_core.scenario.clock import HOUR_S
from openhail_core.schema import codes
from openhail_core.schema.codes import NONE


@inlined
def _squash(ratio: float) -> float:
    """Maps 0, 1 and infinity to -2, 0 and 2."""
    return 2.0 - 4.0 / (1.0 + max(ratio, 0.0))


@inlined
def _write_context(
    parameters: ParameterRow, spec: SpecRow, scalars: Row, free: Free, job: int, out: np.ndarray
) -> None:
    held_km, fare_per_km = (
        cover.range_km(spec, free.energy_kwh),
        scalars["fare"] / scalars["trip_km"],
    )
    out[0] = 3.0 * (free.energy_kwh / (parameters["target_soc"] * spec["battery_kwh"]) - 0.5)
    out[1] = _squash(held_km / (5.0 * scalars["trip_km"]))
    out[2] = _squash(scalars["need_km"] / (held_km + 1.0))
    out[3] = job == codes.DROPPED_OFF
    out[4] = job == codes.CHARGING
    out[5] = _squash((free.time_s - scalars["now_s"]) / 900.0) + 2.0
    out[6] = _squash((parameters["end_s"] - scalars["now_s"]) / (4.0 * HOUR_S))
    out[7] = _squash(scalars["busy"] / 0.4)
    out[8] = _squash(scalars["later_busy"] / 0.4)
    out[9] = _squash(scalars["scarcity"] / 0.5)
    out[10] = 4.0 * (scalars["mean_soc"] - 0.5)
    out[11] = _squash(scalars["post_pressure"])
    out[12] = _squash(scalars["mean_gain"] / (0.1 * scalars["fare"]))
    out[13] = _squash(scalars["cost_per_kwh"] * spec["kwh_per_km"] / (0.02 * fare_per_km)) + 2.0
    out[14] = (
        _squash(scalars["later_cost_per_kwh"] * spec["kwh_per_km"] / (0.02 * fare_per_km)) + 2.0
    )
    out[15] = scalars["kerbside"]


@inlined
def _write_option(
    parameters: ParameterRow, spec: SpecRow, state: PlannerState, index: int, out: np.ndarray
) -> None:
    scalars = state.scalars[0]
    option = scalars["offers"][index]
    spot, fare, at_location = (
        state.spots[option["spot"]],
        scalars["fare"],
        option["spot"] < len(state.locations),
    )
    around = 0.0
    if spot["last"] > spot["first"]:
        around = state.cells[state.reach[spot["first"]]["cell"]]["supply"]
    # What the order gains at first sight, which the network is free to correct.
    margin = (
        option["gain"] - scalars["offers"][0]["gain"] - option["km"] * parameters["cost_per_km"]
    ) / fare
    out[0] = option["code"] == codes.CARRY_ON
    out[1] = option["charges"]
    out[2] = _squash(option["km"] / scalars["reach_km"])
    out[3] = min(option["km"] / (3.0 * scalars["trip_km"]), 3.0)
    out[4] = _squash(option["gain"] / (0.2 * fare))
    out[5] = _squash(option["gain"] / (0.02 * fare))
    out[6] = _squash(option["path_gain"] / (0.1 * fare))
    out[7] = 2.0 * margin / (abs(margin) + 0.1)
    out[8] = _squash(spot["outflow"] * HOUR_S / (around + 1.0))
    out[9] = _squash(spot["inflow"] / spot["outflow"])
    out[10] = _squash(around / 8.0)
    out[11] = _squash(spot["supply"]) if at_location else -2.0
    out[12] = out[13] = out[14] = out[15] = 0.0
    if at_location:
        site = state.locations[option["spot"]]
        out[12] = _squash(site["reserve_km"] / scalars["reach_km"])
        if option["charges"]:
            power_kw = min(site["power_kw"], spec["charge_kw"])
            out[13] = _squash(option["wait_s"] / 1800.0) + 2.0
            out[14] = _squash((spot["claims"] + 0.5) / (site["capacity"] + 1e-3))
            out[15] = _squash(power_kw / spec["battery_kwh"])


@kernel
def _score(network: Row, layers: Row, decision: Row) -> None:
    shared, first, second = layers["shared"], layers["first"], layers["second"]
    for unit in range(sizes.FIRST_UNITS):
        shared[unit] = network["first_bias"][unit]
    for feature in range(sizes.CONTEXT_FEATURES):
        value = decision["context"][feature]
        for unit in range(sizes.FIRST_UNITS):
            shared[unit] += value * network["context_weights"][feature, unit]
    for option in range(decision["options"]):
        for unit in range(sizes.FIRST_UNITS):
            total = shared[unit]
            for feature in range(sizes.OPTION_FEATURES):
                weight = network["option_weights"][feature, unit]
                total += decision["features"][option, feature] * weight
            first[unit] = total if total > 0 else np.float32(0.0)
        for unit in range(sizes.SECOND_UNITS):
            total = network["second_bias"][unit]
            for below in range(sizes.FIRST_UNITS):
                total += first[below] * network["second_weights"][below, unit]
            second[unit] = total if total > 0 else np.float32(0.0)
        score = np.float32(0.0)
        for unit in range(sizes.SECOND_UNITS):
            score += second[unit] * network["score_weights"][unit]
        layers["scores"][option] = score


@inlined
def _draw(scores: np.ndarray, best: int, uniform: float, decision: Row) -> int:
    top, total = scores[best], 0.0
    for option in range(decision["options"]):
        scores[option] = math.exp(scores[option] - top)
        total += scores[option]
    chosen, left = best, uniform * total
    for option in range(decision["options"]):
        left -= scores[option]
        if left < 0.0:
            chosen = option
            break
    decision["chosen"], decision["log_probability"] = chosen, math.log(scores[chosen] / total)
    return chosen


@inlined
def is_training(policy: PolicyNetwork) -> bool:
    return len(policy.uniforms) > 0


@kernel
def bill(
    travel: Travel,
    parameters: ParameterRow,
    spec: SpecRow,
    state: PlannerState,
    policy: PolicyNetwork,
    vehicle: int,
    free: Free,
) -> None:
    """Charge a vehicle's last decision for the driving and the electricity since it was billed."""
    plan = state.plans[vehicle]
    if plan["decision"] != NONE:
        km = seam.distance_km(travel, seam.snap(travel, plan["x_km"], plan["y_km"]), free.place)
        added_kwh = free.energy_kwh - plan["energy_kwh"] + km * spec["kwh_per_km"]
        cost = km * parameters["cost_per_km"] + added_kwh * state.scalars[0]["cost_per_kwh"]
        policy.decisions[plan["decision"]]["reward"] -= cost
    plan["x_km"], plan["y_km"], plan["energy_kwh"] = (
        free.place.x_km,
        free.place.y_km,
        free.energy_kwh,
    )


@kernel
def choose_option(
    travel: Travel,
    parameters: ParameterRow,
    spec: SpecRow,
    state: PlannerState,
    policy: PolicyNetwork,
    vehicle: int,
    free: Free,
    job: int,
) -> int:
    """Take the option with the best score, or in training draw one and record that."""
    scalars, scores = state.scalars[0], policy.layers[0]["scores"]
    number = min(scalars["decisions"], len(policy.decisions) - 1)
    decision = policy.decisions[number]
    decision["options"] = scalars["options"]
    _write_context(parameters, spec, scalars, free, job, decision["context"])
    for option in range(scalars["options"]):
        _write_option(parameters, spec, state, option, decision["features"][option])
    _score(policy.network[0], policy.layers[0], decision)
    best = 0
    for option in range(scalars["options"]):
        best = option if scores[option] > scores[best] else best
    if number >= len(policy.uniforms):
        return best

    for option in range(scalars["options"], sizes.OPTIONS):
        for feature in range(sizes.OPTION_FEATURES):
            decision["features"][option, feature] = 0.0
    bill(travel, parameters, spec, state, policy, vehicle, free)
    plan = state.plans[vehicle]
    if plan["decision"] != NONE:
        policy.decisions[plan["decision"]]["next"] = number
    decision["time_s"], decision["reward"], decision["next"] = scalars["now_s"], 0.0, NONE
    plan["decision"], scalars["decisions"] = number, number + 1
    return _draw(scores, best, policy.uniforms[number], decision)
