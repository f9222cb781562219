"""Numbers of one type for kernels to pass each other.

Numba compiles a kernel again for each type of integer, and for each plain constant, that it is
given. These spare that, and run uncompiled too.
"""

from typing import Any

import numpy as np

as_int: Any = np.int64
TRUE: Any = np.True_
FALSE: Any = np.False_


def numbered(count: int) -> Any:
    """Like `range`, for naming constants."""
    return np.arange(count)
