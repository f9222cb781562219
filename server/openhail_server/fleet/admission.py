"""Check what a scenario implies against the limits, before anything large is allocated."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from openhail_core.errors import ScenarioError
from openhail_core.scenario.city import City, cities_in
from openhail_core.scenario.city_checks import check_drawable, days_of, recorded_date
from openhail_core.scenario.clock import DAY_START_S, QUARTER_S, QUARTERS_PER_DAY
from openhail_core.scenario.keys import MOST_VOLUME_DEVIATIONS
from openhail_core.scenario.loading import load_untrusted_scenario
from openhail_core.scenario.settings import Scenario
from openhail_server.http.decoding import check_shape
from openhail_server.settings import Limits, Settings


def admit_scenario(
    source: str | Mapping[str, Any], settings: Settings, digests: Mapping[str, Any] | None = None
) -> Scenario:
    """Load a client's scenario, or name the limit that it passes. Run this on a thread.

    `digests` may hold the `city_digest` and `streets_digest` that its city has to have.
    """
    check_shape(source, settings)
    scenario = load_untrusted_scenario(source, offered_cities(settings))
    _check_digests(scenario, digests or {})
    _check_sizes(scenario, settings)
    check_drawable(scenario)
    return scenario


def digests_of(scenario: Scenario) -> dict[str, str | None]:
    streets = scenario.load_streets()
    return {
        "city_digest": scenario.load_city().digest if scenario.draws_from_city else None,
        "streets_digest": streets.digest if streets else None,
    }


def _check_digests(scenario: Scenario, digests: Mapping[str, Any]) -> None:
    other = None
    if (digest := digests.get("city_digest")) is not None and digest != scenario.load_city().digest:
        other = "data"
    elif (digest := digests.get("streets_digest")) is not None:
        streets = scenario.load_streets()
        other = "streets" if streets and digest != streets.digest else None
    if other:
        raise ScenarioError(
            f"city is {scenario.load_city().name!r}, but the server's city of that name holds "
            f"other {other}. Copy the same folder to both ends."
        )


def offered_cities(settings: Settings) -> dict[str, Any]:
    """Looked up each time, so that a city imported while the server runs is offered too."""
    return cities_in(settings.cities) if settings.cities else {}


def _check_sizes(scenario: Scenario, limits: Limits) -> None:
    sites, slots = scenario.infrastructure, scenario.decisions.request_slots
    vehicles = scenario.fleet.vehicles
    limits.check("max_vehicles", vehicles, "The scenario has {} vehicles")
    limits.check("max_slots", slots, "The scenario has {} request slots")
    limits.check("max_vehicle_slots", vehicles * slots, "Vehicles × request slots is {}")
    stated = sites.locations if sites.position_km is None else len(sites.position_km)
    limits.check("max_locations", stated, "The scenario has {} locations")
    found = "Vehicles × request slots × ways to insert two stops is {}"
    limits.check("max_insertions", most_insertions(scenario), found)
    found = "An episode may have {} random outages and zones of random surges"
    limits.check("max_disruptions", most_disruptions(scenario), found)
    requests = most_requests(scenario)
    limits.check("max_requests", requests, "An episode may have {} requests")
    limits.check("max_epochs", most_epochs(scenario), "An episode may have {} epochs")
    # The layout adds the city's stations. What has been checked so far bounds its cost.
    locations = len(scenario.layout.posts)
    limits.check("max_locations", locations, "The scenario has {} locations")
    limits.check("max_vehicle_locations", vehicles * locations, "Vehicles × locations is {}")


def most_insertions(scenario: Scenario) -> int:
    """Return a bound on the insertions that one epoch's masks or costs have to try."""
    ways = math.comb(scenario.max_stops, 2) if scenario.pools else 0
    return scenario.fleet.vehicles * scenario.decisions.request_slots * ways


