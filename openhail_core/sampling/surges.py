"""Draws the requests that a surge adds, in time proportional to their number."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from openhail_core.sampling import pattern
from openhail_core.sampling.checkpoints import checkpoint
from openhail_core.scenario.city import City
from openhail_core.scenario.clock import DAY_S, QUARTER_S, QUARTERS_PER_DAY
from openhail_core.scenario.keys import Surge

_QUARTERS = np.arange(QUARTERS_PER_DAY)
# A count this near to a half, for its size, could round either way.
_ROUNDING_DOUBT = 1e-12


class Days(NamedTuple):
    """An episode's days, with an entry for each."""

    number: np.ndarray
    weekday: np.ndarray
    volume: np.ndarray  # the usual requests


class _Weekday(NamedTuple):
    rows: np.ndarray  # of the city's demand, in simulated order
    quarter: np.ndarray  # of each of those rows
    first: np.ndarray  # where each quarter-hour starts among them
    trips: np.ndarray  # by quarter-hour and origin
    total: int


@functools.lru_cache(maxsize=28)
def _weekday(city: City, weekday: int) -> _Weekday:
    rows, quarter = pattern.weekday_rows(city, weekday)
    zones, counts = len(city.zone_ids), city.demand_count[rows]
    trips = np.bincount(quarter * zones + city.demand_origin[rows], counts, len(_QUARTERS) * zones)
    first = np.searchsorted(quarter, np.arange(QUARTERS_PER_DAY + 1))
    return _Weekday(rows, quarter.astype(np.uint8), first, trips.reshape(-1, zones), counts.sum())


def weekday_trips(city: City, weekday: int) -> np.ndarray:
    """The pattern's trips by simulated quarter-hour and origin."""
    return _weekday(city, weekday).trips


class _SurgeOnWeekday:
    """The trips that a surge multiplies, between two times of one weekday."""

    def __init__(
        self, city: City, is_origin: np.ndarray, weekday: int, start_s: float, end_s: float
    ) -> None:
        self.city, self.is_origin, self.start_s, self.end_s = city, is_origin, start_s, end_s
        self.day = _weekday(city, weekday)
        before = np.clip(start_s / QUARTER_S - _QUARTERS, 0, 1)
        self.covered = np.clip(end_s / QUARTER_S - _QUARTERS, 0, 1) - before
        self.trips = self.covered * self.day.trips[:, is_origin].sum(axis=1)
        self.in_part = np.flatnonzero((self.covered < 1) & (self.trips > 0))
        # Fractions are added row by row, since another order could change a seed's requests.
        for quarter in self.in_part:
            self.trips[quarter] = self._weights(self._rows_of([int(quarter)])).cumsum()[-1]

    def _rows_of(self, quarters: np.ndarray | list[int]) -> np.ndarray:
        return np.concatenate([np.arange(*self.day.first[each : each + 2]) for each in quarters])

    def _weights(self, chosen: np.ndarray | slice) -> np.ndarray:
        rows, covered = self.day.rows[chosen], self.covered[self.day.quarter[chosen]]
        return (
            self.city.demand_count[rows] * covered * self.is_origin[self.city.demand_origin[rows]]
        )

    def counts(self, volumes: np.ndarray, factor: float) -> np.ndarray:
        """Return the number of extra requests on days with these usual numbers."""
        exact = volumes * (factor - 1) * self.trips.sum() / self.day.total
        if len(self.in_part) and (abs(exact % 1 - 0.5) < _ROUNDING_DOUBT * exact).any():
            exact = volumes * (factor - 1) * self._weights(slice(None)).sum() / self.day.total
        return np.rint(exact).astype(np.int64)

    def draw(self, counts: np.ndarray, streams: list[np.random.Generator]) -> list[np.ndarray]:
        """Draw each day's requests, from tables of only those quarter-hours in which some fall."""
        ranks = [np.sort(each.random(count)) for each, count in zip(streams, counts, strict=True)]
        running = self.trips.cumsum()
        quarter_ends = running / running[-1]
        chosen = self._rows_of(np.unique(quarter_ends.searchsorted(np.concatenate(ranks), "right")))
        weights = self._weights(chosen)
        chosen, weights = chosen[weights > 0], weights[weights > 0]
        tables = pattern.pattern_of(
            self.city, self.day.rows[chosen], self.day.quarter[chosen], weights
        )._replace(quarter_ends=quarter_ends)
        pairs = zip(ranks, streams, strict=True)
        extra = pattern.join([pattern.draw_ranked(self.city, tables, *each) for each in pairs])
        # Squeeze the times in a quarter-hour that the surge covers in part into that part.
        within, quarters = np.modf(extra["time_s"] / QUARTER_S)
        first_s = np.maximum(quarters * QUARTER_S, self.start_s)
        last_s = np.minimum((quarters + 1) * QUARTER_S, self.end_s)
        extra["time_s"] = first_s + within * (last_s - first_s)
        return np.split(extra, counts.cumsum()[:-1])


def draw_surge(
    city: City, surge: Surge, days: Days, stream_of: Callable[[int], np.random.Generator]
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each day to which the surge adds requests, and those, with times from its start."""
    wanted = set(surge.zones)
    is_origin = np.array([zone in wanted for zone in city.zone_ids])
    start_s = np.maximum(surge.start_s - days.number * DAY_S, 0)
    end_s = np.minimum(surge.end_s - days.number * DAY_S, DAY_S)
    # Whole days of one weekday share their tables. The first and last day may be cut short.
    kind = np.where((start_s == 0) & (end_s == DAY_S), days.weekday, -1 - days.number)
    for each in np.unique(kind[start_s < end_s]):
        checkpoint()
        alike = np.flatnonzero(kind == each)
        one = alike[0]
        trips = _SurgeOnWeekday(city, is_origin, int(days.weekday[one]), start_s[one], end_s[one])
        counts = trips.counts(days.volume[alike], surge.factor)
        if drawn := days.number[alike[counts > 0]].tolist():
            streams = [stream_of(day) for day in drawn]
            yield from zip(drawn, trips.draw(counts[counts > 0], streams), strict=True)
