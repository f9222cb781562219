"""Keeps the grid index, which suits vehicles that hold a straight course.

Vehicles that stand at a location differ only in index and range, so each location keeps those in
plain arrays, which vector instructions search. Every other vehicle is in the list of one cell, in
order of when it is free, and never more than `slack_km` outside that cell. Vehicles idle at the
very same point, as many begin on one lot, form a group that takes one place in that list.
"""

import math

import numpy as np

from openhail_core.compiling import inlined, kernel, merged
from openhail_core.engine.index.grid_layout import GridIndex
from openhail_core.engine.model.codes import is_driving_to_location
from openhail_core.engine.support.prefetch import prefetch_row
from openhail_core.engine.support.rows import Row, SpecRow, VehicleRow
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.nearby import FLOAT32_ERROR, grid_index
from openhail_core.engine.world import World
from openhail_core.scenario.clock import HOUR_S
from openhail_core.schema import codes
from openhail_core.schema.codes import NONE

_UNFIT_BIT = 30  # above any vehicle's index
_IN_A_GROUP = -2  # as a parking's location, for a vehicle that another stands for
_PLACES_TRIED_FOR_A_GROUP = 16
# Moving a vehicle to its next cell stays this far clear of its job's end, so that rounding cannot
# change the order of the two.
_CLEARANCE_S = 1e-6


@inlined
def clear(index: GridIndex) -> None:
    for position in range(len(index.entries)):
        entry = index.entries[position]
        entry["ready_reach_km"], entry["beside"] = math.inf, NONE
        _link(index.entries, index.cells, position, position)
    for vehicle in range(len(index.parking)):
        index.parking[vehicle]["location"] = NONE
    for location in range(len(index.parked)):
        index.parked[location, len(index.parking)] = 0


@inlined
def prefetch(index: GridIndex, vehicle: int) -> None:
    prefetch_row(index.entries, vehicle)
    prefetch_row(index.parking, vehicle)


@inlined
def cell_of(grid: Row, x_km: float, y_km: float) -> int:
    column = grid_index(x_km - grid["west_km"], grid["cells_per_km"], grid["columns"])
    row = grid_index(y_km - grid["south_km"], grid["cells_per_km"], grid["rows"])
    return grid["first_cell"] + row * grid["stride"] + column


@inlined
def _range_km(spec: SpecRow, energy_kwh: float) -> float:
    """No less than the distance that the energy lasts, even as a float32."""
    return energy_kwh / max(spec["kwh_per_km"], 1e-12) * (1.0 + FLOAT32_ERROR)


@inlined
def update(
    index: GridIndex,
    world: World,
    fleet: np.ndarray,
    links: np.ndarray,
    vehicle: int,
    time_s: float,
) -> float:
    """Enter a vehicle as it is at `time_s`. Returns when it leaves its cell, or infinity."""
    travel, grid, car, spec = world.travel, index.grid[0], fleet[vehicle], world.specs[vehicle]
    _withdraw(index, vehicle)
    is_driving = is_driving_to_location(car["job"])
    if car["target"] != NONE and not is_driving:
        _park(index, spec, car, vehicle)
        return math.inf
    ready_km, now_km = seam.reach_km(travel, car["start_s"]), seam.reach_km(travel, time_s)
    east = north = middle_km = 0.0
    due_s = math.inf
    if is_driving:
        leg_km = seam.reach_km(travel, car["end_s"]) - ready_km
        per_km = 1.0 / leg_km if leg_km > 0.0 else 0.0
        east = (car["to_x_km"] - car["x_km"]) * per_km
        north = (car["to_y_km"] - car["y_km"]) * per_km
        # A leg is entered piece by piece, each under its middle.
        done_km = min(max(now_km - ready_km, 0.0), leg_km)
        piece_km = min(2.0 * grid["slack_km"], leg_km - done_km)
        middle_km = done_km + piece_km / 2
        if done_km + piece_km < leg_km:
            due_s = seam.soonest_s(travel, car["start_s"], done_km + piece_km)
    entry = index.entries[vehicle]
    entry["x_km"], entry["y_km"] = car["x_km"] - grid["west_km"], car["y_km"] - grid["south_km"]
    entry["east"], entry["north"], entry["ready_reach_km"] = east, north, ready_km
    entry["range_km"] = _range_km(spec, car["energy_kwh"])
    cell = cell_of(grid, car["x_km"] + middle_km * east, car["y_km"] + middle_km * north)
    _enter_cell(index, fleet, links, vehicle, len(fleet) + cell, now_km)
    return due_s if due_s < car["end_s"] - _CLEARANCE_S else math.inf


