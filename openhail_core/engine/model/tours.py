"""What happens on a vehicle's way from stop to stop: pickups, drop-offs and cancellations."""

import math

from openhail_core.compiling import inlined, kernel, merged, specialised
from openhail_core.engine.model import ledger, removal, stops, traffic
from openhail_core.engine.model.requests import book_loss
from openhail_core.engine.model.vehicles import Free, wanted_s
from openhail_core.engine.state.derived import State, Tours
from openhail_core.engine.support import work_lists
from openhail_core.engine.support.prefetch import prefetch_row
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.support.work_lists import DIRTY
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
def _begin_legs(tours: Tours, world: World, state: State) -> None:
    """Only a dirty vehicle can have a new leg."""
    for position in range(work_lists.length(state.lists, DIRTY)):
        vehicle = work_lists.item(state.lists, DIRTY, position)
        if tours.tours[vehicle]["hides_traffic"]:
            traffic.begin_leg(world, state, vehicle)


@inlined
def _no_legs(tours: None, world: World, state: State) -> None:
    pass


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
begin_legs = specialised(Tours, _begin_legs, _no_legs)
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
        wait_s = stop["arrive_s"] - wanted_s(state.requests[stop["request"]])
        tally["max_wait_s"] = max(tally["max_wait_s"], wait_s)
        if world.parameters[0]["boarding_s"] > 0.0:
            boarded = Free(place, stops.leaves_s(world.parameters[0], stop), energy_kwh)
            stops.close_leg(world, state, vehicle, boarded, 0.0)
    tour["count"] -= 1
    if world.parameters[0]["has_traffic"]:
        traffic.note_lateness(world.parameters[0], state, vehicle, stop)
        tour["slowdown"], tour["hides_traffic"] = 0.0, tour["count"] > 0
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


@merged
def _cancel_one(world: World, state: State, vehicle: int) -> None:
    """Remove the stops of the first rider whose patience has run out."""
    tally, index = state.tally[0], as_int(codes.NONE)
    for stop in state.tours.stops[vehicle, : state.tours.tours[vehicle]["count"]]:
        cancels_s = stops.cancel_time_s(stop, state.requests, state.riders)
        if index == codes.NONE and cancels_s <= tally["now_s"] + INSTANT_S:
            index = as_int(stop["request"])
    if index == codes.NONE:
        return
    stops.count_ride(world, state, vehicle, index, as_int(-1))
    state.riders[index]["status"] = records.CANCELLED
    tally["cancelled"] += 1
    book_loss(world.parameters[0], state, index)
    removal.adopt_shorter(world, state, removal.draft_without(state.tours, vehicle, index), index)
    if len(state.logs.decisions):
        decision = state.logs.decisions[index]
        decision["assigned_s"], decision["decided_s"] = decision["decided_s"], tally["now_s"]
