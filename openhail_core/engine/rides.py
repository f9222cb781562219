"""Follows a vehicle through the rides that it has been given and not yet finished."""

import math

from openhail_core.compiling import inlined
from openhail_core.engine.state import State
from openhail_core.engine.vehicle import activity_of
from openhail_core.engine.world import Record
from openhail_core.env import codes
from openhail_core.env.codes import NONE
from openhail_core.scenario.clock import INSTANT_S


@inlined
def current_ride(state: State, car: Record, now_s: float) -> int:
    """The request that a vehicle is fetching or carrying now, or NONE."""
    if car["start_s"] <= now_s + INSTANT_S:
        return NONE
    ride = car["last_ride"]
    while True:
        previous = state.rides[ride]["previous"]
        if previous == NONE or state.rides[previous]["drop_off_s"] <= now_s + INSTANT_S:
            return ride
        ride = previous


@inlined
def activity_now(state: State, car: Record, now_s: float) -> tuple[int, float]:
    """What a vehicle is doing, and until when that holds if it is on a ride; else infinity."""
    request = current_ride(state, car, now_s)
    if request == NONE:
        return activity_of(car["job"]), math.inf
    ride = state.rides[request]
    if ride["pickup_s"] > now_s + INSTANT_S:
        return codes.IS_PICKING_UP, ride["pickup_s"]
    return codes.IS_CARRYING, ride["drop_off_s"]
