"""Advances time to the next decision."""

import math

import numpy as np

from openhail_core.compiling import inlined, merged
from openhail_core.engine.index.update import prefetch_entry, update_dirty
from openhail_core.engine.model import jobs, market, posts, tours
from openhail_core.engine.output.totals import end_burn_in
from openhail_core.engine.state.derived import State
from openhail_core.engine.support import heap, work_lists
from openhail_core.engine.support.prefetch import prefetch_row
from openhail_core.engine.support.rows import ParameterRow, Row
from openhail_core.engine.support.work_lists import DUE, UNSETTLED
from openhail_core.engine.world import World
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.schema import codes

_NO_EPOCH = -2


@inlined
def next_tick_s(parameters: ParameterRow, now_s: float) -> float:
    # A multiple of the period each time, since adding it up would drift.
    return (np.floor((now_s + INSTANT_S) / parameters["clock_s"]) + 1.0) * parameters["clock_s"]


@inlined
def _scheduled_epoch(
    parameters: ParameterRow, state: State, asked_s: float, clock_s: float
) -> tuple[float, int]:
    """The next decision that no job end brings about, and the type that names it."""
    request_s, end_s = math.inf, parameters["end_s"]
    tally, people = state.tally[0], (state.requests, state.riders)
    if parameters["on_request"] and len(state.market.zones):
        first, until_s = tally["issued"] + state.control[0]["passed"], min(end_s, asked_s, clock_s)
        request_s = max(market.next_request_s(state.market, people, first, until_s), tally["now_s"])
    elif parameters["on_request"] and tally["issued"] < len(state.requests):
        request_s = max(state.requests[tally["issued"]]["time_s"], tally["now_s"])
    same_instant_s = min(end_s, asked_s, clock_s, request_s) + INSTANT_S
    if end_s <= same_instant_s:
        return end_s, codes.AT_HORIZON
    if asked_s <= same_instant_s:
        return asked_s, codes.AT_ASKED_TIME
    if clock_s <= same_instant_s:
        return clock_s, codes.AT_CLOCK
    return request_s, codes.AT_REQUEST


@merged
def advance(world: World, state: State, asked_s: float, clock_s: float, may_pause: bool) -> bool:
    """Handle instants up to and including the next decision's, and set its time and type.

    `clock_s` is the next tick or the gap limit, whichever is first. Returns False if it paused
    between two instants, and is to be called again.
    """
    tally, events, changes = state.tally[0], state.heap.events, state.capacity_changes
    parameters, control = world.parameters[0], state.control[0]
    decision_s, scheduled = _scheduled_epoch(parameters, state, asked_s, clock_s)
    epoch, updated_s = _NO_EPOCH, tally["now_s"]
    is_burning_in = len(state.tally) > 1 and not state.tally[1]["now_s"]
    counts_from_s = parameters["counted_from_s"] if is_burning_in else math.inf
    while True:
        if work_lists.length(state.lists, UNSETTLED):
            posts.hand_out_posts(world, state)
        if parameters["has_traffic"]:
            tours.begin_legs(state.tours, world, state)
        update_dirty(world, state, updated_s)
        if counts_from_s <= tally["now_s"] + INSTANT_S:
            end_burn_in(world, state)
            counts_from_s = math.inf
        if epoch != _NO_EPOCH:
            break
        control["work_left"] -= 1
        if may_pause & _must_pause(control):
            return False
        # A large fleet outgrows the cache, and a vehicle lies in several arrays.
        for place in range(min(heap.size(state.heap), 3)):
            vehicle = events[place]["vehicle"]
            prefetch_row(state.fleet, vehicle)
            prefetch_row(state.links, vehicle)
            prefetch_row(state.heap.places, vehicle)
            prefetch_row(world.specs, vehicle)
            prefetch_entry(state.index, vehicle)
            tours.prefetch_tour(state.tours, world.travel, vehicle)
        due_s, upcoming = heap.next_due_s(state.heap), control["next_change"]
        change_s = changes[upcoming]["time_s"] if upcoming < len(changes) else math.inf
        if due_s < min(decision_s, change_s, counts_from_s):
            vehicle = events[0]["vehicle"]
            if due_s < min(state.fleet[vehicle]["end_s"], tours.next_event_s(state.tours, vehicle)):
                # The vehicle only passes a node or leaves a cell: the model knows no such instant.
                jobs.mark_dirty(state.lists, state.links, vehicle)
                updated_s = due_s
                continue
        instant_s = min(due_s, change_s, counts_from_s)
        if instant_s >= decision_s - INSTANT_S:
            instant_s, epoch = decision_s, scheduled
        tally["now_s"] = updated_s = max(instant_s, tally["now_s"])
        by_job_end = _finish_jobs(world, state)
        if change_s <= tally["now_s"] + INSTANT_S:
            posts.change_capacities(world, state)
            control["work_left"] -= len(state.fleet)
        if by_job_end != _NO_EPOCH and not _outranks_job_ends(epoch):
            epoch = by_job_end
    tally["epoch_type"] = epoch
    tally["epochs"][epoch] += 1
    return True


@inlined
def _must_pause(control: Row) -> bool:
    logged, most = control["logged"], control["most_logged"]
    return (
        (control["work_left"] < 0)
        | (logged["stretches"] > most["stretches"])
        | (logged["ledger"] > most["ledger"])
        | (logged["plans"] > most["plans"])
    )


@inlined
def _outranks_job_ends(epoch: int) -> bool:
    return (epoch == codes.AT_ASKED_TIME) | (epoch == codes.AT_HORIZON)


@merged
def _finish_jobs(world: World, state: State) -> int:
    """Make the stops and finish the jobs that are due. Returns the epoch they open, if any."""
    parameters, lists = world.parameters[0], state.lists
    until_s = state.tally[0]["now_s"] + INSTANT_S
    jobs.idle_the_dropped_off(state.fleet, lists, state.links)
    while heap.next_due_s(state.heap) <= until_s:
        vehicle = state.heap.events[0]["vehicle"]
        heap.schedule(state.heap, vehicle, math.inf)
        jobs.mark_dirty(lists, state.links, vehicle)
        if min(state.fleet[vehicle]["end_s"], tours.next_event_s(state.tours, vehicle)) <= until_s:
            work_lists.append(lists, DUE, vehicle)
    work_lists.sort(lists, DUE)
    epoch = _NO_EPOCH
    for position in range(work_lists.length(lists, DUE)):
        vehicle = work_lists.item(lists, DUE, position)
        tours.handle_events(state.tours, world, state, vehicle)
        job = state.fleet[vehicle]["job"]
        if state.fleet[vehicle]["end_s"] > until_s:
            continue
        if job == codes.SERVING and parameters["on_drop_off"]:
            epoch = codes.AT_DROP_OFF
        elif job == codes.CHARGING and parameters["on_charge_end"] and epoch == _NO_EPOCH:
            epoch = codes.AT_CHARGE_END
        jobs.finish_job(world, state, vehicle)
    work_lists.clear(lists, DUE)
    return epoch
