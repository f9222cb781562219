"""Compiles a plain loop where Numba is installed. The light client runs it as it is."""

import functools
import importlib.util
from collections.abc import Callable
from typing import Any

HAS_NUMBA = importlib.util.find_spec("numba") is not None


@functools.cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    if not HAS_NUMBA:
        return function
    from openhail_core.compiling import entry

    return entry(function)
