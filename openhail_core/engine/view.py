"""Keeps the observation block up to date, rewriting only the vehicles that can have changed."""

import math
from typing import NamedTuple

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine.rides import activity_now
from openhail_core.engine.sifting import list_flagged
from openhail_core.engine.state import DUE, State
from openhail_core.engine.travel import value_in_force
from openhail_core.engine.vehicle import (
    driven_km,
    free_state,
    has_end,
    is_driving_to_location,
    job_cost,
)
from openhail_core.engine.world import World
from openhail_core.env import codes
from openhail_core.env.codes import NONE
from openhail_core.scenario.clock import HOUR_S, INSTANT_S

_SCALARS = 3  # time, price and speed lead the block
# A `stale_s` that is always due, for a vehicle of which only position and energy change.
_ONLY_PROGRESS = -1.0


class Block(NamedTuple):
    """The memory of one observation, in the order of env/packing.py. Points are (x, y) pairs."""

    floats: np.ndarray
    integers: np.ndarray  # from "V.type" on


@kernel
def observe(world: World, state: State, block: Block) -> float:
    """Write the observation, and bill the step for jobs under way. Returns the mean charge."""
    rules, now_s = world.rules[0], state.tally[0]["now_s"]
    slots, locations, vehicles = len(state.slots), len(state.sites), len(state.fleet)
    block.floats[0] = now_s
    block.floats[1] = value_in_force(rules["prices"], rules["price_steps"], now_s)
    block.floats[2] = value_in_force(rules["speeds"], rules["speed_steps"], now_s) * HOUR_S
    _write_requests(world, state, block.floats[_SCALARS:])
    _write_sites(state, block.floats[_SCALARS + 7 * slots :], block.integers[4 * vehicles :])
    block.integers[4 * vehicles + 3 * locations] = state.tally[0]["epoch_type"]

    floats = block.floats[_SCALARS + 7 * slots + 2 * locations :]
    for vehicle in range(vehicles):
        state.flags[vehicle] = state.stale_s[vehicle] <= now_s + INSTANT_S
    stale = state.lists[DUE]
    for position in range(list_flagged(state.flags, stale)):
        _write_vehicle(world, state, stale[position], floats, block.integers)
    _raise_to(floats[2 * vehicles : 3 * vehicles], now_s)  # V.time
    _raise_to(floats[6 * vehicles : 7 * vehicles], now_s)  # V.t_dest
    return _sum(state.soc) / vehicles


@inlined
def _sum(values: np.ndarray) -> float:
    # Four running sums, so that an addition need not wait for the one before.
    a = b = c = d = 0.0
    for group in range(len(values) // 4):
        a, b = a + values[4 * group], b + values[4 * group + 1]
        c, d = c + values[4 * group + 2], d + values[4 * group + 3]
    for index in range(len(values) // 4 * 4, len(values)):
        a += values[index]
    return (a + b) + (c + d)


@inlined
def _raise_to(times_s: np.ndarray, now_s: float) -> None:
    for index in range(len(times_s)):
        times_s[index] = times_s[index] if times_s[index] > now_s else now_s


@inlined
def _write_requests(world: World, state: State, floats: np.ndarray) -> None:
    rules, slots = world.rules[0], len(state.slots)
    for row in range(slots):
        time_s, km = rules["end_s"] + 1.0, -1.0
        origin = destination = (rules["middle_x_km"], rules["middle_y_km"])
        if row < state.tally[0]["waiting"]:
            request = state.requests[state.slots[row]]
            time_s, km = request["time_s"], request["distance_km"]
            origin = (request["origin_x_km"], request["origin_y_km"])
            destination = (request["destination_x_km"], request["destination_y_km"])
        floats[row] = time_s
        floats[slots + 2 * row], floats[slots + 2 * row + 1] = origin
        floats[3 * slots + 2 * row], floats[3 * slots + 2 * row + 1] = destination
        floats[5 * slots + row] = floats[6 * slots + row] = km


@inlined
def _write_sites(state: State, floats: np.ndarray, integers: np.ndarray) -> None:
    locations = len(state.sites)
    for location in range(locations):
        site = state.sites[location]
        floats[2 * location], floats[2 * location + 1] = site["x_km"], site["y_km"]
        integers[location] = site["capacity"]
        integers[locations + location] = site["occupancy"]
        integers[2 * locations + location] = site["queue"]


@inlined
def _write_vehicle(
    world: World, state: State, vehicle: int, floats: np.ndarray, integers: np.ndarray
) -> None:
    rules, spec, car = world.rules[0], world.specs[vehicle], state.fleet[vehicle]
    now_s, count, job = state.tally[0]["now_s"], len(state.fleet), car["job"]
    free = free_state(rules, spec, car, now_s)
    floats[2 * vehicle], floats[2 * vehicle + 1] = free.x_km, free.y_km
    floats[3 * count + vehicle] = free.energy_kwh
    state.soc[vehicle] = free.energy_kwh / spec["battery_kwh"]

    under_way = job == codes.CHARGING or is_driving_to_location(job)
    if under_way and car["start_s"] <= now_s:
        cost = job_cost(rules, spec, car, driven_km(rules, car, now_s), free)
        state.work[0]["reposition"] -= cost - car["billed"]
        car["billed"] = cost
    if state.stale_s[vehicle] == _ONLY_PROGRESS:
        return

    activity, until_s = activity_now(state, car, now_s)
    state.stale_s[vehicle] = _ONLY_PROGRESS if under_way and until_s == math.inf else until_s
    floats[2 * count + vehicle] = free.time_s
    floats[4 * count + 2 * vehicle] = car["to_x_km"]
    floats[4 * count + 2 * vehicle + 1] = car["to_y_km"]
    floats[6 * count + vehicle] = car["end_s"] if has_end(job) else now_s
    floats[7 * count + vehicle] = car["end_kwh"]
    floats[8 * count + vehicle] = car["end_s"] if has_end(job) else rules["end_s"] + 1.0
    integers[vehicle] = job
    integers[count + vehicle] = car["target"] if job == codes.CHARGING else NONE
    integers[2 * count + vehicle] = car["target"]
    integers[3 * count + vehicle] = activity
