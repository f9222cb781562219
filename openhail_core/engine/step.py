"""The engine's two ways in: `begin` an episode from its stored state, and take one `step`."""

import math

import numpy as np

from openhail_core.compiling import entry, inlined, kernel, merged
from openhail_core.engine import events
from openhail_core.engine.index.update import clear_index, update_dirty
from openhail_core.engine.model import ledger, market, orders, posts
from openhail_core.engine.model.codes import is_driving_to_location
from openhail_core.engine.model.jobs import mark_all_dirty
from openhail_core.engine.model.orders import (
    EMPTY_ROW,
    FEASIBLE,
    INTERRUPTED,
    OUT_OF_RANGE,
    PAST,
    PAUSED,
    Fault,
)
from openhail_core.engine.model.pricing import driving_cost, job_cost
from openhail_core.engine.model.queues import join_queue
from openhail_core.engine.model.requests import update_slots
from openhail_core.engine.model.vehicles import free_state
from openhail_core.engine.output.observation import list_changed, observe, observe_places
from openhail_core.engine.policy import acting
from openhail_core.engine.state.buffer import ObservationBuffer
from openhail_core.engine.state.derived import ASK_ALWAYS, ASK_AS_DISPATCHER, ASK_AT_CLOCK, State
from openhail_core.engine.support import work_lists
from openhail_core.engine.support.flag_scan import list_flagged
from openhail_core.engine.support.matching import Matching
from openhail_core.engine.support.prefetch import prefetch_row
from openhail_core.engine.support.rows import Row, TallyRow
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.support.work_lists import DROPPED
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.nearby import measure_reserves
from openhail_core.engine.world import World
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.schema import codes
from openhail_core.schema.codes import NONE
from openhail_core.schema.ledger import ENERGY_LEFT
from openhail_core.schema.records import PRICED_OUT

# The fault's kind; then the epoch's type, its time, the service and reposition rewards, the
# requests added and served, the orders rejected and the mean charge. A plain tuple is quickest.
Outcome = tuple[int, int, float, float, float, int, int, int, float]
NO_STEP = (FEASIBLE, 0, 0.0, 0.0, 0.0, 0, 0, 0, 0.0)
# What `step` is to do. Without stops it can CHECK an action, which changes nothing. With stops it
# can carry out the agent's ORDERS_ONLY, or the autopilot's RULE_ONLY, and let no time pass.
# Python takes its steps IN_PARTS, which may pause and are then RESUMED, so that it sees Ctrl-C and
# can grow the log.
STEP, IN_PARTS, RESUMED, CHECK, ORDERS_ONLY, RULE_ONLY = range(6)
# A part's work, counted in events, which takes about a tenth of a second.
_WORK_A_PART = 1_000_000
_PREFETCHED_AHEAD = 12


@entry
def begin(world: World, state: State, buffer: ObservationBuffer) -> float:
    """Derive the rest of a new state from its stored part, and observe it. Returns mean charge."""
    parameters, now_s, locations = world.parameters[0], state.tally[0]["now_s"], state.locations
    changed = posts.apply_changes(state.capacity_changes, as_int(0), locations, now_s)
    state.control[0]["next_change"] = changed
    measure_reserves(world.travel, world.near_sites, locations)
    for location in locations:
        location["first"] = location["last"] = NONE
    for vehicle in range(len(state.fleet)):
        car = state.fleet[vehicle]
        if car["job"] == codes.DROPPED_OFF:
            work_lists.append(state.lists, DROPPED, vehicle)
        elif car["job"] == codes.CHARGING:
            locations[car["target"]]["occupancy"] += 1
            locations[car["target"]]["load_kw"] += car["power_kw"]
        elif car["job"] == codes.QUEUED:
            join_queue(state.fleet, state.links, locations[car["target"]], vehicle)
    tally, people = state.tally[0], (state.requests, state.riders)
    for index in range(tally["issued"], len(state.riders) if len(state.market.booked) else 0):
        rider = state.riders[index]
        if rider["fare_factor"] and rider["status"] != PRICED_OUT:
            market.count_booking(parameters, state.market, people[0][index], rider, as_int(1))
    market.take_bookings(parameters, tally, state.control[0], state.market, people)
    clear_index(state.index)
    mark_all_dirty(state.lists, state.links)
    update_dirty(world, state, now_s)
    observe_places(locations, buffer)
    changed = list_changed(state.stale_s, state.flags, now_s, buffer.changed)
    mean_soc = observe(world, state, buffer, changed)
    _book_energy_left(world, state, buffer)  # which a snapshot without a ledger lacks
    return mean_soc


