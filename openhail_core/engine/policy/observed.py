"""Reads vehicles and requests from an observation, whoever made it."""

from typing import NamedTuple

import numpy as np

from openhail_core.compiling import inlined
from openhail_core.engine.model.vehicles import Free
from openhail_core.engine.support.flag_scan import list_flagged
from openhail_core.engine.support.rows import RequestRow
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.nearby import closest_post
from openhail_core.engine.travel.seam import Travel
from openhail_core.engine.travel.terms import Place
from openhail_core.engine.world import World
from openhail_core.schema.records import record

# Plain tuples, which Numba takes from Python faster than named ones.
# V.loc, V.node (empty on the plane), V.time, V.Q and V.type.
Vehicles = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]
# request.time, request.orig, request.dest and request.distance_km.
Rows = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

# The closest post from where a vehicle last was. Most low vehicles stand still, step after step.
POST_SEEN = record(f8="x_km y_km km", i8="site")


class Scratch(NamedTuple):
    locations: np.ndarray  # (D,) LOCATION, with the observation's capacities
    location_columns: (
        np.ndarray
    )  # (5, D) their x, y, node and reserve again, and room for distances
    requests: np.ndarray  # (M,) REQUEST
    flags: np.ndarray  # for `list_flagged`
    listed: np.ndarray  # (N,) vehicles
    battery_kwh: np.ndarray  # (N,)
    posts_seen: np.ndarray  # (N,) POST_SEEN


@inlined
def observed_free(travel: Travel, vehicles: Vehicles, vehicle: int) -> Free:
    loc, nodes, time_s, energy_kwh, _ = vehicles
    return Free(seam.place_at(travel, loc, nodes, vehicle), time_s[vehicle], energy_kwh[vehicle])


@inlined
def read_row(travel: Travel, rows: Rows, row: int, request: RequestRow) -> bool:
    """Copy a row into a record. Returns whether it holds a request."""
    time_s, origin, destination, km = rows
    if not (km[row] >= 0.0 and abs(time_s[row]) < np.inf):
        return False
    request["time_s"], request["distance_km"] = time_s[row], km[row]
    request["origin_x_km"], request["origin_y_km"] = origin[row, 0], origin[row, 1]
    request["destination_x_km"] = destination[row, 0]
    request["destination_y_km"] = destination[row, 1]
    seam.snap_request(travel, request)
    return True


@inlined
def reserve_after_km(world: World, locations: np.ndarray, request: RequestRow) -> float:
    end = seam.destination_of(world.travel, request)
    return closest_post(world.travel, world.near_sites, locations, end)[1]


@inlined
def list_nearby(
    travel: Travel,
    vehicles: Vehicles,
    origin: Place,
    widest: float,
    flags: np.ndarray,
    listed: np.ndarray,
) -> int:
    """List the vehicles whose gap to the rider is at most `widest`, and count them."""
    seam.flag_within(travel, vehicles[0], vehicles[1], origin, origin, widest, flags)
    return list_flagged(flags, listed)
