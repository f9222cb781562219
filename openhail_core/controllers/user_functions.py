"""Compiles a user's plain functions, and packs values, for kernels to reach by address."""

import contextlib
import functools
import inspect
import re
import types
from collections.abc import Hashable, Iterator
from typing import Any

import numba
import numpy as np
from numba.core.errors import NumbaError

from openhail_core.compiling import OVERLOAD_OPTIONS, entry
from openhail_core.engine.support.pointers import UNCOMPILED, address_of, bytes_of, load_at, store
from openhail_core.errors import ScoringError

_CONFIG: Any = numba.config
_PLAIN = (bool, int, float, str, np.number, np.bool_, type(None))
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


def _pack(row: np.ndarray, value: Any) -> int:
    if bytes_of(value) <= 8 * len(row):
        store(row, value)
    return bytes_of(value)


# A user's types may be of classes that another process lacks, so their code is not cached.
_pack_own = entry(_pack)
_pack_users = numba.njit(**OVERLOAD_OPTIONS | {"no_cpython_wrapper": False})(_pack)


class Parcel(list):
    """Keeps a value alive, and where `load_at` finds it."""

    def __init__(self, value: Any, is_users: bool = False) -> None:
        super().__init__([value])
        self.address = id(self)
        if _CONFIG.DISABLE_JIT:
            UNCOMPILED[self.address] = self
            return
        pack, self._words = _pack_users if is_users else _pack_own, np.zeros(256, np.int64)
        while (size := pack(self._words, value)) > self._words.nbytes:
            self._words = np.zeros(size // 8 + 1, np.int64)
        self.address = self._words.ctypes.data


def check_data(data: Any, name: str = "data") -> None:
    if isinstance(data, tuple):
        for index, part in enumerate(data):
            check_data(part, f"{name}[{index}]")
        return
    is_array = isinstance(data, np.ndarray) and not data.dtype.hasobject and data.dtype != "f2"
    if not is_array and (not isinstance(data, _PLAIN) or isinstance(data, str)):
        kind = f"array of {data.dtype}" if isinstance(data, np.ndarray) else type(data).__name__
        raise ScoringError(
            f"{name} is a {kind}, but it should be a NumPy array of numbers, a number, or a tuple "
            "of those."
        )


def arrays_in(data: Any) -> Iterator[np.ndarray]:
    if isinstance(data, np.ndarray):
        yield data
    for part in data if isinstance(data, tuple) else ():
        yield from arrays_in(part)


def name_of(role: str, function: Any) -> str:
    return f"The {role} function {getattr(function, '__name__', function)!r}"


class _Source:
    """A function with all that it reads, which Numba takes as constants. Equals compile once."""

    def __init__(self, function: Any) -> None:
        self.function, self._key = function, _key_of(function, set())

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Source) and self._key == other._key


def compile_loop(role: str, function: Any, dtype: np.dtype, data: Any) -> tuple[int, Any]:
    """Compile a loop that calls `function` for each of an array of candidates.

    Returns its address, and what must be kept for that to hold.
    """
    if not inspect.isfunction(plain := getattr(function, "py_func", function)):
        raise ScoringError(
            f"{role} is {function!r}, but it should be a plain function, made by def or lambda. "
            "Pass what it needs to know as data."
        )
    first = ("candidate", "score") if role == "taken" else ("candidate",)
    count = plain.__code__.co_argcount
    if count != len(first) + 1 and not (count == len(first) and data is None):
        raise ScoringError(f"{name_of(role, plain)} should take ({', '.join(first)}, data).")
    try:
        return _compiled_loop(role, _Source(plain), dtype, numba.typeof(data), count > len(first))
    except ScoringError:
        raise
    except KeyError as error:  # which is how Numba tells of a record's unknown field
        raise ScoringError(
            f"{name_of(role, plain)} cannot be compiled: it reads the field {error}, which does "
            f"not exist. Its candidates have: {', '.join(dtype.names or ())}."
        ) from None
    except Exception as error:
        raise ScoringError(
            f"{name_of(role, plain)} cannot be compiled by Numba. It may use numbers, NumPy "
            f"arrays, math and other such functions. The cause:\n{_cause_of(error)}"
        ) from None


@functools.lru_cache(maxsize=256)
def _compiled_loop(
    role: str, source: _Source, dtype: np.dtype, kind: Any, takes_data: bool
) -> tuple[int, Any]:
    # Counting references to arrays would cost more than most scores. Only allocating needs it.
    with contextlib.suppress(NumbaError, RuntimeError):
        return _loop_of(role, source, dtype, kind, takes_data, allocates=False)
    return _loop_of(role, source, dtype, kind, takes_data, allocates=True)


