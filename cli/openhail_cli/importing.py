"""What the import commands share: their options, their reports' rows, and a tidy exit."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from openhail_core.errors import DataError

READING = "Reading the files"

Out = Annotated[Path, Option(metavar="CITY_DIR", help="The city folder to write.")]
Replace = Annotated[bool, Option("--replace", help="Overwrite a city that is already there.")]
AsJson = Annotated[bool, Option("--json", help="Print the report as JSON.")]
Encoding = Annotated[
    str, Option(help="Of CSV files: utf-8, utf-16, latin-1 or cp1252.", rich_help_panel=READING)
]
DecimalMark = Annotated[
    str | None,
    Option(help="point or comma, if a file leaves 1,200 ambiguous.", rich_help_panel=READING),
]
Columns = Annotated[
    list[str] | None,
    Option(
        metavar="FIELD=NAME",
        help="Map a column, as in pickup_time=Start. Repeat for each field.",
        rich_help_panel=READING,
    ),
]
DateOrder = Annotated[
    str | None,
    Option(help="month-first or day-first, if the dates allow both.", rich_help_panel=READING),
]
Timezone = Annotated[
    str | None,
    Option(help="The city's time zone, for times given in UTC.", rich_help_panel=READING),
]
Date = Annotated[
    str | None,
    Option(
        metavar="YYYY-MM-DD",
        help="The day of times that have no date.",
        rich_help_panel=READING,
    ),
]
TimeNumbers = Annotated[
    str | None,
    Option(
        help="What times that are bare numbers count, such as seconds, minutes or hhmm.",
        rich_help_panel=READING,
    ),
]
Nodes = Annotated[
    Path | None, Option(help="A table of a street network's nodes.", rich_help_panel=READING)
]
Crs = Annotated[
    str | None, Option(help="The nodes' CRS, such as EPSG:32632.", rich_help_panel=READING)
]


@contextmanager
def tidy_exit() -> Iterator[None]:
    """Unwind on the first signal to stop and ignore the rest, so that no scratch folder is left."""
    signals = (signal.SIGINT, signal.SIGTERM)

    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        for each in signals:
            signal.signal(each, signal.SIG_IGN)
        sys.exit(128 + number)

    previous = {each: signal.signal(each, stop) for each in signals}
    try:
        yield
    finally:
        if received:
            # DuckDB, and modules that are being imported, turn the exit into errors of their own.
            raise SystemExit(128 + received[0]) from None
        for each, handler in previous.items():
            signal.signal(each, handler)


def parse_mapping(pairs: list[str]) -> dict[str, str]:
    mapping = {}
    for pair in pairs:
        field, equals, name = (part.strip() for part in pair.partition("="))
        if not equals or field in mapping:
            raise DataError(f"--column {pair}: give each field once, as in pickup_time=Start.")
        mapping[field] = name
    return mapping


def describe_rows(what: str, tally: dict[str, Any], unit: str = " rows") -> list[str]:
    read, kept = tally["rows_read"], tally["rows_kept"]
    return [
        f"{what}: read {read:,}{unit}, kept {kept:,}, dropped {read - kept:,}",
        *(f"{rows:>12,}  {reason}" for reason, rows in tally["dropped"].items()),
    ]
