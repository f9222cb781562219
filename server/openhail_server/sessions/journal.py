"""A session's file of records, from which a later process rebuilds it.

The file starts with `MAGIC`, which holds the format's version. Each record is a mark, the
payload's length, the payload's hash, and a msgpack payload. A record is handed to the operating
system before its call is answered, so it outlasts the process.

Version 2 frames its records as version 1 did, and says under which version of the rules they were
written. Version 1 says nothing, and was written under version 1.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgpack
from xxhash import xxh3_64_intdigest

from openhail_core.scenario.settings import RULES_VERSION
from openhail_core.wire.arrays import pack
from openhail_core.wire.errors import RecoveryError, StorageError

MAGIC = b"OpenHail journal 2\n"
_READABLE = (b"OpenHail journal 1\n", MAGIC)
SUFFIX = ".journal"
DRAFT_SUFFIX = ".draft"
_MARK = b"\xc1record\xc1"
_PREFIX = struct.Struct("<8sQQ")


def _frame(record: Any) -> bytes:
    payload = pack(record)
    return _PREFIX.pack(_MARK, len(payload), xxh3_64_intdigest(payload)) + payload


def _write_all(descriptor: int, data: bytes, offset: int) -> None:
    written = os.pwrite(descriptor, data, offset)
    while written < len(data):
        written += os.pwrite(descriptor, memoryview(data)[written:], offset + written)


def rules_version_of(record: dict[str, Any]) -> int:
    """Return the version of the simulation's rules under which a record was written."""
    version = record.get("rules_version", 1)
    if version > RULES_VERSION:
        raise RecoveryError(
            f"it ran under version {version} of the rules, and this server knows up to "
            f"{RULES_VERSION}. Upgrade OpenHail."
        )
    return version


def storage_error(error: OSError) -> StorageError:
    return StorageError(
        f"The server cannot use its state folder ({error.strerror}). "
        "The call was not applied; repeat it once the folder has been put right."
    )


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = 0
        self._descriptor: int | None = None

    def start_over(self, *records: Any) -> None:
        """Replace the whole file, or leave it as it was."""
        draft = self.path.with_suffix(DRAFT_SUFFIX)
        data = b"".join((MAGIC, *map(_frame, records)))
        descriptor = None
        try:
            descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
            _write_all(descriptor, data, 0)
            if self.path.exists():
                os.fsync(descriptor)  # Or a power cut could leave an empty file in its place.
            draft.replace(self.path)
        except OSError as error:
            if descriptor is not None:
                os.close(descriptor)
                with suppress(OSError):
                    draft.unlink()
            raise storage_error(error) from error
        self.close()
        self._descriptor, self.size = descriptor, len(data)

    def append(self, record: Any) -> None:
        """After a failure, the file may end in part of a record: `read` it before appending."""
        data = _frame(record)
        try:
            if self._descriptor is None:
                self._descriptor = os.open(self.path, os.O_WRONLY)
                os.ftruncate(self._descriptor, self.size)
            _write_all(self._descriptor, data, self.size)
        except OSError as error:
            self.close()
            raise storage_error(error) from error
        self.size += len(data)

    def read(self) -> Iterator[Any]:
        """Yield the records. A torn last one was never answered, and is left out."""
        self.close()
        with self.path.open("rb") as file:
            if (start := file.read(len(MAGIC))) not in _READABLE:
                raise RecoveryError(
                    f"it starts with {start!r}, and this server reads up to {MAGIC!r}"
                )
            self.size, end = file.tell(), os.fstat(file.fileno()).st_size
            while len(prefix := file.read(_PREFIX.size)) == _PREFIX.size:
                mark, length, payload_hash = _PREFIX.unpack(prefix)
                payload = file.read(min(length, end))
                if mark != _MARK or xxh3_64_intdigest(payload) != payload_hash:
                    if _MARK in payload + file.read():
                        raise RecoveryError(f"it is damaged at byte {self.size}")
                    return
                self.size = file.tell()
                yield msgpack.unpackb(payload)

    def close(self) -> None:
        if self._descriptor is not None:
            descriptor, self._descriptor = self._descriptor, None
            os.close(descriptor)

    def remove(self) -> None:
        self.close()
        self.path.unlink(missing_ok=True)
