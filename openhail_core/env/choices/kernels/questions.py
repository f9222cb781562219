"""Goes through an epoch's questions in order: first its requests, then its vehicles."""

import math

import numpy as np

from openhail_core.compiling import entry, inlined, kernel, specialised
from openhail_core.engine.index.grid_search import Search
from openhail_core.engine.index.update import find_candidates
from openhail_core.engine.model.codes import move_code
from openhail_core.engine.model.requests import request_after
from openhail_core.engine.model.vehicles import Free, free_state, may_move, plan_ride
from openhail_core.engine.policy.observed import reserve_after_km
from openhail_core.engine.policy.pooled_rides import quote_row
from openhail_core.engine.state.buffer import ObservationBuffer
from openhail_core.engine.state.derived import State, Tours
from openhail_core.engine.support.flag_scan import list_flagged
from openhail_core.engine.support.matching import Matching, add_candidate, would_rank
from openhail_core.engine.support.scalars import FALSE, TRUE, as_int
from openhail_core.engine.travel import nearby, seam
from openhail_core.engine.world import World
from openhail_core.env.choices.kernels.dialogue import (
    AFTER_RIDE,
    BEGIN,
    IDLE,
    LOW,
    REQUEST,
    Dialogue,
)
from openhail_core.env.choices.kernels.features import (
    describe_request,
    describe_vehicle,
)
from openhail_core.schema import codes
from openhail_core.schema.codes import NONE

_STEPS_PER_KM = 1e9  # Drives that differ only by rounding are a tie.


@entry
def next_question(
    world: World, state: State, buffer: ObservationBuffer, dialogue: Dialogue, answer: int
) -> bool:
    """Take an allowed answer, or BEGIN, and write the next question that has several answers.

    Returns False once there is none left. `serve` and `reposition` are then the epoch's action.
    """
    return ask_next(world, state, buffer, dialogue, answer)


@inlined
def ask_next(
    world: World, state: State, buffer: ObservationBuffer, dialogue: Dialogue, answer: int
) -> bool:
    """Inlined in a batch's job, where passing all the arrays would take a tenth of its time."""
    progress = dialogue.progress[0]
    if answer == BEGIN:
        _begin(dialogue)
    else:
        dialogue.answers[progress["answered"]] = answer
        progress["answered"] += 1
        _settle(dialogue, answer)
    rows = 0 if progress["by_dispatcher"] else state.tally[0]["waiting"]
    while progress["next_row"] < rows:
        if _ask_who(world, state, buffer, dialogue):
            return True
        _settle(dialogue, progress["default"])
    if progress["concerned"] == NONE:
        progress["concerned"] = _list_concerned(state, buffer, dialogue)
    while progress["next_concerned"] < progress["concerned"]:
        if _ask_where(world, state, buffer, dialogue):
            return True
        _settle(dialogue, progress["default"])
    return False


@inlined
def _begin(dialogue: Dialogue) -> None:
    progress = dialogue.progress[0]
    for position in range(progress["concerned"]):
        dialogue.reposition[dialogue.concerned[position]] = codes.CARRY_ON
    for row in range(progress["next_row"]):
        dialogue.serve[row] = len(dialogue.reposition)
    progress["next_row"] = progress["assigned"] = progress["next_concerned"] = 0
    progress["concerned"], progress["answered"], progress["is_described"] = NONE, 0, False


@kernel
def _settle(dialogue: Dialogue, answer: int) -> None:
    progress, meaning = dialogue.progress[0], dialogue.meanings[answer]
    if progress["kind"] == REQUEST:
        dialogue.serve[progress["about"]] = meaning
        progress["assigned"] += answer > 0
        progress["next_row"] += 1
    else:
        dialogue.reposition[progress["about"]] = meaning
        progress["next_concerned"] += 1


@inlined
def _row_taken_by(dialogue: Dialogue, vehicle: int) -> int:
    for row in range(dialogue.progress[0]["next_row"]):
        if dialogue.serve[row] == vehicle:
            return row
    return NONE


