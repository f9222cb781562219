"""Sorting trips into days on disk, and counting them into the weekly pattern."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from scipy import sparse

from openhail_core.importing.coverage import Coverage
from openhail_core.importing.folder import write_demand
from openhail_core.scenario.city import POINT_FIELDS, RECORDED_TRIP
from openhail_core.scenario.city_format import QUARTERS_PER_DAY, day_file, write_arrays
from openhail_core.scenario.clock import DAY_S, DAY_START_S, QUARTER_S

READ_ROWS = 500_000
_UNRECORDED = {"party": 1, "lead_s": 0}


def _date(days_since_1970: float) -> date:
    return date(1970, 1, 1) + timedelta(days=int(days_since_1970))


class Days:
    """Memory holds a few columns of one day at a time, however many days there are."""

    def __init__(self, scratch: Path, zones: int, has_points: bool) -> None:
        self.trips_by_day: Counter[date] = Counter()
        self.coverage = Coverage()
        self._trips_by_simulated_day: Counter[int] = Counter()
        self.pickups_by_zone = np.zeros(zones, np.int64)
        self._scratch = scratch
        self._zones, self._counts_shape = zones, (QUARTERS_PER_DAY, zones**2)
        self._fields = [f for f in RECORDED_TRIP.names or () if has_points or f not in POINT_FIELDS]
        self._record = np.dtype([(field, RECORDED_TRIP[field]) for field in self._fields])

    def add(self, trips: np.ndarray) -> None:
        """Append trips, timed from 1970, to their days' scratch files."""
        self.pickups_by_zone += np.bincount(trips["origin_zone"], minlength=self._zones)
        numbers, counts = np.unique((trips["time_s"] - DAY_START_S) // DAY_S, return_counts=True)
        self._trips_by_simulated_day.update(dict(zip(numbers, counts, strict=True)))
        day_number, time_s = np.divmod(trips["time_s"], DAY_S)
        records = trips[self._fields].astype(self._record)
        records["time_s"] = time_s.round(3)
        records = records[np.argsort(day_number, kind="stable")]
        numbers, counts = np.unique(day_number, return_counts=True)
        for number, count, stop in zip(numbers, counts, counts.cumsum(), strict=True):
            day = _date(number)
            self.trips_by_day[day] += int(count)
            self.coverage.add(day, records["time_s"][stop - count : stop])
            with (self._scratch / str(day)).open("ab") as file:
                file.write(records[stop - count : stop].tobytes())

    def busiest_simulated_day(self) -> date:
        trips = self._trips_by_simulated_day
        return _date(max(sorted(trips), key=trips.__getitem__))

    def trips_per_day(self) -> float:
        return float(np.mean([self.trips_by_day[day] for day in self.coverage.pattern_days()]))

    def write(self, city: Path, report: Callable[[float], None]) -> tuple[dict[date, str], str]:
        """Write each day and the weekly pattern, and return their checksums."""
        checksums = {}
        patterns = [sparse.csr_array(self._counts_shape, dtype=np.int32) for _ in range(7)]
        written, pattern_days = 0, set(self.coverage.pattern_days())
        for day in sorted(self.trips_by_day):
            checksums[day] = write_arrays(city / day_file(day), self._sorted_columns(day))
            if day in pattern_days:
                patterns[day.weekday()] += self._counts(day)
            (self._scratch / str(day)).unlink()
            written += self.trips_by_day[day]
            report(written / self.trips_by_day.total())
        week = sparse.vstack(patterns).tocoo()
        origin, destination = np.divmod(week.col, self._zones)
        return checksums, write_demand(city, week.row, origin, destination, week.data)

    def sample(self, most: int) -> np.ndarray:
        """Return evenly spaced trips of the pattern's days, before they are written."""
        days = self.coverage.pattern_days()
        step = -(-sum(self.trips_by_day[day] for day in days) // most)
        return np.concatenate([piece[::step].copy() for day in days for piece in self._pieces(day)])

    def _pieces(self, day: date) -> Iterator[np.ndarray]:
        with (self._scratch / str(day)).open("rb") as file:
            for left in range(self.trips_by_day[day], 0, -READ_ROWS):
                yield np.fromfile(file, self._record, min(left, READ_ROWS))

    def _column(self, day: date, field: str) -> np.ndarray:
        values = np.empty(self.trips_by_day[day], self._record[field])
        for start, piece in zip(range(0, len(values), READ_ROWS), self._pieces(day), strict=True):
            values[start : start + READ_ROWS] = piece[field]
        return values

    def _sorted_columns(self, day: date) -> Iterator[tuple[str, np.ndarray]]:
        ties = ("lead_s", "party", "distance_km", "destination_zone", "origin_zone")
        order = np.lexsort([self._column(day, field) for field in (*ties, "time_s")])
        for field in self._fields:
            values = self._column(day, field)
            is_unrecorded = (
                values == _UNRECORDED[field] if field in _UNRECORDED else np.isnan(values)
            )
            if not is_unrecorded.all():
                yield field, values[order]

    def _counts(self, day: date) -> sparse.csr_array:
        """Count a day's trips by quarter-hour and pair of zones."""
        pair = self._column(day, "origin_zone") * np.int64(self._zones)
        pair += self._column(day, "destination_zone")
        quarter = (self._column(day, "time_s") // QUARTER_S).astype(np.int32)
        return sparse.csr_array((np.ones_like(quarter), (quarter, pair)), self._counts_shape)
