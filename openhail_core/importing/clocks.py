"""A trip file's times: what takes the whole file to decide, and each row's place on the clock."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import date
from functools import reduce

import numpy as np

from openhail_core.errors import DataError
from openhail_core.importing import clock_changes, times
from openhail_core.importing.date_order import read_dates
from openhail_core.importing.layouts import MOMENTS, Layout
from openhail_core.importing.options import ImportOptions
from openhail_core.importing.stored_rows import StoredRows
from openhail_core.importing.tables import Table
from openhail_core.importing.thousands import ANY_SIZE, Thousands
from openhail_core.importing.time_numbers import MOST_UNDATED_DAYS, TimeNumbers, recognise
from openhail_core.scenario.clock import DAY_S, HOUR_S

# The dates that simulators, spreadsheets and libraries give to a time that has none.
DAYS_ZERO = (
    *(date(1970, 1, 1), date(1899, 12, 30), date(1899, 12, 31), date(1900, 1, 1)),
    *(date(1904, 1, 1), date(1, 1, 1)),
)
YEAR_S = 366 * DAY_S


def _midnight_s(day: date | None) -> float:
    return (day - date(1970, 1, 1)).total_seconds() if day else np.nan


def _first_known(arrays: Iterable[np.ndarray]) -> np.ndarray:
    return reduce(lambda first, second: np.where(np.isnan(first), second, first), arrays)


class Clocks:
    def __init__(
        self, rows: StoredRows, table: Table, layout: Layout, options: ImportOptions
    ) -> None:
        self.notes: list[str] = []
        self.selected: dict[str, str] = {}  # SQL for each array that `read` takes
        self._rows, self._table, self._layout, self._options = rows, table, layout, options
        self._moments = [moment for moment in MOMENTS if layout.has_moment(moment)]
        self._starts = [moment for moment in self._moments if moment in ("request", "pickup")]
        self._day_fields = [f"{m}_date" for m in MOMENTS if f"{m}_date" in layout.columns]
        self._midnights_s = self._days_s = np.zeros(1)
        self._day_zero_s = np.nan
        self._has_undated = False
        self._timezone = times.find_timezone(options.timezone) if options.timezone else None

    def copy_sql(self) -> tuple[list[str], list[str], list[str]]:
        """Return three nested select lists that split the file's times."""
        table, columns = self._table, self._layout.columns
        selects: tuple[list[str], list[str], list[str]] = (
            [f"{times.day_sql(table, columns[f])} AS {f}_column" for f in self._day_fields],
            [],
            [f"{field}_column" for field in self._day_fields],
        )
        are_numbers = self._options.time_numbers == TimeNumbers.MILLISECONDS
        for moment in self._moments:
            more = times.moment_sql(table, columns[f"{moment}_time"], moment, are_numbers)
            for select, items in zip(selects, more, strict=True):
                select.extend(items)
        return selects

    def settle(self, thousands: Thousands) -> None:
        for moment in self._moments:
            self.selected |= {f"{moment}_{x}": f"{moment}_{x}" for x in ("s", "offset_s")}
            self.selected[f"{moment}_undated"] = f"coalesce({moment}_undated, false)"
        self._check_clocks()
        rows_by_day_s = self._settle_written_dates()
        dated = sum(rows for day_s, rows in rows_by_day_s.items() if times.is_possible(day_s))
        on_day_zero = self._settle_day_zero(rows_by_day_s, dated)
        if self._settle_numbers(thousands, [s for s in rows_by_day_s if times.is_possible(s)]):
            dated = self._count("{m}_s IS NOT NULL OR {m}_number IS NOT NULL")
        self._settle_missing_dates(dated, on_day_zero)
        self._check_offsets()

    def read(self, arrays: Mapping[str, np.ndarray]) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Return each moment's times on the local clock, and the rides' elapsed time."""
        missing = np.full(len(arrays[f"{self._starts[0]}_s"]), np.nan)
        clock_s = dict.fromkeys(MOMENTS, missing)
        for m in self._moments:
            clock_s[m] = arrays[f"{m}_s"] + self._midnights_s[arrays[f"{m}_date"]]
        if self._has_undated:
            clock_s |= self._with_dates(clock_s, arrays)
        offset_s = {moment: arrays.get(f"{moment}_offset_s", missing) for moment in MOMENTS}
        utc_s = {moment: clock_s[moment] - offset_s[moment] for moment in ("pickup", "dropoff")}
        if self._timezone:
            for m in self._moments:
                clock_s[m] = clock_changes.to_local_clock(clock_s[m], offset_s[m], self._timezone)
        local_s = clock_changes.elapsed_s(clock_s["pickup"], clock_s["dropoff"], self._timezone)
        return clock_s, _first_known([utc_s["dropoff"] - utc_s["pickup"], local_s])

    def _with_dates(
        self, written_s: Mapping[str, np.ndarray], arrays: Mapping[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        """Date each time of day by its own column, or else put it nearest to the row's others."""
        day_s = {field: self._days_s[arrays[f"{field}_column"]] for field in self._day_fields}
        of_day_s, dated_s = {}, {}
        for m in self._moments:
            since_zero_s = written_s[m] - self._day_zero_s
            after_zero = (since_zero_s >= 0) & (since_zero_s < MOST_UNDATED_DAYS * DAY_S)
            undated = arrays[f"{m}_undated"]
            of_day_s[m] = np.select([undated, after_zero], [written_s[m], since_zero_s], np.nan)
            own_s = of_day_s[m] + day_s.get(f"{m}_date", np.nan)
            dated_s[m] = np.where(undated | after_zero, own_s, written_s[m])
        any_day_s = _first_known(day_s.values()) if day_s else _midnight_s(self._options.day)
        anchor_s = _first_known(
            [np.where(times.is_possible(time_s), time_s, np.nan) for time_s in dated_s.values()]
            + [of_day_s[moment] + any_day_s for moment in self._starts]
        )
        for m, time_s in of_day_s.items():
            days = np.round((anchor_s - time_s) / DAY_S)
            if m == "wanted":  # It may be most of a day ahead, but is not long before the others.
                days = np.fmax(np.ceil((anchor_s - time_s) / DAY_S - 0.25), any_day_s / DAY_S)
                days[time_s == 0] = np.nan  # A simulator's zero stands for none.
            dated_s[m] = _first_known([dated_s[m], time_s + days * DAY_S])
        return dated_s

    def _count(self, condition: str, moments: list[str] | None = None) -> int:
        """Count the request and pickup times that meet a condition, where {m} is the moment."""
        counts = (f"count(*) FILTER ({condition.format(m=m)})" for m in moments or self._starts)
        return self._rows.ask(" + ".join(counts))

    def _check_clocks(self) -> None:
        timed = self._count("{m}_has_clock OR {m}_number IS NOT NULL")
        if not timed and self._count("{m}_s IS NOT NULL"):
            raise DataError(
                f"{self._rows.path} gives no time of day: its first row has "
                f"{self._rows.first_row()}. If date and time are two columns, pass --column "
                "pickup_date=NAME and pickup_time=NAME."
            )

    def _read_dates(self, columns: list[str]) -> list[date | None]:
        """Return the different dates in some columns, which are then selected as indices."""
        rows_by_text, codes_sql = self._rows.distinct("dates", columns)
        self.selected |= dict(zip(columns, codes_sql, strict=True))
        return list(read_dates(self._table.path, rows_by_text, self._options.order).values())

    def _settle_written_dates(self) -> Counter[float]:
        """Read the dates that stand in the times' own cells, and count the starts on each."""
        days = self._read_dates([f"{moment}_date" for moment in self._moments])
        if any(days):
            self._refuse_half_converted_dates([day for day in days if day])
        self._midnights_s = np.array([*map(_midnight_s, days), 0.0])
        rows_by_day_s: Counter[float] = Counter()
        for m in self._starts:
            for code, day, rows in self._rows.database.execute(
                f"SELECT {self.selected[f'{m}_date']}, floor({m}_s / {DAY_S}), count(*) "
                f"FROM {self._rows.records_sql} "
                f"WHERE isfinite({m}_s) AND {m}_undated IS NOT true GROUP BY ALL"
            ).fetchall():
                rows_by_day_s[self._midnights_s[code] + day * DAY_S] += rows
        return rows_by_day_s

    def _refuse_half_converted_dates(self, written: list[date]) -> None:
        """A spreadsheet in another locale converts 3/4 to 3 April, and leaves 3/14 as text."""
        m = self._moments[0]
        time_s = f"coalesce({m}_s, {TimeNumbers.SPREADSHEET.seconds_sql(f'{m}_number')})"
        converted = f"{m}_date IS NULL AND {time_s} BETWEEN {times.EARLIEST_S} AND {times.LATEST_S}"
        day_sql = f"DATE '1970-01-01' + floor(if({converted}, {time_s}, NULL) / {DAY_S})::INTEGER"
        days = sorted(filter(None, self._rows.ask(f"list(DISTINCT {day_sql})")))
        is_parted = days and max(day.day for day in days) <= 12 < min(day.day for day in written)
        if is_parted and len({day.month for day in days + written}) > 1:
            raise DataError(
                f"In {self._table.path}, dates up to the 12th ({days[0]}) are written in one way "
                f"and later ones ({written[0]}) in another. A spreadsheet may have swapped day and "
                "month in the first kind. Import the original file, or write all dates alike."
            )

    def _settle_day_zero(self, rows_by_day_s: Counter[float], dated: int) -> int:
        """Return how many starts count from a day zero. Among real dates, it is a fault."""
        for zero_s in map(_midnight_s, DAYS_ZERO):
            rows = sum(rows_by_day_s[zero_s + day * DAY_S] for day in range(MOST_UNDATED_DAYS))
            if (rows_by_day_s[zero_s] or zero_s == 0) and rows > 10 * dated:
                self._day_zero_s = zero_s
                return rows
        return 0

    def _settle_numbers(self, thousands: Thousands, written_days_s: list[float]) -> bool:
        """Give bare numbers their meaning, and return whether they hold dates."""
        numbers = {
            m: thousands.settle_sql(
                self._rows.records_sql, f"{m}_number", f"{m}_mark", self._column(m), ANY_SIZE
            )
            for m in self._moments
            if self._count("{m}_number IS NOT NULL", [m])
        }
        timed = self._count("{m}_has_clock")
        main = [m for m in numbers if self._count("{m}_number IS NOT NULL", [m]) > timed]
        kind = TimeNumbers(self._options.time_numbers) if self._options.time_numbers else None
        if kind is None and main and main[0] in self._starts:
            # Bookings may all be made at time zero, which says nothing of the unit.
            telling = [main[0], *{"wanted"} & set(main)]
            moment = max(telling, key=lambda m: self._rows.ask(f"max({numbers[m]})"))
            kind = self._recognise(moment, numbers[moment])
        for m, number in numbers.items():
            if kind:
                seconds, is_unix = kind.seconds_sql(number), str(kind is TimeNumbers.UNIX)
            else:
                # A stray number among written dates is a date only if it falls near them.
                is_unix = f"{number} >= 1e8"
                unix_s, serial_s = (
                    way.seconds_sql(number) for way in (TimeNumbers.UNIX, TimeNumbers.SPREADSHEET)
                )
                seconds = f"if({is_unix}, {unix_s}, {serial_s})"
                usual_s = np.median(written_days_s) if written_days_s else -np.inf
                seconds = f"if(abs({seconds} - '{usual_s}'::DOUBLE) <= {YEAR_S}, {seconds}, NULL)"
            self.selected[f"{m}_s"] = f"coalesce({m}_s, {seconds})"
            self.selected[f"{m}_offset_s"] = (
                f"if({is_unix} AND {seconds} IS NOT NULL, 0, {m}_offset_s)"
            )
            if kind and not kind.has_date:
                self.selected[f"{m}_undated"] = f"coalesce({m}_undated, {m}_number IS NOT NULL)"
        return bool(numbers and kind and kind.has_date)

    def _column(self, moment: str) -> int:
        return self._layout.columns[f"{moment}_time"][0]

    def _recognise(self, moment: str, number: str) -> TimeNumbers:
        name = self._table.names[self._column(moment)].strip()
        date_is_given = bool(self._options.day or self._day_fields)
        kind = recognise(self._rows.ask, number, f"{moment}_padded_digits", name, date_is_given)
        if kind is None:
            raise DataError(
                f"The times in {self._rows.path} are bare numbers, and what they count is "
                f"ambiguous: its first row has {self._rows.first_row()}. Pass --time-numbers with "
                f"one of {', '.join(TimeNumbers)}."
                + " Times that have no date also need --date YYYY-MM-DD."
                * (not date_is_given)
            )
        meaning = f"{kind} times" if kind.has_date else f"{kind} from midnight"
        self.notes.append(
            f"{self._table.path.name}: the numbers in {name!r} are read as {meaning}. "
            "--time-numbers changes that."
        )
        return kind

    def _settle_missing_dates(self, dated: int, on_day_zero: int) -> None:
        undated = {
            m: self._rows.ask(f"count_if({self.selected[f'{m}_undated']})") for m in self._moments
        }
        self._has_undated = bool(on_day_zero or any(undated.values()))
        undated_starts = on_day_zero + sum(undated[moment] for moment in self._starts)
        if self._has_undated and self._day_fields:
            days = self._read_dates([f"{field}_column" for field in self._day_fields])
            self._days_s = np.array([*map(_midnight_s, days), np.nan])
        elif undated_starts > 2 * dated and not self._options.day:
            raise DataError(
                f"The times in {self._rows.path} have no date of their own: its first row has "
                f"{self._rows.first_row()}. Pass the day with --date YYYY-MM-DD or, if a column "
                "holds it, with --column pickup_date=NAME." + "".join(f" {n}" for n in self.notes)
            )
        if self._options.day and (self._day_fields or not undated_starts):
            self.notes.append(f"{self._table.path.name} has its own dates, so --date is not used.")

    def _check_offsets(self) -> None:
        if self._timezone:
            return
        offsets_s: set[float] = set()
        for m in self._starts:
            offset_s, time_s = self.selected[f"{m}_offset_s"], self.selected[f"{m}_s"]
            stated = f"{offset_s} IS NOT NULL AND {time_s} < {times.LATEST_S}"
            offsets_s.update(self._rows.ask(f"list(DISTINCT {offset_s}) FILTER ({stated})") or ())
        remedy = "To convert them, pass the city's zone, as in --timezone America/New_York"
        if 0 in offsets_s:
            raise DataError(
                f"The times in {self._rows.path} are marked as UTC, which is ambiguous: demand "
                f"follows the local clock, and some exports mark local times so. {remedy}; to keep "
                "them, --timezone UTC."
            )
        if offsets_s and max(offsets_s) - min(offsets_s) > HOUR_S:
            raise DataError(
                f"The times in {self._rows.path} have offsets from {min(offsets_s) / HOUR_S:+g} to "
                f"{max(offsets_s) / HOUR_S:+g} hours, so they are not on one clock. {remedy}."
            )
