"""One file of trip records: copied into the scratch database, then handed out in batches."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from openhail_core.errors import DataError
from openhail_core.scenario.dates import DateOrder
from openhail_core.scenario.importing import times
from openhail_core.scenario.importing.database import Database, run_with_progress
from openhail_core.scenario.importing.date_order import read_dates
from openhail_core.scenario.importing.layouts import (
    ENDS,
    KM_PER_UNIT,
    KNOWN_KEYS,
    MOMENTS,
    recognise_layout,
)
from openhail_core.scenario.importing.tables import column_key, open_table, reading, verify_gzip

BATCH_ROWS = 500_000
MOST_DISTINCT_TEXTS = 200_000


@dataclass(frozen=True)
class End:
    """Where a batch's trips begin or finish."""

    longitude: np.ndarray
    latitude: np.ndarray
    zone_code: np.ndarray  # indices into `zone_texts`
    zone_texts: list[str]


@dataclass(frozen=True)
class Batch:
    """Times are seconds from 1970 on the local clock. Missing and unreadable values are NaN."""

    request_s: np.ndarray
    pickup_s: np.ndarray
    duration_s: np.ndarray
    distance_km: np.ndarray
    origin: End
    destination: End
    cut_off: np.ndarray


class TripFile:
    def __init__(
        self, database: Database, path: Path, mapping: Mapping[str, str], encoding: str
    ) -> None:
        """Recognise the file's layout, reading only its start."""
        known = KNOWN_KEYS | ({column_key(name) for name in mapping.values()} - {""})
        self.path = path
        self.table = open_table(database, path, lambda name: column_key(name) in known, encoding)
        self.layout = recognise_layout(self.table, mapping)
        self.notes: list[str] = []
        self.rows = 0
        self._database = database
        self._name = f"rows_{id(self)}"
        self._moments = [moment for moment in MOMENTS if self.layout.has_moment(moment)]
        self._selected: dict[str, str] = {}  # SQL for each array of a batch
        self._zone_texts = {end: [""] for end in ENDS}
        self._midnights_s = np.zeros(1)
        self._timezone: ZoneInfo | None = None
        self._last_row_is_cut = False

    def read(
        self, order: DateOrder | None, timezone: ZoneInfo | None, report: Callable[[float], None]
    ) -> None:
        """Copy the columns in use, and settle whatever takes the whole file to decide."""
        self._timezone = timezone
        with reading(self.path):
            query = f"CREATE TABLE {self._name} AS {self._copy_sql()}"
            run_with_progress(self._database, query, report)
            self.rows = self._ask("count(*) FILTER (WHERE is_record)")
            if self.table.is_csv:
                verify_gzip(self.path)
                self._check_row_shapes()
        if self.rows:
            self._check_clocks()
            self._settle_dates(order)
            self._settle_places_and_lengths()

    def batches(self) -> Iterator[Batch]:
        columns = ", ".join(f"{sql} AS {name}" for name, sql in self._selected.items())
        stored_rows = self._ask("count(*)") if self.rows else 0
        for start in range(0, stored_rows, BATCH_ROWS):
            arrays = self._database.execute(
                f"SELECT rowid, {columns} FROM {self._name} "
                f"WHERE is_record AND rowid >= {start} AND rowid < {start + BATCH_ROWS}"
            ).fetchnumpy()
            cut_off = (np.asarray(arrays.pop("rowid")) == stored_rows - 1) & self._last_row_is_cut
            yield self._batch(
                {name: np.ma.filled(a, np.nan) for name, a in arrays.items()}, cut_off
            )

    def first_row(self) -> str:
        """Show the first record's fields as they are written, to explain a refusal."""
        table, columns = self.table, self.layout.columns
        cells = ", ".join(table.text_sql(found) for found in columns.values())
        condition = table.is_record_sql(self.layout.used)
        query = f"SELECT {cells} FROM {table.all_rows_sql()} WHERE {condition} LIMIT 1"
        (row,) = self._database.execute(query).fetchall()
        return ", ".join(
            f"{field} {(cell or '')[:40]!r}" for field, cell in zip(columns, row, strict=True)
        )

    def _ask(self, aggregate_sql: str) -> int:
        return self._database.execute(f"SELECT {aggregate_sql} FROM {self._name}").fetchall()[0][0]

    def _copy_sql(self) -> str:
        table, layout = self.table, self.layout
        after_used = min(layout.used[-1] + 1, len(table.names) - 1)
        cells = {"is_record": table.is_record_sql(layout.used)}
        if table.is_csv:
            cells["ends_early"] = f"c{after_used} IS NULL"
            cells["overflows"] = f"{table.text_sql([len(table.names)])} IS NOT NULL"
        for field, columns in layout.columns.items():
            if field.endswith("_zone"):
                cells[field] = table.text_sql(columns)
            elif not field.endswith(("_time", "_date")):
                cells[field] = table.number_sql(columns)
        if layout.distance_field and table.is_csv:
            text = table.text_sql(layout.columns[layout.distance_field])
            cells["has_point"] = f"contains({text}, '.')"
            cells["may_be_thousands"] = f"{text} LIKE '%_,___'"
        inner = [f"{sql} AS {name}" for name, sql in cells.items()]
        middle, outer = ["*"], list(cells)
        for moment in self._moments:
            selects = times.moment_sql(table, layout, moment)
            for select, more in zip((inner, middle, outer), selects, strict=True):
                select += more
        query = table.all_rows_sql()
        for select in (inner, middle, outer):
            query = f"(SELECT {', '.join(select)} FROM {query})"
        return query

    def _check_row_shapes(self) -> None:
        stored_rows = self._ask("count(*)")
        # Spreadsheets may leave off any row's empty cells; a cut affects only the last row.
        self._last_row_is_cut = bool(
            self._ask(
                f"bool_and(ends_early = (rowid = {stored_rows - 1})) FILTER (WHERE is_record)"
            )
        )
        if overflowing := self._ask("count_if(overflows)"):
            self.notes.append(
                f"{self.path.name}: {overflowing:,} rows have more values than the header. If a "
                "cell holds a separator without quotes, the cells after it were misread."
            )
        ((lines,),) = self._database.sql(f"SELECT count(*) FROM {self.table.lines_sql}").fetchall()
        inside_quotes = lines - self.table.rows_above_data - stored_rows
        if inside_quotes > 0:
            self.notes.append(
                f"{self.path.name}: {inside_quotes:,} lines lie inside quoted cells. If they are "
                "trips, a quotation mark is not closed and they were not read."
            )

    def _check_clocks(self) -> None:
        starts = [moment for moment in self._moments if moment != "dropoff"]
        timed = " OR ".join(f"{moment}_has_clock" for moment in starts)
        dated = " OR ".join(f"{moment}_s IS NOT NULL" for moment in starts)
        if self._ask(f"bool_or({dated})") and not self._ask(f"bool_or({timed})"):
            raise DataError(
                f"{self.path} gives no time of day: its first row has {self.first_row()}. If date "
                "and time are two columns, pass --column pickup_date=NAME and pickup_time=NAME."
            )
        in_utc = " OR ".join(f"{m}_offset_s = 0 AND {m}_s < {times.LATEST_S}" for m in starts)
        if self._timezone is None and self._ask(f"bool_or({in_utc})"):
            raise DataError(
                f"The times in {self.path} are marked as UTC, which is ambiguous: demand follows "
                "the local clock, and some exports mark local times so. To convert them, pass the "
                "city's zone, as in --timezone America/New_York; to keep them, --timezone UTC."
            )

    def _distinct(self, what: str, columns: list[str]) -> tuple[dict[str, int], list[str]]:
        """Count the texts in some columns, and give SQL for each cell's place among them.

        A file has few dates and zones, so Python can afford to read each with care. A blank cell's
        place is -1.
        """
        texts = " UNION ALL ".join(
            f"SELECT {column} AS text FROM {self._name} WHERE is_record" for column in columns
        )
        counted = f"SELECT text, count(*) FROM ({texts}) WHERE text IS NOT NULL GROUP BY text"
        rows = self._database.sql(f"{counted} ORDER BY text LIMIT {MOST_DISTINCT_TEXTS}").fetchall()
        if len(rows) == MOST_DISTINCT_TEXTS:
            raise DataError(
                f"{self.path} has {MOST_DISTINCT_TEXTS:,} or more different {what}, so that is the "
                f"wrong column. Its first row has {self.first_row()}."
            )
        if not rows:
            return {}, ["-1"] * len(columns)
        kind = f"{self._name}_{columns[0]}"
        self._database.execute(
            f"CREATE TYPE {kind} AS ENUM (SELECT text FROM ({counted}) ORDER BY text)"
        )
        return dict(rows), [f"coalesce(enum_code({c}::{kind})::INTEGER, -1)" for c in columns]

    def _settle_dates(self, order: DateOrder | None) -> None:
        columns = [f"{moment}_date" for moment in self._moments]
        rows_by_text, codes_sql = self._distinct("dates", columns)
        days = read_dates(self.path, rows_by_text, order).values()
        if any(days):
            self._note_half_converted_dates([day for day in days if day])
        midnights_s = [(day - date(1970, 1, 1)).total_seconds() if day else np.nan for day in days]
        self._midnights_s = np.array([*midnights_s, 0.0])
        self._selected |= dict(zip(columns, codes_sql, strict=True))
        for moment in self._moments:
            self._selected |= {name: name for name in (f"{moment}_s", f"{moment}_offset_s")}

    def _note_half_converted_dates(self, written: list[date]) -> None:
        """A spreadsheet in another locale converts 3/4 to 3 April, and leaves 3/14 as text."""
        moment = self._moments[0]
        converted = f"{moment}_date IS NULL AND {moment}_s BETWEEN 0 AND {times.LATEST_S}"
        latest_day = self._ask(f"max(CASE WHEN {converted} THEN day(to_timestamp({moment}_s)) END)")
        if latest_day and latest_day <= 12 < min(day.day for day in written):
            self.notes.append(
                f"{self.path.name}: dates up to the 12th are written in one way and later ones in "
                "another. A spreadsheet may have swapped day and month in the first kind; check "
                "the days against the original file."
            )

    def _settle_places_and_lengths(self) -> None:
        for field in self.layout.columns:
            if field.endswith("_zone"):
                rows_by_text, (self._selected[field],) = self._distinct("zones", [field])
                self._zone_texts[field.removesuffix("_zone")] = [*rows_by_text, ""]
            elif field.endswith(("_lon", "_lat", "duration_s")):
                self._selected[field] = field
        if distance := self.layout.distance_field:
            factor = f"{KM_PER_UNIT[distance]}::DOUBLE"
            if self.table.is_csv and self._ask("bool_or(has_point)"):
                factor += " * if(may_be_thousands, 1000, 1)"
            # Rounded, so that single precision and text give the same city.
            self._selected["length_km"] = f"round({distance}, 4) * {factor}"

    def _batch(self, arrays: dict[str, np.ndarray], cut_off: np.ndarray) -> Batch:
        missing = np.full(len(cut_off), np.nan)
        clock_s = dict.fromkeys(MOMENTS, missing)
        for moment in self._moments:
            written_s = arrays[f"{moment}_s"] + self._midnights_s[arrays[f"{moment}_date"]]
            if self._timezone:
                offset_s = arrays[f"{moment}_offset_s"]
                written_s = times.to_local_clock(written_s, offset_s, self._timezone)
            clock_s[moment] = written_s
        elapsed_s = clock_s["dropoff"] - clock_s["pickup"]
        origin, destination = (
            End(
                arrays.get(f"{end}_lon", missing),
                arrays.get(f"{end}_lat", missing),
                arrays.get(f"{end}_zone", np.full(len(cut_off), -1)),
                self._zone_texts[end],
            )
            for end in ENDS
        )
        return Batch(
            request_s=clock_s["request"],
            pickup_s=clock_s["pickup"],
            duration_s=np.where(elapsed_s > 0, elapsed_s, arrays.get("duration_s", missing)),
            distance_km=arrays.get("length_km", missing),
            origin=origin,
            destination=destination,
            cut_off=cut_off,
        )
