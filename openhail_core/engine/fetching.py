"""Asks the processor for records ahead of their use.

A large fleet outgrows the cache, and a vehicle lies in several arrays: read in turn, each waits.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from openhail_core.compiling import OVERLOAD_OPTIONS, inlined
from openhail_core.engine.state import State

_LINE_BYTES = 64
_REQUESTS_AHEAD = 4


@inlined
def fetch_vehicle(specs: np.ndarray, state: State, vehicle: int) -> None:
    _fetch_row(state.fleet, vehicle)
    _fetch_row(state.nodes, vehicle)
    _fetch_row(state.marks, vehicle)
    _fetch_row(state.heap_place, vehicle)
    _fetch_row(specs, vehicle)


@inlined
def fetch_coming_requests(state: State) -> None:
    _fetch_row(state.requests, state.tally[0]["issued"] + _REQUESTS_AHEAD)
    _fetch_row(state.rides, state.tally[0]["issued"] + _REQUESTS_AHEAD)


def _fetch_row(rows: np.ndarray, index: int) -> None:
    """A hint that reads nothing, so any index is safe. When not compiled it does nothing."""


@extending.overload(_fetch_row, jit_options=OVERLOAD_OPTIONS, strict=False)
def _compiled_fetch_row(rows: Any, index: Any) -> Any:
    return lambda rows, index: _prefetch(rows, index)  # type: ignore[call-arg]


@extending.intrinsic
def _prefetch(_: Any, rows: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(rows)(context, builder, arguments[0]).data
        start = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [start.type, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read_and_keep_data = [cgutils.int32_t(flag) for flag in (0, 3, 1)]
        size = context.get_abi_sizeof(context.get_data_type(rows.dtype))
        for offset in (*range(0, size - 1, _LINE_BYTES), size - 1):
            line = builder.gep(start, [cgutils.intp_t(offset)])
            builder.call(hint, [line, *to_read_and_keep_data])

    return types.void(rows, types.intp), generate
