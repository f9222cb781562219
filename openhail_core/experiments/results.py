"""The stored form of an experiment's results. Reading it needs neither Numba nor an extra."""

import os
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from openhail_core.errors import DataError

Stored = TypeVar("Stored", bound=BaseModel)
RESULTS_FILE = "results.json"

Row = dict[str, bool | int | float | str | None]


class Variation(BaseModel):
    label: str
    axes: dict[str, str]  # the label of its value on each axis
    scenario: dict[str, Any]  # every key, as `load_scenario` takes them
    vehicles: int
    locations: int
    posts: int


class Results(BaseModel):
    version: Literal[1]
    name: str
    description: str
    baseline: str
    controllers: list[str]
    seeds: list[int]
    variations: list[Variation]
    episodes_planned: int
    rows: list[Row]  # one for each episode that was run, all with the same columns

    @property
    def failures(self) -> list[Row]:
        return [row for row in self.rows if row.get("status") != "ok"]


def read_results(folder: str | os.PathLike[str]) -> Results:
    """Read the folder that `openhail experiment` wrote."""
    return read_stored(Results, Path(folder) / RESULTS_FILE, "experiment")


def read_stored(model: type[Stored], path: Path, command: str) -> Stored:
    """Read a JSON file of version 1, which `openhail COMMAND` wrote into its folder."""
    try:
        return model.model_validate_json(path.read_bytes())
    except OSError as error:
        raise DataError(
            f"{path} cannot be read: {error.strerror}. Name the folder that the {command} wrote."
        ) from None
    except ValidationError as error:
        fault = error.errors()[0]
    if fault["loc"] == ("version",) and fault["type"] != "missing":
        raise DataError(
            f"{path} has version {fault['input']!r}, but this release reads version 1. "
            "Upgrade OpenHail."
        )
    where = ".".join(map(str, fault["loc"])) or "the file"
    raise DataError(
        f"{path} is damaged ({where}: {fault['msg']}). Run the {command} again to rewrite it."
    )
