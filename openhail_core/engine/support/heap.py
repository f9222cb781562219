"""The event heap: at most one entry for each vehicle, which can be moved or taken out."""

import math
from typing import NamedTuple

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine.support.scalars import as_int
from openhail_core.schema.codes import NONE
from openhail_core.schema.records import record

EVENT = record(f8="due_s", i8="vehicle")


class Heap(NamedTuple):
    events: np.ndarray  # (N,) EVENT
    places: np.ndarray  # (N + 1,) where each vehicle's event is, or NONE; then their number


def new_heap(vehicles: int) -> Heap:
    places = np.full(vehicles + 1, NONE, np.int32)
    places[vehicles] = 0
    return Heap(np.empty(vehicles, EVENT), places)


@inlined
def size(heap: Heap) -> int:
    return heap.places[len(heap.events)]


@inlined
def next_due_s(heap: Heap) -> float:
    return heap.events[0]["due_s"] if size(heap) else math.inf


@inlined
def schedule(heap: Heap, vehicle: int, due_s: float) -> None:
    """Set when a vehicle's next event is due; infinity for none."""
    place, count = as_int(heap.places[vehicle]), as_int(size(heap))
    if due_s == math.inf:
        if place == NONE:
            return
        # The last entry fills the gap.
        count -= 1
        heap.places[vehicle], heap.places[len(heap.events)] = NONE, count
        if place == count:
            return
        vehicle, due_s = heap.events[count]["vehicle"], heap.events[count]["due_s"]
    elif place == NONE:
        place, count = count, count + 1
        heap.places[len(heap.events)] = count
    _sift(heap.events, heap.places, count, place, vehicle, due_s)


@kernel
def _sift(
    events: np.ndarray, places: np.ndarray, count: int, place: int, vehicle: int, due_s: float
) -> None:
    # Unsigned indices spare Numba's test for a negative one.
    while place > 0 and events[np.uint64((place - 1) >> 1)]["due_s"] > due_s:
        place = _move_into(events, places, place, (place - 1) >> 1)
    while 2 * place + 1 < count:
        child = 2 * place + 1
        left, right = events[np.uint64(child)], events[np.uint64(min(child + 1, count - 1))]
        if min(left["due_s"], right["due_s"]) >= due_s:
            break
        # Arithmetic, not a branch: the processor cannot guess which child is earlier.
        place = _move_into(events, places, place, child + (right["due_s"] < left["due_s"]))
    events[place]["due_s"], events[place]["vehicle"] = due_s, vehicle
    places[vehicle] = place


@inlined
def _move_into(events: np.ndarray, places: np.ndarray, gap: int, source: int) -> int:
    moved, into = events[np.uint64(source)], events[np.uint64(gap)]
    into["due_s"], into["vehicle"] = moved["due_s"], moved["vehicle"]
    places[np.uint64(moved["vehicle"])] = gap
    return source
