"""The `ppo` policy: one small network scores each of a vehicle's options.

Every feature is a ratio that means the same whatever the fleet's size and the locations.
learning/model.py holds the same network in PyTorch.
"""

import math

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.controllers.planning.kernels import cover
from openhail_core.controllers.planning.kernels import desk as sizes
from openhail_core.controllers.planning.kernels.desk import Brain, Desk
from openhail_core.engine.travel import distance_km
from openhail_core.engine.vehicle import Free
from openhail_core.engine.world import Record
from openhail_core.env import codes
from openhail_core.env.codes import NONE
from openhail_core.scenario.clock import HOUR_S


@inlined
def _squash(ratio: float) -> float:
    """Maps 0, 1 and infinity to -2, 0 and 2."""
    return 2.0 - 4.0 / (1.0 + max(ratio, 0.0))


@inlined
def _write_context(
    rules: Record, spec: Record, head: Record, free: Free, job: int, out: np.ndarray
) -> None:
    held_km, fare_per_km = cover.range_km(spec, free.energy_kwh), head["fare"] / head["trip_km"]
    out[0] = 3.0 * (free.energy_kwh / (rules["target_soc"] * spec["battery_kwh"]) - 0.5)
    out[1] = _squash(held_km / (5.0 * head["trip_km"]))
    out[2] = _squash(head["need_km"] / (held_km + 1.0))
    out[3] = job == codes.DROPPED_OFF
    out[4] = job == codes.CHARGING
    out[5] = _squash((free.time_s - head["now_s"]) / 900.0) + 2.0
    out[6] = _squash((rules["end_s"] - head["now_s"]) / (4.0 * HOUR_S))
    out[7] = _squash(head["busy"] / 0.4)
    out[8] = _squash(head["later_busy"] / 0.4)
    out[9] = _squash(head["scarcity"] / 0.5)
    out[10] = 4.0 * (head["mean_soc"] - 0.5)
    out[11] = _squash(head["post_pressure"])
    out[12] = _squash(head["mean_gain"] / (0.1 * head["fare"]))
    out[13] = _squash(head["cost_per_kwh"] * spec["kwh_per_km"] / (0.02 * fare_per_km)) + 2.0
    out[14] = _squash(head["later_cost_per_kwh"] * spec["kwh_per_km"] / (0.02 * fare_per_km)) + 2.0
    out[15] = head["kerbside"]


@inlined
def _write_option(rules: Record, spec: Record, desk: Desk, index: int, out: np.ndarray) -> None:
    head = desk.head[0]
    option = head["offers"][index]
    spot, fare, at_location = (
        desk.spots[option["spot"]],
        head["fare"],
        option["spot"] < len(desk.sites),
    )
    around = 0.0
    if spot["last"] > spot["first"]:
        around = desk.cells[desk.reach[spot["first"]]["cell"]]["supply"]
    # What the order gains at first sight, which the network is free to correct.
    margin = (
        option["gain"] - head["offers"][0]["gain"] - option["km"] * rules["cost_per_km"]
    ) / fare
    out[0] = option["code"] == 0
    out[1] = option["charges"]
    out[2] = _squash(option["km"] / head["reach_km"])
    out[3] = min(option["km"] / (3.0 * head["trip_km"]), 3.0)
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
        site = desk.sites[option["spot"]]
        out[12] = _squash(site["reserve_km"] / head["reach_km"])
        if option["charges"]:
            power_kw = min(site["power_kw"], spec["charge_kw"])
            out[13] = _squash(option["wait_s"] / 1800.0) + 2.0
            out[14] = _squash((spot["claims"] + 0.5) / (site["capacity"] + 1e-3))
            out[15] = _squash(power_kw / spec["battery_kwh"])


@kernel
def _score(network: Record, layers: Record, decision: Record) -> None:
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
def _draw(scores: np.ndarray, best: int, uniform: float, decision: Record) -> int:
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
def is_training(brain: Brain) -> bool:
    return len(brain.uniforms) > 0


@kernel
def bill(rules: Record, spec: Record, desk: Desk, brain: Brain, vehicle: int, free: Free) -> None:
    """Charge a vehicle's last decision for the driving and the electricity since it was billed."""
    car = desk.cars[vehicle]
    if car["decision"] != NONE:
        km = distance_km(rules, car["x_km"], car["y_km"], free.x_km, free.y_km)
        added_kwh = free.energy_kwh - car["energy_kwh"] + km * spec["kwh_per_km"]
        cost = km * rules["cost_per_km"] + added_kwh * desk.head[0]["cost_per_kwh"]
        brain.decisions[car["decision"]]["reward"] -= cost
    car["x_km"], car["y_km"], car["energy_kwh"] = free.x_km, free.y_km, free.energy_kwh


@kernel
def choose_option(
    rules: Record, spec: Record, desk: Desk, brain: Brain, vehicle: int, free: Free, job: int
) -> int:
    """Take the option with the best score, or in training draw one and record that."""
    head, scores = desk.head[0], brain.layers[0]["scores"]
    number = min(head["decisions"], len(brain.decisions) - 1)
    decision = brain.decisions[number]
    decision["options"] = head["options"]
    _write_context(rules, spec, head, free, job, decision["context"])
    for option in range(head["options"]):
        _write_option(rules, spec, desk, option, decision["features"][option])
    _score(brain.network[0], brain.layers[0], decision)
    best = 0
    for option in range(head["options"]):
        best = option if scores[option] > scores[best] else best
    if number >= len(brain.uniforms):
        return best

    for option in range(head["options"], sizes.OPTIONS):
        for feature in range(sizes.OPTION_FEATURES):
            decision["features"][option, feature] = 0.0
    bill(rules, spec, desk, brain, vehicle, free)
    car = desk.cars[vehicle]
    if car["decision"] != NONE:
        brain.decisions[car["decision"]]["next"] = number
    decision["time_s"], decision["reward"], decision["next"] = head["now_s"], 0.0, NONE
    car["decision"], head["decisions"] = number, number + 1
    return _draw(scores, best, brain.uniforms[number], decision)
