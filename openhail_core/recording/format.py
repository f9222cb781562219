"""The recording's file: JSON in columns, compressed with gzip, so that browsers read it too."""

import gzip
import re
import zlib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic_core
from pydantic import Field, ValidationError, model_validator

from openhail_core.errors import DataError
from openhail_core.recording.turns import StreetGraph
from openhail_core.recording.upgrade import upgraded
from openhail_core.rendering.basemap import Part, Stage
from openhail_core.schema import codes
from openhail_core.writing import replacing

VERSION = 3
# About the longest string that a browser holds; some sixty days of 2,000 vehicles.
MOST_JSON_BYTES = 500 * 2**20
_HEAD = re.compile(rb'\s*\{\s*"format"\s*:\s*"openhail-recording"\s*,\s*"version"\s*:\s*(\d{1,9})')
_HEAD_BYTES = 200
_UNREADABLE = (gzip.BadGzipFile, EOFError, zlib.error)

# A damaged column would otherwise give one error for each of its millions of entries.
_ONE_ERROR = Field(fail_fast=True)
Numbers = Annotated[list[float], _ONE_ERROR]
Indices = Annotated[list[Annotated[int, Field(ge=codes.NONE, lt=2**31)]], _ONE_ERROR]
Times = Annotated[list[float | None], _ONE_ERROR]
Counts = Annotated[list[Annotated[int, Field(ge=0, lt=256)]], _ONE_ERROR]


class Columns(Part):
    time_s: Numbers

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        fields = type(self).model_fields
        if any(
            len(column) != len(self.time_s) and (column or fields[name].is_required())
            for name, column in self
        ):
            raise ValueError("its columns differ in length")
        return self


class Requests(Columns):
    """In order of issue. A column with a default is empty where its option is off."""

    origin_x_km: Numbers
    origin_y_km: Numbers
    destination_x_km: Numbers
    destination_y_km: Numbers
    distance_km: Numbers
    party: Counts
    would_wait_s: Numbers  # the longest wait for a pickup that the rider accepts
    outcome: Annotated[list[Literal[codes.OUTCOMES]], _ONE_ERROR]  # type: ignore[valid-type]
    decided_s: Times  # when it was assigned or lost; null if it was waiting at the recording's end
    vehicle: Indices  # -1 if it has none
    pickup_s: Times
    drop_off_s: Times
    cancelled_s: Times  # of a rider who gave up after being assigned
    earned: Numbers  # what it has added to the reward in all
    booked_s: Times = Field([])  # null for a rider who did not book
    wanted_s: Numbers = Field([])  # the earliest pickup, from which the wait counts
    fare_factor: Numbers = Field([])
    late_s: Numbers = Field([])  # the most by which one of its stops missed its promise
    moves: Indices = Field([])  # how often it changed vehicle; `reassignments` has each change
    moved_s: Times = Field([])  # the last time that it did
    moved_from: Indices = Field([])


class Tracks(Columns):
    """One vehicle after another, in order of time. Between two rows, values change evenly.

    A drive goes by the odometer instead of the clock. On streets it follows the row's `turns`, each
    edge takes its share of the time, and the energy and cost of each count once it is entered.
    """

    x_km: Numbers
    y_km: Numbers
    soc: Numbers
    activity: Annotated[list[Annotated[int, Field(ge=0, lt=len(codes.ACTIVITIES))]], _ONE_ERROR]
    subject: Indices  # the request, on a ride; else the location headed for or stood at, or -1
    cost: (
        Numbers  # of what starts at this row, unless it is a ride, whose cost is among the earnings
    )
    load: Counts  # riders on board
    node: Indices  # where the `turns` begin; -1 if there are none
    turns: Annotated[list[str], _ONE_ERROR]  # as turns.py spells them


class Earnings(Columns):
    """In order of time: what the ledger booked at each instant for riders, served or lost."""

    amount: Numbers


class Plans(Columns):
    """One vehicle after another, in order of time: all its stops, each time that they changed."""

    vehicle: Indices
    stops: Annotated[list[list[int]], _ONE_ERROR]  # a request to drop off, or −1 − one to pick up


class FareFactors(Columns):
    """One zone after another, in order of time: its first factor, and each change."""

    zone: Indices
    factor: Numbers


