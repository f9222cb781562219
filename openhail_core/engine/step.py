"""The engine's two ways in: `begin` an episode from its stored state, and take one `step`."""

import math

import numpy as np

from openhail_core.compiling import entry, inlined, kernel
from openhail_core.engine import autopilot, events, index, lists, orders
from openhail_core.engine.filing import file_touched
from openhail_core.engine.orders import FEASIBLE, OUT_OF_RANGE
from openhail_core.engine.places import measure_reserves
from openhail_core.engine.sifting import list_flagged
from openhail_core.engine.state import (
    ASK_ALWAYS,
    ASK_AS_DISPATCHER,
    ASK_AT_CLOCK,
    DROPPED,
    DUE,
    Matching,
    State,
)
from openhail_core.engine.stations import join_queue
from openhail_core.engine.view import Block, observe
from openhail_core.engine.world import World
from openhail_core.env import codes
from openhail_core.env.codes import NONE
from openhail_core.scenario.clock import INSTANT_S

# The fault's kind; then the epoch's type, its time, the service and reposition rewards, the
# requests added and served, the orders rejected and the mean charge. A plain tuple is quickest.
Outcome = tuple[int, int, float, float, float, int, int, int, float]


@entry
def begin(world: World, state: State, block: Block) -> float:
    """Derive the rest of the state from the episode proper, and observe it. Returns mean charge."""
    now_s, work = state.tally[0]["now_s"], state.work[0]
    for change in world.capacity_changes:
        if change["time_s"] <= now_s + INSTANT_S:
            state.sites[change["location"]]["capacity"] = change["posts"]
            work["next_change"] += 1
    measure_reserves(world.rules, world.near_sites, state.sites)
    for site in state.sites:
        site["first"] = site["last"] = NONE
    for position in range(len(state.nodes)):
        state.nodes[position]["ready_km"], state.nodes[position]["below"] = math.inf, NONE
        index.link(state, position, position)
    for vehicle in range(len(state.fleet)):
        marks, car = state.marks[vehicle], state.fleet[vehicle]
        marks["parked_at"] = marks["draft"] = state.heap_place[vehicle] = NONE
        marks["touched"] = marks["watched"] = False
        if car["job"] == codes.DROPPED_OFF:
            lists.append(state, DROPPED, vehicle)
        elif car["job"] == codes.CHARGING:
            state.sites[car["target"]]["occupancy"] += 1
        elif car["job"] == codes.QUEUED:
            join_queue(state.fleet, state.marks, state.sites[car["target"]], vehicle)
    lists.touch_all(state)
    file_touched(world, state, now_s)
    return observe(world, state, block)


@entry
def step(
    world: World,
    state: State,
    matching: Matching,
    block: Block,
    serve: np.ndarray,
    reposition: np.ndarray,
    asked_s: float,
    only_check: bool,
) -> Outcome:
    """Carry out the agent's action, and run on to the next epoch at which the agent is asked.

    After a fault nothing has changed, and `state.work` describes it.
    """
    rules, tally, work = world.rules[0], state.tally[0], state.work[0]
    issued, served, rejected = tally["issued"], tally["served"], tally["rejected"]
    work["service"] = work["reposition"] = 0.0
    if not (_in_range(serve, len(state.fleet)) and _in_range(reposition, 2 * len(state.sites))):
        return _no_step(OUT_OF_RANGE)
    by_dispatcher = work["asks"] == ASK_AS_DISPATCHER
    for row in range(len(serve)):
        state.serve[row] = len(state.fleet) if by_dispatcher else serve[row]
    agents_turn, tick_s = True, events.next_tick_s(rules, tally["now_s"])

    while True:
        by_rule = by_dispatcher or not agents_turn
        if by_rule:
            autopilot.choose_rides(world, state, matching)
        if agents_turn and rules["strict"]:
            fault = orders.first_fault(world, state, reposition, asked_s)
            if fault.kind != FEASIBLE:
                work["fault_vehicle"], work["fault_subject"], work["fault_amount"] = fault[1:]
                return _no_step(fault.kind)
        if only_check:
            return _no_step(FEASIBLE)
        orders.carry_out_rides(world, state)
        if agents_turn:
            asked_s = _carry_out_agents_orders(world, state, reposition, asked_s)
        else:
            autopilot.send_the_low_to_charge(world, state)
        if by_rule:
            autopilot.order_after_rides(world, state)

        if agents_turn or not by_dispatcher:
            tally["decided_s"] = tally["now_s"]
        clock_s = min(tick_s, tally["decided_s"] + rules["max_gap_s"])
        events.advance(world, state, asked_s, clock_s)
        events.update_slots(rules, state)
        if _asks_agent(state, clock_s):
            break
        agents_turn = False
        if tick_s <= tally["now_s"] + INSTANT_S:
            tick_s = events.next_tick_s(rules, tally["now_s"])

    mean_soc = observe(world, state, block)
    return (
        FEASIBLE,
        tally["epoch_type"],
        tally["now_s"],
        work["service"],
        work["reposition"],
        tally["issued"] - issued,
        tally["served"] - served,
        tally["rejected"] - rejected,
        mean_soc,
    )


@inlined
def _no_step(kind: int) -> Outcome:
    return kind, 0, 0.0, 0.0, 0.0, 0, 0, 0, 0.0


@inlined
def _in_range(values: np.ndarray, highest: int) -> bool:
    outside = 0
    for position in range(len(values)):
        outside |= values[position] | (highest - values[position])
    return outside >= 0


@kernel
def _carry_out_agents_orders(
    world: World, state: State, reposition: np.ndarray, asked_s: float
) -> float:
    """Returns the time asked for, or infinity."""
    tally = state.tally[0]
    for row in range(tally["waiting"], len(state.serve)):
        tally["rejected"] += state.serve[row] != len(state.fleet)
    for vehicle in range(len(reposition)):
        state.flags[vehicle] = reposition[vehicle] != 0
    ordered = state.lists[DUE]
    for position in range(list_flagged(state.flags, ordered)):
        orders.carry_out_move(world, state, ordered[position], reposition[ordered[position]])
    if orders.is_past(state, asked_s):
        tally["rejected"] += 1
        return math.inf
    return asked_s if asked_s > 0.0 else math.inf


@inlined
def _asks_agent(state: State, clock_s: float) -> bool:
    tally, asks = state.tally[0], state.work[0]["asks"]
    if asks == ASK_ALWAYS or tally["epoch_type"] >= codes.AT_ASKED_TIME:
        return True
    if asks == ASK_AS_DISPATCHER:
        return clock_s <= tally["now_s"] + INSTANT_S
    return asks == ASK_AT_CLOCK and tally["epoch_type"] == codes.AT_CLOCK
