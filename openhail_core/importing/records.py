"""One file of trip records: copied into the scratch database, then handed out in batches."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from openhail_core.importing import durations, lengths
from openhail_core.importing.clocks import Clocks
from openhail_core.importing.column_names import HEADER_NAMES
from openhail_core.importing.database import Database, run_with_progress
from openhail_core.importing.layouts import ENDS, note_unused, recognise_layout
from openhail_core.importing.options import ImportOptions
from openhail_core.importing.stored_rows import StoredRows
from openhail_core.importing.streets.source import Nodes
from openhail_core.importing.tables import (
    is_column_name,
    number_sql,
    open_table,
    reading,
    verify_gzip,
)
from openhail_core.importing.thousands import Thousands, column_mark_sql, mark_sql
from openhail_core.importing.zones import Zones, is_swapped
from openhail_core.scenario.clock import QUARTER_S

BATCH_ROWS = 500_000
SAMPLE_ROWS = 10_000
TRIPS_TO_SHOW_ROUNDING = 100
# The fields that may have thousands separators, and the size of a typical value.
USUAL = {
    "distance_km": (0, 999),
    "distance_miles": (0, 999),
    "distance_m": (50, 300_000),
    "distance": (0, 300_000),
    **durations.USUAL,
}
UNIT_WORDS = {"distance_km": "km", "distance_miles": "mi|miles?", "distance_m": "m"}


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
    wanted_s: np.ndarray
    pickup_s: np.ndarray
    duration_s: np.ndarray
    distance_km: np.ndarray
    origin: End
    destination: End
    cut_off: np.ndarray
    party: np.ndarray


class TripFile:
    def __init__(
        self,
        database: Database,
        path: Path,
        mapping: Mapping[str, str],
        options: ImportOptions,
        nodes: Nodes | None = None,
    ) -> None:
        """Recognise the file's layout, reading only its start.

        `options` gives the date, the decimal mark and what numbers count, where the file does not.
        `nodes` places the trips that name a street network's nodes.
        """
        self.path = path
        self.table = open_table(
            database, path, is_column_name(HEADER_NAMES, mapping), options.encoding
        )
        if options.ignore_passengers:
            mapping = {**mapping, "party": ""}
        self.layout = recognise_layout(self.table, mapping, nodes is not None)
        self.notes = note_unused(self.table, self.layout)
        self.rows = 0
        self._database = database
        self._stored = StoredRows(database, path, self.first_row)
        self._clocks = Clocks(self._stored, self.table, self.layout, options)
        self._thousands = Thousands(database, self.table, options.decimal_mark)
        self._selected: dict[str, str] = {}  # SQL for each array of a batch
        self._zone_texts = {end: [""] for end in ENDS}
        self._nodes = nodes
        self._node_degrees: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        self._duration_unit_s = self._distance_unit_km = np.nan
        self._stored_rows = 0
        self._last_row_is_cut = False

    def read(self, zones: Zones | None, report: Callable[[float], None] = lambda _: None) -> None:
        """Copy the columns in use, and settle whatever takes the whole file to decide."""
        name = self._stored.name
        with reading(self.path):
            run_with_progress(self._database, f"CREATE TABLE {name} AS {self._copy_sql()}", report)
            ((self._stored_rows,),) = self._database.sql(f"SELECT count(*) FROM {name}").fetchall()
            self.rows = self._stored.ask("count(*)")
            if self.table.is_csv:
                verify_gzip(self.path)
                self._check_row_shapes()
        if self.rows:
            self._clocks.settle(self._thousands)
            self._selected |= self._clocks.selected
            self.notes += self._clocks.notes
            self._settle_places_and_lengths()
            self._settle_swapped_axes(zones)
            self._settle_by_sample(zones)

    def batches(self) -> Iterator[Batch]:
        for start in range(0, self._stored_rows if self.rows else 0, BATCH_ROWS):
            yield self._batch(self._arrays(start, start + BATCH_ROWS))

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

    def _arrays(self, start: int, stop: int) -> dict[str, np.ndarray]:
        columns = ", ".join(f"{sql} AS {name}" for name, sql in self._selected.items())
        arrays = self._database.execute(
            f"SELECT rowid, {columns} FROM {self._stored.name} "
            f"WHERE is_record AND rowid >= {start} AND rowid < {stop}"
        ).fetchnumpy()
        return {name: np.ma.filled(values, np.nan) for name, values in arrays.items()}

    def _copy_sql(self) -> str:
        table, layout = self.table, self.layout
        after_used = min(layout.used[-1] + 1, len(table.names) - 1)
        cells = {"is_record": table.is_record_sql(layout.used)}
        if table.is_csv:
            cells["ends_early"] = f"c{after_used} IS NULL"
            cells["overflows"] = f"{table.text_sql([len(table.names)])} IS NOT NULL"
        for field, columns in layout.columns.items():
            if field.endswith(("_zone", "_node")):
                cells[field] = table.text_sql(columns)
            elif not field.endswith(("_time", "_date")):
                cells[field] = table.number_sql(columns)
            if field in UNIT_WORDS and table.types[columns[0]] == "VARCHAR":
                text = table.text_sql(columns)
                bare = f"regexp_replace({text}, '(?i)[\\s\\p{{Zs}}]*({UNIT_WORDS[field]})$', '')"
                bare = f"if(right({text}, 1) > '9', {bare}, {text})"
                cells[field], cells[f"{field}_mark"] = number_sql(bare), mark_sql(bare)
            elif field in USUAL:
                cells[f"{field}_mark"] = column_mark_sql(table, columns)
            if field == layout.duration_field:
                cells["spelled_out_s"] = durations.spelled_out_sql(table, columns)
        selects = ([f"{sql} AS {name}" for name, sql in cells.items()], ["*"], list(cells))
        query = table.all_rows_sql()
        for select, more in zip(selects, self._clocks.copy_sql(), strict=True):
            query = f"(SELECT {', '.join(select + more)} FROM {query})"
        return query

    def _check_row_shapes(self) -> None:
        # Spreadsheets may leave off any row's empty cells; a cut affects only the last row.
        ((is_cut, overflowing),) = self._database.sql(
            f"SELECT bool_and(ends_early = (rowid = {self._stored_rows - 1})) FILTER (is_record), "
            f"count_if(overflows) FROM {self._stored.name}"
        ).fetchall()
        self._last_row_is_cut = bool(is_cut)
        if overflowing:
            self.notes.append(
                f"{self.path.name}: {overflowing:,} rows have more values than the header. If a "
                "cell holds a separator without quotes, the cells after it were misread."
            )
        ((lines,),) = self._database.sql(f"SELECT count(*) FROM {self.table.lines_sql}").fetchall()
        inside_quotes = lines - self.table.rows_above_data - self._stored_rows
        if inside_quotes > 0:
            self.notes.append(
                f"{self.path.name}: {inside_quotes:,} lines lie inside quoted cells. If they are "
                "trips, a quotation mark is not closed and they were not read."
            )

    def _settle_places_and_lengths(self) -> None:
        for field in self.layout.columns:
            if field.endswith("_zone"):
                rows_by_text, (self._selected[field],) = self._stored.distinct("zones", [field])
                self._zone_texts[field.removesuffix("_zone")] = [*rows_by_text, ""]
            elif field.endswith("_node") and self._nodes:
                rows_by_text, (self._selected[field],) = self._stored.distinct("nodes", [field])
                degrees = self._nodes.lon_lat_of([*rows_by_text, ""])
                self._node_degrees[field.removesuffix("_node")] = degrees
            elif field.endswith(("_lon", "_lat", "party")):
                self._selected[field] = field
        if distance := self.layout.distance_field:
            # Rounded, so that single precision and text give the same city.
            self._selected["length_in_units"] = f"round({self._settled_sql(distance)}, 4)"
        if duration := self.layout.duration_field:
            self._selected["duration_in_units"] = self._settled_sql(duration)
            self._selected["spelled_out_s"] = "spelled_out_s"

    def _settled_sql(self, field: str) -> str:
        column = self.layout.columns[field][0]
        rows_sql = self._stored.records_sql
        return self._thousands.settle_sql(rows_sql, field, f"{field}_mark", column, USUAL[field])

    def _settle_swapped_axes(self, zones: Zones | None) -> None:
        arrays, selected = self._arrays(0, SAMPLE_ROWS), self._selected
        for end in ENDS:
            lon, lat = f"{end}_lon", f"{end}_lat"
            if lon in arrays and lat in arrays and is_swapped(arrays[lon], arrays[lat], zones):
                selected[lon], selected[lat] = selected[lat], selected[lon]
                self.notes.append(
                    f"{self.path.name}: the {end}s' longitudes and latitudes lie on the map only "
                    "when swapped, and are read so."
                )

    def _settle_by_sample(self, zones: Zones | None) -> None:
        """Check the units against the first rows' times and ends, and see if times are rounded."""
        arrays = self._arrays(0, SAMPLE_ROWS)
        clock_s, elapsed_s = self._clocks.read(arrays)
        if self.layout.distance_field:
            ends = self._ends(arrays)
            degrees = np.array([axis for end in ends for axis in (end.longitude, end.latitude)])
            zone_km = np.full(len(elapsed_s), np.nan)
            if zones:
                zone_km = zones.apart_km(*(zones.look_up(e.zone_texts)[e.zone_code] for e in ends))
            self._distance_unit_km, notes = lengths.settle_unit(
                self.table, self.layout, arrays["length_in_units"], degrees, zone_km
            )
            self.notes += notes
        if field := self.layout.duration_field:
            numbers = arrays["duration_in_units"]
            self._duration_unit_s = durations.unit_s(field, numbers, elapsed_s) or np.nan
            if np.isnan(numbers * self._duration_unit_s).all() and (
                np.isnan(arrays["spelled_out_s"]).all()
            ):
                name = self.table.names[self.layout.columns[field][0]].strip()
                self.notes.append(
                    f"{self.path.name}: the durations in {name!r} are not used, since they are "
                    "unreadable or their unit is in doubt. Write them as H:MM:SS, or name the unit "
                    "with --column duration_s=NAME or duration_min=NAME."
                )
        start_s = np.fmax(np.fmin(clock_s["request"], clock_s["pickup"]), clock_s["wanted"])
        start_s = start_s[np.isfinite(start_s)]
        if len(start_s) >= TRIPS_TO_SHOW_ROUNDING and not (start_s % QUARTER_S).any():
            self.notes.append(
                f"{self.path.name}: times are rounded to the quarter-hour, so a replay has its "
                "requests in bursts. A sampled day spreads them out."
            )

    def _ends(self, arrays: dict[str, np.ndarray]) -> list[End]:
        ends, missing = [], np.full(len(arrays["rowid"]), np.nan)
        for end in ENDS:
            degrees = [arrays.get(f"{end}_{axis}", missing) for axis in ("lon", "lat")]
            if end in self._node_degrees:
                degrees = [of_nodes[arrays[f"{end}_node"]] for of_nodes in self._node_degrees[end]]
            zone_code = arrays.get(f"{end}_zone", np.full(len(missing), -1))
            ends.append(End(degrees[0], degrees[1], zone_code, self._zone_texts[end]))
        return ends

    def _batch(self, arrays: dict[str, np.ndarray]) -> Batch:
        cut_off = (arrays["rowid"] == self._stored_rows - 1) & self._last_row_is_cut
        missing = np.full(len(cut_off), np.nan)
        clock_s, elapsed_s = self._clocks.read(arrays)
        recorded_s = np.fmax(
            arrays.get("duration_in_units", missing) * self._duration_unit_s,
            arrays.get("spelled_out_s", missing),
        )
        origin, destination = self._ends(arrays)
        return Batch(
            request_s=clock_s["request"],
            wanted_s=clock_s["wanted"],
            pickup_s=clock_s["pickup"],
            duration_s=durations.best_duration_s(recorded_s, elapsed_s),
            distance_km=arrays.get("length_in_units", missing) * self._distance_unit_km,
            origin=origin,
            destination=destination,
            cut_off=cut_off,
            party=arrays.get("party", missing),
        )
