"""Brings the heap, the pickup index and the low-battery watch up to date with changed jobs."""

import math

from openhail_core.compiling import inlined
from openhail_core.engine import heap, index, lists
from openhail_core.engine.state import TOUCHED, WATCHED, State
from openhail_core.engine.travel import arrival_s, odometer_km
from openhail_core.engine.vehicle import driven_km, has_end, is_driving_to_location, point_on_leg
from openhail_core.engine.world import World
from openhail_core.env.codes import NONE

# Re-filing stays this far clear of a job's end, and a low battery is looked for this early, so
# that rounding cannot change the order of things.
_CLEARANCE_S = 1e-6


@inlined
def file_touched(world: World, state: State, time_s: float) -> None:
    """File each touched vehicle as it is at `time_s`, before which nothing will be asked."""
    for position in range(lists.length(state, TOUCHED)):
        vehicle = state.lists[TOUCHED, position]
        state.marks[vehicle]["touched"] = False
        state.shown[vehicle]["stale_s"] = -math.inf
        index.withdraw(state, vehicle)
        heap.schedule(state, vehicle, _file_in_index(world, state, vehicle, time_s))
        _watch_if_low(world, state, vehicle)
    lists.truncate(state, TOUCHED, 0)


@inlined
def _file_in_index(world: World, state: State, vehicle: int, time_s: float) -> float:
    """Returns when the vehicle next needs attention: its job ends, or it outruns its filing."""
    rules, car = world.rules[0], state.fleet[vehicle]
    due_s = car["end_s"] if has_end(car["job"]) else math.inf
    x_km, y_km = car["x_km"], car["y_km"]
    if is_driving_to_location(car["job"]):
        # A leg is filed piece by piece, each under its middle.
        done_km = driven_km(rules, car, time_s)
        piece_km = 2.0 * rules["slack_km"] * rules["detour_factor"]
        if done_km + piece_km < car["leg_km"]:
            piece_end_s = arrival_s(rules, car["start_s"], done_km + piece_km)
            if piece_end_s < due_s - _CLEARANCE_S:
                due_s = piece_end_s
        x_km, y_km = point_on_leg(car, (done_km + min(done_km + piece_km, car["leg_km"])) / 2)
    elif car["target"] != NONE:
        index.park(state, vehicle, car["target"])
        return due_s
    ready_km, now_km = odometer_km(rules, car["start_s"]), odometer_km(rules, time_s)
    index.place(rules, state, vehicle, x_km, y_km, ready_km, now_km)
    return due_s


@inlined
def _watch_if_low(world: World, state: State, vehicle: int) -> None:
    """Note from when the vehicle's battery is low, if its job takes it there."""
    work, car, spec = state.work[0], state.fleet[vehicle], world.specs[vehicle]
    marks, low_kwh = state.marks[vehicle], work["watch_soc"] * spec["battery_kwh"]
    if car["energy_kwh"] <= low_kwh:
        marks["low_s"] = -math.inf
    elif is_driving_to_location(car["job"]) and car["end_kwh"] <= low_kwh:
        spare_km = (car["energy_kwh"] - low_kwh) / spec["kwh_per_km"]
        marks["low_s"] = arrival_s(world.rules[0], car["start_s"], spare_km) - _CLEARANCE_S
    else:
        marks["low_s"] = math.inf
        return
    work["review_s"] = min(work["review_s"], marks["low_s"])
    if not marks["watched"]:
        marks["watched"] = True
        lists.append(state, WATCHED, vehicle)
