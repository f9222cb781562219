"""The clock on which the bound measures time, and the periods in which it books energy."""

import math
from typing import NamedTuple

import numpy as np

from openhail_core.scenario.clock import DAY_S, HOUR_S
from openhail_core.scenario.layout import Layout
from openhail_core.scenario.settings import Scenario

_FEWEST_PERIODS, _MOST_PERIODS = 24, 168


class Periods(NamedTuple):
    """Equal parts of the horizon. Energy used after its end belongs to the last."""

    edges_km: np.ndarray  # (P + 1,) on the odometer clock
    supply_kwh: np.ndarray  # the most that all posts can deliver
    intake_kwh_per_km: np.ndarray  # the most that one vehicle takes while the clock runs a km
    cost_per_kwh: np.ndarray  # the lowest

    def at(self, clock_km: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges_km[1:-1], clock_km, "right")


def odometer_km(layout: Layout, time_s: np.ndarray | float) -> np.ndarray:
    """Return how far a vehicle that never stopped would have come since time zero.

    On this clock a drive takes exactly its length, however the speed varies over the day.
    """
    days, within_s = np.divmod(time_s, DAY_S)
    start_s, integral = layout.speed_kmh["start_s"], layout.speed_kmh["integral"]
    return (days * integral[-1] + np.interp(within_s, start_s, integral)) / HOUR_S


def divide_horizon(scenario: Scenario) -> Periods:
    layout, start_s, end_s = scenario.layout, scenario.horizon.start_s, scenario.horizon.end_s
    count = min(max(math.ceil((end_s - start_s) / HOUR_S), _FEWEST_PERIODS), _MOST_PERIODS)
    edges_s = np.unique(np.linspace(start_s, end_s, count + 1))

    # Cut the periods into pieces in which speed, price and posts are all constant.
    days_s = np.arange(start_s // DAY_S, end_s // DAY_S + 1)[:, None] * DAY_S
    steps_s = days_s + np.concatenate([layout.speed_kmh["start_s"], layout.cost_per_kwh["start_s"]])
    cuts_s = np.concatenate([edges_s, steps_s.ravel(), layout.capacity_changes["time_s"]])
    cuts_s = np.unique(cuts_s.clip(start_s, end_s))
    middle_s, first_piece = (cuts_s[:-1] + cuts_s[1:]) / 2, np.searchsorted(cuts_s, edges_s[:-1])

    def lowest(schedule: np.ndarray) -> np.ndarray:
        step = np.searchsorted(schedule["start_s"], middle_s % DAY_S, "right") - 1
        return np.minimum.reduceat(schedule["value"][step], first_piece)

    post_kw = np.minimum(layout.power_kw, layout.charge_kw.max())
    supply_kwh = _total_power_kw(layout, post_kw, middle_s) * np.diff(cuts_s) / HOUR_S
    return Periods(
        edges_km=odometer_km(layout, edges_s),
        supply_kwh=np.add.reduceat(supply_kwh, first_piece),
        intake_kwh_per_km=post_kw.max(where=layout.posts > 0, initial=0) / lowest(layout.speed_kmh),
        cost_per_kwh=lowest(layout.cost_per_kwh),
    )


def _total_power_kw(layout: Layout, post_kw: np.ndarray, time_s: np.ndarray) -> np.ndarray:
    """Return the power of all posts in service at each time."""
    posts = layout.posts.copy()
    totals_kw = [posts @ post_kw]
    for change in layout.capacity_changes:
        posts[change["location"]] = change["posts"]
        totals_kw.append(posts @ post_kw)
    return np.array(totals_kw)[np.searchsorted(layout.capacity_changes["time_s"], time_s, "right")]
