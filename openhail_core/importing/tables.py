"""Opening a CSV or Parquet file as a table, and finding its header."""

import difflib
import glob
import gzip
import os
import re
import shutil
import unicodedata
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import NamedTemporaryFile

import duckdb

from openhail_core.errors import DataError
from openhail_core.importing.database import Database, literal
from openhail_core.scenario.numbers import GROUPED_WITH_COMMA, GROUPED_WITH_POINT

SEPARATORS = (",", ";", "\t", "|")
HEADER_SEARCH_ROWS = 50
MOST_COLUMNS = 300
LONGEST_ROW_BYTES = 2**17
_VALUE = re.compile(r"[-+−]?\d[-+\d.,:/' TZ]*(?:[AP]M|UTC)?")  # a number or a time

# Names mislead (`.csv` on a Parquet file), so a file's kind is taken from its first bytes.
GZIP = b"\x1f\x8b"
CSV_OPTIONS = {
    GZIP: {"compression": "gzip"},
    b"\x28\xb5\x2f\xfd": {"compression": "zstd"},
    b"\xff\xfe": {"encoding": "utf-16"},
}
NOT_TABLES = {
    (b"version https://git-lfs",): (
        "is a Git LFS pointer, not the data itself. Fetch the file with `git lfs pull`"
    ),
    (b"<!doctype", b"<html", b"<?xml"): (
        "is a web page or XML, as a failed download leaves. Download the data file itself"
    ),
    (b"pk\x03\x04", b"\xd0\xcf\x11\xe0"): (
        "is a ZIP archive or a spreadsheet workbook. Unpack it, or save the sheet as CSV, as "
        "LibreOffice does with `soffice --headless --convert-to csv FILE`"
    ),
    (b"bzh", b"\xfd7zxz", b"7z\xbc\xaf", b"rar!"): "is a compressed archive. Unpack it first",
    (b'{"', b"{\n", b"{\r", b"[{", b"[\n", b"[\r"): "is JSON. Save it as CSV or Parquet",
}