@inlined
def _clear_offers(dialogue: Dialogue, may_pass: bool, passing: int) -> None:
    for answer in range(len(dialogue.mask)):
        dialogue.mask[answer] = False
    dialogue.mask[0], dialogue.meanings[0] = may_pass, passing


@inlined
def _rank_by_pickup(
    tours: None, world: World, state: State, ranking: Matching, row: int, wanted: int
) -> None:
    request = state.requests[state.slots[row]]
    reserve_km = reserve_after_km(world, state.locations, request)
    next_origin = seam.origin_of(world.travel, request_after(state.requests, state.slots[row]))
    search = Search(as_int(0), wanted, state.tally[0]["now_s"], reserve_km, next_origin)
    find_candidates(state.index, world, state.fleet, state.locations, ranking, request, search)


@inlined
def _rank_by_quote(
    tours: Tours, world: World, state: State, ranking: Matching, row: int, wanted: int
) -> None:
    for position in range(quote_row(world, state, row, FALSE, -1.0)):
        quoted, vehicle = tours.quotes[position], as_int(tours.asked[position])
        key = max(quoted["cost"], 0.0) if world.parameters[0]["pools"] else quoted["reach_s"]
        if quoted["cost"] < math.inf and would_rank(ranking, as_int(0), wanted, key, vehicle):
            add_candidate(ranking, as_int(0), wanted, key, vehicle, math.inf)


_rank_vehicles = specialised(Tours, _rank_by_quote, _rank_by_pickup)


@inlined
def _ask_who(world: World, state: State, buffer: ObservationBuffer, dialogue: Dialogue) -> bool:
    """Offer the next row's best vehicles. Returns whether that is a question for the agent."""
    progress, ranking, vehicles = dialogue.progress[0], dialogue.ranking, len(state.fleet)
    row, most = progress["next_row"], progress["k"] if progress["asks_request"] else 1
    ranking.rows[0]["candidates"], found = 0, 0
    # The masks judge one ride at a time, so those that got one at this epoch are passed over.
    wanted = min(most + progress["assigned"], vehicles)
    _rank_vehicles(state.tours, world, state, ranking, row, wanted)
    _clear_offers(dialogue, TRUE, vehicles)
    for rank in range(ranking.rows[0]["candidates"]):
        candidate = ranking.candidates[0, rank]
        if found < most and _row_taken_by(dialogue, candidate["vehicle"]) == NONE:
            ranking.candidates[0, found]["pickup_s"] = candidate["pickup_s"]
            found += 1
            dialogue.meanings[found], dialogue.mask[found] = candidate["vehicle"], True
    progress["kind"], progress["about"], progress["default"] = REQUEST, row, min(found, 1)
    if not (progress["asks_request"] and found):
        return False
    describe_request(world, state, buffer, dialogue, state.requests[state.slots[row]])
    return True


@inlined
def _reviews_idle(state: State, dialogue: Dialogue) -> bool:
    """A dispatcher hands over only at ticks, which may tie with an event and bear its type."""
    progress, epoch = dialogue.progress[0], state.tally[0]["epoch_type"]
    is_tick = epoch != codes.AT_RESET if progress["by_dispatcher"] else epoch == codes.AT_CLOCK
    return progress["asks_idle"] and is_tick


@kernel
def _flag_concerned(
    jobs: np.ndarray,
    soc: np.ndarray,
    low_soc: float,
    reviews_idle: bool,
    follows_rides: bool,
    flags: np.ndarray,
) -> None:
    for vehicle in range(len(jobs)):
        job, is_low = jobs[vehicle], soc[vehicle] <= low_soc
        flags[vehicle] = (
            ((job == codes.IDLE) & (is_low | reviews_idle))
            | ((job == codes.MOVING) & is_low)
            | ((job == codes.DROPPED_OFF) & follows_rides)
        )


