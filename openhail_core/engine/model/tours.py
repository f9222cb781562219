"""What happens on a vehicle's way from stop to stop: pickups, drop-offs and cancellations."""

import math

from openhail_core.compiling import inlined, kernel, specialised
from openhail_core.engine.model import ledger, stops
from openhail_core.engine.model.codes import is_driving_to_location, move_code
from openhail_core.engine.model.jobs import start_leg
from openhail_core.engine.model.requests import book_loss
from openhail_core.engine.model.stops import Draft
from openhail_core.engine.model.vehicles import ROUNDING_KWH, Free, job_start
from openhail_core.engine.state.derived import State, Tours
from openhail_core.engine.support.prefetch import prefetch_row
from openhail_core.engine.support.scalars import FALSE, as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.seam import Travel
from openhail_core.engine.world import World
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.schema import codes, records
from openhail_core.schema.ledger import FARE


@inlined
def _next_event_s(tours: Tours, vehicle: int) -> float:
    return tours.tours[vehicle]["next_event_s"]


@inlined
def _prefetch(tours: Tours, travel: Travel, vehicle: int) -> None:
    seam.prefetch_course(travel, tours.tours[vehicle])
    prefetch_row(tours.stops[vehicle], 0)


@inlined
def _handle_events(tours: Tours, world: World, state: State, vehicle: int) -> None:
    tour, until_s = tours.tours[vehicle], state.tally[0]["now_s"] + INSTANT_S
    while tour["next_event_s"] <= until_s:
        if tour["count"] and tours.stops[vehicle, 0]["arrive_s"] <= until_s:
            _make_stop(world, state, vehicle)
        else:
            _cancel_one(world, state, vehicle)
        stops.schedule_tour(
            tour, tours.stops[vehicle], state.requests, state.riders, world.parameters[0]
        )


@inlined
def _never_s(tours: None, vehicle: int) -> float:
    return math.inf


@inlined
def _nothing(tours: None, travel: Travel, vehicle: int) -> None:
    pass


@inlined
def _no_events(tours: None, world: World, state: State, vehicle: int) -> None:
    pass


# Each takes `state.tours` first, which is None in a scenario without stops.
next_event_s = specialised(Tours, _next_event_s, _never_s)
prefetch_tour = specialised(Tours, _prefetch, _nothing)
handle_events = specialised(Tours, _handle_events, _no_events)


@kernel
def _make_stop(world: World, state: State, vehicle: int) -> None:
    travel, tally, tour = world.travel, state.tally[0], state.tours.tours[vehicle]
    planned, place = state.tours.stops[vehicle], seam.end_of(travel, tour)
    stop, km = planned[0], tour["leg_km"]
    energy_kwh = max(tour["energy_kwh"] - km * world.specs[vehicle]["kwh_per_km"], 0.0)
    if tour["count"] == 1:
        energy_kwh = state.fleet[vehicle]["energy_kwh"]  # the same, but for rounding
    stops.close_leg(world, state, vehicle, Free(place, stop["arrive_s"], energy_kwh), km)
    if tour["driven_km"] > 0.0 and tour["load"] > 1:
        _note_sharing(world, state, vehicle)
    tour["driven_km"] = 0.0
    tour["load"] += stop["change"]
    if stop["change"] > 0:
        wait_s = stop["arrive_s"] - state.requests[stop["request"]]["time_s"]
        tally["max_wait_s"] = max(tally["max_wait_s"], wait_s)
        if world.parameters[0]["boarding_s"] > 0.0:
            boarded = Free(place, stops.leaves_s(world.parameters[0], stop), energy_kwh)
            stops.close_leg(world, state, vehicle, boarded, 0.0)
    tour["count"] -= 1
    for position in range(tour["count"]):
        planned[position] = planned[position + 1]
    if tour["count"]:
        seam.set_out(travel, tour, seam.place_of(travel, planned[0]), planned[0]["leg_km"])


@inlined
def _note_sharing(world: World, state: State, vehicle: int) -> None:
    """If several parties are on board, give each its discount, once."""
    planned, count, parties = state.tours.stops[vehicle], state.tours.tours[vehicle]["count"], 0
    for position in range(count):
        parties += 1 if planned[position]["change"] < 0 else -1
    for position in range(count if parties > 1 else 0):
        index = planned[position]["request"]
        is_on_board = planned[position]["change"] < 0
        for earlier in range(position):
            is_on_board &= planned[earlier]["request"] != index
        if is_on_board and state.riders[index]["status"] == records.ALONE:
            discount = world.parameters[0]["pooling_discount"] * state.rides[index]["fare"]
            state.riders[index]["status"] = records.SHARED
            state.tally[0]["shared"] += 1
            state.rides[index]["fare"] -= discount
            ledger.book(state, FARE, vehicle, index, -discount)


@kernel
def _cancel_one(world: World, state: State, vehicle: int) -> None:
    """Remove the stops of the first rider whose patience has run out."""
    tally, car, tour = state.tally[0], state.fleet[vehicle], state.tours.tours[vehicle]
    planned, draft = state.tours.stops[vehicle], state.tours.draft
    index = first = as_int(codes.NONE)
    length, follows_gap = as_int(0), False
    for position in range(tour["count"]):
        cancels_s = stops.cancel_time_s(planned[position], state.requests, state.riders)
        if index == codes.NONE and cancels_s <= tally["now_s"] + INSTANT_S:
            index, first = as_int(planned[position]["request"]), position
        if planned[position]["request"] != index:
            draft[length] = planned[position]
            if follows_gap:
                draft[length]["leg_km"] = math.nan
            length += 1
        follows_gap = planned[position]["request"] == index
    if index == codes.NONE:
        return
    stops.count_ride(world, state, vehicle, index, as_int(-1))
    state.riders[index]["status"] = records.CANCELLED
    tally["cancelled"] += 1
    book_loss(world.parameters[0], state, index)

    job, target = car["job"], as_int(car["target"])
    plan = Draft(vehicle, length, first)
    _, added_km = stops.judge_draft(world, state, plan, FALSE)
    stops.adopt_draft(world, state, plan, added_km, index)
    if len(state.logs.decisions):
        decision = state.logs.decisions[index]
        decision["assigned_s"], decision["decided_s"] = decision["decided_s"], tally["now_s"]
    if is_driving_to_location(job):
        free = job_start(world.travel, car)
        km = seam.distance_km(
            world.travel, free.place, seam.place_of(world.travel, state.locations[target])
        )
        if free.energy_kwh - km * world.specs[vehicle]["kwh_per_km"] >= -ROUNDING_KWH:
            start_leg(world, state, vehicle, free, move_code(target, job == codes.GOING_TO_CHARGE))
