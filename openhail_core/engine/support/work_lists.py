"""Short lists of vehicles and locations, which spare the engine passes over all of them.

They are the rows of one array. A row holds its length, and then its items.
"""

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine.support.scalars import as_int, numbered

# Vehicles whose job has changed, that have just dropped off, that are being worked through, and
# whose battery is low; and locations that may have a post to hand out.
DIRTY, DROPPED, DUE, WATCHED, UNSETTLED = numbered(5)


def new_lists(longest: int) -> np.ndarray:
    lists = np.empty((UNSETTLED + 1, 1 + longest), np.int32)
    lists[:, 0] = 0
    return lists


@inlined
def length(lists: np.ndarray, which: int) -> int:
    return as_int(lists[which, 0])


@inlined
def item(lists: np.ndarray, which: int, position: int) -> int:
    return as_int(lists[which, 1 + position])


@inlined
def clear(lists: np.ndarray, which: int) -> None:
    lists[which, 0] = 0


@inlined
def append(lists: np.ndarray, which: int, value: int) -> None:
    lists[which, 0] += 1
    lists[which, np.uint64(lists[which, 0])] = value


@inlined
def sort(lists: np.ndarray, which: int) -> None:
    """Put a list in order, so that sums come out the same however it was filled."""
    if lists[which, 0] > 1:
        _shell_sort(lists[which], length(lists, which))


@kernel
def _shell_sort(row: np.ndarray, count: int) -> None:
    # Numba's own sort allocates.
    gap = 1
    while gap < count // 9:
        gap = 3 * gap + 1
    while gap > 0:
        for index in range(1 + gap, 1 + count):
            value, place = row[index], index
            while place > gap and row[place - gap] > value:
                row[place] = row[place - gap]
                place -= gap
            row[place] = value
        gap //= 3
