"""The engine's hooks for `Scored`: they list candidates, call the user's functions, and choose."""

import math
from typing import NamedTuple

import numba
import numpy as np

from openhail_core.candidates.kernels import moves, rides
from openhail_core.candidates.kernels.rides import ANY_VEHICLE
from openhail_core.candidates.kernels.workspace import Workspace, new_workspace
from openhail_core.compiling import entry, inlined, kernel
from openhail_core.engine.model.codes import wants_post
from openhail_core.engine.model.orders import carry_out_move
from openhail_core.engine.model.vehicles import wanted_s
from openhail_core.engine.state.derived import ASK_AS_DISPATCHER, State
from openhail_core.engine.support.matching import (
    Matching,
    add_candidate,
    choose_vehicles,
    would_rank,
)
from openhail_core.engine.support.pointers import call_at, load_at
from openhail_core.engine.support.rows import Row, TallyRow
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.world import World
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.scenario.locating import zone_map
from openhail_core.scenario.zones import NO_ZONES
from openhail_core.schema import codes
from openhail_core.schema.candidates import (
    LOST,
    MOVE_CANDIDATE,
    RIDE_CANDIDATE,
    SHARED_PART,
    TAKEN,
)
from openhail_core.schema.codes import NONE
from openhail_core.schema.records import record

FUNCTIONS = ("ride", "move", "taken")
# The addresses of the user's functions, or 0, and of their data. `calling` is an index into
# FUNCTIONS or NONE, and `unscored` the candidate that got no finite score.
CALLS = record(i8="ride move taken data calling unscored left", f8="review_s reviewed_s")
# What a vehicle was doing when the hook last saw it.
UNSEEN, SETTLED, BUSY = range(3)
_SHARED_WORDS = SHARED_PART.itemsize // 8
_MOVE_WORDS = MOVE_CANDIDATE.itemsize // 8
# To the matching, a row without a vehicle costs one more than this: nothing.
_UNSERVED = -1.0


class Scoring(NamedTuple):
    calls: np.ndarray  # (1,) CALLS
    space: Workspace
    rides: np.ndarray  # (N,) RIDE_CANDIDATE
    moves: np.ndarray  # (2D + 1,) MOVE_CANDIDATE
    scores: np.ndarray
    heard: np.ndarray  # (1,) TAKEN
    # What is remembered from one epoch to the next.
    doing: np.ndarray  # (N,)
    left: np.ndarray  # (M,) TAKEN: the first calls["left"] are requests that got no vehicle
    left_keys: np.ndarray  # (M, 5) their times and ends


def new_scoring(space: Workspace, slots: int, vehicles: int) -> Scoring:
    return Scoring(
        np.zeros(1, CALLS),
        space,
        np.zeros(vehicles, RIDE_CANDIDATE),
        np.zeros(2 * len(space.sites) + 1, MOVE_CANDIDATE),
        np.zeros(len(space.listed)),
        np.zeros(1, TAKEN),
        np.zeros(vehicles, np.int8),
        np.zeros(slots, TAKEN),
        np.zeros((slots, 5)),
    )


_SCORING = numba.typeof(new_scoring(new_workspace(zone_map(NO_ZONES), np.zeros(1), 1), 1, 1))


@inlined
def _score(
    calls: Row, which: int, address: int, candidates: np.ndarray, scores: np.ndarray
) -> None:
    calls["calling"] = which
    call_at(address, (candidates, scores, calls["data"]))
    for position in range(len(candidates)):
        if not scores[position] < math.inf:
            calls["unscored"] = position
            raise ValueError("A score is not a number.")
    calls["calling"] = NONE


@inlined
def _tell(scoring: Scoring, heard: np.ndarray, score: float) -> None:
    scoring.scores[0], scoring.calls[0]["calling"] = score, 2
    call_at(scoring.calls[0]["taken"], (heard, scoring.scores, scoring.calls[0]["data"]))
    scoring.calls[0]["calling"] = NONE


@kernel
def _tell_of(scoring: Scoring, words: np.ndarray, at: int, score: float) -> None:
    """Tell of a candidate, given as words. Its own fields go to word `at` of the record."""
    heard = scoring.heard.view(np.int64)
    for word in range(len(heard)):
        heard[word] = words[word] if word < _SHARED_WORDS else 0
    for word in range(len(words) - _SHARED_WORDS):
        heard[at + word] = words[_SHARED_WORDS + word]
    _tell(scoring, scoring.heard, score)


@entry
def choose_rides(world: World, state: State, matching: Matching) -> None:
    """Fill `state.serve` with the matching that has the greatest total score."""
    scoring = load_at(state.control[0]["autopilot"]["hook_data"], _SCORING)
    calls, space, scores = scoring.calls[0], scoring.space, scoring.scores
    rows, vehicles = state.tally[0]["waiting"], len(state.fleet)
    wanted = min(rows, vehicles)
    for row in range(rows):
        matching.rows[row]["candidates"], matching.rows[row]["issued_s"] = 0, 0.0
        if matching.interrupted[0] or state.rides[state.slots[row]]["vehicle"] != NONE:
            continue
        rider = rides.rider_in(world, state, space, row)
        count = rides.describe_row(world, state, space, rider, ANY_VEHICLE, scoring.rides)
        _score(calls, 0, calls["ride"], scoring.rides[:count], scores)
        for position in range(count):
            cost, vehicle = -scores[position], as_int(space.listed[position])
            if cost < 0.0 and would_rank(matching, row, wanted, cost, vehicle):
                add_candidate(matching, row, wanted, cost, vehicle, math.inf)
    choose_vehicles(matching, rows, vehicles, _UNSERVED, state.serve)

    for row in range(rows if calls["taken"] else 0):
        for rank in range(matching.rows[row]["candidates"]):
            ranked = matching.candidates[row, rank]
            if ranked["vehicle"] == state.serve[row]:
                rider = rides.rider_in(world, state, space, row)
                rides.describe_row(world, state, space, rider, ranked["vehicle"], scoring.rides)
                words = scoring.rides[:1].view(np.int64)
                _tell_of(scoring, words, as_int(_MOVE_WORDS), -ranked["pickup_s"])


