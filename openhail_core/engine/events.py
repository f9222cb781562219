"""Advances time to the next decision, and updates the request slots there."""

import math

import numpy as np

from openhail_core.compiling import inlined
from openhail_core.engine import heap, jobs, lists
from openhail_core.engine.fetching import fetch_coming_requests, fetch_vehicle
from openhail_core.engine.filing import file_touched
from openhail_core.engine.state import DUE, UNSETTLED, State
from openhail_core.engine.world import Record, World
from openhail_core.env import codes
from openhail_core.env.codes import NONE
from openhail_core.scenario.clock import INSTANT_S

_NO_EPOCH = -2


@inlined
def next_tick_s(rules: Record, now_s: float) -> float:
    # A multiple of the period each time, since adding it up would drift.
    return (np.floor((now_s + INSTANT_S) / rules["clock_s"]) + 1.0) * rules["clock_s"]


@inlined
def _scheduled_epoch(
    rules: Record, state: State, asked_s: float, clock_s: float
) -> tuple[float, int]:
    """The next decision that no job end brings about, and the type that names it."""
    issued, request_s = state.tally[0]["issued"], math.inf
    if rules["on_request"] and issued < len(state.requests):
        request_s = max(state.requests[issued]["time_s"], state.tally[0]["now_s"])
    same_instant_s = min(rules["end_s"], asked_s, clock_s, request_s) + INSTANT_S
    if rules["end_s"] <= same_instant_s:
        return rules["end_s"], codes.AT_HORIZON
    if asked_s <= same_instant_s:
        return asked_s, codes.AT_ASKED_TIME
    if clock_s <= same_instant_s:
        return clock_s, codes.AT_CLOCK
    return request_s, codes.AT_REQUEST


@inlined
def advance(world: World, state: State, asked_s: float, clock_s: float) -> None:
    """Handle instants up to and including the next decision's, and set its time and type.

    `clock_s` is the next tick or the gap limit, whichever is first.
    """
    rules, tally = world.rules[0], state.tally[0]
    decision_s, scheduled = _scheduled_epoch(rules, state, asked_s, clock_s)
    epoch, filing_s = _NO_EPOCH, tally["now_s"]
    while True:
        if lists.length(state, UNSETTLED):
            jobs.hand_out_posts(world, state)
        file_touched(world, state, filing_s)
        if epoch != _NO_EPOCH:
            break
        for place in range(min(state.work[0]["events"], 3)):
            fetch_vehicle(world.specs, state, state.heap[place]["vehicle"])
        due_s, change_s = heap.next_due_s(state), _next_change_s(world, state)
        if due_s < min(decision_s, change_s):
            vehicle = state.heap[0]["vehicle"]
            if due_s < state.fleet[vehicle]["end_s"]:
                # Only the index needs attention: the model knows no such instant.
                lists.touch(state, vehicle)
                filing_s = due_s
                continue
        instant_s = min(due_s, change_s)
        if instant_s >= decision_s - INSTANT_S:
            instant_s, epoch = decision_s, scheduled
        tally["now_s"] = filing_s = max(instant_s, tally["now_s"])
        by_job_end = _finish_jobs(world, state)
        if change_s <= tally["now_s"] + INSTANT_S:
            jobs.change_capacities(world, state)
        if by_job_end != _NO_EPOCH and epoch < codes.AT_ASKED_TIME:
            epoch = by_job_end
    tally["epoch_type"] = epoch
    tally["epochs"][epoch] += 1


@inlined
def _next_change_s(world: World, state: State) -> float:
    upcoming, changes = state.work[0]["next_change"], world.capacity_changes
    return changes[upcoming]["time_s"] if upcoming < len(changes) else math.inf


@inlined
def _finish_jobs(world: World, state: State) -> int:
    """Finish every job that ends now. Returns the epoch that they open, if any."""
    rules, until_s = world.rules[0], state.tally[0]["now_s"] + INSTANT_S
    jobs.idle_the_dropped_off(state)
    while heap.next_due_s(state) <= until_s:
        vehicle = state.heap[0]["vehicle"]
        heap.schedule(state, vehicle, math.inf)
        lists.touch(state, vehicle)
        if state.fleet[vehicle]["end_s"] <= until_s:
            lists.append(state, DUE, vehicle)
    lists.sort(state, DUE)
    epoch = _NO_EPOCH
    for position in range(lists.length(state, DUE)):
        vehicle = state.lists[DUE, position]
        job = state.fleet[vehicle]["job"]
        if job == codes.SERVING and rules["on_drop_off"]:
            epoch = codes.AT_DROP_OFF
        elif job == codes.CHARGING and rules["on_charge_end"] and epoch == _NO_EPOCH:
            epoch = codes.AT_CHARGE_END
        jobs.finish_job(world, state, vehicle)
    lists.truncate(state, DUE, 0)
    return epoch


@inlined
def update_slots(rules: Record, state: State) -> None:
    tally, slots, requests = state.tally[0], state.slots, state.requests
    until_s = tally["now_s"] + INSTANT_S
    first_new = tally["issued"]
    fetch_coming_requests(state)
    while tally["issued"] < len(requests) and requests[tally["issued"]]["time_s"] <= until_s:
        ride = state.rides[tally["issued"]]
        ride["vehicle"], ride["previous"], ride["pickup_s"], ride["drop_off_s"] = (
            NONE,
            NONE,
            0.0,
            0.0,
        )
        if requests[tally["issued"]]["time_s"] + rules["max_wait_s"] <= until_s:
            first_new = tally["issued"] + 1
        tally["issued"] += 1
    first_new = max(first_new, tally["issued"] - len(slots))

    kept = 0
    if rules["keep_requests"]:
        for row in range(tally["waiting"]):
            unserved = state.rides[slots[row]]["vehicle"] == NONE
            if unserved and requests[slots[row]]["time_s"] + rules["max_wait_s"] > until_s:
                slots[kept] = slots[row]
                kept += 1
        pushed_out = kept + tally["issued"] - first_new - len(slots)
        if pushed_out > 0:
            kept -= pushed_out
            for row in range(kept):
                slots[row] = slots[row + pushed_out]
    for request in range(first_new, tally["issued"]):
        slots[kept] = request
        kept += 1
    tally["waiting"] = kept
