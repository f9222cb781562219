"""Turns the scores of candidates into the parts of an action. The light client has it too."""

import functools
import math
import threading
from typing import Any

import numpy as np

from openhail_core.compiling_if_able import HAS_NUMBA, compiled
from openhail_core.engine.support.matching import (
    Matching,
    add_candidate,
    choose_vehicles,
    new_matching,
    would_rank,
)
from openhail_core.engine.support.scalars import as_int
from openhail_core.errors import OpenhailError
from openhail_core.scenario.loading import ScenarioSource, load_scenario
from openhail_core.schema.candidates import MOVE_CANDIDATE, RIDE_CANDIDATE, num_envs_of
from openhail_core.schema.codes import CARRY_ON, NONE


def match(rides: np.ndarray, scores: Any, scenario: ScenarioSource) -> np.ndarray:
    """Return the `serve` with the greatest total score. A score of 0 or less is never taken.

    A vehicle gets at most one row. Candidates of a vector env give one `serve` for each member.
    """
    slots, vehicles, _ = load_scenario(scenario).sizes
    rows, scores, envs = _checked("rides", rides, RIDE_CANDIDATE, scores)
    serve = np.empty((envs or 1, slots), np.int64)
    matching = _matching_for(slots, vehicles, threading.get_ident())
    if (wrong := _call(_match, rows, scores, matching, serve)) == _UNSORTED:
        order = np.argsort(rows["env"], kind="stable")
        return match(rides[order], scores[order], scenario)
    _refuse(wrong, "rides", scores)
    return serve if envs else serve[0]


def choose_moves(moves: np.ndarray, scores: Any, scenario: ScenarioSource) -> np.ndarray:
    """Return the `reposition` that gives each vehicle its highest score. On a tie it stays.

    Candidates of a vector env give one `reposition` for each member.
    """
    vehicles = load_scenario(scenario).fleet.vehicles
    rows, scores, envs = _checked("moves", moves, MOVE_CANDIDATE, scores)
    best = np.empty((envs or 1, vehicles), np.int64)
    _refuse(_call(_choose, rows, scores, best), "moves", scores)
    return best if envs else best[0]


def choose_reassignments(rides: np.ndarray, scores: Any, serve: Any = ()) -> Any:
    """Return an action's `reassign`, or a list of them for a vector env: the best scores above 0.

    No vehicle takes part in two changes, those of `serve` included, so that all figures hold.
    """
    rows, scores, envs = _checked("rides", rides, RIDE_CANDIDATE, scores)
    for wrong in np.flatnonzero(~(scores < math.inf)).tolist():
        _refuse(wrong, "rides", scores)
    assigned = np.broadcast_to(np.asarray(serve, int), (envs or 1, np.shape(serve)[-1]))
    busy, chosen = [set(each) for each in assigned.tolist()], [dict[int, int]() for _ in assigned]
    wanted = np.flatnonzero((rows["holder"] != NONE) & (scores > 0))
    best_first = rows[wanted[np.argsort(-scores[wanted], kind="stable")]]
    for env, rider, *pair in best_first[["env", "request_id", "vehicle", "holder"]].tolist():
        if busy[env].isdisjoint(pair):
            busy[env].update(pair)
            chosen[env][rider] = pair[0]
    return chosen if envs else chosen[0]


_UNSORTED = -2


@functools.lru_cache(maxsize=64)
def _matching_for(slots: int, vehicles: int, thread: int) -> Matching:
    return new_matching(slots, vehicles)


def _call(loop: Any, *arguments: Any) -> int:
    if not HAS_NUMBA:
        return loop(*arguments)
    from openhail_core.compiling import direct

    return direct(compiled(loop), *arguments)(*arguments)


def _checked(
    name: str, candidates: Any, dtype: np.dtype, scores: Any
) -> tuple[np.ndarray, np.ndarray, int | None]:
    if not isinstance(candidates, np.ndarray) or candidates.dtype != dtype or candidates.ndim != 1:
        raise OpenhailError(
            f"{name} should be what {name[:-1]}_candidates() returned, or some of its rows."
        )
    try:
        scores = np.array(scores, float)
    except (TypeError, ValueError, RuntimeError) as error:
        raise OpenhailError(f"scores should be an array of numbers: {error}") from None
    if scores.shape != candidates.shape:
        raise OpenhailError(
            f"scores has shape {scores.shape}, but it should have one number for each of the "
            f"{len(candidates)} {name}."
        )
    whole = candidates if candidates.flags.carray else candidates.copy()
    return np.ndarray(len(whole), dtype, whole), scores, num_envs_of(candidates)


def _refuse(wrong: int, name: str, scores: np.ndarray) -> None:
    if wrong == NONE:
        return
    if not scores[wrong] < math.inf:
        raise OpenhailError(
            f"scores[{wrong}] is {scores[wrong]}, but it should be a number. To rule a candidate "
            "out, give it minus infinity."
        )
    raise OpenhailError(
        f"{name}[{wrong}] names an env, row or vehicle that does not exist. Pass the scenario "
        "that the candidates came from."
    )


def _match(rides: np.ndarray, scores: np.ndarray, matching: Matching, serve: np.ndarray) -> int:
    """Returns the first ride that cannot be used, _UNSORTED, or NONE."""
    envs, slots = serve.shape
    vehicles, first = len(matching.columns) - slots, 0
    for position in range(len(rides)):
        ride = rides[position]
        is_known = 0 <= ride["env"] < envs and NONE <= ride["row"] < slots
        if not (is_known and 0 <= ride["vehicle"] < vehicles and scores[position] < math.inf):
            return position
        if position and ride["env"] < rides[position - 1]["env"]:
            return _UNSORTED
    for env in range(envs):
        last, rows = first, 0
        while last < len(rides) and rides[last]["env"] == env:
            rows, last = max(rows, rides[last]["row"] + 1), last + 1
        for row in range(slots):
            serve[env, row] = vehicles
            matching.rows[row]["candidates"], matching.rows[row]["issued_s"] = 0, 0.0
        for position in range(first, last):
            row, vehicle = as_int(rides[position]["row"]), as_int(rides[position]["vehicle"])
            cost, wanted = -scores[position], min(rows, vehicles)
            if cost < 0.0 and row != NONE and would_rank(matching, row, wanted, cost, vehicle):
                add_candidate(matching, row, wanted, cost, vehicle, math.inf)
        choose_vehicles(matching, rows, vehicles, -1.0, serve[env])
        first = last
    return NONE


def _choose(moves: np.ndarray, scores: np.ndarray, best: np.ndarray) -> int:
    """`best` holds positions until the end. Returns the first move that cannot be used, or NONE."""
    envs, vehicles = best.shape
    best[:] = NONE
    for position in range(len(moves)):
        move, score = moves[position], scores[position]
        env, vehicle = move["env"], move["vehicle"]
        if not (0 <= env < envs and 0 <= vehicle < vehicles and score < math.inf):
            return position
        other = best[env, vehicle]
        is_first = other == NONE or score > scores[other]
        if is_first or (score == scores[other] and move["code"] < moves[other]["code"]):
            best[env, vehicle] = position
    for env in range(envs):
        for vehicle in range(vehicles):
            chosen = best[env, vehicle]
            best[env, vehicle] = CARRY_ON if chosen == NONE else moves[chosen]["code"]
    return NONE