@entry
def step(
    world: World,
    state: State,
    matching: Matching,
    buffer: ObservationBuffer,
    serve: np.ndarray,
    reposition: np.ndarray,
    asked_s: float,
    mode: int,
) -> Outcome:
    """Carry out the agent's action, and run on to the next epoch at which the agent is asked.

    Where it returns the fault of an infeasible order, `control["fault"]` describes it.
    """
    parameters, tally, control = world.parameters[0], state.tally[0], state.control[0]
    reward, asks, begun = control["reward"], control["autopilot"]["asks"], control["step"]
    by_dispatcher, is_resumed = asks == ASK_AS_DISPATCHER, mode == RESUMED
    agents_turn, control["work_left"] = mode != RULE_ONLY, _WORK_A_PART
    if is_resumed:
        asked_s, tick_s = begun["asked_s"], begun["tick_s"]
    elif _in_range(serve, len(state.fleet)) and _in_range(reposition, 2 * len(state.locations)):
        begun["issued"], begun["served"] = tally["issued"], tally["served"]
        begun["rejected"] = tally["rejected"]
        reward["service"] = reward["reposition"] = reward["common"] = 0.0
        control["fault"]["kind"], tick_s = FEASIBLE, events.next_tick_s(parameters, tally["now_s"])
        for row in range(len(serve)):
            state.serve[row] = len(state.fleet) if by_dispatcher else serve[row]
    else:
        return _no_step(as_int(OUT_OF_RANGE))

    while True:
        if not is_resumed:
            by_rule = by_dispatcher or not agents_turn
            check = agents_turn and parameters["strict"], mode == CHECK, reposition, asked_s
            is_given = acting.give_rides(state.tours, world, state, matching, by_rule, check)
            if matching.interrupted[0]:
                return _no_step(as_int(INTERRUPTED))
            if not is_given:
                return _no_step(control["fault"]["kind"])
            if len(state.logs.decisions):
                acting.log_decisions(world, state, matching)
            if agents_turn:
                ordered = buffer.changed
                asked_s = _carry_out_agents_orders(world, state, reposition, ordered, asked_s)
            if by_rule:
                acting.order_moves_by_rule(state.tours, world, state, agents_turn)
            if mode >= CHECK:
                return _no_step(control["fault"]["kind"])
            if agents_turn or not by_dispatcher:
                tally["decided_s"] = tally["now_s"]
            control["work_left"] -= tally["waiting"] * (10 + len(state.fleet) // 4)

        is_resumed, clock_s = False, min(tick_s, tally["decided_s"] + parameters["max_gap_s"])
        if not events.advance(world, state, asked_s, clock_s, mode != STEP):
            begun["asked_s"], begun["tick_s"] = asked_s, tick_s
            return _no_step(as_int(PAUSED))
        update_slots(parameters, state)
        if _asks_agent(tally, asks, clock_s):
            break
        agents_turn = False
        if tick_s <= tally["now_s"] + INSTANT_S:
            tick_s = events.next_tick_s(parameters, tally["now_s"])

    changed = list_changed(state.stale_s, state.flags, tally["now_s"], buffer.changed)
    _bill_jobs_under_way(world, state, buffer.changed, changed)
    mean_soc = observe(world, state, buffer, changed)
    _book_energy_left(world, state, buffer)
    ledger.share_common(control, state.logs.vehicle_rewards)
    return (
        FEASIBLE,
        tally["epoch_type"],
        tally["now_s"],
        reward["service"],
        reward["reposition"],
        tally["issued"] - begun["issued"],
        tally["served"] - begun["served"],
        tally["rejected"] - begun["rejected"],
        mean_soc,
    )


@inlined
def _no_step(kind: int) -> Outcome:
    return kind, 0, 0.0, 0.0, 0.0, 0, 0, 0, 0.0


@kernel
def _in_range(values: np.ndarray, highest: int) -> bool:
    outside = 0
    for position in range(len(values)):
        outside |= values[position] | (highest - values[position])
    return outside >= 0


@merged
def _carry_out_agents_orders(
    world: World, state: State, reposition: np.ndarray, ordered: np.ndarray, asked_s: float
) -> float:
    """`ordered` is scratch space. Returns the time asked for, or infinity."""
    tally, control = state.tally[0], state.control[0]
    for row in range(tally["waiting"], len(state.serve)):
        if state.serve[row] != len(state.fleet):
            orders.reject(control, tally, Fault(EMPTY_ROW, state.serve[row], row, 0.0))
    for vehicle in range(len(reposition)):
        state.flags[vehicle] = reposition[vehicle] != codes.CARRY_ON
    for position in range(list_flagged(state.flags, ordered)):
        vehicle = as_int(ordered[position])
        if not orders.changes_nothing(state.fleet, state.locations, vehicle, reposition[vehicle]):
            fault = orders.carry_out_move(world, state, vehicle, reposition[vehicle])
            if fault.kind != FEASIBLE and not _is_dispatched(control, state.serve, vehicle):
                orders.note_fault(control, fault)
    if orders.is_past(tally, asked_s):
        orders.reject(control, tally, Fault(PAST, NONE, NONE, asked_s))
        return math.inf
    return asked_s if asked_s > 0.0 else math.inf


@inlined
def _is_dispatched(control: Row, serve: np.ndarray, vehicle: int) -> bool:
    """An agent cannot know whom the dispatcher is about to assign, so it is not to blame there."""
    for assigned in serve:
        if assigned == vehicle:
            return control["autopilot"]["asks"] == ASK_AS_DISPATCHER
    return False


@inlined
def _asks_agent(tally: TallyRow, asks: int, clock_s: float) -> bool:
    epoch = tally["epoch_type"]
    if asks == ASK_ALWAYS or epoch == codes.AT_ASKED_TIME or epoch == codes.AT_HORIZON:
        return True
    if asks == ASK_AS_DISPATCHER:
        return clock_s <= tally["now_s"] + INSTANT_S
    return asks == ASK_AT_CLOCK and epoch == codes.AT_CLOCK


@merged
def _bill_jobs_under_way(world: World, state: State, vehicles: np.ndarray, count: int) -> None:
    """Moves and charges are paid as time passes. The first `count` of `vehicles` include all."""
    parameters, control, now_s = world.parameters[0], state.control[0], state.tally[0]["now_s"]
    for position in range(count):
        prefetch_row(state.fleet, vehicles[np.uint64(min(position + _PREFETCHED_AHEAD, count - 1))])
        vehicle = as_int(vehicles[position])
        car = state.fleet[vehicle]
        if car["start_s"] > now_s:
            continue
        if is_driving_to_location(car["job"]):
            cost = driving_cost(parameters, seam.driven_km(world.travel, car, now_s))
        elif car["job"] == codes.CHARGING:
            free = free_state(world, vehicle, car, now_s)
            cost = job_cost(parameters, world.specs[vehicle], car, 0.0, free)
        else:
            continue
        ledger.advance_job(control, state.logs.vehicle_rewards, vehicle, car, cost)


@inlined
def _book_energy_left(world: World, state: State, buffer: ObservationBuffer) -> None:
    tally = state.tally[0]
    if tally["epoch_type"] != codes.AT_HORIZON or tally["amounts"][ENERGY_LEFT]:
        return
    gained_kwh = -tally["start_kwh"]
    for vehicle in range(len(state.fleet)):
        gained_kwh += buffer.floats[buffer.offsets[0]["V.Q"] + vehicle]
    value = world.parameters[0]["energy_left_per_kwh"] * gained_kwh
    ledger.book(state, ENERGY_LEFT, NONE, NONE, value)
