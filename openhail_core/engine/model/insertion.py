"""Finds where a request's two stops add the least driving to a vehicle's, and inserts them.

Sums of efforts rule most pairs of positions out. Only a pair that would be the best so far is
written to the draft and judged exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine.model import stops
from openhail_core.engine.model.orders import FEASIBLE, NO_INSERTION, STOPS_ENERGY, Fault
from openhail_core.engine.model.requests import request_after
from openhail_core.engine.model.stops import Draft
from openhail_core.engine.state.derived import State, Tours
from openhail_core.engine.support.prefetch import prefetch_row
from openhail_core.engine.support.rows import Row
from openhail_core.engine.support.scalars import FALSE, TRUE, as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.terms import Drive, Place
from openhail_core.engine.world import World
from openhail_core.scenario.clock import INSTANT_S

# Costs are rounded to multiples of this, so that equal ones tie whatever the order of their sums.
_COST_STEP = 2.0**-24
_ROUNDING = 1e-6  # of efforts
_PREFETCHED_AHEAD = 6


class Query(NamedTuple):
    """Asks for quotes for a request, from the first `vehicles` of `tours.asked`."""

    request: int
    vehicles: int
    only_best: bool  # leave out a vehicle that costs no less than an earlier one
    keeps_reserve: bool
    below: float  # with `only_best`, leave out any that costs this much


class _Trip(NamedTuple):
    origin: Place
    destination: Place
    way: Drive
    to_drop_off: float  # the effort that fits between now and the promised drop-off


class _Pickup(NamedTuple):
    """A pickup that goes before the stop at `first`. Its amounts are efforts."""

    vehicle: int
    first: int
    at: float  # from now, at least
    approach: float  # the drive to it
    leg: float  # the drive that it replaces
    room: float  # the seats left after it


@kernel
def quote(world: World, state: State, query: Query) -> None:
    """Fill `tours.quotes`, in the order of `tours.asked`. Infinite means infeasible."""
    travel, tours, now_s = world.travel, state.tours, state.tally[0]["now_s"]
    request, party = state.requests[query.request], as_int(state.riders[query.request]["party"])
    stops.write_party(world, state, query.request, TRUE, tours.new_stops[0])
    stops.write_party(world, state, query.request, FALSE, tours.new_stops[1])
    pools, origin = world.parameters[0]["pools"], seam.origin_of(travel, request)
    pickup_by_s = stops.limit_s(tours.new_stops[0])
    to_pickup = seam.effort_between(travel, now_s, pickup_by_s) + _ROUNDING
    to_drop_off = math.inf
    if pools:
        to_drop_off = (
            seam.effort_between(travel, now_s, stops.limit_s(tours.new_stops[1])) + _ROUNDING
        )
    trip = _Trip(
        origin, seam.destination_of(travel, request), seam.trip_of(travel, request), to_drop_off
    )

    bound, following = query.below, request_after(state.requests, query.request)
    for position in range(query.vehicles):
        seam.prefetch_ways_from(travel, following, position)
        ahead = np.uint64(tours.asked[min(position + _PREFETCHED_AHEAD, query.vehicles - 1)])
        prefetch_row(tours.tours, ahead)
        prefetch_row(tours.stops[ahead], 0)
        prefetch_row(tours.stops[ahead], 1)
        vehicle, quoted = np.uint64(tours.asked[position]), tours.quotes[position]
        tour, planned = tours.tours[vehicle], tours.stops[vehicle]
        quoted["cost"], quoted["lacks_energy"], count = math.inf, False, as_int(tour["count"])
        if count + 2 > len(planned):
            continue
        bound = bound if query.only_best else math.inf
        first, room = as_int(0), world.specs[vehicle]["seats"] - party - tour["load"]
        if count and not pools:
            first, time_s = count, planned[count - 1]["arrive_s"]
            place = seam.place_of(travel, planned[count - 1])
        else:
            place, time_s, _ = stops.turn_of(
                world, as_int(vehicle), state.fleet[vehicle], tour, now_s
            )
        gone, driven = (
            seam.least_effort(travel, time_s - now_s),
            seam.driven_effort(travel, tour, now_s),
        )
        # Light traffic on its leg could bring a vehicle in time that is not in reach from its turn.
        haste = min(tour["slowdown"], 0.0) if first < count else 0.0
        if haste:
            reach_s = seam.arrival_s(travel, time_s, seam.effort_to(travel, place, origin))
            if reach_s > pickup_by_s + INSTANT_S:
                continue

        while True:
            approach = seam.effort_to(travel, place, origin)
            if gone + approach > to_pickup:
                break  # From a later stop it would be no sooner.
            # The pickup alone adds no less than this, wherever the drop-off goes.
            leg, least, slack = 0.0, approach + trip.way.effort, math.inf
            if first < count:
                stop = planned[np.uint64(first)]
                place, leg, slack = (
                    seam.place_of(travel, stop),
                    stop["leg_effort"] - driven,
                    stop["slack"],
                )
                least = approach + seam.effort_from(travel, origin, place) - leg
            if (room >= 0) & (least <= slack) & (least < bound + _ROUNDING):
                pickup = _Pickup(as_int(vehicle), first, gone + approach, approach, leg, room)
                bound = _try_drop_offs(
                    world, state, trip, pickup, query.keeps_reserve, bound, quoted
                )
            if first == count:
                break
            gone, room = gone + leg * (1.0 + haste), room - planned[np.uint64(first)]["change"]
            first, driven, haste = first + 1, 0.0, 0.0


@inlined
def _try_drop_offs(
    world: World,
    state: State,
    trip: _Trip,
    pickup: _Pickup,
    keeps_reserve: bool,
    bound: float,
    quoted: Row,
) -> float:
    """Write to `quoted` each feasible pair that costs less than `bound`. Returns the new bound."""
    travel, (vehicle, first, at, detour, leg, room) = world.travel, pickup
    planned, count = state.tours.stops[vehicle], as_int(state.tours.tours[vehicle]["count"])
    to_end, boards_in_turn = trip.way.effort, world.parameters[0]["boards_in_turn"]
    # The drop-off goes before the stop at `second`.
    for second in range(first, count + 1):
        if at + to_end > trip.to_drop_off:
            break
        cost, stop = detour + to_end, planned[second]
        if second < count:
            leg = leg if second == first else stop["leg_effort"]
            cost += seam.effort_from(travel, trip.destination, seam.place_of(travel, stop)) - leg
        cost = np.floor(cost / _COST_STEP + 0.5) * _COST_STEP
        wins_tie = (cost == quoted["cost"]) & (first > quoted["first"]) & boards_in_turn
        if ((cost < bound) | wins_tie) & ((second == count) | (cost <= stop["slack"])):
            plan = _draft(state.tours, vehicle, first, second, trip.way)
            kind = stops.judge_draft(world, state, plan, keeps_reserve)[0].kind
            quoted["lacks_energy"] |= kind == STOPS_ENERGY
            if kind == FEASIBLE:
                quoted["cost"], quoted["first"], quoted["second"], bound = cost, first, second, cost
                quoted["pickup_s"] = state.tours.draft[first]["arrive_s"]
                quoted["reach_s"] = quoted["pickup_s"] - state.tours.draft[first]["idle_s"]
        if second == count:
            break
        # Take the rider along to this stop.
        place, along = seam.place_of(travel, stop), leg
        if second == first:
            along = seam.effort_from(travel, trip.origin, place)
            detour += along - leg
        at, room = at + along, room - stop["change"]
        if room < 0:
            break
        to_end = seam.effort_to(travel, place, trip.destination)
    return bound


@kernel
def _draft(tours: Tours, vehicle: int, first: int, second: int, trip: Drive) -> Draft:
    """Write a vehicle's stops to the draft, with the two `new_stops` among them."""
    planned, draft, new = tours.stops[vehicle], tours.draft, tours.new_stops
    count = as_int(tours.tours[vehicle]["count"])
    for position in range(count):
        moved = position + (position >= first) + (position >= second)
        draft[moved] = planned[position]
        if position in (first, second):
            draft[moved]["leg_km"] = math.nan
    draft[first], draft[second + 1] = new[0], new[1]
    if first == second:
        draft[second + 1]["leg_km"], draft[second + 1]["leg_effort"] = trip
    return Draft(vehicle, count + 2, first)


@inlined
def draft_quoted(
    world: World, state: State, vehicle: int, index: int, quoted: Row
) -> tuple[Draft, Fault, float]:
    """Write and time the stops of a quote for the request last quoted. Returns the km added too."""
    trip = seam.trip_of(world.travel, state.requests[index])
    plan = _draft(state.tours, vehicle, quoted["first"], quoted["second"], trip)
    fault, added_km = stops.judge_draft(world, state, plan, FALSE)
    return plan, fault, added_km


@kernel
def insert(world: World, state: State, vehicle: int, row: int, keeps_reserve: bool) -> Fault:
    """Give a vehicle the request in a row, if that is feasible."""
    index, tours = state.slots[row], state.tours
    tours.asked[0] = vehicle
    quote(world, state, Query(index, as_int(1), TRUE, keeps_reserve, math.inf))
    quoted = tours.quotes[0]
    if quoted["cost"] == math.inf:
        return Fault(NO_INSERTION, vehicle, row, 1.0 * quoted["lacks_energy"])
    plan, fault, added_km = draft_quoted(world, state, vehicle, index, quoted)
    stops.count_ride(world, state, vehicle, index, as_int(1))
    stops.adopt_draft(world, state, plan, added_km, index)
    return fault
