"""What the engine's own `reconstruct` leaves out, above all a state without stops."""

import math

import numpy as np

from openhail_core.compiling import entry
from openhail_core.engine.model.codes import has_end, is_driving_to_location
from openhail_core.engine.model.stops import leaves_s
from openhail_core.engine.policy.reconstruction import read_instant, read_place
from openhail_core.engine.state.buffer import ObservationBuffer
from openhail_core.engine.state.derived import State
from openhail_core.engine.travel import seam
from openhail_core.engine.world import World
from openhail_core.schema.codes import NONE

_SAME_EFFORT = 1e-6


@entry
def rebuild(world: World, state: State, buffer: ObservationBuffer) -> None:
    """Fill the stored part, for `begin`. Each job starts anew where the vehicle is next free."""
    travel, at, floats, integers = world.travel, buffer.offsets[0], buffer.floats, buffer.integers
    now_s = read_instant(world, state, buffer)
    for site in state.locations:
        site["occupancy"], site["queue"], site["load_kw"], site["unsettled"] = 0, 0, 0.0, False
    # Any row serves as the ride of a busy vehicle, since `activities` say what it is doing.
    state.rides[0]["previous"] = NONE
    for vehicle in range(len(state.fleet)):
        car, links = state.fleet[vehicle], state.links[vehicle]
        car["job"] = integers[at["V.type"] + vehicle]
        car["target"] = integers[at["V.target_charger"] + vehicle]
        car["start_s"] = max(floats[at["V.time"] + vehicle], now_s)
        car["end_s"] = floats[at["V.t_dest"] + vehicle] if has_end(car["job"]) else now_s
        car["energy_kwh"] = floats[at["V.Q"] + vehicle]
        car["end_kwh"], car["last_ride"] = floats[at["V.q_dest"] + vehicle], 0
        place = end = read_place(travel, buffer, at["V.loc"], at["V.node"], vehicle)
        if is_driving_to_location(car["job"]):
            end = seam.place_of(travel, state.locations[car["target"]])
        seam.put_place(travel, car, place)
        seam.set_out(travel, car, end, seam.distance_km(travel, place, end))
        links["ahead"], links["behind"], links["dirty"], links["watched"] = NONE, NONE, False, False


@entry
def recover_trips(world: World, state: State) -> None:
    """Without pooling a held trip may have a recorded length, which only its times show.

    That is so only on the plane, where an effort is a length.
    """
    for vehicle in range(len(state.fleet)):
        planned = state.tours.stops[vehicle]
        for position in range(1, state.tours.tours[vehicle]["count"]):
            stop, from_s = planned[position], leaves_s(world.parameters[0], planned[position - 1])
            km = seam.effort_between(world.travel, from_s, stop["arrive_s"])
            if stop["change"] < 0 and abs(km - stop["leg_effort"]) > _SAME_EFFORT:
                stop["leg_km"] = stop["leg_effort"] = km
                state.requests[stop["request"]]["distance_km"] = km


@entry
def is_sound(floats: np.ndarray, jobs: np.ndarray, targets: np.ndarray, locations: int) -> bool:
    """Whether an observation's numbers are finite, and each job has the target that it needs."""
    sound = True
    for value in floats:
        sound &= abs(value) < math.inf
    for vehicle in range(len(jobs)):
        lowest = 0 if 0 < jobs[vehicle] < 10 else NONE
        sound &= lowest <= targets[vehicle] < locations
    return sound
