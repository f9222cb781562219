"""Lists the few vehicles that a pass over the fleet has flagged.

A pass that only sets flags is vectorised; one that branches on each vehicle is mispredicted.
"""

from typing import Any

import numpy as np
from numba import extending
from numba.cpython.unsafe.numbers import trailing_zeros

from openhail_core.compiling import OVERLOAD_OPTIONS, kernel

_WORD_BITS = 64


def new_flags(vehicles: int) -> np.ndarray:
    """Whole words of flags. Those past the fleet stay false."""
    return np.zeros(-(-vehicles // _WORD_BITS) * _WORD_BITS, bool)


@kernel
def list_flagged(flags: np.ndarray, listed: np.ndarray) -> int:
    """Write the indices of the flags that are set, in order, and return their number."""
    count = 0
    for start in range(0, len(flags), _WORD_BITS):
        word, bits = flags[start : start + _WORD_BITS], np.uint64(0)
        for place in range(len(word)):
            bits |= np.uint64(word[place]) << np.uint64(place)
        while bits:
            listed[np.uint64(count)] = start + _lowest_bit(bits)
            bits &= bits - np.uint64(1)
            count += 1
    return count


def _lowest_bit(bits: np.uint64) -> int:
    return (int(bits) & -int(bits)).bit_length() - 1


@extending.overload(_lowest_bit, jit_options=OVERLOAD_OPTIONS, strict=False)
def _compiled_lowest_bit(bits: Any) -> Any:
    return lambda bits: np.int64(trailing_zeros(bits))  # type: ignore[call-arg]
