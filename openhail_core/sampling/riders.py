"""Samples the people behind the requests: parties, patience, prices, bookings and traffic."""

import numpy as np

from openhail_core.sampling.streams import (
    BOOKING_STREAM,
    PARTY_STREAM,
    PATIENCE_STREAM,
    TRAFFIC_STREAM,
    WILLINGNESS_STREAM,
    stream,
)
from openhail_core.scenario.keys import MOST_TRAFFIC_DEVIATIONS, Duration
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.records import RIDER

SLOWDOWNS = ("pickup_slowdown", "drop_off_slowdown")


def new_riders(count: int) -> np.ndarray:
    """Lone riders who never cancel."""
    riders = np.zeros(count, RIDER)
    riders["party"], riders["patience_s"] = 1, np.inf
    return riders


def draw_riders(scenario: Scenario, seed: int, known: np.ndarray) -> np.ndarray:
    """Complete RIDER rows in which a patience of NaN, and what else is 0, is yet to be sampled."""
    demand, riders = scenario.demand, known.copy()
    parties = np.ones(len(riders), np.int32)
    if shares := demand.party_shares:
        chances = np.array(shares) / sum(shares)
        parties += (
            stream(seed, PARTY_STREAM).choice(len(shares), len(riders), p=chances).astype(np.int32)
        )
    riders["party"] = np.where(known["party"] > 0, known["party"], parties)
    patience_s = _patience_s(
        demand.patience_s, np.zeros(len(riders)), stream(seed, PATIENCE_STREAM)
    )
    riders["patience_s"] = np.where(np.isnan(known["patience_s"]), patience_s, known["patience_s"])
    if scenario.has_market:
        drawn = np.full(len(riders), np.inf)
        if kind := demand.willingness:
            random = stream(seed, WILLINGNESS_STREAM)
            drawn = random.lognormal(np.log(kind.median), kind.spread, len(riders))
        riders["willingness"] = np.where(known["willingness"] > 0, known["willingness"], drawn)
    if scenario.layout.traffic_noise:
        drawn = draw_slowdowns(scenario, stream(seed, TRAFFIC_STREAM), len(riders))
        for name, slowdown in zip(SLOWDOWNS, drawn.T, strict=True):
            riders[name] = np.where(known[name] != 0, known[name], slowdown)
    return riders


def draw_slowdowns(scenario: Scenario, random: np.random.Generator, count: int) -> np.ndarray:
    """Return (count, 2) traffic factors less 1, for pickups and drop-offs."""
    normal = random.normal(size=(count, 2)).clip(-MOST_TRAFFIC_DEVIATIONS, MOST_TRAFFIC_DEVIATIONS)
    return np.expm1(scenario.layout.traffic_noise * normal)


def with_bookings(
    scenario: Scenario, seed: int, requests: np.ndarray, riders: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Let a share of the riders book. Requests come with their wanted times, and go in order of
    issue. Riders who are known to have booked have `booked` and `booked_s`."""
    if not (terms := scenario.demand.booking_terms):
        return requests, riders
    chance, lead = stream(seed, BOOKING_STREAM).random((len(riders), 2)).T
    wanted_s, books = requests["time_s"].copy(), (chance < terms.share) & (riders["booked"] == 0)
    lead_s = terms.lead_s.low + lead * (terms.lead_s.high - terms.lead_s.low)
    riders["booked"][books], riders["booked_s"][books] = 1, (wanted_s - lead_s)[books]
    issue_s = np.maximum(wanted_s - terms.release_s, riders["booked_s"])
    issue_s = np.minimum(np.maximum(issue_s, scenario.horizon.start_s), wanted_s)
    requests["time_s"] = np.where(riders["booked"], issue_s, wanted_s)
    riders["early_s"] = wanted_s - requests["time_s"]
    order = np.argsort(requests["time_s"], kind="stable")
    return requests[order], riders[order]


def redraw_patience(scenario: Scenario, seed: int, waited_s: np.ndarray) -> np.ndarray:
    """Sample anew the patience of riders who are known to have waited this long."""
    return _patience_s(scenario.demand.patience_s, waited_s, stream(seed, PATIENCE_STREAM, 1))


def _patience_s(
    span: Duration | None, least_s: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    if span is None:
        return np.full(len(least_s), np.inf)
    return random.uniform(np.clip(least_s, span.low, span.high), span.high)
