"""Values and functions that compiled code reaches by their addresses.

A kernel that is handed an address is compiled once, whatever lies there. Whoever stores a value
must keep its arrays alive. When not compiled, a row is a list and an address is a key.
"""

import weakref
from collections.abc import Callable
from typing import Any

import numba
from numba import extending, types
from numba.core import cgutils
from numba.core.typing import signature as signature_of

from openhail_core.compiling import OVERLOAD_OPTIONS

_CONFIG: Any = numba.config
_intrinsic: Any = extending.intrinsic  # which takes a function's first argument away
UNCOMPILED: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def bytes_of(value: Any) -> int:
    return 0


def store(row: Any, value: Any) -> None:
    row[0] = value


def load(row: Any, example: Any) -> Any:
    """Return the value that was stored in a row. It must have the type of `example`."""
    return row[0]


def load_at(address: int, kind: Any) -> Any:
    """Return the value of Numba's type `kind` that was stored in the row at an address."""
    return UNCOMPILED[address][0]


def address_of(function: Callable[..., None], *arguments: Any) -> int:
    """Compile a jitted function that returns nothing for arguments like these, for `call_at`."""
    if _CONFIG.DISABLE_JIT:
        UNCOMPILED[id(function)] = function
        return id(function)
    kinds = tuple(numba.typeof(argument) for argument in arguments)
    function.compile(kinds)  # type: ignore[attr-defined]
    code = function.overloads[kinds]  # type: ignore[attr-defined]
    return code.library.get_pointer_to_function(code.fndesc.llvm_func_name)


def call_at(address: int, arguments: tuple) -> None:
    """Call a function with the very types that `address_of` saw. What it raises passes up."""
    UNCOMPILED[address](*arguments)


def start_of(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """In an intrinsic, the pointer to the items of its first argument."""
    return context.make_array(signature.args[0])(context, builder, arguments[0]).data


@_intrinsic
def _bytes_of(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_constant(types.intp, context.get_abi_sizeof(arguments[0].type))

    return types.intp(value), generate


@_intrinsic
def _store(_: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = start_of(context, builder, signature, arguments)
        builder.store(arguments[1], builder.bitcast(start, arguments[1].type.as_pointer()))

    return types.void(row, value), generate


@_intrinsic
def _load(_: Any, row: Any, example: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = start_of(context, builder, signature, arguments)
        return builder.load(builder.bitcast(start, arguments[1].type.as_pointer()))

    return signature_of(example, row, example), generate


@_intrinsic
def _load_at(_: Any, address: Any, kind: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = context.get_value_type(signature.return_type).as_pointer()
        return builder.load(builder.inttoptr(arguments[0], pointer))

    return signature_of(kind.instance_type, address, kind), generate


@_intrinsic
def _call_at(_: Any, address: Any, passed: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        convention, kinds = context.call_conv, tuple(signature.args[1])
        pointer = convention.get_function_type(types.none, kinds).as_pointer()
        callee = builder.inttoptr(arguments[0], pointer)
        values = cgutils.unpack_tuple(builder, arguments[1])
        status, _ = convention.call_function(builder, callee, types.none, kinds, values)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)

    return types.void(address, passed), generate


_compiled = {"jit_options": OVERLOAD_OPTIONS, "strict": False}
extending.overload(bytes_of, **_compiled)(lambda value: lambda value: _bytes_of(value))
extending.overload(store, **_compiled)(lambda row, value: lambda row, value: _store(row, value))
extending.overload(load, **_compiled)(lambda row, example: lambda row, example: _load(row, example))
extending.overload(load_at, **_compiled)(lambda at, kind: lambda at, kind: _load_at(at, kind))
extending.overload(call_at, **_compiled)(lambda at, passed: lambda at, passed: _call_at(at, passed))
