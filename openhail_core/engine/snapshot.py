"""The snapshot format, version 1: a header, the stored arrays as they lie in memory, a checksum.

It holds the drawn requests, not their seed, so it does not depend on how any release draws them.
"""

import json
import struct
from typing import NamedTuple

import numpy as np
import xxhash

from openhail_core.engine.state import RIDE, TALLY, VEHICLE, State
from openhail_core.errors import SnapshotError
from openhail_core.scenario.pattern import REQUEST
from openhail_core.scenario.settings import Scenario

VERSION = 1
_MAGIC = b"OHAILSNP"
# Magic, version, the scenario's fingerprint, then the row counts of the arrays.
_HEADER = struct.Struct("<8sQ16s5Q")
_CHECKSUM_BYTES = 8
_DTYPES = (TALLY, VEHICLE, REQUEST, RIDE, np.dtype("<i8"))


class Stored(NamedTuple):
    tally: np.ndarray
    fleet: np.ndarray
    requests: np.ndarray
    rides: np.ndarray  # of the requests issued
    slots: np.ndarray  # those in use


def stored_part(state: State) -> Stored:
    tally = state.tally[0]
    rides, slots = state.rides[: tally["issued"]], state.slots[: tally["waiting"]]
    return Stored(state.tally, state.fleet, state.requests, rides, slots)


def fingerprint(scenario: Scenario) -> bytes:
    """Identify a scenario by its keys that differ from their defaults, so new keys change nothing.

    The city counts through the area and the locations, not by where its folder lies.
    """
    keys = scenario.pinned().model_dump(
        mode="json", exclude_defaults=True, exclude={"city", "description"}
    )
    return xxhash.xxh3_128_digest(json.dumps(keys, sort_keys=True).encode())


def checksum(stored: Stored) -> int:
    """A hash of what changes during an episode. Quick enough to take often."""
    digest = xxhash.xxh3_64()
    for array in (stored.tally, stored.fleet, stored.slots):
        digest.update(array.view(np.uint8).data)
    return digest.intdigest()


def encode(stored: Stored, scenario_print: bytes) -> bytes:
    header = _HEADER.pack(_MAGIC, VERSION, scenario_print, *map(len, stored))
    parts: list = [header, *(array.view(np.uint8) for array in stored)]
    digest = xxhash.xxh3_64()
    for part in parts:
        digest.update(part)
    return b"".join([*parts, digest.digest()])


def decode(saved: bytes, scenario_print: bytes) -> Stored:
    """Return read-only views into `saved`. Their contents are still to be checked."""
    if not isinstance(saved, bytes | bytearray | memoryview):
        raise SnapshotError(
            f"A snapshot is bytes, not {type(saved).__name__}. Pass what snapshot() returned."
        )
    data = memoryview(saved).cast("B")
    if len(data) < _HEADER.size or data[: len(_MAGIC)] != _MAGIC:
        raise SnapshotError("This is not an OpenHail snapshot. Pass what snapshot() returned.")
    _, version, taken_print, *counts = _HEADER.unpack_from(data)
    if version != VERSION:
        raise SnapshotError(
            f"The snapshot has format version {version}, but this release reads version "
            f"{VERSION}. Upgrade OpenHail, unless the snapshot is damaged."
        )
    sizes = [count * dtype.itemsize for count, dtype in zip(counts, _DTYPES, strict=True)]
    whole = len(data) == _HEADER.size + sum(sizes) + _CHECKSUM_BYTES
    if not whole or xxhash.xxh3_64_digest(data[:-_CHECKSUM_BYTES]) != data[-_CHECKSUM_BYTES:]:
        raise SnapshotError("The snapshot is damaged: its length or its checksum is wrong.")
    if taken_print != scenario_print:
        raise SnapshotError(
            "The snapshot belongs to another scenario. Restore it into an env with the "
            "settings under which it was taken."
        )
    arrays, offset = [], _HEADER.size
    for count, dtype, size in zip(counts, _DTYPES, sizes, strict=True):
        arrays.append(np.frombuffer(data, dtype, count, offset))
        offset += size
    return Stored(*arrays)
