"""Which calls are sure to be quick, and so may be answered on the event loop."""

from typing import NamedTuple

from openhail_core.scenario.settings import Scenario
from openhail_server.fleet.admission import most_disruptions, most_insertions, most_requests

# Without a dispatcher, a step's work is about linear in the fleet: this many take under 1 ms.
_VEHICLES = 10_000
_MASK_CELLS = 500_000
_INSERTIONS = 200_000
# A member costs about as much, however small, as this many vehicles.
_LEAST_VEHICLES = 500
# How many times as much a vehicle or a cell may cost on streets, where each needs a path.
_STREETS_FACTOR = 10
# Events that call for no decision can all fall in one step.
_UNASKED_REQUESTS = 100_000
_WAITING_REQUESTS = 5_000_000
_VEHICLE_OUTAGES = 100_000


class ShortCalls(NamedTuple):
    steps: bool
    masks: bool


def short_calls(scenario: Scenario, dispatcher: str | None, num_envs: int) -> ShortCalls:
    slots, fleet, locations = scenario.sizes
    factor = _STREETS_FACTOR if scenario.travel.streets else 1
    vehicles = num_envs * max(factor * fleet * max(scenario.max_stops, 1), _LEAST_VEHICLES)
    # Riders who are priced out call for no decision either.
    asks_each = scenario.decisions.on_request and not scenario.demand.has_willingness
    unasked = 0 if asks_each else num_envs * most_requests(scenario)
    outages = len(scenario.layout.capacity_changes) + 2 * most_disruptions(scenario)
    insertions = num_envs * factor * most_insertions(scenario)
    if scenario.decisions.reassign:  # An action may move every rider who waits.
        insertions += vehicles * scenario.max_stops**2
    return ShortCalls(
        steps=dispatcher is None
        and vehicles <= _VEHICLES
        and unasked <= min(_UNASKED_REQUESTS, _WAITING_REQUESTS / slots)
        and vehicles * outages <= _VEHICLE_OUTAGES
        and insertions <= _INSERTIONS,
        masks=vehicles * (slots + locations) <= _MASK_CELLS and insertions <= _INSERTIONS,
    )
