"""Reads vehicles and requests from an observation, whoever made it."""

from typing import NamedTuple

import numpy as np

from openhail_core.compiling import inlined
from openhail_core.engine.places import closest_post
from openhail_core.engine.sifting import list_flagged
from openhail_core.engine.travel import arrival_s, odometer_km
from openhail_core.engine.vehicle import (
    Free,
    can_spare,
    km_to_rider,
)
from openhail_core.engine.world import Record, World

# V.loc, V.time, V.Q and V.type.
Vehicles = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
# request.time, request.orig, request.dest and request.process_time.
Rows = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


# The closest post from where a vehicle last was. Most low vehicles stand still, step after step.
POST_SEEN = np.dtype([("x_km", "f8"), ("y_km", "f8"), ("km", "f8"), ("site", "i8")])


class Scratch(NamedTuple):
    sites: np.ndarray  # (D,) SITE, with the observation's capacities
    site_km: np.ndarray  # (3, D) their x, y and reserve again, as plain rows
    requests: np.ndarray  # (M,) REQUEST
    squares: np.ndarray  # (N,) squared straight lines to a rider
    flags: np.ndarray  # for `list_flagged`
    listed: np.ndarray  # (N,) vehicles
    battery_kwh: np.ndarray  # (N,)
    posts_seen: np.ndarray  # (N,) POST_SEEN


@inlined
def observed_free(vehicles: Vehicles, vehicle: int) -> Free:
    loc, time_s, energy_kwh, _ = vehicles
    return Free(loc[vehicle, 0], loc[vehicle, 1], time_s[vehicle], energy_kwh[vehicle])


@inlined
def read_row(rows: Rows, row: int, request: Record) -> bool:
    """Copy a row into a record. Returns whether it holds a request."""
    time_s, origin, destination, km = rows
    request["time_s"], request["distance_km"] = time_s[row], km[row]
    request["origin_x_km"], request["origin_y_km"] = origin[row, 0], origin[row, 1]
    request["destination_x_km"] = destination[row, 0]
    request["destination_y_km"] = destination[row, 1]
    return km[row] >= 0.0 and abs(time_s[row]) < np.inf


@inlined
def reserve_after_km(world: World, sites: np.ndarray, request: Record) -> float:
    x_km, y_km = request["destination_x_km"], request["destination_y_km"]
    return closest_post(world.rules[0], world.near_sites, sites, x_km, y_km)[1]


@inlined
def plan_pickup(
    world: World, vehicles: Vehicles, vehicle: int, request: Record, reserve_km: float
) -> tuple[float, bool]:
    """When the vehicle would pick the rider up, and whether it has the energy to."""
    rules, free = world.rules[0], observed_free(vehicles, vehicle)
    km = km_to_rider(rules, free.x_km, free.y_km, request)
    needed_km = km + request["distance_km"] + reserve_km
    return arrival_s(rules, free.time_s, km), can_spare(
        world.specs[vehicle], free.energy_kwh, needed_km
    )


@inlined
def list_nearby(scratch: Scratch, vehicles: Vehicles, request: Record, reach: float) -> int:
    """List the vehicles within a squared straight line of the rider, and count them."""
    loc, x_km, y_km = vehicles[0], request["origin_x_km"], request["origin_y_km"]
    for vehicle in range(len(loc)):
        square = (loc[vehicle, 0] - x_km) ** 2 + (loc[vehicle, 1] - y_km) ** 2
        scratch.squares[vehicle], scratch.flags[vehicle] = square, square <= reach
    return list_flagged(scratch.flags, scratch.listed)


@inlined
def square_reach(rules: Record, now_s: float, limit_s: float) -> float:
    return ((odometer_km(rules, limit_s + 1e-5) - odometer_km(rules, now_s)) + 1e-6) ** 2
