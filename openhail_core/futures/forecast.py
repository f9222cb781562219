"""Draws the requests of a span of time, knowing only those that have been issued."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from openhail_core.geography.demand import UsualDemand
from openhail_core.sampling import pattern, surges
from openhail_core.sampling.disruptions import Disruptions, all_surges
from openhail_core.sampling.pattern import DayPattern
from openhail_core.sampling.requests import draw_demand, make_uniform
from openhail_core.sampling.riders import draw_riders, with_bookings
from openhail_core.sampling.so_far import Evidence
from openhail_core.scenario.city import City
from openhail_core.scenario.city_checks import weekdays_of
from openhail_core.scenario.clock import DAY_S, HOUR_S, INSTANT_S, QUARTER_S, QUARTERS_PER_DAY
from openhail_core.scenario.keys import MOST_VOLUME_DEVIATIONS
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes
from openhail_core.schema.records import REQUEST, RIDER

_EDGES_S = np.arange(QUARTERS_PER_DAY + 1) * QUARTER_S
_RECENT_S = HOUR_S  # of the requests that stand in for a forecast, where there is none


class Forecast:
    """Of one moment. `geography` is that of the episode, whose pattern lacks a replayed day."""

    def __init__(
        self,
        scenario: Scenario,
        geography: Any,
        tally: np.void,
        issued: tuple[np.ndarray, np.ndarray],
        begun: Disruptions,
    ) -> None:
        self._scenario, self._geography, self._now_s = scenario, geography, float(tally["now_s"])
        self._has_begun = tally["epoch_type"] != codes.AT_RESET
        (self._requests, self._riders), self._replays = issued, bool(geography.replay_days)
        if not (self._replays or scenario.demand.requests):
            times_s = self._requests["time_s"]
            # The times of those who were priced out are not kept, so the others stand for them.
            each = 1 + tally["priced_out"] / max(len(times_s), 1)
            known = all_surges(scenario, begun)
            self._evidence = Evidence(scenario, times_s, self._now_s, known, each)

    def draw(
        self, seed: int, random: np.random.Generator, disruptions: Disruptions, until_s: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the REQUEST rows from now until a time, in order, and their RIDER rows."""
        scenario = self._scenario
        if scenario.demand.requests:  # The scenario lists them, for any controller to read.
            requests, riders = draw_demand(scenario, seed, disruptions)
            first = (
                np.count_nonzero(requests["time_s"] <= self._now_s + INSTANT_S) * self._has_begun
            )
            return requests[first:], riders[first:]
        parts = [np.empty(0, REQUEST), *self._parts(random, disruptions, until_s)]
        requests = pattern.join(parts)
        if (np.diff(requests["time_s"]) < 0).any():
            requests = requests[np.argsort(requests["time_s"], kind="stable")]
        known = np.zeros(len(requests), RIDER)
        known["patience_s"] = np.nan
        if self._replays and len(self._riders):
            known["party"] = random.choice(self._riders["party"], len(known))
        if not (scenario.has_riders or len(self._riders)):
            return requests, known[:0]
        return with_bookings(scenario, seed, requests, draw_riders(scenario, seed, known))

    def _parts(
        self, random: np.random.Generator, disruptions: Disruptions, until_s: float
    ) -> Iterator[np.ndarray]:
        scenario, city = self._scenario, self._scenario.load_city()
        for day, weekday, volume in self._days(random, until_s):
            span_s = max(self._now_s - day * DAY_S, 0.0), min(until_s - day * DAY_S, DAY_S)
            if not self._replays:
                parts = [self._usual(pattern.day_pattern(city, weekday), volume, span_s, random)]
            elif self._geography.has_forecast:
                pooled = _pooled_pattern(city, self._geography.usual_demand)
                parts = [self._usual(pooled, volume, span_s, random)]
            else:
                parts = [self._like_the_recent(span_s, random)]
            days = surges.Days(np.array([day]), np.array([weekday]), np.array([volume]))
            for surge in all_surges(scenario, disruptions):
                start_s, end_s = max(surge.start_s, self._now_s), min(surge.end_s, until_s)
                if start_s < end_s:
                    cut = surge.model_copy(update={"start_s": start_s, "end_s": end_s})
                    parts += [
                        rows for _, rows in surges.draw_surge(city, cut, days, lambda _: random)
                    ]
            for part in parts:
                part["time_s"] += day * DAY_S
                yield part

    def _days(self, random: np.random.Generator, until_s: float) -> Iterator[tuple[int, int, int]]:
        """Yield each day up to a time, with its weekday and its number of usual requests."""
        demand, weekdays = self._scenario.demand, weekdays_of(self._scenario.load_city())
        today = None if self._replays else self._evidence.draw(random)
        for day in range(int(self._now_s // DAY_S), math.ceil(until_s / DAY_S)):
            if today is None:
                weekday = (self._geography.replay_days[0].weekday() + day) % 7
                weekday = weekday if weekday in weekdays else weekdays[0]
                yield day, weekday, random.poisson(self._geography.requests_per_day)
                continue
            volume, noise = demand.requests_per_day, demand.volume_noise
            if noise and day == today.day:
                volume = today.volume
            elif noise:
                factor = min(random.gamma(noise**-2, noise**2), 1 + MOST_VOLUME_DEVIATIONS * noise)
                volume = random.poisson(volume * factor)
            yield day, weekdays[(weekdays.index(today.weekday) + day) % len(weekdays)], volume

    def _usual(
        self, day: DayPattern, volume: int, span_s: tuple[float, float], random: np.random.Generator
    ) -> np.ndarray:
        """Those of a day's requests that fall within a span of it."""
        city, evenly = self._scenario.load_city(), self._scenario.demand.uniform_times
        low, high = np.interp(span_s, _EDGES_S, np.append(0.0, day.quarter_ends))
        count = random.binomial(round(volume * (1 - evenly)), min(high - low, 1.0))
        ranks = np.minimum(np.sort(random.uniform(low, high, count)), np.nextafter(1.0, 0.0))
        requests = pattern.draw_ranked(city, day, ranks, random)
        requests["time_s"] = requests["time_s"].clip(*span_s)
        if evenly:
            count = random.binomial(round(volume * evenly), (span_s[1] - span_s[0]) / DAY_S)
            spread = pattern.draw_ranked(city, day, np.sort(random.random(count)), random)
            spread["time_s"] = random.uniform(*span_s, count)
            requests = pattern.join([requests, spread])
        make_uniform(self._scenario, requests, random, times=False)
        return requests

    def _like_the_recent(
        self, span_s: tuple[float, float], random: np.random.Generator
    ) -> np.ndarray:
        watched_s = min(self._now_s - self._scenario.horizon.start_s, _RECENT_S)
        recent = self._requests[self._requests["time_s"] >= self._now_s - watched_s]
        count = random.poisson(len(recent) * (span_s[1] - span_s[0]) / max(watched_s, 60.0))
        chosen, requests = random.integers(len(recent) or 1, size=count), np.empty(count, REQUEST)
        for name in REQUEST.names or ():
            requests[name] = recent[name][chosen]
        requests["time_s"] = np.sort(random.uniform(*span_s, count))
        return requests


@functools.lru_cache(maxsize=4)
def _pooled_pattern(city: City, usual: UsualDemand) -> DayPattern:
    """A mean day of the pattern, whose rows are the city's."""
    rows = np.flatnonzero(usual.count)
    rows = rows[np.argsort(usual.simulated_quarter[rows], kind="stable")]
    return pattern.pattern_of(city, rows, usual.simulated_quarter[rows], usual.count[rows])
