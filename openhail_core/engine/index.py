"""Where the pickup search looks for vehicles.

Vehicles standing at a location pile up, and differ only in index and range: each location keeps
those in plain arrays, which vector instructions search. Every other vehicle is in the list of one
grid cell, in order of when it is free, and never more than `slack_km` outside that cell.
Vehicles idle at the very same point, as many begin on one lot, are stacked by index and take one
place in that list.
"""

import math

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine.places import grid_index
from openhail_core.engine.state import State
from openhail_core.engine.travel import odometer_km
from openhail_core.engine.vehicle import is_driving_to_location
from openhail_core.engine.world import FLOAT32_ERROR, Record
from openhail_core.env import codes
from openhail_core.env.codes import NONE
from openhail_core.scenario.clock import HOUR_S

_UNFIT_BIT = 30  # above any vehicle's index
_IN_A_STACK = -2  # as `parked_at`, for a vehicle below another
_PLACES_TRIED_FOR_A_STACK = 16


@inlined
def cell_of(rules: Record, x_km: float, y_km: float) -> int:
    column = grid_index(x_km - rules["west_km"], rules["cells_per_km"], rules["cell_columns"])
    row = grid_index(y_km - rules["south_km"], rules["cells_per_km"], rules["cell_rows"])
    return rules["first_cell"] + row * rules["cell_stride"] + column


@inlined
def range_km(spec: Record, energy_kwh: float) -> float:
    """No less than the distance that the energy lasts, even as a float32."""
    return energy_kwh / max(spec["kwh_per_km"], 1e-12) * (1.0 + FLOAT32_ERROR)


@inlined
def park(state: State, spec: Record, vehicle: int) -> None:
    """File a vehicle at its target. A taper or the end of a charge only lowers its range."""
    car, marks = state.fleet[vehicle], state.marks[vehicle]
    location = marks["parked_at"] = car["target"]
    position = marks["parked_as"] = state.sites[location]["parked"]
    state.sites[location]["parked"] += 1
    km_per_s = range_km(spec, car["power_kw"] / HOUR_S) if car["job"] == codes.CHARGING else 0.0
    at_zero_km = range_km(spec, car["energy_kwh"]) - km_per_s * car["start_s"] * (1 - FLOAT32_ERROR)
    state.parked[location, position] = vehicle
    state.parked_range[location, 0, position] = at_zero_km
    state.parked_range[location, 1, position] = km_per_s


@inlined
def place(
    rules: Record, state: State, spec: Record, vehicle: int, cell: int, now_km: float
) -> None:
    """File a vehicle in a cell, with its course, so that most can be judged from the node alone."""
    car, nodes, node = state.fleet[vehicle], state.nodes, state.nodes[vehicle]
    per_km = 1.0 / car["leg_km"] if is_driving_to_location(car["job"]) and car["leg_km"] else 0.0
    node["x_km"], node["y_km"] = car["x_km"] - rules["west_km"], car["y_km"] - rules["south_km"]
    node["east"] = (car["to_x_km"] - car["x_km"]) * per_km
    node["north"] = (car["to_y_km"] - car["y_km"]) * per_km
    node["range_km"] = range_km(spec, car["energy_kwh"])
    ready_km = node["ready_km"] = odometer_km(rules, car["start_s"])
    head = before = len(state.fleet) + cell
    node["below"] = _stack_to_join(state, vehicle, head) if car["job"] == codes.IDLE else NONE
    if node["below"] != NONE:
        _take_over_place(state, vehicle, node["below"])
        nodes[node["below"]]["previous"] = vehicle
        state.marks[node["below"]]["parked_at"] = _IN_A_STACK
        node["range_km"] = math.inf  # It stands for those below too.
        return
    # Those free already go first, in any order. A new ride mostly ends last, so look from the back.
    if ready_km > now_km:
        before = nodes[head]["previous"]
        while before != head and nodes[before]["ready_km"] > ready_km:
            before = nodes[before]["previous"]
    link(state, vehicle, nodes[before]["next"])
    link(state, before, vehicle)


