"""The two phases of an action, for scenarios without stops and with them.

Each function takes `state.tours` first, and only the one that suits it is compiled.
"""

from typing import Any

import numpy as np

from openhail_core.compiling import inlined, kernel, specialised
from openhail_core.engine.model import orders
from openhail_core.engine.model.orders import FEASIBLE
from openhail_core.engine.policy import insertion_moves, nearest_from_state, pooled_rides
from openhail_core.engine.policy.losses import reason_for_loss
from openhail_core.engine.state.derived import INSERTION_RULE, State, Tours
from openhail_core.engine.support.matching import Matching
from openhail_core.engine.support.pointers import call_at
from openhail_core.engine.world import World
from openhail_core.schema import codes


@inlined
def _give_single_rides(
    tours: None,
    world: World,
    state: State,
    matching: Matching,
    by_rule: bool,
    check: tuple[bool, bool, np.ndarray, float],
) -> bool:
    is_strict, only_check, reposition, asked_s = check
    hook = state.control[0]["autopilot"]["ride_hook"]
    if by_rule and hook:
        call_at(hook, (world, state, matching))
    elif by_rule:
        nearest_from_state.choose_rides(world, state, matching)
    if is_strict:
        fault = orders.first_fault(world, state, reposition, asked_s)
        if fault.kind != FEASIBLE:
            orders.note_fault(state.control[0], fault)
            return False
    if only_check:
        return False
    orders.carry_out_rides(world, state)
    return True


@inlined
def _give_pooled_rides(
    tours: Tours,
    world: World,
    state: State,
    matching: Matching,
    by_rule: bool,
    check: tuple[bool, bool, np.ndarray, float],
) -> bool:
    # One insertion depends on another, so strict mode rehearses the action on a copy instead.
    pooled_rides.give_rides(world, state, matching, by_rule)
    return True


@inlined
def _nearest_moves(tours: Tours | None, world: World, state: State, agents_turn: bool) -> None:
    if not agents_turn:
        nearest_from_state.send_the_low_to_charge(world, state)
    nearest_from_state.order_after_rides(world, state)


@inlined
def _pooled_moves(tours: Tours, world: World, state: State, agents_turn: bool) -> None:
    if state.control[0]["autopilot"]["rule"] == INSERTION_RULE:
        insertion_moves.order_moves(world, state)
    else:
        _nearest_moves(tours, world, state, agents_turn)


@inlined
def _single_reason(tours: None, world: World, state: State, matching: Matching, row: int) -> int:
    return reason_for_loss(world, state, matching, row)


@inlined
def _pooled_reason(tours: Tours, world: World, state: State, matching: Matching, row: int) -> int:
    return pooled_rides.reason_for_loss(world, state, row)


# Returns False, having changed nothing, if it was only to check the action or strict mode refuses
# it. `check` is whether to be strict, whether only to check, and the rest of the action.
give_rides = specialised(Tours, _give_pooled_rides, _give_single_rides)
_order_moves = specialised(Tours, _pooled_moves, _nearest_moves)
_reason_for_loss = specialised(Tours, _pooled_reason, _single_reason)


@inlined
def order_moves_by_rule(tours: Any, world: World, state: State, agents_turn: bool) -> None:
    autopilot = state.control[0]["autopilot"]
    if autopilot["move_hook"]:
        call_at(autopilot["move_hook"], (world, state))
    if autopilot["orders_moves"]:
        _order_moves(tours, world, state, agents_turn)


@kernel
def log_decisions(world: World, state: State, matching: Matching) -> None:
    """Call it after an action's assignments. A request that is kept is judged again later."""
    for row in range(state.tally[0]["waiting"]):
        decision = state.logs.decisions[state.slots[row]]
        decision["outcome"], decision["decided_s"] = codes.SERVED, state.tally[0]["now_s"]
        if state.serve[row] == len(state.fleet):
            decision["outcome"] = _reason_for_loss(state.tours, world, state, matching, row)