@lru_cache(maxsize=8192)
def column_key(name: str) -> str:
    """Reduce a column's name to what case, spaces and punctuation leave unchanged."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def number_sql(text_sql: str) -> str:
    """Read a cell with either decimal mark and any grouping. 1,200 and 1.200 are both 1.2 here.

    A column that can reach a thousand also needs `thousands.Thousands`.
    """
    text = f"replace({text_sql}, '−', '-')"
    ungrouped = (
        f"CASE WHEN regexp_full_match({text}, {literal(GROUPED_WITH_POINT)}) "
        f"THEN regexp_replace({text}, '[^-0-9.]', '', 'g') "
        f"WHEN regexp_full_match({text}, {literal(GROUPED_WITH_COMMA)}) "
        f"THEN regexp_replace({text}, '[^-0-9,]', '', 'g') END"
    )
    readings = (f"try_cast(replace({way}, ',', '.') AS DOUBLE)" for way in (text, ungrouped))
    return f"coalesce({', '.join(readings)})"


def is_column_name(names: Iterable[str], mapping: Mapping[str, str]) -> Callable[[str], bool]:
    """Return a test of whether a cell is one of `names`, or a name that `--column` gives."""
    # A number is a place, and any cell might equal it.
    mapped = {key for key in map(column_key, mapping.values()) if key and not key.isdigit()}
    known = mapped | set(map(column_key, names))
    return lambda cell: column_key(cell) in known


def check_fields(mapping: Mapping[str, str], fields: Collection[str]) -> None:
    for field in mapping:
        if field not in fields:
            close = difflib.get_close_matches(field, fields, n=1)
            raise DataError(
                f"--column names the field {field!r}, which does not exist."
                + (f" Did you mean {close[0]!r}?" if close else "")
                + f" The fields are {', '.join(fields)}."
            )


@dataclass(frozen=True)
class Table:
    """In SQL the columns are c0, c1, ...

    A CSV file has one more than its header, and a cell is NULL only if its row ends before it.
    """

    path: Path
    names: tuple[str, ...]
    types: tuple[str, ...]
    source_sql: str
    rows_above_data: int = 0
    lines_sql: str | None = None  # a CSV file read without regard to quotes
    separator: str = ""
    first_values: tuple[str, ...] = ()  # only without a header, when the names are 1, 2, ...

    @property
    def is_csv(self) -> bool:
        return self.lines_sql is not None

    def find(self, *names: str) -> list[int]:
        keys = {column_key(name) for name in names} - {""}
        return [index for index, name in enumerate(self.names) if column_key(name) in keys]

    def find_mapped(self, field: str, name: str) -> list[int]:
        """Return the column that `--column` gives by name or by number from 1; none for ''."""
        if not name:
            return []
        exact = [index for index, found in enumerate(self.names) if found.strip() == name]
        by_number = [index for index in range(len(self.names)) if str(index + 1) == name]
        columns = exact or self.find(name) or by_number
        if len(columns) != 1:
            self.require_header(f"{field}=1")
            raise DataError(
                f"--column {field}={name}: {self.path} has {len(columns) or 'no'} columns of that "
                f"name. Its columns are {self.describe_columns()}."
            )
        return columns

    def require_header(self, example: str) -> None:
        """Name a missing header as the cause, when a column cannot be found."""
        if self.first_values:
            values = ", ".join(
                f"{number}: {value.strip()[:40]!r}"
                for number, value in enumerate(self.first_values[:40], 1)
            )
            raise DataError(
                f"The header is missing from {self.path}: its first row holds values, not column "
                "names. Add a header, or map each column by its number, as in "
                f"--column {example}. The first row is {values}."
            )

    def describe_columns(self) -> str:
        names = [repr(name.strip()[:40]) for name in self.names if name.strip()]
        return ", ".join(names[:40]) + (", ..." if len(names) > 40 else "")

    def text_sql(self, columns: Sequence[int]) -> str:
        """Return SQL for the first of these cells that is not blank."""
        cells = [f"nullif(trim(c{column}::VARCHAR), '')" for column in columns]
        return f"coalesce({', '.join(cells)})" if cells else "NULL::VARCHAR"

    def number_sql(self, columns: Sequence[int]) -> str:
        if len(columns) == 1 and self.types[columns[0]] == "DOUBLE":
            return f"c{columns[0]}"
        return number_sql(self.text_sql(columns))

    def all_rows_sql(self) -> str:
        return f"(FROM {self.source_sql} OFFSET {self.rows_above_data})"

    def is_record_sql(self, used: Sequence[int]) -> str:
        """Return a condition that empty rows fail, and the headers inside joined files."""
        if not self.is_csv:
            return "true"
        if self.first_values:
            return f"({self.text_sql(used)} IS NOT NULL)"
        last = max(used)
        return (
            f"({self.text_sql(used)} IS NOT NULL "
            f"AND c{last} IS DISTINCT FROM {literal(self.names[last])})"
        )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn DuckDB's complaints about a file into the user's error."""
    try:
        yield
    except (duckdb.Error, gzip.BadGzipFile, zlib.error, EOFError) as error:
        detail = str(error)
        if re.search(r"Invalid unicode|is not \S+ encoded", detail):
            cause = "its text is in another encoding. Save it as UTF-8, or name one with --encoding"
        elif "aximum line size" in detail:
            cause = (
                f"a row is longer than {LONGEST_ROW_BYTES:,} bytes, so a quotation mark is never "
                "closed or the file is not a table"
            )
        elif "gzip" in detail.lower() or not isinstance(error, duckdb.Error):
            cause = "the gzip data is damaged or cut off. Download it again"
        else:
            cause = detail.splitlines()[0]
        raise DataError(f"{path} cannot be read: {cause}.") from error


def verify_gzip(path: Path) -> None:
    """DuckDB ignores gzip's checksum, and would read a damaged file as other rows."""
    with path.open("rb") as file:
        if file.peek().startswith(GZIP):
            gzip.GzipFile(fileobj=file).seek(0, os.SEEK_END)


def open_table(
    database: Database, path: Path, is_known: Callable[[str], bool], encoding: str = "utf-8"
) -> Table:
    """Open a file. In CSV, the header is the row with the most names that the caller knows."""
    if not path.is_file():
        fault = "is a folder or a pipe; name files" if path.exists() else "does not exist"
        raise DataError(f"{path} {fault}.")
    with path.open("rb") as file:
        start = file.read(64)
    for signatures, fault in NOT_TABLES.items():
        if start.lstrip().lower().startswith(signatures):
            raise DataError(f"{path} {fault}.")
    path_sql = literal(glob.escape(str(path.absolute())))
    with reading(path):
        if start.startswith(b"PAR1"):
            return _open_parquet(database, path, path_sql)
        options = {"compression": "none", "encoding": encoding}
        for signature, implied in CSV_OPTIONS.items():
            if start.startswith(signature):
                options |= implied
        if (
            options["encoding"].lower() in ("latin-1", "cp1252")
            and options["compression"] != "zstd"
        ):
            path_sql = literal(glob.escape(_as_utf_8(database, path, start.startswith(GZIP))))
            options = {"compression": "none", "encoding": "utf-8"}
        return _open_csv(database, path, path_sql, options, is_known)


