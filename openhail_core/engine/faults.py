"""Puts into words why strict mode refused an action."""

from openhail_core.engine.model import orders
from openhail_core.engine.state.derived import State
from openhail_core.scenario.settings import Scenario

_ROUTE_FAULTS = {
    orders.BROKEN_WAIT: "request {id} would wait {amount:.6g} s too long (demand.max_wait_s)",
    orders.BROKEN_DELAY: "request {id} would arrive {amount:.6g} s too late (demand.max_delay_s)",
    orders.OVERFULL: "it lacks the seats for {amount:g} riders at the pickup of request {id}",
    orders.STOPS_ENERGY: "it would end with {amount:.6g} kWh, too little to reach a post",
    orders.TOO_MANY_STOPS: "it has more than {most} stops (fleet.max_stops)",
    orders.STOP_LEFT_OUT: "it leaves out a stop of request {id}",
    orders.UNKNOWN_STOP: "request {id} should be in it {amount:g} times, being once for a rider on "
    "board and twice for one who waits for this vehicle or is on show",
    orders.IN_TWO_ROUTES: "request {id} is in another vehicle's route too",
}
_REASSIGN_FAULTS = {
    orders.NOT_WAITING: "it is not waiting for a vehicle",
    orders.CANNOT_TAKE: "no insertion keeps every promise, within the seats, stops and energy",
    orders.CANNOT_SPARE: "its present vehicle would then break a promise or run out of energy",
}


def describe_fault(scenario: Scenario, state: State, kind: int) -> str:
    _, vehicle, subject, amount = state.control[0]["fault"].item()
    if kind == orders.PAST:
        now_s = state.tally[0]["now_s"]
        return f"The time asked for, {amount:g} s, is past: it is {now_s:g} s now."
    if kind == orders.NO_POST:
        return f"Vehicle {vehicle} cannot charge at location {subject}: it has no post in service."
    if kind in _ROUTE_FAULTS:
        why = _ROUTE_FAULTS[kind].format(id=subject, amount=amount, most=scenario.max_stops)
        return f"Vehicle {vehicle} cannot take its route: {why}."
    if kind in _REASSIGN_FAULTS:
        return f"Request {subject} cannot move to vehicle {vehicle}: {_REASSIGN_FAULTS[kind]}."
    short = f"its energy would end at {amount:.6g} kWh, below the limit of 0"
    if kind == orders.MOVE_ENERGY:
        return f"Vehicle {vehicle} cannot drive to location {subject}: {short}."
    start = f"Vehicle {vehicle} cannot serve the request in row {subject}"
    if kind == orders.EMPTY_ROW:
        return f"{start}: that row is empty."
    if kind == orders.TAKEN:
        return f"{start}: a route has given it to vehicle {amount:g}."
    if kind == orders.NO_INSERTION and amount:
        return f"{start}: it would be left short of the energy to finish and reach a post."
    if kind == orders.NO_INSERTION:
        return (
            f"{start}: wherever its stops went, a rider would wait or arrive too late, or the "
            "vehicle would run out of seats or of room for stops (fleet.max_stops)."
        )
    if kind == orders.RIDE_ENERGY:
        return f"{start}: {short}."
    wait_s = amount - state.requests[state.slots[subject]]["time_s"]
    return (
        f"{start}: the rider would wait {wait_s:.6g} s for the pickup, beyond the limit of "
        f"{scenario.demand.max_wait_s:g} s (demand.max_wait_s)."
    )
