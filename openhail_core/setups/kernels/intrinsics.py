"""What a kernel needs to go through many envs, on several threads.

Passing an env's fifty arrays from Python takes longer than its step. So the addresses and shapes
that a kernel would be passed are stored once an episode, in a row of a table, and read back from
there. Whoever stores a value must keep its arrays alive. When not compiled, the table is a list.
"""

import threading
from typing import Any

import numba
import numpy as np
from numba import extending, types

from openhail_core.compiling import OVERLOAD_OPTIONS, inlined
from openhail_core.engine.support.pointers import start_of
from openhail_core.engine.support.prefetch import prefetch_row

_CONFIG: Any = numba.config
_intrinsic: Any = extending.intrinsic  # which takes a function's first argument away
LINE_WORDS = 8
_CLAIMING = threading.Lock()


def new_table(rows: int, row_bytes: int) -> Any:
    if _CONFIG.DISABLE_JIT:
        return [[None] for _ in range(rows)]
    return np.zeros((rows, row_bytes // 8 + 1), np.int64)


def claim(counter: np.ndarray) -> int:
    """Add one to `counter[0]`, and return what it was. No two threads get the same number."""
    with _CLAIMING:
        counter[0] += 1
        return int(counter[0]) - 1


@inlined
def prefetch_lines(lines: np.ndarray, member: int) -> None:
    """Ask for a member's memory while the one before it is at work: a batch outgrows the cache.

    Its row has pairs of a distance in words from the row itself, and a number of cache lines.
    """
    row = lines[member]
    for pair in range(len(row) // 2):
        for line in range(row[2 * pair + 1]):
            prefetch_row(row, row[2 * pair] + LINE_WORDS * line)


@_intrinsic
def _claim(_: Any, counter: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = start_of(context, builder, signature, arguments)
        return builder.atomic_rmw("add", start, context.get_constant(types.int64, 1), "monotonic")

    return types.int64(counter), generate


_compiled = {"jit_options": OVERLOAD_OPTIONS, "strict": False}
extending.overload(claim, **_compiled)(lambda counter: lambda counter: _claim(counter))
