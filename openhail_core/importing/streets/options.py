"""The choices of an import of streets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from openhail_core.errors import DataError
from openhail_core.importing.options import ImportOptions
from openhail_core.importing.streets.fields import NODE_FIELDS

LEAST_NODE_SPACING_M = 10


@dataclass(frozen=True)
class StreetOptions:
    """Each is the command's option of the same name."""

    nodes: Path | None = None
    edges: Path | None = None
    crs: str | None = None
    two_way: bool = False
    trips: Sequence[Path] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    date_order: str | None = None
    timezone: str | None = None
    date: str | None = None
    time_numbers: str | None = None
    decimal_mark: str | None = None
    encoding: str = "utf-8"
    credit: str = ""
    replace: bool = False
    layer: str | None = None
    node_spacing_m: float = 100.0

    def __post_init__(self) -> None:
        if not (self.node_spacing_m == 0 or LEAST_NODE_SPACING_M <= self.node_spacing_m < 1e6):
            raise DataError(
                f"--node-spacing-m is {self.node_spacing_m:g}. Give {LEAST_NODE_SPACING_M} metres "
                "or more, or 0 to add no nodes."
            )

    def for_reading(self) -> ImportOptions:
        """Return the choices that are shared with an import of trips."""
        return ImportOptions(
            nodes=self.nodes,
            crs=self.crs if self.nodes else None,
            columns={NODE_FIELDS.get(field, field): name for field, name in self.columns.items()},
            date_order=self.date_order,
            timezone=self.timezone,
            date=self.date,
            time_numbers=self.time_numbers,
            decimal_mark=self.decimal_mark,
            encoding=self.encoding,
        )
