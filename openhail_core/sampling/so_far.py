"""Samples the weekday and the day's volume, given the requests that have come so far."""

from typing import NamedTuple

import numpy as np

from openhail_core.sampling.streams import VOLUME_STREAM, stream
from openhail_core.sampling.surges import weekday_trips
from openhail_core.scenario.city_checks import days_of, weekdays_of
from openhail_core.scenario.clock import DAY_S, QUARTER_S, QUARTERS_PER_DAY
from openhail_core.scenario.keys import MOST_VOLUME_DEVIATIONS, Surge
from openhail_core.scenario.settings import Scenario

_EDGES_S = np.arange(QUARTERS_PER_DAY + 1) * QUARTER_S
_TELLING_DAYS = 7


class Today(NamedTuple):
    day: int
    volume: int  # its usual requests, of which a redraw keeps those still to come
    weekday: int  # of the episode's day 0


def draw_today(
    scenario: Scenario, seed: int, times_s: np.ndarray, now_s: float, surges: tuple[Surge, ...]
) -> Today:
    """Under `volume_noise` a day's factor is gamma and its counts are Poisson, so given the counts
    the factor is gamma again."""
    demand, weekdays = scenario.demand, weekdays_of(scenario.load_city())
    prior, days = demand.volume_noise**-2, days_of(scenario)
    today = min(int(now_s // DAY_S), days[-1])
    firsts = weekdays if demand.weekday is None else (demand.weekday,)
    log_chances, expected = np.zeros(len(firsts)), np.zeros(len(firsts))
    for day in range(max(days.start, today - _TELLING_DAYS), today + 1):
        edges_s = np.clip(day * DAY_S + _EDGES_S, scenario.horizon.start_s, now_s)
        counts = np.diff(times_s.searchsorted(edges_s))
        for row, first in enumerate(firsts):
            weekday = weekdays[(weekdays.index(first) + day) % len(weekdays)]
            means = _expected(scenario, weekday, edges_s, surges)
            expected[row] = means.sum()
            log_chances[row] += counts @ np.log(np.maximum(means, 1e-12))
            log_chances[row] -= (prior + counts.sum()) * np.log(prior + expected[row])
    random = stream(seed, VOLUME_STREAM, today, 1)
    row = (log_chances + random.gumbel(size=len(firsts))).argmax()
    factor = random.gamma(prior + counts.sum(), 1 / (prior + expected[row]))
    factor = min(factor, 1 + MOST_VOLUME_DEVIATIONS * demand.volume_noise)
    return Today(today, int(random.poisson(demand.requests_per_day * factor)), firsts[row])


def _expected(
    scenario: Scenario, weekday: int, edges_s: np.ndarray, surges: tuple[Surge, ...]
) -> np.ndarray:
    """The requests of a usual day between each two edges, which lie within one quarter-hour."""
    demand, city = scenario.demand, scenario.load_city()
    trips = weekday_trips(city, weekday)
    shares = trips / trips.sum()
    usual = (1 - demand.uniform_times) * shares.sum(axis=1)
    means = (usual + demand.uniform_times / QUARTERS_PER_DAY) * np.diff(edges_s)
    for surge in surges:
        added = (surge.factor - 1) * shares[:, np.isin(city.zone_ids, surge.zones)].sum(axis=1)
        means += added * np.diff(np.clip(edges_s, surge.start_s, surge.end_s))
    return demand.requests_per_day * means / QUARTER_S