def _as_utf_8(database: Database, path: Path, is_gzip: bool) -> str:
    """Copy a file beside the database. DuckDB refuses the quotes and dashes of Windows' Latin-1."""
    ((rows,),) = database.sql("SELECT path FROM duckdb_databases() WHERE NOT internal").fetchall()
    with (
        (gzip.open if is_gzip else open)(path, "rt", encoding="cp1252", errors="replace") as text,
        NamedTemporaryFile("w", encoding="utf-8", dir=Path(rows).parent, delete=False) as copy,
    ):
        shutil.copyfileobj(text, copy)
    return copy.name


def _open_parquet(database: Database, path: Path, path_sql: str) -> Table:
    source = f"read_parquet({path_sql}, hive_partitioning = false)"
    try:
        columns = database.execute(f"DESCRIBE FROM {source}").fetchall()
    except duckdb.Error as error:
        raise DataError(
            f"{path} starts as a Parquet file but is truncated or damaged, as an unfinished "
            "download is. Download it again."
        ) from error
    names, types, *_ = zip(*columns, strict=True)
    aliases = ", ".join(f"c{index}" for index in range(len(names)))
    return Table(path, names, types, f"{source} AS file({aliases})")


def _open_csv(
    database: Database,
    path: Path,
    path_sql: str,
    options: dict[str, str],
    is_known: Callable[[str], bool],
) -> Table:
    def source(separator: str, width: int, quote: str = '"', skip_faults: bool = False) -> str:
        # DuckDB's sniffer would take a title, or rows wider than the header, for the layout.
        columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(width))
        settings = options | {"delim": separator, "quote": quote, "escape": quote}
        return (
            f"read_csv({path_sql}, columns = {{{columns}}}, auto_detect = false, header = false, "
            "strict_mode = false, null_padding = true, parallel = false, nullstr = chr(1), "
            f"hive_partitioning = false, ignore_errors = {skip_faults}, "
            f"max_line_size = {LONGEST_ROW_BYTES}, buffer_size = {16 * LONGEST_ROW_BYTES}, "
            + ", ".join(f"{key} = {literal(value)}" for key, value in settings.items())
            + ")"
        )

    def first_rows(separator: str, skip_faults: bool) -> list[tuple[str, ...]]:
        query = f"FROM {source(separator, MOST_COLUMNS, skip_faults=skip_faults)}"
        rows = database.execute(f"{query} LIMIT {HEADER_SEARCH_ROWS}").fetchall()
        return [tuple(cell for cell in row if cell is not None) for row in rows]

    rows = [
        _Row(separator, index, cells, sum(map(is_known, cells)))
        for separator in SEPARATORS
        for index, cells in enumerate(first_rows(separator, skip_faults=True))
        if any(map(column_key, cells))
    ]
    if not any(row.known for row in rows):
        first_rows(",", skip_faults=False)  # Raises if a fault hid the header.
    if not rows:
        raise DataError(f"{path} is empty.")
    top = _top_row(rows)
    has_header = top.known > 1 or not top.holds_values
    width = len(top.cells)
    return Table(
        path,
        top.cells if has_header else tuple(str(number + 1) for number in range(width)),
        ("VARCHAR",) * width,
        source(top.separator, width + 1),
        rows_above_data=top.index + has_header,
        lines_sql=source(top.separator, width, quote="", skip_faults=True),
        separator=top.separator,
        first_values=() if has_header else top.cells,
    )


@dataclass(frozen=True)
class _Row:
    """One of a CSV file's first rows, as one separator splits it."""

    separator: str
    index: int
    cells: tuple[str, ...]
    known: int  # how many cells are column names that the caller knows

    @property
    def values(self) -> int:
        return sum(bool(_VALUE.fullmatch(cell.strip())) for cell in self.cells)

    @property
    def holds_values(self) -> bool:
        # pandas heads unnamed columns 0, 1, 2, ...
        counts = [tuple(map(str, range(first, first + len(self.cells)))) for first in (0, 1)]
        return self.values > 1 and self.cells not in counts


def _top_row(rows: list[_Row]) -> _Row:
    """Return the header or, if there is none, the first row of values."""
    best = max(rows, key=lambda row: (row.known, not row.known and len(row.cells)))
    if best.known > 1 or (best.known and not best.holds_values):
        return best
    # Commas may be decimal marks, so a row that another separator splits into values is that one's.
    with_values = [row for row in rows if row.holds_values]
    by_other = [row for row in with_values if row.separator != ","]
    if not with_values:
        return best
    first = (by_other or with_values)[0]
    above = [row for row in rows if row.separator == first.separator and row.index < first.index]
    # A title fills few cells, and a header most.
    full = [row for row in above if 2 * sum(map(bool, row.cells)) > sum(map(bool, first.cells))]
    return full[0] if full else first
