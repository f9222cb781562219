"""Lists the few vehicles that a pass over the fleet has flagged.

A pass that only sets flags is vectorised; one that branches on each vehicle is mispredicted.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.cpython.unsafe.numbers import trailing_zeros

from openhail_core.compiling import OVERLOAD_OPTIONS, kernel
from openhail_core.engine.support.scalars import as_int

_WORD_BITS = 64


def new_flags(vehicles: int) -> np.ndarray:
    """Whole words of flags. Those past the fleet stay false."""
    return np.zeros(-(-vehicles // _WORD_BITS) * _WORD_BITS, bool)


@kernel
def list_flagged(flags: np.ndarray, listed: np.ndarray) -> int:
    """Write the indices that are set in `new_flags`, in order, and return their number."""
    count = 0
    for start in range(0, len(flags), _WORD_BITS):
        bits = _packed_word(flags, start)
        while bits:
            listed[np.uint64(count)] = start + _lowest_bit(bits)
            bits &= bits - np.uint64(1)
            count += 1
    return count


def _packed_word(flags: np.ndarray, start: int) -> np.uint64:
    return np.packbits(flags[start : start + _WORD_BITS], bitorder="little").view("<u8")[0]


@extending.overload(_packed_word, jit_options=OVERLOAD_OPTIONS, strict=False)
def _compiled_packed_word(flags: Any, start: Any) -> Any:
    return lambda flags, start: _pack(flags, start)  # type: ignore[call-arg]


@extending.intrinsic
def _pack(_: Any, flags: Any, start: Any) -> Any:
    """One comparison of vectors, which the compiler does not find in a loop of shifts."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(flags)(context, builder, arguments[0]).data
        vector = ir.VectorType(ir.IntType(8), _WORD_BITS)
        address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        are_set = builder.icmp_unsigned("!=", builder.load(address, align=1), vector(None))
        return builder.bitcast(are_set, ir.IntType(_WORD_BITS))

    return types.uint64(flags, types.intp), generate


def _lowest_bit(bits: np.uint64) -> int:
    return (int(bits) & -int(bits)).bit_length() - 1


@extending.overload(_lowest_bit, jit_options=OVERLOAD_OPTIONS, strict=False)
def _compiled_lowest_bit(bits: Any) -> Any:
    return lambda bits: as_int(trailing_zeros(bits))  # type: ignore[call-arg]
