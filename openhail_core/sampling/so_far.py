"""Samples the weekday and the day's volume, given the requests that have come so far."""

import functools
from typing import NamedTuple

import numpy as np

from openhail_core.sampling.streams import VOLUME_STREAM, stream
from openhail_core.sampling.surges import weekday_trips
from openhail_core.scenario.city import City
from openhail_core.scenario.city_checks import days_of, weekdays_of
from openhail_core.scenario.clock import DAY_S, QUARTER_S, QUARTERS_PER_DAY
from openhail_core.scenario.keys import MOST_VOLUME_DEVIATIONS, Surge
from openhail_core.scenario.settings import Scenario

_EDGES_S = np.arange(QUARTERS_PER_DAY + 1) * QUARTER_S
_TELLING_DAYS = 7
_LEAST_NOISE = 1e-3  # Without any, the counts still tell of the weekday.


class Today(NamedTuple):
    day: int
    volume: int  # its usual requests, of which a redraw keeps those still to come
    weekday: int  # of the episode's day 0


class Evidence:
    """Under `volume_noise` a day's factor is gamma and its counts are Poisson, so given the counts
    the factor is gamma again."""

    def __init__(
        self,
        scenario: Scenario,
        times_s: np.ndarray,
        now_s: float,
        surges: tuple[Surge, ...],
        riders_each: float = 1.0,
    ) -> None:
        demand, weekdays = scenario.demand, weekdays_of(scenario.load_city())
        prior, days = max(demand.volume_noise, _LEAST_NOISE) ** -2, days_of(scenario)
        today = min(int(now_s // DAY_S), days[-1])
        firsts = weekdays if demand.weekday is None else (demand.weekday,)
        log_chances, expected = np.zeros(len(firsts)), np.zeros(len(firsts))
        for day in range(max(days.start, today - _TELLING_DAYS), today + 1):
            edges_s = np.clip(day * DAY_S + _EDGES_S, scenario.horizon.start_s, now_s)
            counts = np.diff(times_s.searchsorted(edges_s)) * riders_each
            on_day = [weekdays[(weekdays.index(first) + day) % len(weekdays)] for first in firsts]
            means = _expected(scenario, on_day, edges_s, surges)
            expected = means.sum(axis=1)
            log_chances += np.log(np.maximum(means, 1e-12)) @ counts
            log_chances -= (prior + counts.sum()) * np.log(prior + expected)
        self._demand, self._day, self._firsts = demand, today, firsts
        self._log_chances, self._shape = log_chances, prior + counts.sum()
        self._rates = prior + expected

    def draw(self, random: np.random.Generator) -> Today:
        row = (self._log_chances + random.gumbel(size=len(self._firsts))).argmax()
        factor = random.gamma(self._shape, 1 / self._rates[row])
        factor = min(factor, 1 + MOST_VOLUME_DEVIATIONS * self._demand.volume_noise)
        volume = int(random.poisson(self._demand.requests_per_day * factor))
        return Today(self._day, volume, self._firsts[row])


def draw_today(
    scenario: Scenario, seed: int, times_s: np.ndarray, now_s: float, surges: tuple[Surge, ...]
) -> Today:
    day = min(int(now_s // DAY_S), days_of(scenario)[-1])
    return Evidence(scenario, times_s, now_s, surges).draw(stream(seed, VOLUME_STREAM, day, 1))


@functools.lru_cache(maxsize=28)
def _shares(city: City, weekday: int) -> tuple[np.ndarray, np.ndarray]:
    """Of a weekday's trips: by quarter-hour and origin, and by quarter-hour."""
    trips = weekday_trips(city, weekday)
    return trips / trips.sum(), (trips / trips.sum()).sum(axis=1)


def _expected(
    scenario: Scenario, weekdays: list[int], edges_s: np.ndarray, surges: tuple[Surge, ...]
) -> np.ndarray:
    """Each weekday's usual requests between each two edges, which lie within one quarter-hour."""
    demand, city = scenario.demand, scenario.load_city()
    by_origin, usual = zip(*(_shares(city, weekday) for weekday in weekdays), strict=True)
    usual = (1 - demand.uniform_times) * np.array(usual)
    means = (usual + demand.uniform_times / QUARTERS_PER_DAY) * np.diff(edges_s)
    for surge in surges:
        is_surging = np.isin(city.zone_ids, surge.zones)
        added = (surge.factor - 1) * np.array(
            [each[:, is_surging].sum(axis=1) for each in by_origin]
        )
        means += added * np.diff(np.clip(edges_s, surge.start_s, surge.end_s))
    return demand.requests_per_day * means / QUARTER_S
