"""Samples what no forecast has: each day's volume, and the surges and outages."""

import functools
from typing import NamedTuple

import numpy as np

from openhail_core.sampling.streams import (
    OUTAGE_STREAM,
    RANDOM_SURGE_STREAM,
    VOLUME_STREAM,
    stream,
)
from openhail_core.scenario.city import City
from openhail_core.scenario.city_checks import days_of
from openhail_core.scenario.clock import DAY_S
from openhail_core.scenario.keys import MOST_VOLUME_DEVIATIONS, Outage, Surge
from openhail_core.scenario.settings import Scenario

# A surge has a row for each of its zones, all with the same start; an outage one, for its location.
DISRUPTION = np.dtype([("start_s", "<f8"), ("place", "<i8")])
_NONE = np.empty(0, DISRUPTION)


class Disruptions(NamedTuple):
    surges: np.ndarray = _NONE
    outages: np.ndarray = _NONE

    def redrawn(self, other: "Disruptions", now_s: float) -> "Disruptions":
        """Return those of these that have begun, and those of the others that have not."""
        return Disruptions(
            *(
                np.concatenate([past[past["start_s"] <= now_s], future[future["start_s"] > now_s]])
                for past, future in zip(self, other, strict=True)
            )
        )


def draw_volume(scenario: Scenario, seed: int, day: int) -> int:
    """Return the number of a day's usual requests."""
    mean, noise = scenario.demand.requests_per_day, scenario.demand.volume_noise
    if not noise:
        return mean
    random = stream(seed, VOLUME_STREAM, day)
    factor = min(random.gamma(noise**-2, noise**2), 1 + MOST_VOLUME_DEVIATIONS * noise)
    return int(random.poisson(mean * factor))


def draw_disruptions(scenario: Scenario, seed: int) -> Disruptions:
    surges, outages = scenario.demand.random_surges, scenario.infrastructure.random_outages
    surge_rows: list[tuple[float, int]] = []
    outage_rows: list[tuple[float, int]] = []
    if surges:
        pickups = _pickups(scenario.load_city())
        count, chances = min(surges.zones, int(np.count_nonzero(pickups))), pickups / pickups.sum()
        for day in days_of(scenario):
            random = stream(seed, RANDOM_SURGE_STREAM, day)
            for start_s in _starts_s(surges.per_day, day, random):
                zones = random.choice(len(chances), count, replace=False, p=chances)
                surge_rows += [(start_s, zone) for zone in zones]
    if outages and (sites := np.flatnonzero(scenario.layout.posts)).size:
        for day in days_of(scenario):
            random = stream(seed, OUTAGE_STREAM, day)
            outage_rows += [
                (start_s, random.choice(sites))
                for start_s in _starts_s(outages.per_day, day, random)
            ]
    if not surge_rows and not outage_rows:
        return Disruptions()
    return Disruptions(np.array(surge_rows, DISRUPTION), np.array(outage_rows, DISRUPTION))


@functools.lru_cache(maxsize=8)
def _pickups(city: City) -> np.ndarray:
    """Trips by origin. Kept, since counting Manhattan's takes 25 MB."""
    return np.bincount(city.demand_origin, city.demand_count, len(city.zone_ids))


def _starts_s(per_day: float, day: int, random: np.random.Generator) -> np.ndarray:
    count = int(per_day + random.random())
    return np.sort(random.uniform(day * DAY_S, (day + 1) * DAY_S, count))


def all_surges(scenario: Scenario, drawn: Disruptions) -> tuple[Surge, ...]:
    """Return the given surges, followed by the sampled ones."""
    surges, kind = list(scenario.demand.surges), scenario.demand.random_surges
    for start_s in sorted(set(drawn.surges["start_s"].tolist())):
        assert kind is not None
        places = drawn.surges["place"][drawn.surges["start_s"] == start_s]
        zones = tuple(scenario.load_city().zone_ids[zone] for zone in places)
        end_s = start_s + kind.duration_s
        surges.append(
            Surge.model_construct(start_s=start_s, end_s=end_s, zones=zones, factor=kind.factor)
        )
    return tuple(surges)


def all_outages(scenario: Scenario, drawn: Disruptions) -> tuple[Outage, ...]:
    """Return the given outages, followed by the sampled ones."""
    outages, kind = list(scenario.infrastructure.outages), scenario.infrastructure.random_outages
    for start_s, site in drawn.outages.tolist():
        assert kind is not None
        end_s = start_s + kind.duration_s
        outages.append(
            Outage.model_construct(location=site, start_s=start_s, end_s=end_s, posts=None)
        )
    return tuple(outages)