def most_disruptions(scenario: Scenario) -> int:
    """Return a bound on an episode's random outages, and its random surges' zones."""
    surges, outages = scenario.demand.random_surges, scenario.infrastructure.random_outages
    per_day = math.ceil(outages.per_day) if outages else 0
    if surges:
        per_day += math.ceil(surges.per_day) * min(surges.zones, len(scenario.load_city().zone_ids))
    return per_day * len(days_of(scenario))


def most_epochs(scenario: Scenario) -> float:
    """Return a bound on the epochs that come whatever the agent does."""
    decisions, horizon = scenario.decisions, scenario.horizon
    periods_s = [period_s for period_s in (decisions.clock_s, decisions.max_gap_s) if period_s]
    ticks = sum((horizon.end_s - horizon.start_s) / period_s for period_s in periods_s)
    return ticks + most_requests(scenario) * (decisions.on_request + decisions.on_drop_off)


def most_requests(scenario: Scenario) -> int:
    """Return a bound on the requests drawn for one episode. Days are drawn whole."""
    demand, days = scenario.demand, days_of(scenario)
    per_day = demand.requests_per_day
    if demand.volume_noise:
        mean = per_day * (1 + MOST_VOLUME_DEVIATIONS * demand.volume_noise)
        # A Poisson count passes this less than once in 10^20 days.
        per_day = math.ceil(mean + 10 * math.sqrt(mean) + 40)
    if demand.requests:
        usual = len(demand.requests.time_s)
    elif demand.replay_day:
        city = scenario.load_city()
        # A simulated day runs into the next date.
        counts = [
            [recorded_date(city, first.toordinal() + day).trips for day in (*days, days.stop)]
            for first in demand.replay_days
        ]
        usual, per_day = max(map(sum, counts)), 2 * max(map(max, counts))
    else:
        usual = per_day * len(days)
    extra = per_day * (_surge_share(scenario) + _random_surge_share(scenario))
    # Each surge's count for a day is rounded, which adds at most a half and at most doubles it.
    surges = len(demand.surges) + most_disruptions(scenario)
    return usual + math.ceil(extra + min(extra, surges * len(days) / 2))


def _surge_share(scenario: Scenario) -> float:
    """Return a bound on the surges' extra requests, in days of usual demand."""
    total = 0.0
    for surge in scenario.demand.surges:
        city = scenario.load_city()
        first = int((surge.start_s + DAY_START_S) // QUARTER_S)
        quarters = np.arange(first, math.ceil((surge.end_s + DAY_START_S) / QUARTER_S))
        wanted = set(surge.zones)
        shares = _busiest_shares(city)[:, [zone in wanted for zone in city.zone_ids]].sum(axis=1)
        total += (surge.factor - 1) * shares[quarters % QUARTERS_PER_DAY].sum()
    return total


def _random_surge_share(scenario: Scenario) -> float:
    """Likewise, if every random surge were to meet the busiest zones at the busiest times."""
    if not (surges := scenario.demand.random_surges):
        return 0.0
    by_quarter = np.sort(_busiest_shares(scenario.load_city()))[:, -surges.zones :].sum(axis=1)
    whole_days, quarters = divmod(math.ceil(surges.duration_s / QUARTER_S) + 1, QUARTERS_PER_DAY)
    days = len(days_of(scenario))
    share = whole_days * by_quarter.sum() + np.sort(by_quarter)[::-1][:quarters].sum()
    share = min(share, days * by_quarter.sum())
    return math.ceil(surges.per_day) * days * (surges.factor - 1) * share


@functools.lru_cache(maxsize=8)
def _busiest_shares(city: City) -> np.ndarray:
    """By quarter-hour and origin, the largest share of a day's trips on any weekday."""
    counts = np.zeros((7, QUARTERS_PER_DAY, len(city.zone_ids)))
    np.add.at(
        counts, (city.demand_weekday, city.demand_quarter, city.demand_origin), city.demand_count
    )
    return (counts / np.maximum(counts.sum(axis=(1, 2), keepdims=True), 1)).max(axis=0)