@inlined
def _list_concerned(state: State, buffer: ObservationBuffer, dialogue: Dialogue) -> int:
    progress, flags = dialogue.progress[0], dialogue.flags
    jobs = buffer.integers[buffer.offsets[0]["V.type"] :][: len(buffer.soc)]
    reviews, follows_rides = _reviews_idle(state, dialogue), not progress["by_dispatcher"]
    _flag_concerned(jobs, buffer.soc, progress["low_soc"], reviews, follows_rides, flags)
    for row in range(progress["next_row"]):
        if dialogue.serve[row] < len(jobs):
            # With stops, a later insertion would cancel the order. It waits for the last drop-off.
            flags[dialogue.serve[row]] = not progress["has_stops"]
    return list_flagged(flags, dialogue.concerned)


@inlined
def _ask_where(world: World, state: State, buffer: ObservationBuffer, dialogue: Dialogue) -> bool:
    """Offer the next vehicle its orders. Returns whether that is a question for the agent."""
    progress = dialogue.progress[0]
    vehicle = as_int(dialogue.concerned[progress["next_concerned"]])
    car, spec, row = state.fleet[vehicle], world.specs[vehicle], _row_taken_by(dialogue, vehicle)
    free, kind = free_state(world, vehicle, car, state.tally[0]["now_s"]), LOW
    if row != NONE:
        free = plan_ride(world.travel, spec, free, state.requests[state.slots[row]]).after
    if row != NONE or car["job"] == codes.DROPPED_OFF:
        kind = AFTER_RIDE
    elif car["job"] == codes.IDLE and _reviews_idle(state, dialogue):
        kind = IDLE
    is_asked = kind == IDLE or (kind == AFTER_RIDE and progress["asks_after_ride"])

    k, soc = progress["k"], free.energy_kwh / spec["battery_kwh"]
    _clear_offers(dialogue, TRUE, as_int(codes.CARRY_ON))
    wanted, kwh_per_km = k if is_asked else 1, spec["kwh_per_km"]
    parks = _offer_locations(world, state.locations, dialogue, kwh_per_km, free, wanted, FALSE)
    sites = _offer_locations(world, state.locations, dialogue, kwh_per_km, free, wanted, TRUE)
    moves_on = kind == AFTER_RIDE and parks > 0
    dialogue.mask[0] = world.parameters[0]["kerbside"] or not moves_on
    progress["kind"], progress["about"] = kind, vehicle
    progress["default"] = k + 1 if soc <= progress["low_soc"] and sites else as_int(moves_on)
    if not (is_asked and dialogue.mask[0] + parks + sites > 1):
        return False
    describe_vehicle(world, state, buffer, dialogue, free.place, soc)
    return True


@kernel
def _offer_locations(
    world: World,
    locations: np.ndarray,
    dialogue: Dialogue,
    kwh_per_km: float,
    free: Free,
    wanted: int,
    charges: bool,
) -> int:
    """Offer the closest locations, or places to charge, that the mask allows, and count them."""
    travel, ranking, row = world.travel, dialogue.ranking, as_int(1)
    table = world.near_sites if charges else world.near_locations
    block, furthest = nearby.block_of(travel, free.place), math.inf
    ranking.rows[row]["candidates"] = 0
    for rank in range(table.shape[1]):
        if nearby.is_beyond(travel, table[block, rank], furthest / _STEPS_PER_KM):
            break
        index = as_int(table[block, rank]["location"])
        location = locations[index]
        km = seam.distance_km(travel, free.place, seam.place_of(travel, location))
        steps = np.rint(km * _STEPS_PER_KM)
        if (
            (location["capacity"] > 0 or not charges)
            and would_rank(ranking, row, wanted, steps, index)
            and may_move(kwh_per_km, free.energy_kwh, km, location["reserve_km"])
        ):
            furthest = add_candidate(ranking, row, wanted, steps, index, furthest)
    first, found = 1 + charges * dialogue.progress[0]["k"], ranking.rows[row]["candidates"]
    for rank in range(found):
        code = move_code(ranking.candidates[row, rank]["vehicle"], charges)
        dialogue.meanings[first + rank], dialogue.mask[first + rank] = code, True
    return found
