"""Reads out of an episode what its jobs under way have not booked yet. Changes nothing."""

import numpy as np

from openhail_core.compiling import entry, inlined
from openhail_core.engine.accounts import book_job, log_job
from openhail_core.engine.jobs import free_now
from openhail_core.engine.rides import activity_now, current_ride
from openhail_core.engine.state import State
from openhail_core.engine.travel import odometer_km
from openhail_core.engine.vehicle import driven_km, is_driving_to_location
from openhail_core.engine.world import Record, World
from openhail_core.env import codes
from openhail_core.env.codes import NONE

# Where a vehicle really is, which during a ride is not what the observation shows.
SIGHTING = np.dtype(
    [(name, "f8") for name in ("x_km", "y_km", "energy_kwh")]
    + [(name, "i4") for name in ("activity", "request")]
)


@entry
def settle_copy(world: World, state: State, totals: np.ndarray, log: np.ndarray) -> int:
    """Bring `totals`, a copy of the tally, up to now. Logs the open stretches and counts them."""
    rules, tally, now_s, logged = world.rules[0], totals[0], totals[0]["now_s"], 0
    for vehicle in range(len(state.fleet)):
        car, free = state.fleet[vehicle], free_now(world, state, vehicle)
        km = driven_km(rules, car, now_s) if is_driving_to_location(car["job"]) else 0.0
        book_job(rules, tally, world.specs[vehicle], car, km, free)
        logged = log_job(log, logged, vehicle, car, free)
        # Rides were booked whole; take back the time that has not passed.
        request = car["last_ride"] if car["start_s"] > now_s else NONE
        while request != NONE and state.rides[request]["drop_off_s"] > now_s:
            ride = state.rides[request]
            start_s = _ride_start(state, car, ride)[2]
            pickup_s = max(ride["pickup_s"], now_s)
            tally["activity_s"][codes.IS_CARRYING] -= ride["drop_off_s"] - pickup_s
            tally["activity_s"][codes.IS_PICKING_UP] -= pickup_s - max(start_s, now_s)
            request = ride["previous"]
    return logged


@inlined
def _ride_start(state: State, car: Record, ride: Record) -> tuple[float, float, float]:
    if ride["previous"] == NONE:
        return car["rides_from_x_km"], car["rides_from_y_km"], car["rides_from_s"]
    before = state.requests[ride["previous"]]
    drop_off_s = state.rides[ride["previous"]]["drop_off_s"]
    return before["destination_x_km"], before["destination_y_km"], drop_off_s


@entry
def sight_vehicles(world: World, state: State, out: np.ndarray) -> None:
    rules, now_s = world.rules[0], state.tally[0]["now_s"]
    now_km = odometer_km(rules, now_s)
    for vehicle in range(len(state.fleet)):
        car, seen = state.fleet[vehicle], out[vehicle]
        seen["x_km"], seen["y_km"], _, seen["energy_kwh"] = free_now(world, state, vehicle)
        seen["activity"], until_s = activity_now(state, car, now_s)
        seen["request"] = current_ride(state, car, now_s)
        if seen["request"] == NONE:
            continue
        ride, request = state.rides[seen["request"]], state.requests[seen["request"]]
        x_km, y_km, from_s = _ride_start(state, car, ride)
        to_x_km, to_y_km = request["origin_x_km"], request["origin_y_km"]
        if seen["activity"] == codes.IS_CARRYING:
            x_km, y_km, from_s = to_x_km, to_y_km, ride["pickup_s"]
            to_x_km, to_y_km = request["destination_x_km"], request["destination_y_km"]
        from_km = odometer_km(rules, from_s)
        share = max(now_km - from_km, 0.0) / max(odometer_km(rules, until_s) - from_km, 1e-12)
        seen["x_km"], seen["y_km"] = (
            x_km + share * (to_x_km - x_km),
            y_km + share * (to_y_km - y_km),
        )
        still_km = odometer_km(rules, car["start_s"]) - now_km
        seen["energy_kwh"] += still_km * world.specs[vehicle]["kwh_per_km"]
