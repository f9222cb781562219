"""Keeps the observation up to date, rewriting only the vehicles that can have changed.

It reads the episode and changes nothing in it.
"""

import math

import numpy as np

from openhail_core.compiling import inlined, kernel, specialised
from openhail_core.engine.model import rides
from openhail_core.engine.model.codes import has_end, is_driving_to_location
from openhail_core.engine.model.market import quarter_of
from openhail_core.engine.model.vehicles import free_state, wanted_s
from openhail_core.engine.output import stops
from openhail_core.engine.state.buffer import ObservationBuffer, put_point, raise_to
from openhail_core.engine.state.derived import State, Tours
from openhail_core.engine.support.flag_scan import list_flagged
from openhail_core.engine.support.rows import ParameterRow, VehicleRow
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.support.schedules import value_in_force
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.seam import Travel
from openhail_core.engine.world import World
from openhail_core.scenario.clock import HOUR_S, INSTANT_S
from openhail_core.schema import codes
from openhail_core.schema.codes import NONE

# A `stale_s` that is always due, for a vehicle of which only position and energy change.
_ONLY_PROGRESS = -1.0


@inlined
def _single_activity(
    tours: None, travel: Travel, ride_rows: np.ndarray, vehicle: int, car: VehicleRow, now_s: float
) -> tuple[int, float, int]:
    return rides.activity_now(travel, ride_rows, car, now_s)


@inlined
def _write_stops(
    tours: Tours, world: World, state: State, buffer: ObservationBuffer, changed: int
) -> None:
    stops.observe_stops(world, state, buffer, changed)


@inlined
def _no_stops(
    tours: None, world: World, state: State, buffer: ObservationBuffer, changed: int
) -> None:
    pass


activity_now = specialised(Tours, stops.activity_now, _single_activity)
_observe_stops = specialised(Tours, _write_stops, _no_stops)


@kernel
def list_changed(stale_s: np.ndarray, flags: np.ndarray, now_s: float, changed: np.ndarray) -> int:
    """List the vehicles that differ from their last observation, and count them."""
    for vehicle in range(len(stale_s)):
        flags[vehicle] = stale_s[vehicle] <= now_s + INSTANT_S
    return list_flagged(flags, changed)


@inlined
def observe_places(locations: np.ndarray, buffer: ObservationBuffer) -> None:
    """Write what `observe` leaves out, since it never changes."""
    for index in range(len(locations)):
        point_km = locations[index]["x_km"], locations[index]["y_km"]
        put_point(buffer.floats, buffer.offsets[0]["chargers.loc"], index, point_km)


