"""The `nearest` and `random` rules, applied by the engine to its own state, event by event."""

from openhail_core.compiling import merged
from openhail_core.engine.index.grid_search import Search
from openhail_core.engine.index.update import find_candidates
from openhail_core.engine.model.codes import is_driving_to_location
from openhail_core.engine.model.jobs import start_leg
from openhail_core.engine.model.orders import carry_out_move, changes_nothing
from openhail_core.engine.model.requests import request_after
from openhail_core.engine.model.vehicles import free_state, job_start
from openhail_core.engine.policy.destinations import charging_order, parking_order
from openhail_core.engine.state.derived import NEAREST_RULE, State
from openhail_core.engine.support import work_lists
from openhail_core.engine.support.matching import Matching, choose_vehicles
from openhail_core.engine.support.work_lists import DROPPED, WATCHED
from openhail_core.engine.travel.nearby import closest_post
from openhail_core.engine.travel.seam import destination_of, origin_of
from openhail_core.engine.world import World
from openhail_core.schema import codes


@merged
def choose_rides(world: World, state: State, matching: Matching) -> None:
    """Fill `state.serve`, for the rows on show, by the assignment rule."""
    tally, vehicles, locations = state.tally[0], len(state.fleet), state.locations
    for row in range(tally["waiting"]):
        request = state.requests[state.slots[row]]
        matching.rows[row]["candidates"], matching.rows[row]["issued_s"] = 0, request["time_s"]
        if matching.interrupted[0]:
            continue
        end = destination_of(world.travel, request)
        reserve_km = closest_post(world.travel, world.near_sites, locations, end)[1]
        next_origin = origin_of(world.travel, request_after(state.requests, state.slots[row]))
        wanted = min(tally["waiting"], vehicles)
        search = Search(row, wanted, tally["now_s"], reserve_km, next_origin)
        find_candidates(state.index, world, state.fleet, locations, matching, request, search)
    max_wait_s = world.parameters[0]["max_wait_s"]
    choose_vehicles(matching, tally["waiting"], vehicles, max_wait_s, state.serve)


@merged
def order_after_rides(world: World, state: State) -> None:
    """Give the rule's order to each vehicle at the end of a ride that has no order yet."""
    travel, autopilot = world.travel, state.control[0]["autopilot"]
    dropped = work_lists.length(state.lists, DROPPED)
    # `nearest` does not wait for the drop-off, but orders with the assignment.
    assigned = state.tally[0]["waiting"] if autopilot["rule"] == NEAREST_RULE else 0
    for position in range(dropped + assigned):
        if position < dropped:
            vehicle, job = work_lists.item(state.lists, DROPPED, position), codes.DROPPED_OFF
        else:
            vehicle, job = state.serve[position - dropped], codes.SERVING
        if vehicle == len(state.fleet) or state.fleet[vehicle]["job"] != job:
            continue
        free, spec, code = job_start(travel, state.fleet[vehicle]), world.specs[vehicle], 0
        if free.energy_kwh <= autopilot["low_soc"] * spec["battery_kwh"]:
            site, km = closest_post(travel, world.near_sites, state.locations, free.place)
            code = charging_order(spec, free, site, km)
        if autopilot["parks"] and not code:
            code = parking_order(travel, world.near_locations, state.locations, spec, free)
        if code:
            start_leg(world, state, vehicle, free, code)


@merged
def send_the_low_to_charge(world: World, state: State) -> None:
    """Apply `nearest`'s low-battery rule to the watched vehicles.

    One look settles a low vehicle until it is dirty again. On a straight course to the closest
    site that site stays the closest, and a site out of its reach stays so. On streets it is dirty
    at every node.
    """
    lists, now_s = state.lists, state.tally[0]["now_s"]
    work_lists.sort(lists, WATCHED)
    count = work_lists.length(lists, WATCHED)
    work_lists.clear(lists, WATCHED)
    for position in range(count):
        vehicle = work_lists.item(lists, WATCHED, position)
        car, spec = state.fleet[vehicle], world.specs[vehicle]
        job, low_kwh = car["job"], state.control[0]["autopilot"]["watch_soc"] * spec["battery_kwh"]
        free = free_state(world, vehicle, car, now_s)
        if job == codes.SERVING or job == codes.DROPPED_OFF:
            is_settled = True
        elif free.energy_kwh > low_kwh:
            is_settled = not is_driving_to_location(job) or car["end_kwh"] > low_kwh
        else:
            site, km = closest_post(world.travel, world.near_sites, state.locations, free.place)
            code = charging_order(spec, free, site, km)
            if code and not changes_nothing(state.fleet, state.locations, vehicle, code):
                carry_out_move(world, state, vehicle, code)
            is_settled = code != codes.CARRY_ON or job != codes.CHARGING
        if is_settled:
            state.links[vehicle]["watched"] = False
        else:
            work_lists.append(lists, WATCHED, vehicle)
