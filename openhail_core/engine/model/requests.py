"""Issues requests, shows them in the slots, and loses those that leave a slot unassigned."""

import math

import numpy as np

from openhail_core.compiling import inlined, kernel, merged
from openhail_core.engine.model import ledger, market
from openhail_core.engine.model.pricing import fare, loss_cost
from openhail_core.engine.model.vehicles import wanted_s
from openhail_core.engine.state.derived import State
from openhail_core.engine.support.prefetch import prefetch_row
from openhail_core.engine.support.rows import ParameterRow, RequestRow, Row
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.schema import codes
from openhail_core.schema.codes import NONE
from openhail_core.schema.ledger import LOSS
from openhail_core.schema.records import CANCELLED

_PREFETCHED_AHEAD = 4


@inlined
def request_after(requests: np.ndarray, index: int) -> RequestRow:
    """Only for hints to the processor: no rule may know of it. The last follows itself."""
    return requests[min(index + 1, len(requests) - 1)]


@merged
def update_slots(parameters: ParameterRow, state: State) -> None:
    tally, slots, requests, rides = state.tally[0], state.slots, state.requests, state.rides
    decisions, riders = state.logs.decisions, state.riders
    until_s, first = tally["now_s"] + INSTANT_S, tally["issued"]
    prefetch_row(requests, first + _PREFETCHED_AHEAD)
    prefetch_row(rides, first + _PREFETCHED_AHEAD)

    # Those that find no slot wait for the next epoch, at this same instant, if one will come.
    in_turn = parameters["shows_in_turn"] and tally["epoch_type"] != codes.AT_HORIZON
    issued, new, control, people = first, 0, state.control[0], (requests, riders)
    if len(state.market.booking_order):
        market.take_bookings(parameters, tally, control, state.market, people)
    while not (in_turn and new == len(slots)):
        factor = 1.0
        if len(state.market.zones):
            if not market.bring_next(parameters, tally, control, state.market, people, issued):
                break
            factor = riders[issued]["fare_factor"]
        elif issued == len(requests) or requests[issued]["time_s"] > until_s:
            break
        open_ride(rides[issued], factor * fare(parameters, requests[issued]))
        new += _leaves_s(parameters, requests, riders, issued) > until_s
        issued += 1
    shown = min(new, len(slots))
    tally["issued"] = issued
    tally["lost_unseen"] += issued - first - shown

    if len(decisions):
        _date_losses(parameters, state, first)

    kept, keeps, is_priced = 0, parameters["keep_requests"], parameters["prices_losses"]
    for row in range(tally["waiting"] if keeps or is_priced else 0):
        index = slots[row]
        if rides[index]["vehicle"] == NONE and not _has_cancelled(riders, index):
            leaves_s = _leaves_s(parameters, requests, riders, index)
            if keeps and leaves_s > until_s:
                slots[kept] = index
                kept += 1
            else:
                _lose(parameters, state, index, leaves_s if keeps else math.inf)
    pushed_out = max(kept + shown - len(slots), 0)
    kept -= pushed_out
    for row in range(pushed_out if is_priced else 0):
        book_loss(parameters, state, slots[row])
    for row in range(kept if pushed_out else 0):
        slots[row] = slots[row + pushed_out]

    for index in range(first, issued):
        leaves_s = _leaves_s(parameters, requests, riders, index)
        new -= leaves_s > until_s
        if leaves_s > until_s and new < shown:
            slots[kept] = index
            kept += 1
        elif len(decisions) or len(riders) or is_priced:
            _lose(parameters, state, index, leaves_s)
            if len(decisions):
                decisions[index]["outcome"] = codes.NEVER_SHOWN
    tally["waiting"] = kept
    for row in range(kept if is_priced and tally["epoch_type"] == codes.AT_HORIZON else 0):
        book_loss(parameters, state, slots[row])


@inlined
def open_ride(ride: Row, ride_fare: float) -> None:
    ride["vehicle"], ride["previous"], ride["pickup_s"], ride["drop_off_s"] = NONE, NONE, 0, 0
    ride["fare"], ride["penalty"] = ride_fare, 0.0


@kernel
def book_loss(parameters: ParameterRow, state: State, index: int) -> None:
    is_booked = len(state.riders) > 0 and state.riders[index]["booked"] > 0
    ledger.book(state, LOSS, NONE, index, -loss_cost(parameters, is_booked))


@inlined
def _leaves_s(
    parameters: ParameterRow, requests: np.ndarray, riders: np.ndarray, index: int
) -> float:
    """When a request that has no vehicle is lost: its deadline, or the end of its patience."""
    patience_s = riders[index]["patience_s"] if len(riders) else math.inf
    return wanted_s(requests[index]) + min(parameters["max_wait_s"], patience_s)


@inlined
def _has_cancelled(riders: np.ndarray, index: int) -> bool:
    return len(riders) > 0 and riders[index]["status"] == CANCELLED


@kernel
def _lose(parameters: ParameterRow, state: State, index: int, leaves_s: float) -> None:
    """Book a lost request, and count it as cancelled if it was its patience that ran out."""
    tally, riders, decisions = state.tally[0], state.riders, state.logs.decisions
    book_loss(parameters, state, index)
    has_left = leaves_s <= tally["now_s"] + INSTANT_S
    if not (has_left and len(riders) and riders[index]["party"] <= parameters["most_seats"]):
        return
    if riders[index]["patience_s"] <= parameters["max_wait_s"]:
        riders[index]["status"] = CANCELLED
        tally["cancelled"] += 1
        if len(decisions):
            decisions[index]["decided_s"] = min(leaves_s, tally["now_s"])


@kernel
def _date_losses(parameters: ParameterRow, state: State, first: int) -> None:
    """Log when each request without a vehicle is lost, if it is lost at this update of the slots.

    That is when its wait runs out, or when enough newer ones have come to fill the slots.
    """
    tally, slots, requests = state.tally[0], state.slots, state.requests
    new, pushed_by = tally["issued"] - first, tally["issued"] + len(slots)
    kept = tally["waiting"] if parameters["keep_requests"] else 0
    for place in range(kept + new - 1, -1, -1):
        index = slots[place] if place < kept else first + place - kept
        if state.rides[index]["vehicle"] == NONE and not _has_cancelled(state.riders, index):
            pushed_by -= 1
            full_s = requests[pushed_by]["time_s"] if pushed_by < tally["issued"] else math.inf
            leaves_s = _leaves_s(parameters, requests, state.riders, index)
            state.logs.decisions[index]["decided_s"] = min(leaves_s, full_s, tally["now_s"])
