"""The snapshot format: a header, the stored arrays as they lie in memory, and a checksum.

From version 2 the header names each array's fields, so that records can gain one. Version 3 has the
ledger's sums.
A snapshot holds the sampled requests, not their seed, so sampling may change too.
"""

import functools
import json
import struct
from collections.abc import Mapping

import numpy as np
import xxhash

from openhail_core.engine.storage import migrations, version_1
from openhail_core.engine.storage.migrations import Arrays
from openhail_core.errors import SnapshotError
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.codes import ACTIVITIES
from openhail_core.schema.ledger import ELECTRICITY, FARE

VERSION = 3
_MAGIC = b"OHAILSNP"
# Magic, version, the scenario's fingerprint, and the length of the JSON that describes the records.
# The arrays' row counts follow that, and then the arrays.
_HEADER = struct.Struct("<8sQ16sQ")
_CHECKSUM_BYTES = 8
_LONGEST_DESCRIPTION = 100_000
_NUMBERS = ("<f8", "<f4", "<i8", "<i4")
_CHECKED_STOP_FIELDS = {"tours": ("count", "load"), "stops": ("request", "arrive_s")}

Records = tuple[dict[str, np.dtype], tuple[str, ...]]  # by array; and the activities' names


def fingerprint(scenario: Scenario) -> bytes:
    """Identify a scenario by its keys that differ from their defaults, so new keys change nothing.

    The city counts through the area, the locations and the streets, not by where its folder lies.
    """
    keys = scenario.pinned().model_dump(
        mode="json", exclude_defaults=True, exclude={"city", "description"}
    )
    if streets := scenario.layout.streets:
        keys["streets"] = streets.digest
    return xxhash.xxh3_128_digest(json.dumps(keys, sort_keys=True).encode())


def checksum(arrays: Arrays) -> int:
    """A hash of what changes during an episode. Quick enough to take often.

    Journals keep it, so it reads a fixed list of fields, whatever the records have gained.
    """
    digest = xxhash.xxh3_64()
    for name in ("tally", "fleet", "slots"):
        digest.update(_in_version_1(arrays, name))
    for name, fields in _CHECKED_STOP_FIELDS.items():
        for field in fields if len(arrays[name]) else ():
            digest.update(np.ascontiguousarray(arrays[name][field]).data)
    return digest.intdigest()


def whole_checksum(arrays: Arrays, scenario_print: bytes) -> int:
    """Like `checksum`, with the requests: it hashes the snapshot that version 1 would have been."""
    counts = (len(arrays[name]) for name in version_1.DTYPES)
    digest = xxhash.xxh3_64(version_1.HEADER.pack(_MAGIC, 1, scenario_print, *counts))
    for name in version_1.DTYPES:
        digest.update(_in_version_1(arrays, name))
    digest.update(digest.digest())
    return digest.intdigest()


def _in_version_1(arrays: Arrays, name: str) -> memoryview:
    rows = migrations.migrate(
        arrays[name], version_1.DTYPES[name], ACTIVITIES, version_1.ACTIVITIES
    )
    if name == "tally":
        amounts = arrays[name]["amounts"][0]
        rows["fares"], rows["electricity_cost"] = amounts[FARE], 0.0 - amounts[ELECTRICITY]
    return rows.view(np.uint8).data


def encode(
    arrays: Arrays, scenario_print: bytes, activities: tuple[str, ...] = ACTIVITIES
) -> bytes:
    description = _describe(tuple((name, rows.dtype) for name, rows in arrays.items()), activities)
    parts: list = [
        _HEADER.pack(_MAGIC, VERSION, scenario_print, len(description)),
        description,
        struct.pack(f"<{len(arrays)}Q", *map(len, arrays.values())),
        *(rows.view(np.uint8) for rows in arrays.values()),
    ]
    digest = xxhash.xxh3_64()
    for part in parts:
        digest.update(part)
    return b"".join([*parts, digest.digest()])


