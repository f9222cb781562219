"""The stored form of a benchmark's result. Reading it needs neither Numba nor an extra."""

import codecs
import os
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from openhail_core.benchmark.suite import Split
from openhail_core.errors import DataError
from openhail_core.writing import replacing

_FORMAT = "openhail-benchmark"
_START_BYTES = 100
_MOST_BYTES = 16 * 2**20


class _Stored(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Score(_Stored):
    """One episode."""

    seed: int
    reward: float
    service_rate: float
    mean_wait_s: float
    decisions: int = Field(ge=1)
    controller_s: float  # wall time in the controller, over all decisions


class Entry(_Stored):
    """One controller on one task: a score for every seed, or none and the reason."""

    task: str
    label: str
    controller: str  # as `make_controller` takes it
    options: dict[str, Any] = {}
    scores: list[Score] = []
    reason: str | None = None
    is_baseline: bool = False  # in a sealed run, the task's best baseline on the same seeds

    @property
    def rewards(self) -> dict[int, float]:
        return {score.seed: score.reward for score in self.scores}


class Result(_Stored):
    format: Literal["openhail-benchmark"]
    version: Literal[1]
    split: Split
    rules_version: int  # of the simulation; results under different rules do not compare
    versions: dict[str, str]
    machine: str
    entries: list[Entry]
    upper_bounds: dict[str, dict[int, float]] = {}  # by task and seed

    def best(self, task: str) -> Entry | None:
        return best_of(entry for entry in self.entries if entry.task == task)

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(Path(path)) as draft:
            draft.write_text(self.model_dump_json() + "\n", encoding="utf-8")


def best_of(entries: Iterable[Entry]) -> Entry | None:
    played = (entry for entry in entries if entry.scores)
    return max(played, key=lambda entry: fmean(entry.rewards.values()), default=None)


def baselines_path() -> Path:
    return Path(str(files("openhail_data"))) / "benchmark" / "baselines.json"


def is_result(path: Path) -> bool:
    """Whether a file is JSON that calls itself a result, in any place. It may still be damaged."""
    try:
        with path.open("rb") as file:
            start = file.read(_START_BYTES)
            if not start.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{"):
                return False
            return f'"{_FORMAT}"'.encode() in start + file.read(_MOST_BYTES)
    except OSError:
        return False


def read_result(path: str | os.PathLike[str], name: str | None = None) -> Result:
    """Read a file that `openhail benchmark` wrote. Messages call it `name`, or by its path."""
    name = name or str(path)
    try:
        with Path(path).open("rb") as file:
            stored = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise DataError(f"{name} cannot be read: {error.strerror}.") from None
    if len(stored) > _MOST_BYTES:
        raise DataError(f"{name} holds over {_MOST_BYTES >> 20} MiB, which no result does.")
    try:
        return Result.model_validate_json(stored)
    except ValidationError as error:
        fault = error.errors()[0]
    if fault["loc"] == ("version",) and fault["type"] != "missing":
        raise DataError(
            f"{name} is a result of version {fault['input']!r}, but this release knows only "
            "version 1. Upgrade OpenHail."
        )
    where = ".".join(map(str, fault["loc"])) or "the file"
    raise DataError(
        f"{name} is not a result as `openhail benchmark` writes it ({where}: {fault['msg']})."
    )
