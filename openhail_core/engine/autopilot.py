"""The `nearest` and `random` rules, applied by the engine to its own state, event by event."""

from openhail_core.compiling import inlined
from openhail_core.engine import lists
from openhail_core.engine.jobs import free_now, start_leg
from openhail_core.engine.matching import choose_vehicles
from openhail_core.engine.orders import carry_out_move
from openhail_core.engine.places import charging_order, parking_order
from openhail_core.engine.search import find_candidates
from openhail_core.engine.state import DROPPED, NEAREST_RULE, WATCHED, Matching, State
from openhail_core.engine.vehicle import Free, is_driving_to_location
from openhail_core.engine.world import World
from openhail_core.env import codes


@inlined
def choose_rides(world: World, state: State, matching: Matching) -> None:
    """Fill `state.serve`, for the rows on show, by the assignment rule."""
    rows, vehicles = state.tally[0]["waiting"], len(state.fleet)
    for row in range(rows):
        find_candidates(world, state, matching, row, min(rows, vehicles))
    choose_vehicles(matching, rows, vehicles, world.rules[0]["max_wait_s"], state.serve)


@inlined
def order_after_rides(world: World, state: State) -> None:
    """Give the rule's order to each vehicle at the end of a ride that has no order yet."""
    rules, work, dropped = world.rules[0], state.work[0], lists.length(state, DROPPED)
    # `nearest` does not wait for the drop-off, but orders with the assignment.
    assigned = state.tally[0]["waiting"] if work["rule"] == NEAREST_RULE else 0
    for position in range(dropped + assigned):
        if position < dropped:
            vehicle, job = state.lists[DROPPED, position], codes.DROPPED_OFF
        else:
            vehicle, job = state.serve[position - dropped], codes.SERVING
        if vehicle == len(state.fleet) or state.fleet[vehicle]["job"] != job:
            continue
        car, spec, code = state.fleet[vehicle], world.specs[vehicle], 0
        free = Free(car["x_km"], car["y_km"], car["start_s"], car["energy_kwh"])
        if free.energy_kwh <= work["low_soc"] * spec["battery_kwh"]:
            code = charging_order(rules, world.near_sites, state.sites, spec, free)
        if not code:
            code = parking_order(rules, world.near_locations, state.sites, spec, free)
        if code:
            start_leg(world, state, vehicle, free, code)


@inlined
def send_the_low_to_charge(world: World, state: State) -> None:
    """Apply `nearest`'s low-battery rule to the watched vehicles.

    One look settles a low vehicle until its job or the posts in service change: on its way to the
    closest site that site stays the closest, and a site out of its reach stays so.
    """
    lists.sort(state, WATCHED)
    kept = 0
    for position in range(lists.length(state, WATCHED)):
        vehicle = state.lists[WATCHED, position]
        if _settle(world, state, vehicle):
            state.marks[vehicle]["watched"] = False
        else:
            state.lists[WATCHED, kept] = vehicle
            kept += 1
    lists.truncate(state, WATCHED, kept)


@inlined
def _settle(world: World, state: State, vehicle: int) -> bool:
    """Give the vehicle the rule's order, if any. Returns whether that is the end of the matter."""
    car, spec = state.fleet[vehicle], world.specs[vehicle]
    job, low_kwh = car["job"], state.work[0]["watch_soc"] * spec["battery_kwh"]
    if job == codes.SERVING or job == codes.DROPPED_OFF:
        return True
    free = free_now(world, state, vehicle)
    if free.energy_kwh > low_kwh:
        return not is_driving_to_location(job) or car["end_kwh"] > low_kwh
    code = charging_order(world.rules[0], world.near_sites, state.sites, spec, free)
    if code:
        carry_out_move(world, state, vehicle, code)
    return code != 0 or job != codes.CHARGING
