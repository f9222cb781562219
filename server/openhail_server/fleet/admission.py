"""Check what a scenario implies against the limits, before anything large is allocated."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from openhail_core.errors import ScenarioError
from openhail_core.scenario.city import City, cities_in
from openhail_core.scenario.clock import DAY_START_S, QUARTER_S, QUARTERS_PER_DAY
from openhail_core.scenario.drawable import check_drawable, days_of, recorded_date
from openhail_core.scenario.loading import load_untrusted_scenario
from openhail_core.scenario.settings import Scenario
from openhail_server.decoding import check_depth
from openhail_server.settings import Limits, Settings

# What a session may hold at its peak, with a snapshot, both masks and its connections' copies.
_BYTES_PER_SESSION = 800_000
_BYTES_PER_ENV = 150_000
_BYTES_PER_REQUEST = 130
_BYTES_PER_VEHICLE = 1_500
_BYTES_PER_VEHICLE_LOCATION = 14
_BYTES_PER_VEHICLE_SLOT = 10
_BYTES_PER_LOCATION_PAIR = 8
_BYTES_PER_GIVEN_REQUEST = 500


def admit_scenario(
    source: str | Mapping[str, Any], settings: Settings, city_digest: str | None = None
) -> Scenario:
    """Load a client's scenario, or name the limit that it passes. Run this on a thread."""
    check_depth(source, settings)
    scenario = load_untrusted_scenario(source, offered_cities(settings))
    if city_digest is not None and (city := scenario.load_city()).digest != city_digest:
        raise ScenarioError(
            f"city is {city.name!r}, but the server's city of that name holds other data. "
            "Copy the same folder to both ends."
        )
    _check_sizes(scenario, settings)
    check_drawable(scenario)
    return scenario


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
    requests = most_requests(scenario)
    limits.check("max_requests", requests, "An episode may have {} requests")
    limits.check("max_epochs", _most_epochs(scenario, requests), "An episode may have {} epochs")
    # The layout adds the city's stations. What has been checked so far bounds its cost.
    locations = len(scenario.layout.posts)
    limits.check("max_locations", locations, "The scenario has {} locations")
    limits.check("max_vehicle_locations", vehicles * locations, "Vehicles × locations is {}")


def _most_epochs(scenario: Scenario, requests: int) -> float:
    decisions, horizon = scenario.decisions, scenario.horizon
    periods_s = [period_s for period_s in (decisions.clock_s, decisions.max_gap_s) if period_s]
    ticks = sum((horizon.end_s - horizon.start_s) / period_s for period_s in periods_s)
    return ticks + requests * (decisions.on_request + decisions.on_drop_off)


def most_requests(scenario: Scenario) -> int:
    """Return a bound on the requests drawn for one episode. Days are drawn whole."""
    demand, days = scenario.demand, days_of(scenario)
    per_day = demand.requests_per_day
    if demand.requests:
        usual = len(demand.requests.time_s)
    elif demand.replay_day:
        city, first = scenario.load_city(), demand.replay_day.toordinal()
        # A simulated day runs into the next date.
        counts = [recorded_date(city, first + day).trips for day in (*days, days.stop)]
        usual, per_day = sum(counts), 2 * max(counts)
    else:
        usual = per_day * len(days)
    return usual + math.ceil(per_day * _surge_share(scenario))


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


@functools.lru_cache(maxsize=8)
def _busiest_shares(city: City) -> np.ndarray:
    """By quarter-hour and origin, the largest share of a day's trips on any weekday."""
    counts = np.zeros((7, QUARTERS_PER_DAY, len(city.zone_ids)))
    np.add.at(
        counts, (city.demand_weekday, city.demand_quarter, city.demand_origin), city.demand_count
    )
    return (counts / np.maximum(counts.sum(axis=(1, 2), keepdims=True), 1)).max(axis=0)


def estimate_memory_bytes(scenario: Scenario, num_envs: int = 1) -> int:
    vehicles, locations = scenario.fleet.vehicles, len(scenario.layout.posts)
    per_vehicle = (
        _BYTES_PER_VEHICLE
        + _BYTES_PER_VEHICLE_LOCATION * locations
        + _BYTES_PER_VEHICLE_SLOT * scenario.decisions.request_slots
    )
    per_env = _BYTES_PER_ENV + _BYTES_PER_REQUEST * most_requests(scenario) + per_vehicle * vehicles
    given = len(scenario.demand.requests.time_s) if scenario.demand.requests else 0
    shared = _BYTES_PER_GIVEN_REQUEST * given + _BYTES_PER_LOCATION_PAIR * locations**2
    return _BYTES_PER_SESSION + shared + num_envs * per_env
