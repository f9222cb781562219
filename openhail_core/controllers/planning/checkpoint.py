"""A checkpoint: one NumPy archive of plain arrays and a JSON header. Nothing is pickled.

Arrays are named `best.*` (the policy that validated best, which `ppo` runs), and `model.*` and
`adam.*` (where training stands).
"""

import json
import os
import zipfile
import zlib
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pydantic

from openhail_core.controllers.planning.training_settings import Settings
from openhail_core.errors import DataError
from openhail_core.writing import replacing

VERSION = 1
SHIPPED = ("manhattan", "benchmark")  # The first is the default.
_MOST_BYTES = 64 * 2**20


class Point(pydantic.BaseModel):
    """One validation. Gains are shares of `nearest`'s reward on the same seeds."""

    iteration: int
    episodes: int
    decisions: int
    cpu_s: float
    wall_s: float
    gain: float  # the mean of `gains`, by which the best policy is chosen
    gains: dict[str, float]


class Header(pydantic.BaseModel):
    version: int = VERSION
    settings: Settings
    scenarios: dict[str, dict[str, Any]]
    iteration: int = 0
    episodes: int = 0
    decisions: int = 0
    cpu_s: float = 0.0
    wall_s: float = 0.0
    curve: list[Point] = []

    @property
    def best(self) -> Point:
        return max(self.curve, key=lambda point: point.gain)


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    header: Header
    arrays: dict[str, np.ndarray]

    def array(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        values = self.arrays.get(name, np.empty(0))
        if values.shape != shape or values.dtype.kind != "f" or not np.isfinite(values).all():
            raise DataError(f"{self.path} is damaged: {name} should be {shape} finite numbers.")
        return values

    def write(self) -> None:
        """Replace the file in one step, so that an interruption leaves the last whole one."""
        header = np.frombuffer(self.header.model_dump_json().encode(), np.uint8)
        with replacing(self.path) as partial, partial.open("wb") as file:
            np.savez_compressed(file, header=header, **self.arrays)  # type: ignore[arg-type]


def shipped_checkpoint(name: str = SHIPPED[0]) -> Path:
    return Path(str(files("openhail_data"))) / "ppo" / f"{name}.npz"


def find_checkpoint(given: str | os.PathLike | None) -> Path:
    """A path, or the name of a shipped checkpoint. A file of that name comes first."""
    if given is None:
        return shipped_checkpoint()
    is_shipped = isinstance(given, str) and given in SHIPPED and not Path(given).is_file()
    return shipped_checkpoint(str(given)) if is_shipped else Path(given)


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                raise ValueError("it is far too large")
        with np.load(path, allow_pickle=False) as stored:
            arrays = {name: np.asarray(values) for name, values in stored.items()}
        keys = json.loads(arrays.pop("header").tobytes())
        version = keys["version"]
        header = Header.model_validate(keys) if version == VERSION else None
    except OSError as error:
        raise DataError(f"The checkpoint {path} cannot be read: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(
            f"{path} is not a checkpoint written by `openhail train`, or is damaged ({error})."
        ) from None
    if header is None:
        raise DataError(
            f"{path} is a checkpoint of version {version}, but this OpenHail reads version "
            f"{VERSION}. Use the OpenHail that wrote it, or train again."
        )
    return Checkpoint(path, header, arrays)
