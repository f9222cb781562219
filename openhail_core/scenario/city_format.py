"""How a city is kept on disk.

A folder holds `city.json` (the manifest), `map.npz` (zones, lots and stations), `demand.npz`
(trips counted by weekday, quarter-hour and pair of zones) and, for each day that can be replayed,
`days/YYYY-MM-DD.npz`. The manifest has a checksum of every other file.

Version 2 adds `streets.npz`. Version 3 adds `ends.npz` (a sample of the trips' recorded ends), the
days' bookings, and the streets' marks for boarding and spread of times. Each is optional, so an
older city is read as it is.
"""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from openhail_core.errors import DataError

FORMAT_VERSION = 3
MANIFEST_FILE = "city.json"
MAP_FILE = "map.npz"
DEMAND_FILE = "demand.npz"
STREETS_FILE = "streets.npz"
ENDS_FILE = "ends.npz"
QUARTERS_PER_DAY = 96
QUARTERS_PER_WEEK = 7 * QUARTERS_PER_DAY
LONGEST_TRIP_KM = 1000.0
LONGEST_LEAD_S = 366 * 86_400.0
LARGEST_PARTY = 16  # a minibus
FARTHEST_KM = 1e6

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Hourly = Annotated[tuple[Positive, ...], Field(min_length=24, max_length=24)]


class StreetsEntry(BaseModel):
    """What the manifest says of the city's streets."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    credit: str
    speed_factor_by_hour: Hourly | None
    sha256: str
    # The standard deviation of the logarithm of recorded over fitted durations.
    time_spread: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None


class Manifest(BaseModel):
    """`city.json`. The city's name is its folder's, so that a folder can be renamed."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal["openhail-city"] = "openhail-city"
    version: int = FORMAT_VERSION
    credit: str
    crs: str = Field(description="The projection of every position, in km instead of metres.")
    trips_per_day: Positive
    speed_kmh_by_hour: Hourly | None
    detour_factor: Annotated[Positive, Field(ge=1)] | None
    zone_ids: tuple[str, ...] = Field(min_length=1)
    zone_names: tuple[str, ...]
    map_sha256: str
    demand_sha256: str
    day_sha256: dict[date, str]
    streets: StreetsEntry | None = None
    ends_sha256: str | None = None

    def with_streets(self, streets: StreetsEntry | None) -> "Manifest":
        return self.model_copy(update={"streets": streets})

    def digest(self) -> str:
        """Hash everything that can change a simulation on the plane. Streets have their own."""
        # Journals keep it, so it must not change with the format.
        left_out = {
            "credit",
            "zone_names",
            "streets",
            *(() if self.ends_sha256 else ["ends_sha256"]),
        }
        content = self.model_copy(update={"version": 1}).model_dump_json(exclude=left_out)
        return hashlib.sha256(content.encode()).hexdigest()


def day_file(day: date) -> str:
    return f"days/{day.isoformat()}.npz"


def damaged(folder: Path, fault: str) -> DataError:
    return DataError(f"The city in {folder} is damaged: {fault}. Import it again.")


def parse_manifest(folder: Path, content: bytes) -> Manifest:
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise damaged(folder, f"{MANIFEST_FILE} is not JSON ({error})") from error
    if not isinstance(fields, dict) or fields.get("format") != "openhail-city":
        raise DataError(f"{folder / MANIFEST_FILE} was not written by `openhail import-trips`.")
    if fields.get("version") not in range(1, FORMAT_VERSION + 1):
        raise DataError(
            f"The city in {folder} has format version {fields.get('version')!r}, but this OpenHail "
            f"reads versions 1 to {FORMAT_VERSION}. Upgrade OpenHail or import the city again."
        )
    try:
        manifest = Manifest.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise damaged(folder, f"{MANIFEST_FILE}, {key}: {first['msg']}") from error
    if not len(set(manifest.zone_ids)) == len(manifest.zone_ids) == len(manifest.zone_names):
        raise damaged(folder, "each zone needs one name and an id of its own")
    if manifest.version < 3 and (manifest.version == 1) != (manifest.streets is None):
        raise damaged(folder, f"{MANIFEST_FILE} must have streets in version 2, and none before")
    return manifest


def write_manifest(folder: Path, manifest: Manifest) -> None:
    content = manifest.model_copy(update={"version": FORMAT_VERSION}).model_dump_json(indent=1)
    (folder / MANIFEST_FILE).write_bytes(content.encode() + b"\n")


def write_arrays(path: Path, arrays: Iterable[tuple[str, np.ndarray]]) -> str:
    """Write an `.npz` file, the same bytes for the same arrays, and return its checksum."""
    path.parent.mkdir(exist_ok=True)
    # NumPy's own writer has only a compression level that would dominate a large import.
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, values in arrays:
            if values.dtype.kind in "iu":
                values = values.astype(np.min_scalar_type(values.max(initial=0)))
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, np.ascontiguousarray(values), allow_pickle=False)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class ArrayFile:
    """The arrays of one file, handed out read-only once their shape and range are checked.

    Compiled code indexes with them unchecked, and a checksum can be recomputed by anyone.
    """

    def __init__(self, folder: Path, name: str, sha256: str) -> None:
        self._folder, self._name = folder, name
        try:
            content = (folder / name).read_bytes()
        except OSError as error:
            raise damaged(folder, f"{name} cannot be read ({error.strerror})") from error
        self.require(hashlib.sha256(content).hexdigest() == sha256, "it has changed or is cut off")
        try:
            with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as archive:
                self._arrays = {key: np.asarray(archive[key]) for key in archive.files}
        except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
            raise damaged(folder, f"{name} does not hold arrays ({error})") from error

    def __contains__(self, key: str) -> bool:
        return key in self._arrays

    def require(self, condition: object, fault: str) -> None:
        if not condition:
            raise damaged(self._folder, f"{self._name}: {fault}")

    def integers(self, key: str, length: int | None, low: int, high: int = 2**31 - 1) -> np.ndarray:
        """Return int32 values from `low` to `high` inclusive."""
        return read_only(self._checked(key, "iu", (length,), low, high).astype(np.int32))

    def floats(
        self,
        key: str,
        shape: tuple[int | None, ...],
        low: float = -FARTHEST_KM,
        high: float = FARTHEST_KM,
        gaps: bool = False,
    ) -> np.ndarray:
        """Return float64 values from `low` to `high` inclusive, or NaN if `gaps` are allowed."""
        values = self._checked(key, "f", shape, low, high)
        self.require(gaps or not np.isnan(values).any(), f"{key} has gaps")
        return read_only(np.ascontiguousarray(values, dtype=np.float64))

    def _checked(
        self, key: str, kinds: str, shape: tuple[int | None, ...], low: float, high: float
    ) -> np.ndarray:
        self.require(key in self, f"{key} is missing")
        values = self._arrays[key]
        self.require(
            values.dtype.kind in kinds
            and values.size > 0
            and values.ndim == len(shape)
            and all(want in (None, have) for want, have in zip(shape, values.shape, strict=True)),
            f"{key} has the wrong type or shape",
        )
        least, most = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
        self.require(not (least < low or most > high), f"{key} is out of range")
        return values


def read_only(values: np.ndarray) -> np.ndarray:
    values.flags.writeable = False
    return values