@functools.lru_cache(maxsize=16)
def _describe(dtypes: tuple[tuple[str, np.dtype], ...], activities: tuple[str, ...]) -> bytes:
    def fields(dtype: np.dtype) -> object:
        if not dtype.names:
            return dtype.str
        return [[name, dtype[name].base.str, dtype[name].shape] for name in dtype.names]

    arrays = {name: fields(dtype) for name, dtype in dtypes}
    text = json.dumps({"arrays": arrays, "activities": activities}, separators=(",", ":"))
    return text.encode().ljust(-(-len(text) // 8) * 8)


def decode(
    saved: bytes, scenario: Scenario, scenario_print: bytes, dtypes: Mapping[str, np.dtype]
) -> Arrays:
    """Return the arrays in today's `dtypes`, as read-only views into `saved` where they can be.

    Their contents are still to be checked.
    """
    if not isinstance(saved, bytes | bytearray | memoryview):
        raise SnapshotError(
            f"A snapshot is bytes, not {type(saved).__name__}. Pass what snapshot() returned."
        )
    data = memoryview(saved).cast("B")
    if len(data) < version_1.HEADER.size or data[: len(_MAGIC)] != _MAGIC:
        raise SnapshotError("This is not an OpenHail snapshot. Pass what snapshot() returned.")
    _, version, taken_print, length = _HEADER.unpack_from(data)
    if not 1 <= version <= VERSION:
        raise SnapshotError(
            f"The snapshot has format version {version}, but this release reads up to version "
            f"{VERSION}. Upgrade OpenHail, unless the snapshot is damaged."
        )
    data, checksum = data[:-_CHECKSUM_BYTES], data[-_CHECKSUM_BYTES:]
    if xxhash.xxh3_64_digest(data) != checksum:
        raise _damaged("its length or its checksum is wrong")
    if taken_print != scenario_print and taken_print != fingerprint(
        migrations.as_released(scenario, version)
    ):
        raise SnapshotError(
            "The snapshot belongs to another scenario. Restore it into an env with the "
            "settings under which it was taken."
        )
    if version == 1:
        stored, activities = version_1.DTYPES, version_1.ACTIVITIES
        start = _HEADER.size - 8
    else:
        start = _HEADER.size + min(length, _LONGEST_DESCRIPTION)
        stored, activities = _read_description(bytes(data[_HEADER.size : start]))
    arrays = _read_arrays(data[start:], stored)
    if stored == dtypes and activities == ACTIVITIES:
        return arrays
    return _migrated(scenario, arrays, stored, activities, dtypes)


@functools.lru_cache(maxsize=16)
def _read_description(description: bytes) -> Records:
    def number(code: str) -> str:
        return _NUMBERS[_NUMBERS.index(code)]

    def dtype(fields: str | list) -> np.dtype:
        if isinstance(fields, str):
            return np.dtype(number(fields))
        return np.dtype([(name, number(code), tuple(shape)) for name, code, shape in fields], True)

    try:
        content = json.loads(description)
        stored = {name: dtype(fields) for name, fields in content["arrays"].items()}
        activities = tuple(map(str, content["activities"]))
        if stored["tally"]["activity_s"].shape != (len(activities),):
            raise ValueError
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise _damaged("its header cannot be read") from None
    return stored, activities


def _read_arrays(data: memoryview, stored: Mapping[str, np.dtype]) -> Arrays:
    offset, arrays = 8 * len(stored), {}
    counts = struct.unpack_from(f"<{len(stored)}Q", data) if len(data) >= offset else ()
    sizes = [count * dtype.itemsize for count, dtype in zip(counts, stored.values(), strict=False)]
    if offset + sum(sizes) != len(data) or not all(dtype.itemsize for dtype in stored.values()):
        raise _damaged("its length or its checksum is wrong")
    for (name, dtype), count, size in zip(stored.items(), counts, sizes, strict=True):
        arrays[name] = np.frombuffer(data, dtype, count, offset)
        offset += size
    return arrays


def _migrated(
    scenario: Scenario,
    arrays: Arrays,
    stored: Mapping[str, np.dtype],
    activities: tuple[str, ...],
    dtypes: Mapping[str, np.dtype],
) -> Arrays:
    if unknown := migrations.unknown_part(stored, dtypes, activities):
        raise SnapshotError(
            f"The snapshot holds {unknown[:80]!r}, which this release does not know. Upgrade "
            "OpenHail, unless the snapshot is damaged."
        )
    if not stored.keys() >= version_1.DTYPES.keys() or not len(arrays["tally"]):
        raise _damaged("its parts do not fit together")
    migrated = {
        name: migrations.migrate(arrays[name], dtype, activities, ACTIVITIES)
        if name in arrays
        else np.empty(0, dtype)
        for name, dtype in dtypes.items()
    }
    migrations.fill_in(scenario, migrated, arrays)
    return migrated


def _damaged(fault: str) -> SnapshotError:
    return SnapshotError(f"The snapshot is damaged: {fault}.")
