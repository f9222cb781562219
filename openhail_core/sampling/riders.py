"""Samples the people behind the requests: the size of each party, and its patience."""

import numpy as np

from openhail_core.sampling.streams import PARTY_STREAM, PATIENCE_STREAM, stream
from openhail_core.scenario.keys import Patience
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.records import RIDER


def new_riders(count: int) -> np.ndarray:
    """Lone riders who never cancel."""
    riders = np.zeros(count, RIDER)
    riders["party"], riders["patience_s"] = 1, np.inf
    return riders


def draw_riders(scenario: Scenario, seed: int, known: np.ndarray) -> np.ndarray:
    """Complete RIDER rows in which a party of 0 and a patience of NaN are yet to be sampled."""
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
    return riders


def redraw_patience(scenario: Scenario, seed: int, waited_s: np.ndarray) -> np.ndarray:
    """Sample anew the patience of riders who are known to have waited this long."""
    return _patience_s(scenario.demand.patience_s, waited_s, stream(seed, PATIENCE_STREAM, 1))


def _patience_s(
    span: Patience | None, least_s: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    if span is None:
        return np.full(len(least_s), np.inf)
    return random.uniform(np.clip(least_s, span.low, span.high), span.high)