@entry
def choose_moves(world: World, state: State) -> None:
    """Tell of the lost requests, and let the vehicles that are due choose their moves in turn."""
    autopilot, tally = state.control[0]["autopilot"], state.tally[0]
    scoring = load_at(autopilot["hook_data"], _SCORING)
    calls, space, scores = scoring.calls[0], scoring.space, scoring.scores
    if calls["taken"]:
        _tell_of_losses(world, state, scoring)
    if not calls["move"]:
        return
    is_dispatcher, is_counted = autopilot["asks"] == ASK_AS_DISPATCHER, False
    is_tick = not is_dispatcher and _is_tick(tally, world.parameters[0]["clock_s"])
    if is_tick and calls["review_s"]:
        due_s = np.floor((tally["now_s"] + INSTANT_S) / calls["review_s"]) * calls["review_s"]
        is_tick, calls["reviewed_s"] = due_s > calls["reviewed_s"], due_s
    for vehicle in range(len(state.fleet)):
        car, was = state.fleet[vehicle], scoring.doing[vehicle]
        has_ended = car["job"] == codes.DROPPED_OFF
        if car["job"] == codes.IDLE and was != SETTLED:
            has_ended = was != UNSEEN or car["start_s"] > tally["decided_s"]
            has_ended &= not is_dispatcher or car["target"] == NONE
        if has_ended or (is_tick and car["job"] != codes.SERVING):
            if not is_counted:
                moves.count_fleet(space.sites, state.fleet)
                is_counted = True
            moves.count_vehicle(space.sites, car, -1)
            count = moves.describe_moves(world, state, space, vehicle, scoring.moves)
            _score(calls, 1, calls["move"], scoring.moves[:count], scores)
            best = as_int(0)
            for position in range(1, count):
                best = position if scores[position] > scores[best] else best
            if calls["taken"]:
                words = scoring.moves[best : best + 1].view(np.int64)
                _tell_of(scoring, words, as_int(_SHARED_WORDS), scores[best])
            if space.listed[best] != codes.CARRY_ON:
                carry_out_move(world, state, vehicle, as_int(space.listed[best]))
            moves.count_vehicle(space.sites, car, 1)
        is_busy = (car["job"] == codes.SERVING) | wants_post(car["job"])
        scoring.doing[vehicle] = BUSY if is_busy else SETTLED


@inlined
def _is_tick(tally: TallyRow, clock_s: float) -> bool:
    """A tick that ties with a drop-off bears that one's type."""
    epoch = tally["epoch_type"]
    if epoch == codes.AT_CLOCK or epoch == codes.AT_RESET:
        return True
    if epoch == codes.AT_REQUEST or clock_s == math.inf:
        return False
    return (tally["now_s"] + INSTANT_S) % clock_s <= 2 * INSTANT_S


@kernel
def _tell_of_losses(world: World, state: State, scoring: Scoring) -> None:
    """A request that is kept is lost once it is no longer on show. The slots keep their order."""
    parameters, tally, calls = world.parameters[0], state.tally[0], scoring.calls[0]
    left, keys, row = scoring.left, scoring.left_keys, as_int(0)
    for position in range(calls["left"]):
        is_shown = row < tally["waiting"]
        if is_shown:
            for part, value in enumerate(_key_of(state.requests[state.slots[row]])):
                is_shown &= keys[position, part] == value
        if is_shown:
            row += 1
        else:
            _tell_of_loss(scoring, position, tally["now_s"])

    count = as_int(0)
    for row in range(tally["waiting"]):
        if state.serve[row] != len(state.fleet):
            continue
        request, lost = state.requests[state.slots[row]], left[count]
        rider = rides.rider_in(world, state, scoring.space, row)
        rides.describe_rider(rider, lost)
        lost["kind"], lost["vehicle"], lost["start_zone"] = LOST, NONE, rider.origin_zone
        lost["reward"], lost["start_s"] = -rides.loss_of(world, request), wanted_s(request)
        effort = seam.trip_of(world.travel, request).effort
        lost["end_s"] = seam.arrival_s(world.travel, lost["start_s"], effort)
        for part, value in enumerate(_key_of(request)):
            keys[count, part] = value
        if parameters["keep_requests"]:
            count += 1
        else:
            _tell_of_loss(scoring, count, tally["now_s"])
    calls["left"] = count


@inlined
def _key_of(request: Row) -> tuple[float, float, float, float, float]:
    """What an observation without ids tells requests apart by."""
    time_s, x_km, y_km = request["time_s"], request["origin_x_km"], request["origin_y_km"]
    return time_s, x_km, y_km, request["destination_x_km"], request["destination_y_km"]


@inlined
def _tell_of_loss(scoring: Scoring, position: int, now_s: float) -> None:
    lost = scoring.left[position]
    lost["now_s"], lost["wait_s"] = now_s, max(now_s - lost["start_s"], 0.0)
    _tell(scoring, scoring.left[position : position + 1], 0.0)