@kernel
def observe(world: World, state: State, buffer: ObservationBuffer, changed: int) -> float:
    """Write the observation, given the number of changed vehicles. Returns the mean charge."""
    parameters, tally, at = world.parameters[0], state.tally[0], buffer.offsets[0]
    floats, integers, now_s, vehicles = (
        buffer.floats,
        buffer.integers,
        tally["now_s"],
        len(state.fleet),
    )
    floats[at["time"]], integers[at["epoch_type"]] = now_s, tally["epoch_type"]
    price = value_in_force(parameters["prices"], parameters["price_steps"], now_s)
    floats[at["cost_per_kwh"]] = price
    floats[at["speed_kmh"]] = seam.usual_km_per_s(world.travel, now_s) * HOUR_S

    for row in range(len(state.slots)):
        time_s, km = parameters["end_s"] + 1.0, -1.0
        origin = destination = (parameters["middle_x_km"], parameters["middle_y_km"])
        if row < tally["waiting"]:
            request = state.requests[state.slots[row]]
            time_s, km = request["time_s"], request["distance_km"]
            origin = (request["origin_x_km"], request["origin_y_km"])
            destination = (request["destination_x_km"], request["destination_y_km"])
        floats[at["request.time"] + row] = time_s
        put_point(floats, at["request.orig"], row, origin)
        put_point(floats, at["request.dest"], row, destination)
        floats[at["request.process_time"] + row] = floats[at["request.distance_km"] + row] = km

    for row in range(len(state.slots) if at["request.id"] != NONE else 0):
        index = state.slots[row] if row < tally["waiting"] else NONE
        integers[at["request.id"] + row] = index
        integers[at["request.party"] + row] = 0 if index == NONE else state.riders[index]["party"]
    if len(state.market.zones):
        _observe_market(parameters, state, buffer)
    _observe_stops(state.tours, world, state, buffer, changed)

    for index in range(len(state.locations)):
        location = state.locations[index]
        integers[at["chargers.capacity"] + index] = location["capacity"]
        integers[at["chargers.occupancy"] + index] = location["occupancy"]
        integers[at["chargers.queue"] + index] = location["queue"]

    for position in range(changed):
        vehicle = as_int(buffer.changed[position])
        car = state.fleet[vehicle]
        free = free_state(world, vehicle, car, now_s)
        put_point(floats, at["V.loc"], vehicle, (free.place.x_km, free.place.y_km))
        floats[at["V.Q"] + vehicle] = free.energy_kwh
        buffer.soc[vehicle] = free.energy_kwh / world.specs[vehicle]["battery_kwh"]
        if state.stale_s[vehicle] == _ONLY_PROGRESS:
            continue

        job, (activity, until_s, _) = (
            car["job"],
            activity_now(state.tours, world.travel, state.rides, vehicle, car, now_s),
        )
        is_under_way = until_s == math.inf and (
            job == codes.CHARGING or is_driving_to_location(job)
        )
        state.stale_s[vehicle] = _ONLY_PROGRESS if is_under_way else until_s
        if at["V.node"] != NONE:
            integers[at["V.node"] + vehicle] = free.place.node
        floats[at["V.time"] + vehicle] = free.time_s
        put_point(floats, at["V.dest"], vehicle, (car["to_x_km"], car["to_y_km"]))
        floats[at["V.t_dest"] + vehicle] = car["end_s"] if has_end(job) else now_s
        floats[at["V.q_dest"] + vehicle] = car["end_kwh"]
        never_s = parameters["end_s"] + 1.0
        floats[at["V.next_epoch"] + vehicle] = car["end_s"] if has_end(job) else never_s
        integers[at["V.type"] + vehicle], integers[at["V.activity"] + vehicle] = job, activity
        integers[at["V.used_charger"] + vehicle] = car["target"] if job == codes.CHARGING else NONE
        integers[at["V.target_charger"] + vehicle] = car["target"]

    raise_to(floats[at["V.time"] : at["V.time"] + vehicles], now_s)
    raise_to(floats[at["V.t_dest"] : at["V.t_dest"] + vehicles], now_s)
    return quick_sum(buffer.soc) / vehicles


@kernel
def _observe_market(parameters: ParameterRow, state: State, buffer: ObservationBuffer) -> None:
    (zones, _, booked), tally, at = state.market, state.tally[0], buffer.offsets[0]
    for zone in range(len(zones) if at["fare_factors"] != NONE else 0):
        buffer.floats[at["fare_factors"] + zone] = zones[zone]["fare_factor"]
    for row in range(len(state.slots)):
        factor, time_s = 0.0, parameters["end_s"] + 1.0
        if row < tally["waiting"]:
            index = state.slots[row]
            factor, time_s = state.riders[index]["fare_factor"], wanted_s(state.requests[index])
        if at["request.fare_factor"] != NONE:
            buffer.floats[at["request.fare_factor"] + row] = factor
        if at["request.wanted_time"] != NONE:
            buffer.floats[at["request.wanted_time"] + row] = time_s
    first, shown = quarter_of(parameters, tally["now_s"]), parameters["booked_quarters"]
    for ahead in range(shown):
        for zone in range(len(zones)):
            buffer.integers[at["bookings"] + zone * shown + ahead] = booked[first + ahead, zone]


@kernel
def quick_sum(values: np.ndarray) -> float:
    # Four running sums, so that an addition need not wait for the one before.
    a = b = c = d = 0.0
    for group in range(len(values) // 4):
        a, b = a + values[4 * group], b + values[4 * group + 1]
        c, d = c + values[4 * group + 2], d + values[4 * group + 3]
    for index in range(len(values) // 4 * 4, len(values)):
        a += values[index]
    return (a + b) + (c + d)
