"""How long a design is played before it counts, and for how long it is then counted."""

import math
from typing import Any

from openhail_core.scenario.city_checks import weekdays_of
from openhail_core.scenario.clock import DAY_S
from openhail_core.scenario.settings import Scenario

MOST_BURN_IN_DAYS = 64
_LEAST_BURN_IN_DAYS = 2  # The first day starts as no other does, and its end still shows that.
_LEAST_REQUESTS = 5000  # in the counted days, unless that takes too many of them
_MOST_COUNTED_DAYS = 28
_DRIVEN_PER_STRAIGHT_KM = 1.6  # with detours and empty driving; only a first guess rests on it


def counted_days(scenario: Scenario) -> int:
    """Whole weeks, or whole turns of those weekdays that the city has."""
    cycle = len(weekdays_of(scenario.load_city()))
    cycles = math.ceil(_LEAST_REQUESTS / (cycle * scenario.demand.requests_per_day))
    return cycle * min(cycles, _MOST_COUNTED_DAYS // cycle)


def first_burn_in_days(scenario: Scenario, straight_trip_km: float) -> int:
    """Long enough for the fleet to use as much energy as its batteries hold."""
    layout = scenario.layout
    daily_km = scenario.demand.requests_per_day * straight_trip_km * _DRIVEN_PER_STRAIGHT_KM
    daily_kwh = daily_km * layout.consumption_kwh_per_km.mean()
    days = math.ceil(layout.battery_kwh.sum() / daily_kwh) if daily_kwh else 1
    return min(max(days, _LEAST_BURN_IN_DAYS), MOST_BURN_IN_DAYS)


def most_drain(requests: float) -> float:
    """The share of its energy that a steady fleet may take from its batteries, by chance.

    The more requests were counted, over all seeds, the less room chance has.
    """
    return 0.005 + 3 / math.sqrt(max(requests, 1))


def with_period(scenario: Scenario, first_day: int, burn_in_days: int, days: int) -> dict[str, Any]:
    """Return the scenario's keys, counted from `first_day` on.

    Listed surges and outages move along, so that they fall into the counted days.
    """
    keys, from_s = scenario.to_mapping(), first_day * DAY_S
    keys["horizon"] = {
        "start_s": from_s - burn_in_days * DAY_S,
        "burn_in_s": burn_in_days * DAY_S,
        "end_s": from_s + days * DAY_S,
    }
    for span in (*keys["demand"]["surges"], *keys["infrastructure"]["outages"]):
        span["start_s"], span["end_s"] = span["start_s"] + from_s, span["end_s"] + from_s
    return keys
