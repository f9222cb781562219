"""Brings the heap, the index and the low-battery watch up to date with changed jobs."""

import math
from typing import Any

import numpy as np

from openhail_core.compiling import inlined, specialised
from openhail_core.engine.index import grid, grid_search, scan
from openhail_core.engine.index.grid_layout import GridIndex
from openhail_core.engine.model.codes import has_end, is_driving_to_location
from openhail_core.engine.model.stops import first_chance
from openhail_core.engine.state.derived import State, Tours
from openhail_core.engine.support import heap, work_lists
from openhail_core.engine.support.rows import VehicleRow
from openhail_core.engine.support.work_lists import DIRTY, WATCHED
from openhail_core.engine.travel import seam
from openhail_core.engine.world import World

# A low battery is looked for this early, so that rounding cannot change the order of things.
_CLEARANCE_S = 1e-6

# What either kind of index offers.
clear_index = specialised(GridIndex, grid.clear, scan.clear)
prefetch_entry = specialised(GridIndex, grid.prefetch, scan.prefetch)
find_candidates = specialised(GridIndex, grid_search.find_candidates, scan.find_candidates)
_update_entry = specialised(GridIndex, grid.update, scan.update)


@inlined
def _enter_free(
    tours: None,
    index: Any,
    world: World,
    fleet: np.ndarray,
    links: np.ndarray,
    vehicle: int,
    time_s: float,
) -> float:
    return _update_entry(index, world, fleet, links, vehicle, time_s)


@inlined
def _enter_turn(
    tours: Tours,
    index: Any,
    world: World,
    fleet: np.ndarray,
    links: np.ndarray,
    vehicle: int,
    time_s: float,
) -> float:
    car, tour = fleet[vehicle], tours.tours[vehicle]
    due_s, lag_s = tour["next_event_s"], world.parameters[0]["index_lag_s"]
    if tour["count"]:
        due_s = min(due_s, seam.drive_on(world.travel, tour, time_s))
    if lag_s and (tour["count"] or is_driving_to_location(car["job"])):
        due_s = min(due_s, time_s + lag_s * (1.0 + min(tour["slowdown"], 0.0)))
    scan.enter(index, vehicle, car["job"], first_chance(world, vehicle, car, tour, time_s))
    return due_s


# Enters a vehicle where it is next free or, if vehicles pool, where it can next turn.
# Returns when that must be done again.
_enter = specialised(Tours, _enter_turn, _enter_free)


@inlined
def update_dirty(world: World, state: State, time_s: float) -> None:
    """Enter each dirty vehicle as it is at `time_s`, before which nothing will be asked."""
    watch_soc, lists, links = state.control[0]["autopilot"]["watch_soc"], state.lists, state.links
    for position in range(work_lists.length(lists, DIRTY)):
        vehicle = work_lists.item(lists, DIRTY, position)
        car = state.fleet[vehicle]
        links[vehicle]["dirty"], state.stale_s[vehicle] = False, -math.inf
        due_s = car["end_s"] if has_end(car["job"]) else math.inf
        if is_driving_to_location(car["job"]):
            due_s = min(due_s, seam.drive_on(world.travel, car, time_s))
        again_s = _enter(state.tours, state.index, world, state.fleet, links, vehicle, time_s)
        due_s = min(due_s, again_s)
        low_s = _low_from_s(world, vehicle, car, watch_soc)
        if low_s > time_s:
            due_s = min(due_s, low_s)
        else:
            watch(lists, links, vehicle)
        heap.schedule(state.heap, vehicle, due_s)
    work_lists.clear(lists, DIRTY)


@inlined
def _low_from_s(world: World, vehicle: int, car: VehicleRow, low_soc: float) -> float:
    """From when, during its job, a vehicle's battery may be low."""
    spec = world.specs[vehicle]
    low_kwh = low_soc * spec["battery_kwh"]
    if car["energy_kwh"] <= low_kwh:
        return -math.inf
    if car["end_kwh"] > low_kwh or not is_driving_to_location(car["job"]):
        return math.inf
    spare_km = (car["energy_kwh"] - low_kwh) / spec["kwh_per_km"]
    return seam.has_driven_by_s(world.travel, car, spare_km) - _CLEARANCE_S


@inlined
def watch(lists: np.ndarray, links: np.ndarray, vehicle: int) -> None:
    if not links[vehicle]["watched"]:
        links[vehicle]["watched"] = True
        work_lists.append(lists, WATCHED, vehicle)
