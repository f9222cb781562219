"""Rebuilds from an observation as much of a state with stops as orders depend on.

Masks and controllers then run the engine's own rules on it, and so cannot disagree with the engine.
The request in row r has the index r. A party that a vehicle holds has the one that follows the rows
by the place of its drop-off among all vehicles' stops, and `tours.ids` has its id.
"""

import math

import numpy as np

from openhail_core.compiling import entry, inlined
from openhail_core.engine.index import scan
from openhail_core.engine.index.update import watch
from openhail_core.engine.model import stops
from openhail_core.engine.model.pricing import fare
from openhail_core.engine.model.requests import open_ride
from openhail_core.engine.model.vehicles import Free
from openhail_core.engine.state.buffer import ObservationBuffer
from openhail_core.engine.state.derived import State
from openhail_core.engine.support import work_lists
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.support.work_lists import DROPPED
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.seam import Travel
from openhail_core.engine.travel.terms import Place
from openhail_core.engine.world import World
from openhail_core.schema import codes
from openhail_core.schema.codes import NONE
from openhail_core.schema.records import ALONE, SHARED


@entry
def reconstruct(world: World, state: State, buffer: ObservationBuffer) -> None:
    """The locations' capacities are the caller's to set. Any numbers at all are safe."""
    travel, tally, at = world.travel, state.tally[0], buffer.offsets[0]
    floats, integers = buffer.floats, buffer.integers
    now_s, tally["issued"] = read_instant(world, state, buffer), len(state.requests)
    for location in state.locations:
        location["first"], location["last"], location["unsettled"] = NONE, NONE, False
    for row in range(tally["waiting"]):
        request = state.requests[row]
        wanted_s = _shown(floats, at["request.wanted_time"], row, request["time_s"])
        request["early_s"] = wanted_s - request["time_s"]
        # The observation does not say who has booked, but only they want a later time.
        state.riders[row]["booked"] = request["early_s"] > 0.0
        state.tours.ids[row] = integers[at["request.id"] + row]

    most, low_soc = state.tours.stops.shape[1], state.control[0]["autopilot"]["watch_soc"]
    for vehicle in range(len(state.fleet)):
        car, tour, links = state.fleet[vehicle], state.tours.tours[vehicle], state.links[vehicle]
        job, target = integers[at["V.type"] + vehicle], integers[at["V.target_charger"] + vehicle]
        car["job"], car["target"] = job, min(max(target, NONE), len(state.locations) - 1)
        car["start_s"] = max(floats[at["V.time"] + vehicle], now_s)
        car["energy_kwh"], car["end_kwh"] = (
            floats[at["V.Q"] + vehicle],
            floats[at["V.q_dest"] + vehicle],
        )
        place = read_place(travel, buffer, at["V.loc"], at["V.node"], vehicle)
        seam.put_place(travel, car, place)
        seam.set_out(travel, car, place, 0.0)
        links["ahead"], links["behind"], links["dirty"], links["watched"] = NONE, NONE, False, False
        if job == codes.DROPPED_OFF:
            work_lists.append(state.lists, DROPPED, vehicle)
        if car["energy_kwh"] <= low_soc * world.specs[vehicle]["battery_kwh"]:
            watch(state.lists, state.links, vehicle)

        place = read_place(travel, buffer, at["V.turn_loc"], at["V.turn_node"], vehicle)
        turn = Free(
            place, max(floats[at["V.turn_time"] + vehicle], now_s), floats[at["V.turn_Q"] + vehicle]
        )
        count = as_int(min(max(integers[at["V.stop_count"] + vehicle], 0), most))
        tour["count"], tour["load"] = count, integers[at["V.load"] + vehicle]
        tour["start_s"], tour["energy_kwh"] = turn.time_s, turn.energy_kwh
        seam.put_place(travel, tour, place)
        seam.set_out(travel, tour, place, 0.0)
        chance = stops.first_chance(world, vehicle, car, tour, now_s)
        scan.enter(state.index, vehicle, car["job"], chance)
        tour["slowdown"] = _shown(floats, at["V.traffic"], vehicle, 1.0) - 1.0
        planned, time_s = state.tours.stops[vehicle], turn.time_s
        for column in range(count):
            stop, cell, start = planned[column], vehicle * most + column, place
            place = read_place(travel, buffer, at["stops.loc"], at["stops.node"], cell)
            seam.put_place(travel, stop, place)
            stop["leg_km"], stop["leg_effort"] = seam.drive(travel, start, place)
            latest_s = floats[at["stops.latest"] + cell]
            stop["earliest_s"] = max(_shown(floats, at["stops.earliest"], cell, 0.0), 0.0)
            stop["idle_s"] = 0.0
            if stop["earliest_s"]:
                stops.time_stop(travel, stop, time_s, 0.0 if column else tour["slowdown"])
            stop["arrive_s"] = floats[at["stops.time"] + cell]
            stop["latest_s"] = latest_s if latest_s >= 0.0 else math.inf
            stop["change"] = integers[at["stops.change"] + cell]
            time_s = stops.leaves_s(world.parameters[0], stop)
        _rebuild_parties(world, state, buffer, vehicle)
        stops.measure_slack(travel, world.parameters[0], tour, planned)