@inlined
def _stack_to_join(state: State, vehicle: int, head: int) -> int:
    """A vehicle of a higher index, idle at the same point and listed near the front; or NONE."""
    car, other = state.fleet[vehicle], state.nodes[head]["next"]
    for _ in range(_PLACES_TRIED_FOR_A_STACK):
        if other == head:
            break
        if other > vehicle and state.nodes[other]["x_km"] == state.nodes[vehicle]["x_km"]:
            twin = state.fleet[other]
            is_here = twin["x_km"] == car["x_km"] and twin["y_km"] == car["y_km"]
            # A touched vehicle's node is of its former job.
            if is_here and twin["job"] == codes.IDLE and not state.marks[other]["touched"]:
                return other
        other = state.nodes[other]["next"]
    return NONE


@inlined
def _take_over_place(state: State, vehicle: int, listed: int) -> None:
    link(state, vehicle, state.nodes[listed]["next"])
    link(state, state.nodes[listed]["previous"], vehicle)


@inlined
def link(state: State, before: int, after: int) -> None:
    # With when the next is free, so that the search need not fetch a node only to stop there.
    node, ready_km = state.nodes[before], state.nodes[after]["ready_km"]
    node["next"], node["next_ready_km"], state.nodes[after]["previous"] = after, ready_km, before
    if before >= len(state.fleet):
        cell = state.cells[before - len(state.fleet)]
        cell["next"], cell["next_ready_km"] = after, ready_km


@inlined
def withdraw(state: State, vehicle: int) -> None:
    location, node = state.marks[vehicle]["parked_at"], state.nodes[vehicle]
    state.marks[vehicle]["parked_at"] = NONE
    if location == _IN_A_STACK:
        state.nodes[node["previous"]]["below"] = node["below"]
        if node["below"] != NONE:
            state.nodes[node["below"]]["previous"] = node["previous"]
    elif location != NONE:
        _leave_pile(state, vehicle, location)
    elif node["below"] != NONE:
        _take_over_place(state, node["below"], vehicle)
        state.marks[node["below"]]["parked_at"] = NONE
    else:
        link(state, node["previous"], node["next"])


@inlined
def _leave_pile(state: State, vehicle: int, location: int) -> None:
    # The last of the pile takes its place.
    state.sites[location]["parked"] -= 1
    gap, last = state.marks[vehicle]["parked_as"], state.sites[location]["parked"]
    state.parked[location, gap] = state.parked[location, last]
    for row in range(2):
        state.parked_range[location, row, gap] = state.parked_range[location, row, last]
    state.marks[state.parked[location, gap]]["parked_as"] = gap


@inlined
def next_parked(state: State, location: int, after: int, needed_km: float) -> int:
    """The lowest vehicle above `after` at a location that may have the range; or NONE."""
    ranges, count = state.parked_range[location], state.sites[location]["parked"]
    now_s = state.tally[0]["now_s"]
    lowest = _lowest(state.parked[location], ranges[0], ranges[1], count, after, now_s, needed_km)
    return NONE if lowest >> _UNFIT_BIT else lowest


@kernel
def _lowest(
    vehicles: np.ndarray,
    at_zero_km: np.ndarray,
    km_per_s: np.ndarray,
    count: int,
    after: int,
    now_s: float,
    needed_km: float,
) -> int:
    # All in 32 bits and without a branch, so that it is vectorised.
    now, needed, floor = np.float32(now_s), np.float32(needed_km), np.int32(after)
    lowest = np.int32(1 << _UNFIT_BIT)
    for position in range(count):
        vehicle = vehicles[position]
        unfit = (at_zero_km[position] + km_per_s[position] * now < needed) | (vehicle <= floor)
        lowest = min(lowest, np.int32(vehicle | np.int32(unfit) << _UNFIT_BIT))
    return np.int64(lowest)  # type: ignore[return-value]
