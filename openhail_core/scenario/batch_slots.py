"""Works out how many request slots a batch needs, where requests open no decision."""

import datetime
import math
from typing import Any

import numpy as np

from openhail_core.scenario.city import City
from openhail_core.scenario.city_checks import days_of
from openhail_core.scenario.clock import DAY_S, INSTANT_S, QUARTER_S, QUARTERS_PER_DAY
from openhail_core.scenario.keys import MOST_VOLUME_DEVIATIONS, Decisions
from openhail_core.scenario.settings import Scenario

# A sampled batch is this many standard deviations above its mean about once in a billion.
_DEVIATIONS = 6


def gives_slots(scenario: Scenario) -> bool:
    return "request_slots" in scenario.decisions.model_fields_set


def with_batch_slots(scenario: Scenario) -> Scenario:
    """Return the scenario with enough slots for its largest batch, unless it gives their number."""
    decisions = scenario.decisions
    if decisions.on_request or gives_slots(scenario):
        return scenario
    keys: dict[str, Any] = dict(decisions) | {"request_slots": max(_largest_batch(scenario), 1)}
    settled = Decisions.model_construct(set(decisions.model_fields_set), **keys)
    return scenario.model_copy(update={"decisions": settled})


def _largest_batch(scenario: Scenario) -> int:
    demand, decisions = scenario.demand, scenario.decisions
    # Bookings are issued early, all at once at the start, and may stay in the slots for longer.
    early_s = terms.release_s if (terms := demand.booking_terms) else 0.0
    span_s = demand.max_wait_s
    if not decisions.keep_requests:
        span_s = min(span_s, decisions.clock_s or math.inf, decisions.max_gap_s or math.inf)
    span_s += early_s
    known, volume, rate = 0, demand.requests_per_day, 0.0
    if demand.requests:
        given = demand.requests
        known = _most_within(np.sort(np.maximum(given.time_s, given.wanted_s or 0)), span_s)
    elif demand.replay_day:
        known, volume = _recorded(scenario, span_s)
    else:
        volume = math.ceil(volume * (1 + MOST_VOLUME_DEVIATIONS * demand.volume_noise))
        rate = _peak_shares(scenario.load_city()).sum(axis=1).max() / QUARTER_S
    if demand.replay_day:
        rate += demand.uniform_times / DAY_S
    if demand.has_surges:
        rate += _surges_share(scenario) / QUARTER_S
    mean = rate * volume * span_s
    return known + (math.ceil(mean + _DEVIATIONS * (math.sqrt(mean) + 1)) if mean else 0)


def _most_within(times_s: np.ndarray, span_s: float) -> int:
    ends = times_s.searchsorted(times_s + span_s + 2 * INSTANT_S, "right")
    return int((ends - np.arange(len(times_s))).max(initial=0))


def _recorded(scenario: Scenario, span_s: float) -> tuple[int, int]:
    """The most trips within the span, and on one date, of the dates that may be replayed."""
    city, days = scenario.load_city(), days_of(scenario)
    firsts = np.array([first.toordinal() for first in scenario.demand.replay_days])
    batch = volume = 0
    for date in map(datetime.date.fromisoformat, city.days):
        ahead = date.toordinal() - firsts
        if ((days.start <= ahead) & (ahead <= days.stop)).any():
            today_s, next_s = (
                city.recorded_trips(date + datetime.timedelta(day))["time_s"] for day in (0, 1)
            )
            batch = max(batch, _most_within(np.append(today_s, next_s + DAY_S), span_s))
            volume = max(volume, len(today_s))
    return batch, volume


def _peak_shares(city: City) -> np.ndarray:
    """Each origin's share of its day's trips, with a row for each weekday and quarter-hour."""
    zones, quarter = len(city.zone_ids), city.demand_quarter.astype(np.int64)
    cell = (city.demand_weekday.astype(np.int64) * QUARTERS_PER_DAY + quarter) * zones
    trips = np.bincount(cell + city.demand_origin, city.demand_count, 7 * QUARTERS_PER_DAY * zones)
    trips = trips.reshape(7, -1)
    return (trips / np.maximum(trips.sum(axis=1, keepdims=True), 1e-300)).reshape(-1, zones)


def _surges_share(scenario: Scenario) -> float:
    """The most that surges add in a quarter-hour, as a share of the day's usual trips."""
    city, demand = scenario.load_city(), scenario.demand
    peaks = _peak_shares(city).max(axis=0)
    by_zone = dict(zip(city.zone_ids, peaks.tolist(), strict=True))
    changes = []
    for surge in demand.surges:
        added = max(surge.factor - 1, 0) * sum(by_zone.get(zone, 0) for zone in set(surge.zones))
        changes += [(surge.start_s, added), (surge.end_s, -added)]
    share = np.cumsum([0.0, *(added for _, added in sorted(changes))]).max()
    if kind := demand.random_surges:
        overlapping = 2 + 3 * kind.per_day * kind.duration_s / DAY_S
        share += overlapping * max(kind.factor - 1, 0) * np.sort(peaks)[-kind.zones :].sum()
    return float(share)
