"""What listing candidates needs beside the engine's world and state."""

from typing import NamedTuple

import numpy as np

from openhail_core.compiling import inlined
from openhail_core.engine.state.stored import VEHICLE
from openhail_core.engine.travel.terms import Place
from openhail_core.scenario.locating import ZoneMap, zone_at
from openhail_core.schema.records import record

# The place at which a vehicle's zone was last looked up. Most have not moved since.
ZONE_SEEN = record(f8="x_km y_km", i8="zone")
# The vehicles that have a location as their target, and those of them that want a post there.
SITE = record(i8="zone bound claims")


class Workspace(NamedTuple):
    zones: ZoneMap
    sites: np.ndarray  # (D,) SITE
    zones_seen: np.ndarray  # (N,) ZONE_SEEN
    listed: np.ndarray  # (N,) the vehicles or codes of the candidates last described
    car: np.ndarray  # (1,) VEHICLE, on which a charge is tried out
    # These come from the observation, and are empty where the state is the episode's own.
    activities: np.ndarray  # (N,)
    request_ids: np.ndarray  # (M,)


def new_workspace(zones: ZoneMap, location_zones: np.ndarray, vehicles: int) -> Workspace:
    sites, seen = np.zeros(len(location_zones), SITE), np.zeros(vehicles, ZONE_SEEN)
    sites["zone"], seen["x_km"] = location_zones, np.nan
    listed, nothing = np.empty(max(vehicles, 2 * len(sites) + 1), np.int32), np.empty(0, np.int32)
    return Workspace(zones, sites, seen, listed, np.zeros(1, VEHICLE), nothing, nothing)


@inlined
def zone_of_vehicle(space: Workspace, vehicle: int, place: Place) -> int:
    seen = space.zones_seen[vehicle]
    if seen["x_km"] != place.x_km or seen["y_km"] != place.y_km:
        seen["x_km"], seen["y_km"] = place.x_km, place.y_km
        seen["zone"] = zone_at(space.zones, place.x_km, place.y_km)
    return seen["zone"]
