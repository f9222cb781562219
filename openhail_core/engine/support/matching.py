"""Gives one request its earliest pickup, or several the matching with the least total wait.

Any other cost can stand in for a pickup's time.

With k requests, each needs only its k earliest pickups: the others can take at most k - 1 of them.
The light client runs this file uncompiled, for `match`.
"""

import math
from typing import NamedTuple

import numpy as np

from openhail_core.compiling_if_able import inlined, kernel
from openhail_core.schema.codes import NONE
from openhail_core.schema.records import record

CANDIDATE = record(f8="pickup_s", i8="vehicle")
ROW = record(f8="issued_s price", i8="candidates column")
COLUMN = record(f8="price path", i4="row via done")


class Matching(NamedTuple):
    """Scratch space for giving up to M requests a vehicle each."""

    candidates: np.ndarray  # (M, min(M, N)) CANDIDATE, earliest pickup first
    rows: np.ndarray  # (M,) ROW
    columns: np.ndarray  # (N + M,) COLUMN: the vehicles, then "nobody" for each row
    reached: np.ndarray  # (N + M,)
    interrupted: np.ndarray  # (1,) set by another thread; what is being worked out is then void


def new_matching(slots: int, vehicles: int) -> Matching:
    return Matching(
        candidates=np.empty((slots, min(slots, vehicles)), CANDIDATE),
        rows=np.zeros(slots, ROW),
        columns=np.zeros(vehicles + slots, COLUMN),
        reached=np.empty(vehicles + slots, np.int32),
        interrupted=np.zeros(1, bool),
    )


@inlined
def would_rank(matching: Matching, row: int, wanted: int, pickup_s: float, vehicle: int) -> bool:
    """Whether a pickup is among the row's `wanted` earliest so far, ties to the lowest index."""
    if matching.rows[row]["candidates"] < wanted:
        return True
    worst = matching.candidates[row, wanted - 1]
    return _beats(pickup_s, vehicle, worst["pickup_s"], worst["vehicle"])


@inlined
def _beats(pickup_s: float, vehicle: int, other_s: float, other: int) -> bool:
    return pickup_s < other_s or (pickup_s == other_s and vehicle < other)


@inlined
def add_candidate(
    matching: Matching, row: int, wanted: int, pickup_s: float, vehicle: int, limit_s: float
) -> float:
    """Insert a pickup that `would_rank`. Returns the latest pickup still worth looking for."""
    candidates = matching.candidates
    place = min(matching.rows[row]["candidates"], wanted - 1)
    matching.rows[row]["candidates"] = count = place + 1
    while place > 0:
        ahead = candidates[row, place - 1]
        if not _beats(pickup_s, vehicle, ahead["pickup_s"], ahead["vehicle"]):
            break
        candidates[row, place]["pickup_s"] = ahead["pickup_s"]
        candidates[row, place]["vehicle"] = ahead["vehicle"]
        place -= 1
    candidates[row, place]["pickup_s"], candidates[row, place]["vehicle"] = pickup_s, vehicle
    return candidates[row, wanted - 1]["pickup_s"] if count == wanted else limit_s


@inlined
def choose_vehicles(
    matching: Matching, rows: int, vehicles: int, max_wait_s: float, serve: np.ndarray
) -> None:
    """Write a vehicle, or `vehicles` for none, for each of the first `rows` rows."""
    if rows > 1:
        _match(matching, rows, vehicles, max_wait_s + 1.0, serve)
    elif rows == 1:
        found = matching.rows[0]["candidates"]
        serve[0] = matching.candidates[0, 0]["vehicle"] if found else vehicles


@kernel
def _match(
    matching: Matching, rows: int, vehicles: int, unserved_s: float, serve: np.ndarray
) -> None:
    """The Hungarian method by shortest paths, on the sparse candidates.

    SciPy's solver cannot be called from compiled code, and needs the whole matrix.
    """
    for row in range(rows):
        matching.rows[row]["price"], matching.rows[row]["column"] = 0.0, NONE
        for rank in range(matching.rows[row]["candidates"] + 1):
            column = matching.columns[_option(matching, row, rank, vehicles, unserved_s)[0]]
            column["price"], column["path"], column["row"], column["done"] = 0.0, math.inf, NONE, 0
    for row in range(rows):
        if not matching.interrupted[0]:
            _augment(matching, row, vehicles, unserved_s)
    for row in range(rows):
        chosen = matching.rows[row]["column"]
        serve[row] = chosen if 0 <= chosen < vehicles else vehicles


@inlined
def _option(
    matching: Matching, row: int, rank: int, vehicles: int, unserved_s: float
) -> tuple[int, float]:
    """A row's candidates as (column, wait), and after them its own column for going unserved."""
    if rank == matching.rows[row]["candidates"]:
        return vehicles + row, unserved_s
    candidate = matching.candidates[row, rank]
    return candidate["vehicle"], candidate["pickup_s"] - matching.rows[row]["issued_s"]


@inlined
def _augment(matching: Matching, new_row: int, vehicles: int, unserved_s: float) -> None:
    rows, columns, reached = matching.rows, matching.columns, matching.reached
    row, distance, count, closest = new_row, 0.0, 0, NONE
    while row != NONE:
        for rank in range(rows[row]["candidates"] + 1):
            option, wait_s = _option(matching, row, rank, vehicles, unserved_s)
            column = columns[option]
            path = distance + wait_s - rows[row]["price"] - column["price"]
            if not column["done"] and path < column["path"]:
                if column["path"] == math.inf:
                    reached[count] = option
                    count += 1
                column["path"], column["via"] = path, row
        closest = _closest_open_column(matching, count)
        columns[closest]["done"] = 1
        distance, row = columns[closest]["path"], columns[closest]["row"]

    rows[new_row]["price"] += distance
    for position in range(count):
        column = columns[reached[position]]
        if column["done"] and column["row"] != NONE:
            rows[column["row"]]["price"] += distance - column["path"]
            column["price"] -= distance - column["path"]
        column["path"], column["done"] = math.inf, 0
    while closest != NONE:
        row = columns[closest]["via"]
        columns[closest]["row"] = row
        rows[row]["column"], closest = closest, rows[row]["column"]


@inlined
def _closest_open_column(matching: Matching, count: int) -> int:
    """On a tie, a vehicle that nobody has yet, then the lowest index."""
    best, best_path, best_order = NONE, math.inf, 0
    for position in range(count):
        option = matching.reached[position]
        column = matching.columns[option]
        order = option + (column["row"] != NONE) * len(matching.columns)
        if not column["done"] and _beats(column["path"], order, best_path, best_order):
            best, best_path, best_order = option, column["path"], order
    return best
