"""The periods in which the bound books energy."""

import math
from typing import NamedTuple

import numpy as np

from openhail_core.engine.starting import episode_capacity_changes
from openhail_core.experiments.bound.travel import Ways, read_clock
from openhail_core.sampling.disruptions import draw_disruptions
from openhail_core.scenario.clock import DAY_S, HOUR_S
from openhail_core.scenario.settings import Scenario

_FEWEST_PERIODS, _MOST_PERIODS = 24, 168


class Periods(NamedTuple):
    """Equal parts of the horizon. Energy used after its end belongs to the last."""

    edges_km: np.ndarray  # (P + 1,) on the clock of travel.py
    supply_kwh: np.ndarray  # the most that all posts can deliver
    intake_kwh_per_km: np.ndarray  # the most that one vehicle takes while the clock runs a km
    cost_per_kwh: np.ndarray  # the lowest

    def at(self, clock_km: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges_km[1:-1], clock_km, "right")


def divide_horizon(scenario: Scenario, seed: int, ways: Ways) -> Periods:
    layout, start_s, end_s = scenario.layout, scenario.horizon.start_s, scenario.horizon.end_s
    count = min(max(math.ceil((end_s - start_s) / HOUR_S), _FEWEST_PERIODS), _MOST_PERIODS)
    edges_s = np.unique(np.linspace(start_s, end_s, count + 1))

    changes = episode_capacity_changes(scenario, draw_disruptions(scenario, seed))

    # Cut the periods into pieces in which speed, price and posts are all constant.
    days_s = np.arange(start_s // DAY_S, end_s // DAY_S + 1)[:, None] * DAY_S
    steps_s = days_s + np.concatenate([layout.speed_kmh["start_s"], layout.cost_per_kwh["start_s"]])
    cuts_s = np.concatenate([edges_s, steps_s.ravel(), changes["time_s"]])
    cuts_s = np.unique(cuts_s.clip(start_s, end_s))
    middle_s, first_piece = (cuts_s[:-1] + cuts_s[1:]) / 2, np.searchsorted(cuts_s, edges_s[:-1])

    tariff = layout.cost_per_kwh
    price = tariff["value"][np.searchsorted(tariff["start_s"], middle_s % DAY_S, "right") - 1]
    slowest_kmh = np.minimum.reduceat(read_clock(ways, middle_s)[1], first_piece) * HOUR_S
    limit_kw = scenario.infrastructure.site_limit_kw or math.inf
    post_kw = np.minimum(layout.power_kw, min(layout.charge_kw.max(), limit_kw))
    supply_kwh = (
        _total_power_kw(layout.posts, changes, post_kw, limit_kw, middle_s)
        * np.diff(cuts_s)
        / HOUR_S
    )
    return Periods(
        edges_km=read_clock(ways, edges_s)[0],
        supply_kwh=np.add.reduceat(supply_kwh, first_piece),
        intake_kwh_per_km=post_kw.max(where=layout.posts > 0, initial=0) / slowest_kmh,
        cost_per_kwh=np.minimum.reduceat(price, first_piece),
    )


def _total_power_kw(
    posts: np.ndarray, changes: np.ndarray, post_kw: np.ndarray, limit_kw: float, time_s: np.ndarray
) -> np.ndarray:
    """Return the power of all posts in service at each time."""
    posts = posts.copy()
    totals_kw = [np.minimum(posts * post_kw, limit_kw).sum()]
    for change in changes:
        posts[change["location"]] = change["posts"]
        totals_kw.append(np.minimum(posts * post_kw, limit_kw).sum())
    return np.array(totals_kw)[np.searchsorted(changes["time_s"], time_s, "right")]
