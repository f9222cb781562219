"""Keeps built arrays on disk, where processes share them by mapping the same file.

A file is a `.npy` of one record, with a field for each array, followed by a checksum. Kernels
check no index, so the whole file is verified before it is used.
"""

import contextlib
import os
import uuid
from pathlib import Path
from typing import BinaryIO

import numpy as np
import xxhash

from openhail_core.kernel_cache import cache_root

MOST_CACHE_BYTES = 2 * 2**30
_CHECKSUM_BYTES = 8
_BLOCK_BYTES = 2**20


def folder() -> Path:
    return cache_root() / "paths"


def load(name: str) -> dict[str, np.ndarray] | None:
    """Map the arrays saved under this name, or return None if they are missing or damaged."""
    path = folder() / name
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size - _CHECKSUM_BYTES
            if _checksum(file, name, size) != file.read():
                return None
            file.seek(0)
            np.lib.format.read_magic(file)
            _, _, layout = np.lib.format.read_array_header_1_0(file)
            record = np.asarray(np.memmap(file, layout, "r", file.tell(), (1,)))
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # The files that were used longest ago are the first to go.
    return {field: record[field][0] for field in layout.names or ()}


def save(name: str, arrays: dict[str, np.ndarray]) -> None:
    """Save the arrays, widest items first, if the cache can be written."""
    layout = np.dtype([(field, array.dtype, array.shape) for field, array in arrays.items()])
    header = {"descr": layout.descr, "fortran_order": False, "shape": (1,)}
    # Several processes may be building the same network, so each has a draft of its own.
    draft = folder() / f"{uuid.uuid4().hex}.part"
    with contextlib.suppress(OSError):
        folder().mkdir(parents=True, exist_ok=True)
        _make_room(layout.itemsize)
        try:
            with draft.open("w+b") as file:
                np.lib.format.write_array_header_1_0(file, header)
                for array in arrays.values():
                    file.write(array.reshape(-1).view(np.uint8).data)
                size = file.tell()
                file.seek(0)
                file.write(_checksum(file, name, size))
            draft.replace(folder() / name)
        finally:
            draft.unlink(missing_ok=True)


def _checksum(file: BinaryIO, name: str, size: int) -> bytes:
    """Hash the name and the next `size` bytes. Unlike mapped pages, these do not stay resident."""
    digest = xxhash.xxh3_64(name.encode())
    for start in range(0, size, _BLOCK_BYTES):
        digest.update(file.read(min(_BLOCK_BYTES, size - start)))
    return digest.digest()


def _make_room(needed_bytes: int) -> None:
    """Delete the files used longest ago. A process that has mapped one keeps its contents."""
    files = []
    for path in folder().iterdir():
        with contextlib.suppress(OSError):
            status = path.stat()
            files.append((status.st_mtime, status.st_size, path))
    for _, size, path in sorted(files, reverse=True):
        needed_bytes += size
        if needed_bytes > MOST_CACHE_BYTES:
            with contextlib.suppress(OSError):
                path.unlink()
