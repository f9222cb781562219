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
from numba.core.typing import signature as signature_of

from openhail_core.compiling import OVERLOAD_OPTIONS, inlined
from openhail_core.engine.support.prefetch import prefetch_row

_CONFIG: Any = numba.config
_intrinsic: Any = extending.intrinsic  # which takes a function's first argument away
LINE_WORDS = 8
_CLAIMING = threading.Lock()


def new_table(rows: int, row_bytes: int) -> Any:
    if _CONFIG.DISABLE_JIT:
        return [[None] for _ in range(rows)]
    return np.zeros((rows, row_bytes // 8 + 1), np.int64)


def bytes_of(value: Any) -> int:
    return 0


def store(row: Any, value: Any) -> None:
    row[0] = value


def load(row: Any, example: Any) -> Any:
    """Return the value that was stored in a row. It must have the type of `example`."""
    return row[0]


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


def _start_of(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.make_array(signature.args[0])(context, builder, arguments[0]).data


@_intrinsic
def _bytes_of(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_constant(types.intp, context.get_abi_sizeof(arguments[0].type))

    return types.intp(value), generate


@_intrinsic
def _store(_: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = _start_of(context, builder, signature, arguments)
        builder.store(arguments[1], builder.bitcast(start, arguments[1].type.as_pointer()))

    return types.void(row, value), generate


@_intrinsic
def _load(_: Any, row: Any, example: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = _start_of(context, builder, signature, arguments)
        return builder.load(builder.bitcast(start, arguments[1].type.as_pointer()))

    return signature_of(example, row, example), generate


@_intrinsic
def _claim(_: Any, counter: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = _start_of(context, builder, signature, arguments)
        return builder.atomic_rmw("add", start, context.get_constant(types.int64, 1), "monotonic")

    return types.int64(counter), generate


_compiled = {"jit_options": OVERLOAD_OPTIONS, "strict": False}
extending.overload(bytes_of, **_compiled)(lambda value: lambda value: _bytes_of(value))
extending.overload(store, **_compiled)(lambda row, value: lambda row, value: _store(row, value))
extending.overload(load, **_compiled)(lambda row, example: lambda row, example: _load(row, example))
extending.overload(claim, **_compiled)(lambda counter: lambda counter: _claim(counter))
