"""The stored form of a design study's result. Reading it needs neither Numba nor an extra."""

import os
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from openhail_core.experiments.results import read_stored

DESIGN_FILE = "design.json"

Point = tuple[float, float]


class _Stored(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Interval(_Stored):
    """A mean over seeds, and the ends of its 95% interval. A figure may have no value."""

    mean: float | None
    low: float | None
    high: float | None


class Finding(_Stored):
    """A requirement, and whether its whole interval lies within the limit."""

    figure: str
    side: Literal["at_least", "at_most"]
    limit: float
    met: bool


class Site(_Stored):
    location: int
    position_km: Point
    zone: str
    posts: int
    use: float


class Change(_Stored):
    label: str
    seeds: int
    differences: dict[str, Interval]  # from the chosen design, seed by seed


class Tried(_Stored):
    """A design, with its means on the search's seeds."""

    choices: dict[str, Any]
    posts_by_location: dict[int, int] | None
    seeds: int
    burn_in_days: int
    steady: bool
    meets: bool
    figures: dict[str, float | None]
    error: str | None


class Study(_Stored):
    format: Literal["openhail-design"]
    version: Literal[1]
    name: str
    description: str
    controller: str
    objective: str
    maximises: bool
    met: bool
    verdict: str
    notes: list[str]  # such as that a choice lies on the edge of its range
    # What follows is of the best design or, if none meets the requirements, of the closest.
    choices: dict[str, Any]
    scenario: dict[str, Any]
    burn_in_days: int
    counted_days: int
    seeds: list[int]  # the fresh ones
    figures: dict[str, Interval]  # totals are those of one day
    requirements: list[Finding]
    sites: list[Site]
    changes: list[Change]
    # The search, and the map.
    episodes: int
    tried: list[Tried]
    locations_km: list[Point]
    outlines_km: list[list[Point]]
    credit: str


def read_design(folder: str | os.PathLike[str]) -> Study:
    """Read the folder that `openhail design` wrote."""
    return read_stored(Study, Path(folder) / DESIGN_FILE, "design")
