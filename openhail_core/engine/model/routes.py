"""Checks the orders of stops that an agent gives, and puts the feasible ones in force."""

import numpy as np

from openhail_core.compiling import inlined, kernel, merged
from openhail_core.engine.model import removal, stops
from openhail_core.engine.model.orders import (
    CANNOT_SPARE,
    FEASIBLE,
    IN_TWO_ROUTES,
    STOP_LEFT_OUT,
    TOO_MANY_STOPS,
    UNKNOWN_STOP,
    Fault,
    reject,
)
from openhail_core.engine.model.stops import Draft
from openhail_core.engine.state.derived import State, Tours
from openhail_core.engine.support.scalars import FALSE, TRUE, as_int
from openhail_core.engine.world import World
from openhail_core.schema.codes import NONE


@inlined
def _route_at(routes: np.ndarray, start: int) -> tuple[int, np.ndarray, int]:
    """A route's vehicle and ids, and where the next begins."""
    end = start + 2 + routes[start + 1]
    return routes[start], routes[start + 2 : end], end


@merged
def follow_routes(world: World, state: State) -> None:
    """Carry out and empty `tours.routes`. If they move riders, all are checked before any."""
    routes, is_joint = state.tours.routes, world.parameters[0]["reassign"] and _move_riders(state)
    for only_checks in (TRUE, FALSE):
        start = as_int(1)
        for _ in range(routes[0] if is_joint or not only_checks else 0):
            vehicle, ids, start = _route_at(routes, start)
            fault = Fault(FEASIBLE, vehicle, NONE, 0.0)
            if only_checks or not is_joint:
                fault = _fault_of(world, state, vehicle, ids, is_joint)
            if fault.kind != FEASIBLE:
                reject(state.control[0], state.tally[0], fault)
                if is_joint:
                    routes[0] = 0
                    return
            elif not only_checks and (len(ids) or state.tours.tours[vehicle]["count"]):
                _follow(world, state, vehicle, ids)
    routes[0] = 0


@inlined
def _holder(state: State, index: int) -> int:
    return removal.awaited_vehicle(state.tours, state.rides, state.tally[0]["issued"], index)


@merged
def _move_riders(state: State) -> bool:
    start = as_int(1)
    for _ in range(state.tours.routes[0]):
        vehicle, ids, start = _route_at(state.tours.routes, start)
        for index in ids:
            holder = _holder(state, index)
            if holder != NONE and holder != vehicle:
                return True
    return False


@merged
def _fault_of(world: World, state: State, vehicle: int, ids: np.ndarray, is_joint: bool) -> Fault:
    tours, routes = state.tours, state.tours.routes
    planned = tours.stops[vehicle, : tours.tours[vehicle]["count"]]
    if len(ids) > tours.stops.shape[1]:
        return Fault(TOO_MANY_STOPS, vehicle, NONE, float(len(ids)))
    for stop in planned:
        index = as_int(stop["request"])
        times, due = _times_in(ids, index), _times_planned(planned, index)
        if times < due and not (is_joint and due - times == 2 and _routes_with(routes, index)):
            return Fault(STOP_LEFT_OUT, vehicle, index, 0.0)
    for index in ids:
        needed, holder = _times_planned(planned, index), _holder(state, index)
        if not needed and (_is_open(state, index) or (is_joint and holder != NONE)):
            needed = 2
            if is_joint and _routes_with(routes, index) > 1:
                return Fault(IN_TWO_ROUTES, vehicle, index, 0.0)
            if holder != NONE and not _has_route(routes, holder):
                shorter = _draft_what_is_left(tours, holder)
                if stops.judge_draft(world, state, shorter, FALSE)[0].kind != FEASIBLE:
                    return Fault(CANNOT_SPARE, vehicle, index, 0.0)
        if _times_in(ids, index) != needed:
            return Fault(UNKNOWN_STOP, vehicle, index, float(needed))
    return _judge(world, state, vehicle, ids)[0]


@kernel
def _judge(world: World, state: State, vehicle: int, ids: np.ndarray) -> tuple[Fault, float]:
    for position in range(len(ids)):
        is_pickup = _times_in(ids[position:], ids[position]) == 2
        stops.write_party(world, state, ids[position], is_pickup, state.tours.draft[position])
    return stops.judge_draft(world, state, Draft(vehicle, len(ids), as_int(0)), len(ids) > 0)


@merged
def _follow(world: World, state: State, vehicle: int, ids: np.ndarray) -> None:
    for index in ids:
        holder = as_int(state.rides[index]["vehicle"])
        if holder == NONE:
            stops.count_ride(world, state, vehicle, index, as_int(1))
        elif holder != vehicle:
            if _holder(state, index) != NONE and not _has_route(state.tours.routes, holder):
                shorter = _draft_what_is_left(state.tours, holder)
                removal.adopt_shorter(world, state, shorter, as_int(NONE))
            removal.hand_over(world, state, index, vehicle)
    _, added_km = _judge(world, state, vehicle, ids)
    stops.adopt_draft(world, state, Draft(vehicle, len(ids), as_int(0)), added_km, as_int(NONE))


@kernel
def _draft_what_is_left(tours: Tours, vehicle: int) -> Draft:
    """The stops of a vehicle without a route, less those of the riders whom routes take."""
    plan = removal.start_draft(tours, vehicle)
    for stop in tours.stops[vehicle, : plan.length]:
        if stop["change"] > 0 and _routes_with(tours.routes, as_int(stop["request"])):
            plan = removal.strike_out(tours.draft, plan, as_int(stop["request"]))
    return plan


@inlined
def _is_open(state: State, index: int) -> bool:
    """Whether a request is on show, and has no vehicle yet."""
    for row in range(state.tally[0]["waiting"]):
        if state.slots[row] == index:
            return state.rides[index]["vehicle"] == NONE
    return False


@kernel
def _has_route(routes: np.ndarray, wanted: int) -> bool:
    start, found = as_int(1), False
    for _ in range(routes[0]):
        found |= routes[start] == wanted
        start = _route_at(routes, start)[2]
    return found


@kernel
def _routes_with(routes: np.ndarray, index: int) -> int:
    start, count = as_int(1), 0
    for _ in range(routes[0]):
        ids, start = _route_at(routes, start)[1:]
        count += _times_in(ids, index) > 0
    return count


@kernel
def _times_in(ids: np.ndarray, index: int) -> int:
    times = 0
    for other in ids:
        times += other == index
    return times


@kernel
def _times_planned(planned: np.ndarray, index: int) -> int:
    times = 0
    for stop in planned:
        times += stop["request"] == index
    return times