@inlined
def read_instant(world: World, state: State, buffer: ObservationBuffer) -> float:
    """Take over the requests on show and the time, which it returns, and empty the work lists."""
    tally, at, floats = state.tally[0], buffer.offsets[0], buffer.floats
    tally["now_s"], tally["waiting"] = floats[at["time"]], 0
    for which in range(len(state.lists)):
        work_lists.clear(state.lists, which)
    for row in range(len(state.slots)):
        request = state.requests[row]
        request["time_s"] = floats[at["request.time"] + row]
        request["distance_km"] = floats[at["request.distance_km"] + row]
        if not request["distance_km"] >= 0.0:
            break
        request["origin_x_km"], request["origin_y_km"] = _point(floats, at["request.orig"], row)
        end_km = _point(floats, at["request.dest"], row)
        request["destination_x_km"], request["destination_y_km"] = end_km
        seam.snap_request(world.travel, request)
        if at["request.party"] != NONE:
            state.riders[row]["party"] = max(buffer.integers[at["request.party"] + row], 1)
        factor = _shown(floats, at["request.fare_factor"], row, 1.0)
        open_ride(state.rides[row], factor * fare(world.parameters[0], request))
        state.slots[row], tally["waiting"] = row, row + 1
    return tally["now_s"]


@inlined
def _rebuild_parties(world: World, state: State, buffer: ObservationBuffer, vehicle: int) -> None:
    """Those who wait get their whole request, so that they can be re-assigned."""
    parameters, at, ids = world.parameters[0], buffer.offsets[0], state.tours.ids
    planned, count = state.tours.stops[vehicle], state.tours.tours[vehicle]["count"]
    first_cell = vehicle * len(planned)
    for column in range(len(planned) - 1, -1, -1):
        stop, cell = planned[column], first_cell + column
        index = len(state.slots) + cell
        ids[index] = NONE
        if column >= count:
            continue
        rider_id = buffer.integers[at["stops.request"] + cell]
        for later in range(column + 1, count if stop["change"] > 0 else 0):
            if ids[planned[later]["request"]] == rider_id:
                index = as_int(planned[later]["request"])
        request, ride, rider = state.requests[index], state.rides[index], state.riders[index]
        stop["request"], ids[index], ride["vehicle"] = index, rider_id, vehicle
        if index == len(state.slots) + cell:
            discount = _shown(buffer.floats, at["stops.discount"], cell, 0.0)
            ride["fare"] = discount / parameters["pooling_discount"] if discount else 0.0
            rider["party"], rider["status"] = max(-stop["change"], 1), ALONE if discount else SHARED
            ride["pickup_s"] = ride["drop_off_s"] = stop["arrive_s"]
            request["destination_x_km"], request["destination_y_km"] = stop["x_km"], stop["y_km"]
            continue
        ride["pickup_s"] = stop["arrive_s"]
        if parameters["reassign"]:
            wanted_s = stop["earliest_s"] or stop["latest_s"] - parameters["max_wait_s"]
            request["early_s"] = 1.0 if stop["earliest_s"] else 0.0
            request["time_s"], request["distance_km"] = wanted_s - request["early_s"], math.nan
            request["origin_x_km"], request["origin_y_km"] = stop["x_km"], stop["y_km"]
            seam.snap_request(world.travel, request)


@inlined
def _shown(floats: np.ndarray, offset: int, index: int, otherwise: float) -> float:
    return otherwise if offset == NONE else floats[offset + index]


@inlined
def _point(floats: np.ndarray, offset: int, index: int) -> tuple[float, float]:
    return floats[offset + 2 * index], floats[offset + 2 * index + 1]


@inlined
def read_place(
    travel: Travel, buffer: ObservationBuffer, points: int, nodes: int, index: int
) -> Place:
    x_km, y_km = _point(buffer.floats, points, index)
    return seam.observed_place(
        travel, x_km, y_km, buffer.integers[max(nodes, 0) + index * (nodes >= 0)]
    )
