"""The decorators that hold all of Numba's options.

Compiled code never allocates: Python hands it every array. That lets us turn off Numba's reference
counting (`_nrt`), whose atomic updates on each array passed would cost more than the simulation.
"""

import functools
import hashlib
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])

_CORE = Path(__file__).parent
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INNER_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
OVERLOAD_OPTIONS: Any = {"_nrt": False, "forceinline": True}
_CONFIG: Any = numba.config  # its settings are made at run time


def kernel(function: Function) -> Function:
    """Compile a function that only other compiled functions call. Python must not call it."""
    return numba.njit(**_INNER_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """Like `kernel`, for a small function on the path of every event."""
    return numba.njit(forceinline=True, **_INNER_OPTIONS)(function)


def entry(function: Function) -> Function:
    """Compile a function that Python calls: cached on disk, and run without the GIL.

    It may call kernels of the engine and of its own folder.
    """
    users_folder = _CONFIG.CACHE_DIR
    _CONFIG.CACHE_DIR = str(cache_folder(Path(inspect.getfile(function)).parent))
    try:
        return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # Numba found no folder that it may write to.
        return numba.njit(nogil=True, **_OPTIONS)(function)
    finally:
        _CONFIG.CACHE_DIR = users_folder


_MACHINE_CODE: dict[Any, Callable[..., Any]] = {}


def direct(function: Function, *arguments: Any) -> Function:
    """Return an entry's machine code for arguments like these, without Numba's type dispatch.

    Working out the types of some thirty arrays takes longer than a step. The caller must pass
    the very same types on every call: nothing checks them.
    """
    if _CONFIG.DISABLE_JIT:
        return function
    if function not in _MACHINE_CODE:
        types = tuple(numba.typeof(argument) for argument in arguments)
        _MACHINE_CODE[function] = function.compile(types)  # type: ignore[attr-defined]
    return _MACHINE_CODE[function]  # type: ignore[return-value]


@functools.cache
def cache_folder(source_folder: Path = _CORE / "engine") -> Path:
    """Return where compiled code is kept.

    Numba watches only a function's own file, and would keep a caller's old code after a callee
    elsewhere changed. So the folder's name is a hash of every source that kernels draw on.
    """
    shared = [_CORE / "compiling.py", _CORE / "env" / "codes.py", _CORE / "scenario" / "clock.py"]
    digest = hashlib.sha256(f"{numba.__version__} {_CONFIG.BOUNDSCHECK}".encode())
    for path in sorted({*shared, *(_CORE / "engine").glob("*.py"), *source_folder.glob("*.py")}):
        digest.update(path.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("openhail")
    return Path(root) / f"kernels-{digest.hexdigest()[:16]}"
