"""Where each vehicle really is, which during a ride is not what the observation shows."""

import numpy as np

from openhail_core.compiling import entry, inlined
from openhail_core.engine.model.rides import activity_now
from openhail_core.engine.model.vehicles import free_state
from openhail_core.engine.output import stops
from openhail_core.engine.state.derived import State
from openhail_core.engine.support.rows import VehicleRow
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.seam import Travel
from openhail_core.engine.travel.terms import Place
from openhail_core.engine.world import World
from openhail_core.schema import codes
from openhail_core.schema.codes import NONE
from openhail_core.schema.records import Scene, record

POSITION = record(f8="x_km y_km energy_kwh", i4="activity request load")


@entry
def locate_vehicles(
    world: World,
    fleet: np.ndarray,
    requests: np.ndarray,
    rides: np.ndarray,
    now_s: float,
    out: np.ndarray,
) -> None:
    travel = world.travel
    for vehicle in range(len(fleet)):
        car, seen = fleet[vehicle], out[vehicle]
        free = free_state(world, vehicle, car, now_s)
        seen["x_km"], seen["y_km"] = seam.position_on_edge(travel, car, now_s, free.place)
        seen["activity"], until_s, seen["request"] = activity_now(travel, rides, car, now_s)

        # The free energy is that after the last ride, so add what the rides have yet to take.
        left_km, index = (
            0.0,
            car["last_ride"] if until_s < car["start_s"] or seen["request"] != NONE else NONE,
        )
        while index != NONE:
            request, ride = requests[index], rides[index]
            start, start_s = _ride_start(travel, requests, rides, car, index)
            end, trip = seam.origin_of(travel, request), seam.trip_of(travel, request)
            way = seam.drive(travel, start, end)
            left_km += way.km + trip.km
            if index == seen["request"]:
                if seen["activity"] == codes.IS_CARRYING:
                    left_km -= way.km
                    start, start_s = end, ride["pickup_s"]
                    end, way = seam.destination_of(travel, request), trip
                effort = max(seam.effort_between(travel, start_s, now_s), 0.0)
                seen["x_km"], seen["y_km"], km = seam.position_on_way(
                    travel, start, end, way, effort
                )
                left_km -= km
                break
            index = as_int(ride["previous"])
        seen["energy_kwh"] = free.energy_kwh + left_km * world.specs[vehicle]["kwh_per_km"]


@inlined
def _ride_start(
    travel: Travel, requests: np.ndarray, rides: np.ndarray, car: VehicleRow, index: int
) -> tuple[Place, float]:
    previous = rides[index]["previous"]
    if previous == NONE:
        return seam.snap(travel, car["rides_from_x_km"], car["rides_from_y_km"]), car[
            "rides_from_s"
        ]
    return seam.destination_of(travel, requests[previous]), rides[previous]["drop_off_s"]


def read_scene(world: World, state: State) -> Scene:
    seen, now_s = np.empty(len(state.fleet), POSITION), float(state.tally[0]["now_s"])
    if state.tours:
        stops.locate_vehicles(world, state.fleet, state.tours, state.rides, now_s, seen)
    else:
        locate_vehicles(world, state.fleet, state.requests, state.rides, now_s, seen)
        parties = state.riders["party"][seen["request"]] if len(state.riders) else 1
        seen["load"] = parties * (seen["activity"] == codes.IS_CARRYING)
    return Scene(
        time_s=now_s,
        position_km=np.column_stack([seen["x_km"], seen["y_km"]]),
        energy_kwh=seen["energy_kwh"].copy(),
        activity=seen["activity"].copy(),
        request=seen["request"].copy(),
        load=seen["load"].copy(),
    )
