"""Reads out what vehicles that hold stops are doing, and what their stops have yet to book."""

import math

import numpy as np

from openhail_core.compiling import entry, inlined, kernel
from openhail_core.engine.model import accounts, stops
from openhail_core.engine.model.accounts import Labels
from openhail_core.engine.model.codes import is_driving_to_location
from openhail_core.engine.model.pricing import driving_cost
from openhail_core.engine.model.vehicles import Free, activity_of, wanted_s
from openhail_core.engine.state.buffer import ObservationBuffer, put_point, raise_to
from openhail_core.engine.state.derived import State, Tours
from openhail_core.engine.support.rows import TourRow, VehicleRow
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.seam import Travel
from openhail_core.engine.travel.terms import Place
from openhail_core.engine.world import World
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.schema import codes
from openhail_core.schema.codes import NONE
from openhail_core.schema.records import ALONE

# As the time until which an activity holds: the vehicle is under way, so look again at every step.
_UNDER_WAY = -2.0


@inlined
def activity_now(
    tours: Tours, travel: Travel, rides: np.ndarray, vehicle: int, car: VehicleRow, now_s: float
) -> tuple[int, float, int]:
    """Like that of model/rides.py. The request is that of the next stop."""
    tour = tours.tours[vehicle]
    if seam.edge_end_s(travel, car) > now_s + INSTANT_S:
        return codes.IS_MOVING, _UNDER_WAY, NONE
    if tour["count"]:
        request = as_int(tours.stops[vehicle, 0]["request"])
        return stops.activity_with(as_int(tour["load"])), _UNDER_WAY, request
    if tour["start_s"] > now_s + INSTANT_S:  # Its last rider cancelled while it was on an edge.
        return codes.IS_PICKING_UP, _UNDER_WAY, NONE
    return (
        activity_of(car["job"]),
        _UNDER_WAY if is_driving_to_location(car["job"]) else math.inf,
        NONE,
    )


@inlined
def _position(
    travel: Travel, car: VehicleRow, tour: TourRow, now_s: float, turn: Place
) -> tuple[float, float]:
    if seam.edge_end_s(travel, car) > now_s:
        return seam.position_on_edge(travel, car, now_s, turn)
    return seam.position_on_edge(travel, tour, now_s, turn)


@kernel
def observe_stops(world: World, state: State, buffer: ObservationBuffer, changed: int) -> None:
    """Write the fields that stops add. Call it before `stale_s` is brought up to date."""
    travel, parameters, at, now_s = (
        world.travel,
        world.parameters[0],
        buffer.offsets[0],
        state.tally[0]["now_s"],
    )
    floats, integers, new = buffer.floats, buffer.integers, state.tours.new_stops
    for row in range(len(state.slots)):
        new[0]["latest_s"] = new[1]["latest_s"] = math.inf
        for end in range(2 if row < state.tally[0]["waiting"] else 0):
            index = state.slots[row]
            stops.write_stop(world, state.requests[index], index, 1 - 2 * end, new[end])
        floats[at["request.latest_pickup"] + row] = _promise_s(new[0]["latest_s"])
        floats[at["request.latest_drop_off"] + row] = _promise_s(new[1]["latest_s"])

    nowhere, most = (
        Place(parameters["middle_x_km"], parameters["middle_y_km"], NONE),
        state.tours.stops.shape[1],
    )
    for position in range(changed):
        vehicle = as_int(buffer.changed[position])
        car, tour = state.fleet[vehicle], state.tours.tours[vehicle]
        turn = stops.turn_of(world, vehicle, car, tour, now_s)
        put_point(
            floats, at["V.position"], vehicle, _position(travel, car, tour, now_s, turn.place)
        )
        put_point(floats, at["V.turn_loc"], vehicle, (turn.place.x_km, turn.place.y_km))
        floats[at["V.turn_time"] + vehicle] = turn.time_s
        floats[at["V.turn_Q"] + vehicle] = turn.energy_kwh
        if state.stale_s[vehicle] != -math.inf:
            continue
        integers[at["V.load"] + vehicle] = tour["load"]
        if at["V.traffic"] != NONE:
            floats[at["V.traffic"] + vehicle] = 1.0 + tour["slowdown"]
        if at["V.turn_node"] != NONE:
            integers[at["V.turn_node"] + vehicle] = turn.place.node
        # The columns beyond the stops that were last shown are empty already.
        shown = integers[at["V.stop_count"] + vehicle]
        integers[at["V.stop_count"] + vehicle] = tour["count"]
        for column in range(max(shown, tour["count"])):
            stop, cell = state.tours.stops[vehicle, column], vehicle * most + column
            is_used = column < tour["count"]
            place = seam.place_of(travel, stop) if is_used else nowhere
            put_point(floats, at["stops.loc"], cell, (place.x_km, place.y_km))
            floats[at["stops.time"] + cell] = stop["arrive_s"] if is_used else -1.0
            floats[at["stops.latest"] + cell] = _promise_s(stop["latest_s"]) if is_used else -1.0
            integers[at["stops.request"] + cell] = stop["request"] if is_used else NONE
            integers[at["stops.change"] + cell] = stop["change"] if is_used else 0
            if at["stops.earliest"] != NONE:
                is_booked = is_used and stop["earliest_s"] > 0.0
                floats[at["stops.earliest"] + cell] = stop["earliest_s"] if is_booked else -1.0
            if at["stops.discount"] != NONE:
                is_due = is_used and state.riders[stop["request"]]["status"] == ALONE
                fare = state.rides[stop["request"]]["fare"] if is_due else 0.0
                floats[at["stops.discount"] + cell] = parameters["pooling_discount"] * fare
            if at["stops.node"] != NONE:
                integers[at["stops.node"] + cell] = place.node
    raise_to(floats[at["V.turn_time"] : at["V.turn_time"] + len(state.fleet)], now_s)


