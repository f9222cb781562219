"""Sorting trips into days on disk, and counting them into the weekly pattern."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from pathlib import Path

import numpy as np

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
        self._zones = zones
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
        patterns = [_Counts() for _ in range(7)]
        written, pattern_days = 0, set(self.coverage.pattern_days())
        for day in sorted(self.trips_by_day):
            checksums[day] = write_arrays(city / day_file(day), self._sorted_columns(day))
            if day in pattern_days:
                patterns[day.weekday()].add(self._pattern_keys(day))
            (self._scratch / str(day)).unlink()
            written += self.trips_by_day[day]
            report(written / self.trips_by_day.total())
        columns = zip(*(self._pattern_rows(patterns.pop(0)) for _ in range(7)), strict=True)
        return checksums, write_demand(city, *map(np.concatenate, columns))

    def sample(self, most: int) -> np.ndarray:
        """Return evenly spaced trips of the pattern's days, before they are written."""
        days = self.coverage.pattern_days()
        step = -(-sum(self.trips_by_day[day] for day in days) // most)
        parts = [np.memmap(self._scratch / str(d), self._record, "r")[::step].copy() for d in days]
        return np.concatenate(parts)

    def _column(self, day: date, field: str) -> np.ndarray:
        values = np.empty(self.trips_by_day[day], self._record[field])
        with (self._scratch / str(day)).open("rb") as file:
            for start in range(0, len(values), READ_ROWS):
                piece = values[start : start + READ_ROWS]
                piece[:] = np.fromfile(file, self._record, len(piece))[field]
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

    def _pattern_keys(self, day: date) -> np.ndarray:
        keys = (self._column(day, "time_s") // QUARTER_S).astype(np.int64)
        keys += day.weekday() * QUARTERS_PER_DAY
        for field in ("origin_zone", "destination_zone"):
            keys *= self._zones
            keys += self._column(day, field)
        return keys

    def _pattern_rows(self, pattern: "_Counts") -> list[np.ndarray]:
        keys, counts = pattern.merged()
        destination = (keys % self._zones).astype(np.int32)
        keys //= self._zones
        origin = (keys % self._zones).astype(np.int32)
        return [(keys // self._zones).astype(np.int16), origin, destination, counts]


class _Counts:
    """How often each key occurs. Merging only when the backlog doubles keeps the time linear."""

    def __init__(self) -> None:
        self._keys = [np.empty(0, np.int64)]
        self._counts = [np.empty(0, np.int32)]

    def add(self, keys: np.ndarray) -> None:
        distinct, counts = np.unique(keys, return_counts=True)
        self._keys.append(distinct)
        self._counts.append(counts.astype(np.int32))
        if sum(map(len, self._keys)) > 2 * len(self._keys[0]):
            self.merged()

    def merged(self) -> tuple[np.ndarray, np.ndarray]:
        keys, counts = np.concatenate(self._keys), np.concatenate(self._counts)
        if sum(len(part) > 0 for part in self._keys) > 1:
            order = np.argsort(keys, kind="stable")
            keys, counts = keys[order], counts[order]
            first = np.flatnonzero(np.diff(keys, prepend=-1))
            keys, counts = keys[first], np.add.reduceat(counts, first, dtype=np.int32)
        self._keys, self._counts = [keys], [counts]
        return keys, counts
