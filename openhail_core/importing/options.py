"""The choices of an import. Each is the command's option of the same name."""

import datetime
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from openhail_core.errors import DataError
from openhail_core.importing.time_numbers import TimeNumbers
from openhail_core.importing.times import is_possible
from openhail_core.scenario.dates import DateOrder, possible_dates

ENCODINGS = ("utf-8", "utf-16", "latin-1", "cp1252")
DECIMAL_MARKS = ("point", "comma")


def _require_between(option: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise DataError(f"{option} is {value:g}. Give a number from {least:g} to {most:g}.")


def check_choice(option: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise DataError(f"{option} is {value!r}. Give {' or '.join(choices)}.")


def check_encoding(encoding: str) -> None:
    if encoding.lower() not in ENCODINGS:
        raise DataError(f"--encoding is {encoding!r}. Give one of {', '.join(ENCODINGS)}.")


@dataclass(frozen=True)
class PortPower:
    """Assumed where a station file gives none."""

    fast_kw: float = 50.0
    level2_kw: float = 7.2
    level1_kw: float = 1.4

    def __post_init__(self) -> None:
        _require_between("--fast-kw", self.fast_kw, 1, 5000)
        _require_between("--level2-kw", self.level2_kw, 1, 5000)


@dataclass(frozen=True)
class ImportOptions:
    zones: Path | None = None
    zone_id: str | None = None
    zones_crs: str | None = None
    grid_km: float | None = None
    grid_radius_km: float = 60.0
    lots: Path | None = None
    stations: Path | None = None
    power: PortPower = field(default_factory=PortPower)
    columns: Mapping[str, str] = field(default_factory=dict)
    date_order: str | None = None
    timezone: str | None = None
    encoding: str = "utf-8"
    credit: str = ""
    replace: bool = False
    date: datetime.date | str | None = None
    time_numbers: str | None = None
    decimal_mark: str | None = None
    nodes: Path | None = None
    crs: str | None = None
    ignore_passengers: bool = False

    @property
    def order(self) -> DateOrder | None:
        return DateOrder(self.date_order) if self.date_order else None

    @property
    def day(self) -> datetime.date | None:
        """The date for times that have none."""
        if self.date is None:
            return None
        days = possible_dates(str(self.date), [self.order] if self.order else DateOrder)
        day = days.pop() if len(days) == 1 else None
        if day is None or not is_possible((day - datetime.date(1970, 1, 1)).total_seconds()):
            raise DataError(f"--date is {self.date}. Give a day of 1980 to 2069, as YYYY-MM-DD.")
        return day

    def __post_init__(self) -> None:
        check_encoding(self.encoding)
        check_choice("--date-order", self.date_order, tuple(DateOrder))
        check_choice("--time-numbers", self.time_numbers, tuple(TimeNumbers))
        check_choice("--decimal-mark", self.decimal_mark, DECIMAL_MARKS)
        self.day  # noqa: B018 - a bad date should be refused before any file is read
        _require_between("--grid-radius-km", self.grid_radius_km, 1, 500)
        if self.grid_km is not None:
            _require_between("--grid-km", self.grid_km, 0.01, 100)
            if self.zones:
                raise DataError("--zones and --grid-km both say what the zones are. Pass one.")
        if self.crs and not self.nodes:
            raise DataError("--crs describes a table of nodes. Pass it with --nodes.")
        if (self.zone_id or self.zones_crs) and not self.zones:
            raise DataError("--zone-id and --zones-crs describe a map. Pass it with --zones.")
