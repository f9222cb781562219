"""The members of a batch, as compiled code finds them.

Passing an env's sixty arrays from Python takes longer than its step. So their addresses and shapes
are stored once an episode. Most of those words are the same for all members, and a step has to
fetch only the others.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numba
import numpy as np

from openhail_core.compiling import direct
from openhail_core.engine.index.grid_layout import GridIndex
from openhail_core.env.kernels.rounds import LINE_WORDS, Table, store_in

# One of a member's arrays, and the first byte and the number of bytes of a part of it.
Part = tuple[np.ndarray, int, int]
# For a member, the parts that its next step will read: a list for each kind of step.
Plans = Callable[[Any], Sequence[Sequence[Part]]]

# A step reads only a few rows of a longer part, so fetching it all does not pay.
_MOST_PREFETCHED_BYTES = 5_000
_LINE_BYTES = 8 * LINE_WORDS


def whole(*arrays: np.ndarray) -> list[Part]:
    return [(array, 0, array.nbytes) for array in arrays]


def observed(buffer: Any, vehicles: int, **bytes_each: int) -> list[Part]:
    """The vehicles' fields of an observation, by name."""
    offsets = buffer.offsets[0]
    return [
        (buffer.floats, offsets[f"V.{name}"] * min(size, 8), vehicles * size)
        for name, size in bytes_each.items()
    ]


def read_by_a_step(state: Any, matching: Any, buffer: Any) -> list[Part]:
    """What the engine reads whatever happens."""
    small = state.tally, state.control, state.slots, state.serve, state.flags, matching.interrupted
    return [
        *whole(*small, state.locations, state.stale_s, state.heap.events, buffer.soc),
        *observed(buffer, len(buffer.soc), loc=16, time=8, Q=8, t_dest=8, type=4),
        (buffer.floats, 0, 2 * _LINE_BYTES),
        (buffer.floats, 4 * buffer.offsets[0]["chargers.capacity"], 12 * len(state.locations)),
    ]


def read_by_a_search(index: Any, vehicles: int) -> list[Part]:
    """What the search for a rider's nearest vehicles is likely to read."""
    if not isinstance(index, GridIndex):
        return []
    rows, row_bytes = range(min(len(index.parked), 64)), index.parked.strides[0]
    counts = [(index.parked, (row + 1) * row_bytes - 4, 4) for row in rows]
    return [(index.entries, 0, vehicles * index.entries.itemsize), *counts]


def lines_apart(rows: int, words: int) -> np.ndarray:
    """Return rows of zeros for threads to write, no two of which meet in a cache line."""
    return np.zeros((rows, (words // LINE_WORDS + 3) * LINE_WORDS), np.int64)


def row_for(value: Any) -> tuple[np.ndarray, Callable[[np.ndarray, Any], int]]:
    """Return a row with room for a value, and the function that stores one of its type."""
    empty = np.empty(0, np.int64)
    store = direct(store_in, empty, value, kind=numba.typeof(value))
    return np.zeros(store(empty, value) // 8 + 1, np.int64), store


class MemberTable:
    """A member is a tuple of arrays, or of such tuples. Whoever puts one keeps it alive."""

    def __init__(self, first: Any, plans: Plans, plan_of: np.ndarray, threads: int) -> None:
        self.kind = numba.typeof(first)
        self._first, self._store = row_for(first)
        self._store(self._first, first)
        self._rows = np.tile(self._first, (len(plan_of), 1))
        # Numba also stores where each array's Python object is, which no kernel reads.
        self._matters = ~np.isin(self._first, [id(array) for array in _arrays_of(first)])
        wanted = plans(first)
        self._plans = np.zeros((len(wanted), max(map(len, wanted)), 3), np.int64)
        for plan, parts in zip(self._plans, wanted, strict=True):
            short = [part for part in parts if part[2] < _MOST_PREFETCHED_BYTES]
            for row, (array, start, size) in zip(plan, short, strict=False):
                word = np.argmax(self._first == array.ctypes.data)
                row[:] = word, start, size // _LINE_BYTES + 1
        self._differs = np.isin(np.arange(len(self._first)), self._plans[..., 0])
        copies = lines_apart(threads, len(self._first))
        copies[:, : len(self._first)] = self._first
        self.table = self._table_of(copies, plan_of)

    def put(self, index: int, member: Any) -> None:
        row = self._rows[index]
        self._store(row, member)
        if np.count_nonzero(new := (row != self._first) & self._same):
            self._differs |= new
            self.table = self._table_of(self.table.whole, self.table.plan_of)
        self.table.words[index] = row[self.table.columns]

    def _table_of(self, copies: np.ndarray, plan_of: np.ndarray) -> Table:
        columns, plans = np.flatnonzero(self._differs), self._plans.copy()
        plans[..., 0] = columns.searchsorted(plans[..., 0])
        self._same = self._matters & ~self._differs
        return Table(copies, columns, self._rows.take(columns, axis=1), plans, plan_of)


def _arrays_of(value: Any) -> Iterator[np.ndarray]:
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, tuple):
        for part in value:
            yield from _arrays_of(part)
