"""Compiles plain loops where the engine is installed. The light client runs them as they are."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from openhail_core.errors import MissingExtraError, require_engine

Function = TypeVar("Function", bound=Callable[..., Any])

try:
    require_engine()
    HAS_NUMBA = True
except MissingExtraError:
    HAS_NUMBA = False


def _decorated(decorator: str, function: Function) -> Function:
    if not HAS_NUMBA:
        return function
    from openhail_core import compiling

    return getattr(compiling, decorator)(function)


@functools.cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `entry`, but to be called at the first use, so that an import loads no Numba."""
    return _decorated("entry", function)


def kernel(function: Function) -> Function:
    return _decorated("kernel", function)


def inlined(function: Function) -> Function:
    return _decorated("inlined", function)
