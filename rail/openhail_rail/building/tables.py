"""Reading the publishers' CSV files, also after a spreadsheet has saved them again."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import TextIO

from dateutil import parser

from openhail_core.errors import DataError
from openhail_core.scenario.numbers import is_ambiguous, parse_number, without_grouping

FLAGS = dict.fromkeys(("true", "1", "yes", "waar"), True)
FLAGS |= dict.fromkeys(("false", "0", "no", "onwaar", ""), False)
_MAX_TITLE_LINES = 50
_ZONE_OFFSETS_S = {"CET": 3600, "CEST": 7200}
_DAY_AND_MONTH = re.compile(r"(\d{1,2})[-/.](\d{1,2})[-/.]\d{2,4}\b")


@dataclass(frozen=True)
class Row:
    path: Path
    number: int
    cells: dict[str, str]

    def __getitem__(self, name: str) -> str:
        return self.cells[name]

    def error(self, problem: str) -> DataError:
        return DataError(f"{self.path}, line {self.number}: {problem}")

    def decimal(self, name: str) -> float:
        """Read a number below a thousand, where a comma can only be a decimal mark."""
        if not re.fullmatch(r"[-+]?\d{0,3}([.,]\d*)?(?<=\d)", self[name]):
            raise self.error(f"{name} is {self[name]!r}, which is not a plain number below 1000.")
        return float(self[name].replace(",", "."))

    def minutes(self, name: str) -> int:
        """Read whole minutes, so that 1,200 can only have a thousands separator. Blank is 0."""
        text = self[name] or "0"
        if is_ambiguous(text) and text.endswith("000"):
            raise self.error(f"{name} is {text!r}, which is ambiguous. Write plain digits.")
        number = parse_number(without_grouping(text) if is_ambiguous(text) else text)
        if number is None or abs(number) > 1e6:
            raise self.error(f"{name} is {text!r}, which is not a number of minutes.")
        return round(number)

    def identifier(self, name: str) -> str:
        """Read a whole number that names something, whatever number format it was given."""
        match = re.fullmatch(r"(\d+|\d{1,3}(?:[,.' \xa0\u202f]\d{3})+)(?:[.,]00?)?", self[name])
        if match is None:
            raise self.error(f"{name} is {self[name]!r}, which is not a whole number.")
        return str(int(re.sub(r"\D", "", match[1])))

    def flag(self, name: str) -> bool:
        text = self[name].lower()
        if text not in FLAGS:
            raise self.error(f"{name} is {self[name]!r}; write true or false.")
        return FLAGS[text]


def read_rows(path: Path, *layouts: Mapping[str, str]) -> Iterator[Row]:
    """Yield the rows of a CSV file, which may be gzipped.

    A layout maps our names to column headings. The first that the file has is used.
    """
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        # Only codes and numbers are used, so a station's name in another encoding does no harm.
        with opener(path, "rt", encoding="utf-8-sig", errors="replace", newline="") as file:
            yield from _rows(path, file, layouts)
    except (OSError, EOFError, csv.Error, zlib.error) as error:
        raise DataError(f"Cannot read {path}: {error}") from error


def plain_heading(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def _rows(path: Path, file: TextIO, layouts: Sequence[Mapping[str, str]]) -> Iterator[Row]:
    header_number, delimiter, header, columns = _find_header(path, file, layouts)
    reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        number = header_number + reader.line_num
        if not "".join(cells).strip() or cells == header:
            continue
        if "".join(cells[len(header) :]).strip():
            raise DataError(
                f"{path}, line {number}: {len(cells)} values under {len(header)} headings. "
                f"Put quotes round values that hold {delimiter!r}."
            )
        cells += [""] * (len(header) - len(cells))
        yield Row(path, number, {name: cells[index].strip() for name, index in columns.items()})


def _find_header(
    path: Path, file: TextIO, layouts: Sequence[Mapping[str, str]]
) -> tuple[int, str, list[str], dict[str, int]]:
    fewest_missing = list(layouts[0].values())
    for number, text in enumerate(islice(file, _MAX_TITLE_LINES), start=1):
        for delimiter in ",;\t|":
            header = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
            headings = [plain_heading(cell) for cell in header]
            for layout in layouts:
                missing = [name for name in layout.values() if plain_heading(name) not in headings]
                if not missing:
                    columns = {
                        key: headings.index(plain_heading(name)) for key, name in layout.items()
                    }
                    return number, delimiter, header, columns
                fewest_missing = min(fewest_missing, missing, key=len)
    raise DataError(
        f"{path} has no header row with the columns {', '.join(fewest_missing)}. "
        "It must be a CSV file in UTF-8, with the publisher's headings."
    )


def _offset_s(zone_name: str | None, written_s: int | None) -> int | None:
    """The parser would pass over a zone's name that it does not know, and leave the time in UTC."""
    if written_s is None and zone_name and zone_name not in _ZONE_OFFSETS_S:
        raise ValueError(zone_name)
    return _ZONE_OFFSETS_S.get(zone_name or "") if written_s is None else written_s


class TimeReader:
    """Reads a file's dates and times, settling the order of day and month once for the file."""

    def __init__(self, rows: Iterable[Row], names: Sequence[str]) -> None:
        orders = set()
        doubtful = None
        for row in rows:
            for name in names:
                if match := _DAY_AND_MONTH.match(row[name]):
                    first, second = int(match[1]), int(match[2])
                    if max(first, second) > 12:
                        orders.add(first > 12)
                    doubtful = doubtful or (row, name)
        if doubtful and len(orders) != 1:
            row, name = doubtful
            raise row.error(
                f"the file does not show whether {name} {row[name]!r} has the day or the month "
                "first. Write dates as YYYY-MM-DD."
            )
        self._day_first = orders == {True}

    def read(self, row: Row, name: str) -> datetime:
        text = row[name]
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
        if re.fullmatch(r"[34]\d{4}([.,]\d+)?", text):  # a spreadsheet's serial number
            seconds = round(float(text.replace(",", ".")) * 86_400)
            if (moment := datetime(1899, 12, 30) + timedelta(seconds=seconds)).year >= 2000:
                return moment
        # The parser would read UTC+2 as POSIX does, two hours behind, and refuse +0000 UTC.
        text = re.sub(r"(?i)(UTC|GMT)(?=[-+]\d)|(?<=[-+]\d{4}) [A-Z]{3,4}$", "", text)
        day_first = self._day_first and _DAY_AND_MONTH.match(text) is not None
        try:
            # The parser fills in missing parts from its default; two defaults expose that.
            one, other = (
                parser.parse(
                    text,
                    dayfirst=day_first,
                    tzinfos=_offset_s,
                    default=datetime(year, year % 10, year % 10),
                )
                for year in (2001, 2003)
            )
            if one == other:
                return one
        except (ValueError, OverflowError):
            pass
        raise row.error(f"{name} is {text!r}. Write it as YYYY-MM-DD, with HH:MM for a time.")
