"""Would-be riders meet the fare factors: they ask, book, or are priced out.

Requests are issued without gaps in their ids. So each one that asks is copied down over those who
were priced out before it, of whom there are `control["passed"]`.
"""

import math

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine.model.vehicles import wanted_s
from openhail_core.engine.state.derived import Market
from openhail_core.engine.support.rows import ParameterRow, RequestRow, Row, TallyRow
from openhail_core.engine.support.scalars import as_int
from openhail_core.scenario.clock import INSTANT_S, QUARTER_S
from openhail_core.schema.records import PRICED_OUT


@inlined
def quarter_of(parameters: ParameterRow, time_s: float) -> int:
    """The row of `market.booked` that holds a time."""
    return as_int((time_s + INSTANT_S) // QUARTER_S - parameters["start_s"] // QUARTER_S)


@inlined
def count_booking(
    parameters: ParameterRow, market: Market, request: RequestRow, rider: Row, change: int
) -> None:
    quarter = quarter_of(parameters, wanted_s(request))
    if 0 <= quarter < len(market.booked):  # A listed request may lie beyond the horizon.
        market.booked[quarter, rider["zone"]] += change


@inlined
def _would_ask(market: Market, rider: Row) -> bool:
    if rider["fare_factor"]:
        return rider["status"] != PRICED_OUT
    return market.zones[rider["zone"]]["fare_factor"] <= rider["willingness"]


@inlined
def _decides_to_ask(tally: TallyRow, market: Market, rider: Row) -> bool:
    asks = _would_ask(market, rider)
    if not rider["fare_factor"]:
        rider["fare_factor"] = market.zones[rider["zone"]]["fare_factor"]
        if not asks:
            rider["status"] = PRICED_OUT
            market.zones[rider["zone"]]["priced_out"] += 1
            tally["priced_out"] += 1
    return asks


@kernel
def take_bookings(
    parameters: ParameterRow,
    tally: TallyRow,
    control: Row,
    market: Market,
    people: tuple[np.ndarray, np.ndarray],
) -> None:
    """Take those made since the last epoch. No factor has changed in between."""
    requests, riders = people
    while control["next_booking"] < len(market.booking_order):
        index = market.booking_order[control["next_booking"]]
        if riders[index]["booked_s"] > tally["now_s"] + INSTANT_S:
            break
        control["next_booking"] += 1
        if _decides_to_ask(tally, market, riders[index]):
            count_booking(parameters, market, requests[index], riders[index], as_int(1))


@kernel
def bring_next(
    parameters: ParameterRow,
    tally: TallyRow,
    control: Row,
    market: Market,
    people: tuple[np.ndarray, np.ndarray],
    issued: int,
) -> bool:
    """Put the next rider who has asked by now at the index `issued`, if there is one."""
    requests, riders = people
    while issued + control["passed"] < len(requests):
        index = issued + control["passed"]
        if requests[index]["time_s"] > tally["now_s"] + INSTANT_S:
            break
        if _decides_to_ask(tally, market, riders[index]):
            requests[issued], riders[issued] = requests[index], riders[index]
            if riders[issued]["booked"]:
                count_booking(parameters, market, requests[issued], riders[issued], as_int(-1))
            return True
        control["passed"] += 1
    return False


@kernel
def next_request_s(
    market: Market, people: tuple[np.ndarray, np.ndarray], first: int, until_s: float
) -> float:
    """When the next request is issued if the factors hold; infinity if not by `until_s`."""
    requests, riders = people
    for index in range(first, len(requests)):
        if requests[index]["time_s"] > until_s + INSTANT_S:
            break
        if _would_ask(market, riders[index]):
            return requests[index]["time_s"]
    return math.inf
