"""Checks the orders of stops that an agent gives, and puts the feasible ones in force."""

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine.model import stops
from openhail_core.engine.model.orders import (
    FEASIBLE,
    STOP_LEFT_OUT,
    TOO_MANY_STOPS,
    UNKNOWN_STOP,
    Fault,
    reject,
)
from openhail_core.engine.model.stops import Draft
from openhail_core.engine.state.derived import State
from openhail_core.engine.support.scalars import TRUE, as_int
from openhail_core.engine.world import World
from openhail_core.schema.codes import NONE


@kernel
def follow_routes(world: World, state: State) -> None:
    """Carry out and empty `tours.routes`; schema/actions.py has its layout."""
    routes, start = state.tours.routes, 1
    for _ in range(routes[0]):
        vehicle, end = routes[start], start + 2 + routes[start + 1]
        fault = _follow(world, state, vehicle, routes[start + 2 : end])
        if fault.kind != FEASIBLE:
            reject(state.control[0], state.tally[0], fault)
        start = end
    routes[0] = 0


@inlined
def _follow(world: World, state: State, vehicle: int, ids: np.ndarray) -> Fault:
    tour, planned, draft = state.tours.tours[vehicle], state.tours.stops[vehicle], state.tours.draft
    if len(ids) > len(planned):
        return Fault(TOO_MANY_STOPS, vehicle, NONE, float(len(ids)))
    for position in range(tour["count"]):
        index = as_int(planned[position]["request"])
        if _times_in(ids, index) < _times_planned(planned, tour["count"], index):
            return Fault(STOP_LEFT_OUT, vehicle, index, 0.0)
    for position in range(len(ids)):
        index = ids[position]
        needed = 2 if _is_open(state, index) else _times_planned(planned, tour["count"], index)
        if _times_in(ids, index) != needed:
            return Fault(UNKNOWN_STOP, vehicle, index, float(needed))
        party = as_int(state.riders[index]["party"])
        change = party if _times_in(ids[position:], index) == 2 else -party
        stops.write_stop(world, state.requests[index], index, change, draft[position])
    if not len(ids):
        return Fault(FEASIBLE, vehicle, NONE, 0.0)

    plan = Draft(vehicle, len(ids), as_int(0))
    fault, added_km = stops.judge_draft(world, state, plan, TRUE)
    if fault.kind == FEASIBLE:
        for index in ids:
            if state.rides[index]["vehicle"] == NONE:
                stops.count_ride(world, state, vehicle, index, as_int(1))
        stops.adopt_draft(world, state, plan, added_km, as_int(NONE))
    return fault


@inlined
def _is_open(state: State, index: int) -> bool:
    """Whether a request is on show, and has no vehicle yet."""
    for row in range(state.tally[0]["waiting"]):
        if state.slots[row] == index:
            return state.rides[index]["vehicle"] == NONE
    return False


@kernel
def _times_in(ids: np.ndarray, index: int) -> int:
    times = 0
    for other in ids:
        times += other == index
    return times


@kernel
def _times_planned(planned: np.ndarray, count: int, index: int) -> int:
    times = 0
    for position in range(count):
        times += planned[position]["request"] == index
    return times
