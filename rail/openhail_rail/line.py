"""The line: its timing points in order of km, and its single-track sections."""

from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, FiniteFloat, model_validator

from openhail_core.errors import DataError
from openhail_core.scenario.files import read_typed_file
from openhail_core.scenario.spelling import Dialect
from openhail_rail.stored import Frozen, Stored, shipped, validate_stored

_DIALECT = Dialect(text_keys=("name", "published_name", "code", "ends", "credits"))


class Point(Frozen):
    """A place where trains are timed.

    A terminal has room for all. At a loop, any train may use any track, and may turn. A halt has
    no points: it has one track, or one for each direction. A junction is an end of double track
    between stations, where trains do not wait.
    """

    code: str = Field(pattern=r"^[A-Z0-9]+$")
    name: str
    km: FiniteFloat
    kind: Literal["terminal", "loop", "halt", "junction"]
    tracks: int | None = Field(default=None, ge=1)

    @property
    def is_station(self) -> bool:
        return self.kind != "junction"

    @property
    def can_turn(self) -> bool:
        return self.kind in ("terminal", "loop")


class SingleTrack(Frozen):
    """A train holds the section between the timing points `ends`; `km` is where its points lie."""

    ends: tuple[str, str]
    km: tuple[FiniteFloat, FiniteFloat]


class Line(Stored):
    name: str
    published_name: str
    timezone: str
    turn_min: int = Field(ge=1)
    headway_min: int = Field(ge=1)
    points: tuple[Point, ...] = Field(min_length=2)
    single_track: tuple[SingleTrack, ...] = ()
    credits: tuple[str, ...] = ()

    @cached_property
    def by_code(self) -> dict[str, Point]:
        return {point.code: point for point in self.points}

    @cached_property
    def stations(self) -> tuple[Point, ...]:
        return tuple(point for point in self.points if point.is_station)

    def km(self, code: str) -> float:
        return self.by_code[code].km

    def is_single(self, km: float) -> bool:
        """Say whether a place lies strictly inside a single-track section."""
        return any(self.km(s.ends[0]) < km < self.km(s.ends[1]) for s in self.single_track)

    @model_validator(mode="after")
    def _check_layout(self) -> Self:
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"timezone {self.timezone!r} is not an IANA time zone") from None
        if len(self.by_code) < len(self.points):
            raise ValueError("two points have the same code")
        if any(a.km >= b.km for a, b in pairwise(self.points)):
            raise ValueError("points must be listed in order of rising km")
        terminals = [point for point in self.points if point.kind == "terminal"]
        if terminals != [self.points[0], self.points[-1]]:
            raise ValueError("the first and last points, and no others, must be terminals")
        for section in self.single_track:
            first, last = section.ends
            if not {first, last} <= set(self.by_code) or self.km(first) >= self.km(last):
                raise ValueError(f"single_track ends {first}, {last} must be points, by rising km")
        for point in self.points:
            inside = self.is_single(point.km)
            if point.kind == "halt" and point.tracks != (1 if inside else 2):
                raise ValueError(f"halt {point.code} needs 1 track on single track, otherwise 2")
            if point.kind == "loop" and (inside or (point.tracks or 0) < 2):
                raise ValueError(f"loop {point.code} needs 2 or more tracks, between sections")
        return self


def load_line(path: Path | str | None = None) -> Line:
    """Read a line description in YAML; by default, Groningen–Leeuwarden."""
    path = Path(path or shipped("groningen-leeuwarden.yaml"))
    return validate_stored(Line, read_typed_file(path, _DIALECT, DataError), path)
