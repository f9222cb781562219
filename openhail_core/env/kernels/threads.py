"""Atomic operations and locks for compiled code. None of them needs the GIL.

The locks are those of Python's C interface, which every platform has.
"""

import ctypes
import platform
from typing import Any

from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils

from openhail_core.engine.support.pointers import start_of

_intrinsic: Any = extending.intrinsic  # which takes a function's first argument away


def _from_python(name: str, signature: Any) -> Any:
    function = getattr(ctypes.pythonapi, name)
    binding.add_symbol(name, ctypes.cast(function, ctypes.c_void_p).value)
    return types.ExternalFunction(name, signature)


# Takes the lock, the microseconds to wait or -1 for ever, and 0.
acquire = _from_python(
    "PyThread_acquire_lock_timed", types.intc(types.intp, types.longlong, types.intc)
)
release = _from_python("PyThread_release_lock", types.void(types.intp))
new_lock = ctypes.PYFUNCTYPE(ctypes.c_ssize_t)(("PyThread_allocate_lock", ctypes.pythonapi))
take_new_lock = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_ssize_t, ctypes.c_int)(
    ("PyThread_acquire_lock", ctypes.pythonapi)
)
free_lock = ctypes.PYFUNCTYPE(None, ctypes.c_ssize_t)(("PyThread_free_lock", ctypes.pythonapi))


def _item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(start_of(context, builder, signature, arguments), [arguments[1]])


def _atomic(operation: str) -> Any:
    @_intrinsic
    def change(_: Any, words: Any, index: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            item = _item(context, builder, signature, arguments)
            return builder.atomic_rmw(operation, item, arguments[2], "seq_cst")

        return types.int64(words, types.intp, types.int64), generate

    return change


# Each changes `words[index]`, and returns what it was.
add, exchange = _atomic("add"), _atomic("xchg")


@_intrinsic
def read(_: Any, words: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_item(context, builder, signature, arguments), "seq_cst", 8)

    return types.int64(words, types.intp), generate


@_intrinsic
def pause(_: Any) -> Any:
    """Leave the core to its other hardware thread for some tens of nanoseconds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        if platform.machine().lower() in ("x86_64", "amd64"):
            kind = ir.FunctionType(ir.VoidType(), [])
            hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.sse2.pause")
            builder.call(hint, [])

    return types.void(), generate
