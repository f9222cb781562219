"""Short lists of vehicles and locations, which spare the engine passes over all of them."""

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine.state import TOUCHED, State


@inlined
def length(state: State, which: int) -> int:
    return state.work[0]["length"][which]


@inlined
def truncate(state: State, which: int, count: int) -> None:
    state.work[0]["length"][which] = count


@inlined
def append(state: State, which: int, item: int) -> None:
    count = length(state, which)
    state.lists[which, count] = item
    truncate(state, which, count + 1)


@inlined
def sort(state: State, which: int) -> None:
    """Put a list in order, so that sums come out the same however it was filled."""
    if length(state, which) > 1:
        _shell_sort(state.lists[which], length(state, which))


@kernel
def _shell_sort(items: np.ndarray, count: int) -> None:
    # Numba's own sort allocates.
    gap = 1
    while gap < count // 9:
        gap = 3 * gap + 1
    while gap > 0:
        for index in range(gap, count):
            item, place = items[index], index
            while place >= gap and items[place - gap] > item:
                items[place] = items[place - gap]
                place -= gap
            items[place] = item
        gap //= 3


@inlined
def touch(state: State, vehicle: int) -> None:
    """Note that a vehicle's job changed, so that it is filed anew before time moves on."""
    if not state.marks[vehicle]["touched"]:
        state.marks[vehicle]["touched"] = True
        append(state, TOUCHED, vehicle)


@inlined
def touch_all(state: State) -> None:
    # Downwards, since the index builds its stacks from the bottom.
    for vehicle in range(len(state.fleet) - 1, -1, -1):
        touch(state, vehicle)
