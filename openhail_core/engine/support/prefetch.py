"""Asks the processor for records ahead of their use.

A large fleet outgrows the cache, and a vehicle lies in several arrays: read in turn, each waits.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from openhail_core.compiling import OVERLOAD_OPTIONS

_LINE_BYTES = 64


def prefetch_row(rows: np.ndarray, index: Any) -> None:
    """A hint that reads nothing, so any index is safe. When not compiled it does nothing."""


@extending.overload(prefetch_row, jit_options=OVERLOAD_OPTIONS, strict=False)
def _compiled_prefetch_row(rows: Any, index: Any) -> Any:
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