@inlined
def _promise_s(latest_s: float) -> float:
    return latest_s if latest_s < math.inf else -1.0


@entry
def locate_vehicles(
    world: World, fleet: np.ndarray, tours: Tours, rides: np.ndarray, now_s: float, out: np.ndarray
) -> None:
    for vehicle in range(len(fleet)):
        car, tour, seen = fleet[vehicle], tours.tours[vehicle], out[vehicle]
        turn = stops.turn_of(world, vehicle, car, tour, now_s)
        seen["x_km"], seen["y_km"] = _position(world.travel, car, tour, now_s, turn.place)
        seen["energy_kwh"], seen["load"] = turn.energy_kwh, tour["load"]
        seen["activity"], _, seen["request"] = activity_now(
            tours, world.travel, rides, vehicle, car, now_s
        )


@entry
def settle_tours(
    world: World,
    fleet: np.ndarray,
    tours: Tours,
    requests: np.ndarray,
    totals: np.ndarray,
    log: np.ndarray,
) -> int:
    """Add the planned stops to a copy of the tally, but only the time that has passed.

    Logs the planned stretches, and counts them.
    """
    travel, parameters, tally, logged = world.travel, world.parameters[0], totals[0], as_int(0)
    now_s = tally["now_s"]
    for vehicle in range(len(fleet)):
        car, tour = fleet[vehicle], tours.tours[vehicle]
        load = as_int(tour["load"])
        # Boarding, and an edge that the vehicle had to finish, were booked ahead.
        booked_from_s = max(now_s, min(seam.edge_end_s(travel, car), tour["start_s"]))
        if tour["count"] or tour["start_s"] > booked_from_s:
            tally["activity_s"][stops.activity_with(load)] += booked_from_s - tour["start_s"]
        start = Free(seam.place_of(travel, tour), tour["start_s"], tour["energy_kwh"])
        for position in range(tour["count"]):
            stop = tours.stops[vehicle, position]
            km, request = stop["leg_km"], as_int(stop["request"])
            energy_kwh = max(start.energy_kwh - km * world.specs[vehicle]["kwh_per_km"], 0.0)
            if position == tour["count"] - 1:
                energy_kwh = car["energy_kwh"]
            end = Free(seam.place_of(travel, stop), stop["arrive_s"], energy_kwh)
            accounts.count_leg(tally, load, km, start.energy_kwh - energy_kwh)
            labels = Labels(vehicle, stops.activity_with(load), NONE, request, load)
            cost = driving_cost(parameters, km)
            logged = stops.log_leg(log, logged, labels, stop, (start, end), km, cost)
            load += stop["change"]
            start = Free(end.place, stops.leaves_s(parameters, stop), energy_kwh)
            labels = Labels(vehicle, codes.IS_CARRYING, NONE, request, load)
            logged = accounts.log_stretch(log, logged, labels, end, start, 0.0, 0.0)
            if stop["change"] > 0:
                wait_s = stop["arrive_s"] - wanted_s(requests[request])
                tally["max_wait_s"] = max(tally["max_wait_s"], wait_s)
    return logged
