"""The decorators that hold all of Numba's options.

Compiled code never allocates: Python hands it every array. That lets us turn off Numba's reference
counting (`_nrt`), whose atomic updates on each array passed would cost more than the simulation.
"""

import contextlib
import gc
import os
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar

import numpy as np

from openhail_core.errors import require_engine

require_engine()

import numba  # noqa: E402
from numba import extending  # noqa: E402

from openhail_core.kernel_cache import KernelCache  # noqa: E402

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INNER_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
OVERLOAD_OPTIONS: Any = _INNER_OPTIONS | {"forceinline": True}
_CONFIG: Any = numba.config  # its settings are made at run time


def kernel(function: Function) -> Function:
    """Compile a function that only other compiled functions call. Python must not call it."""
    return numba.njit(**_INNER_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """Like `kernel`, for a small function on the path of every event."""
    return numba.njit(forceinline=True, **_INNER_OPTIONS)(function)


def merged(function: Function) -> Function:
    """Like `inlined`, for a large function with one caller, so that it is compiled only there."""
    return numba.njit(inline="always", **_INNER_OPTIONS)(function)


def entry(function: Function) -> Function:
    """Compile a function that Python calls: cached on disk, and run without the GIL.

    It may call kernels of the engine and of its own folder.
    """
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    if not _CONFIG.DISABLE_JIT:
        KernelCache(dispatcher)
    return dispatcher


def specialised(kind: type, own: Function, otherwise: Callable[..., Any]) -> Function:
    """Join two inlined kernels in one: `own` runs where the first argument is a `kind`.

    `kind` is a NamedTuple, so the choice is made while compiling, and the other kernel costs
    nothing.
    """

    def either(first: Any, *rest: Any) -> Any:
        return (own if isinstance(first, kind) else otherwise)(first, *rest)

    def choose(first: Any, *rest: Any) -> Any:
        chosen: Any = own if getattr(first, "instance_class", None) is kind else otherwise
        return chosen.py_func

    extending.overload(either, jit_options=OVERLOAD_OPTIONS, strict=False)(choose)
    return either  # type: ignore[return-value]


_MACHINE_CODE: dict[Hashable, Callable[..., Any]] = {}


def direct(function: Function, *arguments: Any, kind: object = None) -> Function:
    """Return an entry's machine code for arguments like these, without Numba's type dispatch.

    Working out the types of some thirty arrays takes longer than a step. The caller must pass
    the very same types on every call of one `kind`. Only OPENHAIL_CHECK_TYPES=1 checks that.
    """
    if _CONFIG.DISABLE_JIT:
        return function
    if (function, kind) not in _MACHINE_CODE:
        types = tuple(numba.typeof(argument) for argument in arguments)
        with _collector_paused():
            code = function.compile(types)  # type: ignore[attr-defined]
        if os.environ.get("OPENHAIL_CHECK_TYPES") == "1":
            code = _checking_types(code, function.__name__, arguments)
        _MACHINE_CODE[function, kind] = code
    return _MACHINE_CODE[function, kind]  # type: ignore[return-value]


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """The compiler makes millions of objects that it keeps, and Python would search them often."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _checking_types(code: Callable[..., Any], name: str, first: tuple) -> Callable[..., Any]:
    expected = _outline(first)

    def checked(*arguments: Any) -> Any:
        if (found := _outline(arguments)) != expected:
            raise TypeError(f"{name} was compiled for {expected}, but is called with {found}.")
        return code(*arguments)

    return checked


def _outline(value: Any) -> Any:
    """What machine code takes for granted of an argument. Far quicker than `numba.typeof`."""
    if type(value) is np.ndarray:
        return value.dtype, value.ndim, value.flags.c_contiguous
    if isinstance(value, tuple):
        return type(value), [_outline(part) for part in value]
    return float if isinstance(value, float) else type(value)
