"""Keeps compiled kernels on disk: one file for each function, signature and processor.

Numba's own cache will not do. It watches only a function's own file, falls back on a folder beside
the source, aborts the process on a damaged file, and can mix up two signatures that two processes
save at once.
"""

import contextlib
import functools
import hashlib
import inspect
import os
import pickle
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numba
import platformdirs
import xxhash
from numba.core import caching, compiler, serialize, sigutils
from numba.core.compiler_lock import global_compiler_lock

from openhail_core.writing import replacing

_CORE = Path(__file__).parent
# What any kernel may draw on, beside the files of its own folder.
SHARED_SOURCES = (
    "compiling.py",
    "engine/**/*.py",
    "routing/queries.py",
    "scenario/clock.py",
    "schema/codes.py",
    "schema/fares.py",
    "schema/ledger.py",
    "schema/records.py",
)
# What the kernels of one folder draw on besides.
FURTHER_SOURCES = {_CORE / "candidates/kernels": ("*/locating.py", "schema/candidates.py")}
MOST_KERNEL_BYTES = 2**29
MOST_UNUSED_S = 30 * 86_400
_CHECKSUM_BYTES = 8


def cache_root() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("openhail"))


@functools.cache
def cache_folder(source_folder: Path = _CORE / "engine") -> Path:
    """Return where a folder's kernels are kept. Its name is a hash of all that they draw on."""
    patterns = *SHARED_SOURCES, *FURTHER_SOURCES.get(source_folder, ())
    shared = [path for pattern in patterns for path in _CORE.glob(pattern)]
    config: Any = numba.config  # its settings are made at run time
    tools = numba.__version__, sys.implementation.cache_tag, config.BOUNDSCHECK, int(config.OPT)
    digest = hashlib.sha256(repr(tools).encode())
    for path in sorted({*shared, *source_folder.glob("*.py")}):
        digest.update(path.read_bytes())
    return cache_root() / f"kernels-{digest.hexdigest()[:16]}"


class KernelCache(caching.NullCache):
    """Takes the place of a dispatcher's cache. A folder that cannot be written is only read."""

    def __init__(self, dispatcher: Any) -> None:
        self._function, self._compile = dispatcher.py_func, dispatcher.compile
        self._context = dispatcher.targetctx
        self._folder = cache_folder(Path(inspect.getfile(self._function)).parent)
        dispatcher._cache, dispatcher.compile = self, self._compile_in_turn

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            stored = self._path(signature).read_bytes()
        except OSError:
            return None
        if xxhash.xxh3_64_digest(stored[_CHECKSUM_BYTES:]) != stored[:_CHECKSUM_BYTES]:
            return None
        with contextlib.suppress(OSError):
            os.utime(self._folder)  # The folders that were used longest ago are the first to go.
        context.refresh()
        return compiler.CompileResult._rebuild(context, *pickle.loads(stored[_CHECKSUM_BYTES:]))

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses, which another process cannot use
            return
        code = serialize.dumps(result._reduce())
        with contextlib.suppress(OSError):
            with replacing(self._path(signature)) as draft:
                draft.write_bytes(xxhash.xxh3_64_digest(code) + code)
            delete_old_folders(self._folder)

    def _path(self, signature: Any) -> Path:
        function = self._function
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        types = [str(kind) for kind in sigutils.normalize_signature(signature)[0]]
        processor = self._context.codegen().magic_tuple()
        key = repr((function.__module__, function.__qualname__, types, processor)).encode()
        digest = hashlib.sha256(key + serialize.dumps(closure)).hexdigest()[:24]
        return self._folder / f"{function.__name__}-{digest}"

    def _compile_in_turn(self, signature: Any) -> Any:
        """Of several processes that need a kernel, one compiles it, and the others load that."""
        # Numba's lock first, which a thread that compiles a caller of this kernel already holds.
        with global_compiler_lock, _turn_to_write(self._path(signature)):
            return self._compile(signature)


@contextlib.contextmanager
def _turn_to_write(path: Path) -> Iterator[None]:
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError, NotImplementedError):
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                held.enter_context(filelock.FileLock(f"{path}.lock"))
        yield


def delete_old_folders(in_use: Path) -> None:
    """Delete kernels that have long been unused, and those used longest ago beyond the limit."""
    folders = {folder: folder.stat().st_mtime for folder in in_use.parent.glob("kernels-*")}
    kept_bytes = 0
    for folder in sorted(folders, key=folders.__getitem__, reverse=True):
        kept_bytes += sum(file.stat().st_size for file in folder.rglob("*"))
        is_old = time.time() - folders[folder] > MOST_UNUSED_S
        if folder != in_use and (is_old or kept_bytes > MOST_KERNEL_BYTES):
            shutil.rmtree(folder, ignore_errors=True)