class Bookings(Columns):
    """In order of issue, which may be after the recording's end. Each was made at `time_s`."""

    issue_s: Numbers
    x_km: Numbers  # of the origin
    y_km: Numbers


class Reassignments(Columns):
    """In order of time."""

    request: Indices
    from_vehicle: Indices
    to_vehicle: Indices


class Odometer(Columns):
    """How far a vehicle would have come if it never stopped. Empty if the speed never changes."""

    km: Numbers


class CapacityChanges(Columns):
    """In order of time."""

    location: Indices
    posts: Indices


class Recording(Part):
    format: Literal["openhail-recording"] = "openhail-recording"
    version: int = VERSION
    title: str
    controller: str
    seed: str  # as text, since JavaScript's numbers cannot hold every seed
    demand_digest: str  # equal for recordings of the same requests
    scenario: dict[str, Any]  # for reference; showing a recording never reads it
    summary: dict[str, Any]
    end_s: float
    end_reward: float = 0.0  # what only the last moment counts: the energy left
    stage: Stage
    requests: Requests
    earnings: Earnings
    plans: Plans | None  # if vehicles hold stops, from version 3 on
    odometer: Odometer
    fare_factors: FareFactors | None = None
    bookings: Bookings | None = None
    reassignments: Reassignments | None = None
    key_figures: dict[str, float | str | None] | None = None  # from version 3 on
    track_rows: Annotated[list[Annotated[int, Field(ge=1)]], _ONE_ERROR]  # of each vehicle
    tracks: Tracks
    capacity_changes: CapacityChanges

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        tracks, locations = self.tracks, len(self.stage.posts)
        at_stations = (
            subject
            for subject, activity in zip(tracks.subject, tracks.activity, strict=True)
            if activity >= codes.IS_QUEUED
        )
        if (
            len(self.track_rows) != self.stage.vehicles
            or sum(self.track_rows) != len(tracks.time_s)
            or self.end_s < self.stage.start_s
            or not all(0 <= site < locations for site in at_stations)
            or not all(0 <= site < locations for site in self.capacity_changes.location)
        ):
            raise ValueError("its parts do not fit together")
        if self.stage.streets:
            StreetGraph(self.stage.streets).edges_of(np.array(tracks.node), tracks.turns)
        elif any(tracks.turns):
            raise ValueError("it has drives on streets, but no streets")
        return self

    def to_bytes(self) -> bytes:
        return gzip.compress(self.model_dump_json().encode(), compresslevel=4, mtime=0)

    def save(self, path: str | Path) -> None:
        with replacing(Path(path)) as draft:
            draft.write_bytes(self.to_bytes())


def stored_version(path: Path) -> int | None:
    """Return the version of a recording, or None for any other file. Reads only its start."""
    try:
        with gzip.open(path) as file:
            head = _HEAD.match(file.read(_HEAD_BYTES))
    except _UNREADABLE:
        return None
    return int(head[1]) if head else None


def _upgraded(path: str | Path, content: bytes) -> dict[str, Any]:
    try:
        return upgraded(pydantic_core.from_json(content))
    except (KeyError, TypeError, ValueError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise DataError(f"The recording {path} is damaged: {fault}.") from None


def read_recording(path: str | Path) -> Recording:
    version = stored_version(Path(path))
    if version is None:
        raise DataError(
            f"{path} is not a recording. Give a file as `openhail run --record FILE` wrote it, "
            "still packed with gzip."
        )
    if not 1 <= version <= VERSION:
        raise DataError(
            f"{path} is a recording of version {version}, but this OpenHail reads versions "
            f"1 to {VERSION}. Open it with the release that wrote it, or a later one."
        )
    try:
        with gzip.open(path) as file:
            content = file.read(MOST_JSON_BYTES + 1)
        if len(content) > MOST_JSON_BYTES:
            raise DataError(f"{path} unpacks to more than the limit of {MOST_JSON_BYTES:,} bytes.")
        if version < VERSION:
            return Recording.model_validate(_upgraded(path, content))
        return Recording.model_validate_json(content)
    except _UNREADABLE as error:
        raise DataError(f"The recording {path} is damaged: {error}.") from None
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "its top level"
        raise DataError(f"The recording {path} is damaged at {where}: {problem['msg']}.") from None
