"""The event heap: at most one entry for each vehicle, which can be moved or taken out."""

import math

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine.state import State
from openhail_core.env.codes import NONE


@inlined
def next_due_s(state: State) -> float:
    return state.heap[0]["due_s"] if state.work[0]["events"] else math.inf


@inlined
def schedule(state: State, vehicle: int, due_s: float) -> None:
    """Set when a vehicle's next event is due; infinity for none."""
    work, place = state.work[0], state.heap_place[vehicle]
    if due_s == math.inf:
        if place == NONE:
            return
        # The last entry fills the gap.
        state.heap_place[vehicle] = NONE
        work["events"] -= 1
        if place == work["events"]:
            return
        last = state.heap[work["events"]]
        vehicle, due_s = last["vehicle"], last["due_s"]
    elif place == NONE:
        place = work["events"]
        work["events"] += 1
    _sift(state.heap, state.heap_place, work["events"], place, vehicle, due_s)


@kernel
def _sift(
    heap: np.ndarray, places: np.ndarray, size: int, place: int, vehicle: int, due_s: float
) -> None:
    while place > 0 and heap[(place - 1) >> 1]["due_s"] > due_s:
        place = _move_into(heap, places, place, (place - 1) >> 1)
    while 2 * place + 1 < size:
        child = 2 * place + 1
        # Arithmetic, not a branch: the processor cannot guess which child is earlier.
        child += heap[min(child + 1, size - 1)]["due_s"] < heap[child]["due_s"]
        if heap[child]["due_s"] >= due_s:
            break
        place = _move_into(heap, places, place, child)
    heap[place]["due_s"], heap[place]["vehicle"] = due_s, vehicle
    places[vehicle] = place


@inlined
def _move_into(heap: np.ndarray, places: np.ndarray, gap: int, source: int) -> int:
    vehicle = heap[source]["vehicle"]
    heap[gap]["due_s"], heap[gap]["vehicle"] = heap[source]["due_s"], vehicle
    places[vehicle] = gap
    return source
