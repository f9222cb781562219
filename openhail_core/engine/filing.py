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
        state.stale_s[vehicle] = -math.inf
        index.withdraw(state, vehicle)
        due_s = _file_in_index(world, state, vehicle, time_s)
        heap.schedule(state, vehicle, min(due_s, _watch_if_low(world, state, vehicle, time_s)))
    lists.truncate(state, TOUCHED, 0)


@inlined
def _file_in_index(world: World, state: State, vehicle: int, time_s: float) -> float:
    """Returns when the vehicle next needs attention: its job ends, or it outruns its filing."""
    rules, car = world.rules[0], state.fleet[vehicle]
    due_s = car["end_s"] if has_end(car["job"]) else math.inf
    spec, x_km, y_km = world.specs[vehicle], car["x_km"], car["y_km"]
    if is_driving_to_location(car["job"]):
        # A leg is filed piece by piece, each under its middle.
        done_km = driven_km(rules, car, time_s)
        piece_km = 2.0 * rules["slack_km"] * rules["detour_factor"]
        if done_km + piece_km >= car["leg_km"]:
            piece_km = car["leg_km"] - done_km
        else:
            piece_end_s = arrival_s(rules, car["start_s"], done_km + piece_km)
            due_s = piece_end_s if piece_end_s < due_s - _CLEARANCE_S else due_s
        x_km, y_km = point_on_leg(car, done_km + piece_km / 2)
    elif car["target"] != NONE:
        index.park(state, spec, vehicle)
        return due_s
    cell = index.cell_of(rules, x_km, y_km)
    index.place(rules, state, spec, vehicle, cell, odometer_km(rules, time_s))
    return due_s


@inlined
def _watch_if_low(world: World, state: State, vehicle: int, time_s: float) -> float:
    """Watch a vehicle whose battery is low, or return when to look again if its leg makes it so."""
    car, spec, marks = state.fleet[vehicle], world.specs[vehicle], state.marks[vehicle]
    low_kwh = state.work[0]["watch_soc"] * spec["battery_kwh"]
    if car["energy_kwh"] > low_kwh:
        if car["end_kwh"] > low_kwh or not is_driving_to_location(car["job"]):
            return math.inf
        spare_km = (car["energy_kwh"] - low_kwh) / spec["kwh_per_km"]
        low_s = arrival_s(world.rules[0], car["start_s"], spare_km) - _CLEARANCE_S
        if low_s > time_s:
            return low_s
    if not marks["watched"]:
        marks["watched"] = True
        lists.append(state, WATCHED, vehicle)
    return math.inf