def _loop_of(
    role: str, source: _Source, dtype: np.dtype, kind: Any, takes_data: bool, allocates: bool
) -> tuple[int, Any]:
    jit = functools.partial(numba.njit, _nrt=allocates, no_cfunc_wrapper=True)
    function, hears = _with_bounds_checks(source.function, jit, {}), role == "taken"
    if not _CONFIG.DISABLE_JIT:
        # By itself first, so that an error speaks of the user's code alone.
        kinds = (numba.from_dtype(dtype), *[numba.float64] * hears, *[kind] * takes_data)
        function.compile(kinds)
        returned = function.overloads[kinds].signature.return_type
        if not hears and not isinstance(
            returned, numba.types.Float | numba.types.Integer | numba.types.Boolean
        ):
            raise ScoringError(
                f"{name_of(role, source.function)} should return a number on every path, but it "
                f"returns {returned}."
            )
    wrapped = numba.types.Tuple([kind])  # since a kernel cannot return a bare array
    records = (lambda rows: rows.view(np.recarray)) if _CONFIG.DISABLE_JIT else _as_they_are

    def score_all(candidates: np.ndarray, scores: np.ndarray, address: int) -> None:
        data, rows = load_at(address, wrapped)[0], records(candidates)
        for index in range(len(rows)):
            scores[index] = function(rows[index], data)

    def score_all_plainly(candidates: np.ndarray, scores: np.ndarray, address: int) -> None:
        rows = records(candidates)
        for index in range(len(rows)):
            scores[index] = function(rows[index])

    def tell(heard: np.ndarray, scores: np.ndarray, address: int) -> None:
        function(records(heard)[0], scores[0], load_at(address, wrapped)[0])

    def tell_plainly(heard: np.ndarray, scores: np.ndarray, address: int) -> None:
        function(records(heard)[0], scores[0])

    loops = ((score_all_plainly, score_all), (tell_plainly, tell))
    loop = jit()(loops[hears][takes_data])
    return address_of(loop, np.zeros(1, dtype), np.zeros(1), 0), loop


@numba.njit(inline="always")
def _as_they_are(rows: np.ndarray) -> np.ndarray:
    return rows


def _read_names(function: Any) -> Iterator[tuple[str, Any]]:
    """The globals and enclosed variables that a function reads, its inner functions included."""
    codes, code = [function.__code__], function.__code__
    for outer in codes:
        codes += [each for each in outer.co_consts if inspect.iscode(each)]
    names = [*dict.fromkeys(name for each in codes for name in each.co_names)]
    read = {name: function.__globals__[name] for name in names if name in function.__globals__}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        read[name] = cell.cell_contents
    for name, value in read.items():
        yield name, _excerpt(value, names)


class _Excerpt(types.ModuleType):
    """The part of a user's module that a function may read, as in `helpers.price(...)`."""

    def parts(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if not name.startswith("__")}


def _excerpt(value: Any, names: list[str], within: tuple[Any, ...] = ()) -> Any:
    """`within` keeps modules that import each other from leading in a circle."""
    if not inspect.ismodule(value) or _is_library(value.__name__) or value in within:
        return value
    excerpt = _Excerpt(value.__name__)
    for name in filter(vars(value).__contains__, names):
        setattr(excerpt, name, _excerpt(getattr(value, name), names, (*within, value)))
    return excerpt


def _own_function(value: Any) -> Any:
    """The plain function behind a value, unless it is a library's, which Numba knows or not."""
    plain = getattr(value, "py_func", value)
    return plain if inspect.isfunction(plain) and not _is_library(plain.__module__) else None


def _is_library(module: str | None) -> bool:
    return str(module).partition(".")[0] in ("math", "numba", "numpy", "random")


def _key_of(value: Any, seen: set[int]) -> Hashable:
    if function := _own_function(value):
        if id(function) in seen:
            return function.__code__
        read = [*(each for _, each in _read_names(function)), function.__defaults__]
        return function.__code__, tuple(_key_of(each, seen | {id(function)}) for each in read)
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, tuple):
        return type(value), tuple(_key_of(each, seen) for each in value)
    if isinstance(value, _Excerpt):
        return tuple((name, _key_of(part, seen)) for name, part in value.parts().items())
    return (type(value), value) if isinstance(value, Hashable) else id(value)


def _with_bounds_checks(function: Any, jit: Any, made: dict[Any, Any]) -> Any:
    """Jit a copy of a function, and of those that it calls, so that a bad index raises."""
    if function not in made:
        cells = tuple(types.CellType(cell.cell_contents) for cell in function.__closure__ or ())
        names, code = dict(function.__globals__), function.__code__
        copy = types.FunctionType(code, names, function.__name__, function.__defaults__, cells)
        made[function] = jit(boundscheck=True, forceinline=True, no_cpython_wrapper=True)(copy)
        for name, value in _read_names(function):
            if name in code.co_freevars:
                cells[code.co_freevars.index(name)].cell_contents = _jitted(value, jit, made)
            else:
                names[name] = _jitted(value, jit, made)
    return made[function]


def _jitted(value: Any, jit: Any, made: dict[Any, Any]) -> Any:
    if isinstance(value, _Excerpt):
        vars(value).update({name: _jitted(part, jit, made) for name, part in value.parts().items()})
    called = _own_function(value)
    return _with_bounds_checks(called, jit, made) if called else value


def _cause_of(error: Exception) -> str:
    lines = _COLOURS.sub("", str(error)).splitlines()
    kept = [
        line for line in lines if line.strip() and not line.startswith(("Failed in", "During:"))
    ]
    return "\n".join(kept[:30])
