"""The choices of an import. Each is the command's option of the same name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from openhail_core.errors import DataError
from openhail_core.scenario.dates import DateOrder

ENCODINGS = ("utf-8", "utf-16", "latin-1")


def _require_between(option: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise DataError(f"{option} is {value:g}. Give a number from {least:g} to {most:g}.")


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

    def __post_init__(self) -> None:
        check_encoding(self.encoding)
        if self.date_order not in (None, *DateOrder):
            raise DataError(f"--date-order is {self.date_order!r}. Give {' or '.join(DateOrder)}.")
        _require_between("--grid-radius-km", self.grid_radius_km, 1, 500)
        if self.grid_km is not None:
            _require_between("--grid-km", self.grid_km, 0.01, 100)
            if self.zones:
                raise DataError("--zones and --grid-km both say what the zones are. Pass one.")
        if (self.zone_id or self.zones_crs) and not self.zones:
            raise DataError("--zone-id and --zones-crs describe a map. Pass it with --zones.")