@merged
def _park(index: GridIndex, spec: SpecRow, car: VehicleRow, vehicle: int) -> None:
    """Enter a vehicle at its target. A taper or the end of a charge only lowers its range."""
    location, position = car["target"], index.parked[car["target"], len(index.parking)]
    index.parking[vehicle]["location"], index.parking[vehicle]["position"] = location, position
    index.parked[location, len(index.parking)] += 1
    km_per_s = _range_km(spec, car["power_kw"] / HOUR_S) if car["job"] == codes.CHARGING else 0.0
    gained_km = km_per_s * car["start_s"] * (1 - FLOAT32_ERROR)
    index.parked[location, position] = vehicle
    index.parked_range[location, 0, position] = _range_km(spec, car["energy_kwh"]) - gained_km
    index.parked_range[location, 1, position] = km_per_s


@merged
def _enter_cell(
    index: GridIndex, fleet: np.ndarray, links: np.ndarray, vehicle: int, head: int, now_km: float
) -> None:
    entries, entry, listed = index.entries, index.entries[vehicle], as_int(NONE)
    if fleet[vehicle]["job"] == codes.IDLE:
        listed = _group_to_join(entries, fleet, links, vehicle, head)
    entry["beside"], before, after = listed, head, head
    if listed != NONE:
        before, after = as_int(entries[listed]["previous"]), as_int(entries[listed]["next"])
        entries[listed]["previous"], index.parking[listed]["location"] = vehicle, _IN_A_GROUP
        entry["range_km"] = math.inf  # It stands for the others too.
    else:
        # Those free already go first, in any order. A new ride mostly ends last, so look from
        # the back.
        if entry["ready_reach_km"] > now_km:
            before = as_int(entries[head]["previous"])
            while before != head and entries[before]["ready_reach_km"] > entry["ready_reach_km"]:
                before = as_int(entries[before]["previous"])
        after = as_int(entries[before]["next"])
    _link(entries, index.cells, vehicle, after)
    _link(entries, index.cells, before, vehicle)


@inlined
def _group_to_join(
    entries: np.ndarray, fleet: np.ndarray, links: np.ndarray, vehicle: int, head: int
) -> int:
    """A vehicle of a higher index, idle at the same point and listed near the front; or NONE."""
    car, other = fleet[vehicle], entries[head]["next"]
    for _ in range(_PLACES_TRIED_FOR_A_GROUP):
        if other == head:
            break
        if other > vehicle and entries[other]["x_km"] == entries[vehicle]["x_km"]:
            twin = fleet[other]
            is_here = twin["x_km"] == car["x_km"] and twin["y_km"] == car["y_km"]
            # A dirty vehicle's entry is of its former job.
            if is_here and twin["job"] == codes.IDLE and not links[other]["dirty"]:
                return other
        other = entries[other]["next"]
    return NONE


@inlined
def _link(entries: np.ndarray, cells: np.ndarray, before: int, after: int) -> None:
    # With when the next is free, so that the search need not fetch an entry only to stop there.
    entry, ready_km = entries[before], entries[after]["ready_reach_km"]
    entry["next"], entry["next_ready_reach_km"], entries[after]["previous"] = (
        after,
        ready_km,
        before,
    )
    cell = before - (len(entries) - len(cells))
    if cell >= 0:
        cells[cell]["next"], cells[cell]["next_ready_reach_km"] = after, ready_km


@merged
def _withdraw(index: GridIndex, vehicle: int) -> None:
    entries, entry, parking = index.entries, index.entries[vehicle], index.parking[vehicle]
    location, parking["location"] = parking["location"], NONE
    if location >= 0:
        # The last at the location takes its position.
        index.parked[location, len(index.parking)] -= 1
        gap, last = parking["position"], index.parked[location, len(index.parking)]
        index.parked[location, gap] = index.parked[location, last]
        for row in range(2):
            index.parked_range[location, row, gap] = index.parked_range[location, row, last]
        index.parking[index.parked[location, gap]]["position"] = gap
        return
    before, after, beside = (
        as_int(entry["previous"]),
        as_int(entry["next"]),
        as_int(entry["beside"]),
    )
    if location == _IN_A_GROUP:
        entries[before]["beside"] = beside
        if beside != NONE:
            entries[beside]["previous"] = before
        return
    if beside != NONE:
        _link(entries, index.cells, beside, after)
        index.parking[beside]["location"], after = NONE, beside
    _link(entries, index.cells, before, after)


@inlined
def next_parked(index: GridIndex, location: int, after: int, now_s: float, needed_km: float) -> int:
    """The lowest vehicle above `after` at a location that may have the range; or NONE."""
    ranges, count = index.parked_range[location], index.parked[location, len(index.parking)]
    lowest = _lowest(index.parked[location], ranges[0], ranges[1], count, after, now_s, needed_km)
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
    return as_int(lowest)
