"""Estimates the memory of a session from its scenario, before any is allocated."""

import functools
import sys
from typing import Any

import numpy as np
from pydantic import BaseModel

from openhail_core import routing
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.observation_layout import booked_quarters
from openhail_server.fleet.admission import most_disruptions, most_requests

# What a session may hold at its peak, with a snapshot, both masks and its connections' copies.
_LEAST_SESSION_BYTES = 800_000
_BYTES_PER_ENV = 150_000
_BYTES_PER_REQUEST = 160
_BYTES_PER_VEHICLE = 1_500
_BYTES_PER_VEHICLE_LOCATION = 24
_BYTES_PER_VEHICLE_SLOT = 10
_BYTES_PER_LOCATION_PAIR = 8
_BYTES_PER_SLOT = 500
_BYTES_PER_NEAR_ROW = 9
_BYTES_PER_STRETCH = 210  # The log has room for twice what it holds.
_BYTES_PER_DISRUPTION = 1_000
# What a scenario adds whose vehicles hold stops.
_BYTES_PER_STOP = 800
_BYTES_PER_INSERTION_COST = 30
_BYTES_PER_RIDER = 250
# Under prices or bookings, for each zone, and again for each quarter-hour of its bookings.
_BYTES_PER_ZONE = 60
# The scenario's own values, as Python objects and again as a journal's header has them.
_BYTES_PER_SECTION = 900
_BYTES_PER_POINT = 200
_BYTES_PER_NUMBER = 50
_COPIES_OF_TEXT = 2


def estimate_memory_bytes(scenario: Scenario, num_envs: int = 1) -> int:
    shared = _bytes_of_keys(scenario) + _BYTES_PER_LOCATION_PAIR * len(scenario.layout.posts) ** 2
    shared += max(_LEAST_SESSION_BYTES, _near_tables_bytes(scenario.layout.posts))
    return shared + num_envs * estimate_env_bytes(scenario)


def estimate_shared_bytes(scenario: Scenario) -> dict[str, int]:
    """What all sessions on one street network share, by the network's digest."""
    streets = scenario.layout.streets
    return {streets.digest: _fastest_paths_bytes(streets)} if streets else {}


_fastest_paths_bytes = functools.lru_cache(maxsize=8)(routing.fastest_paths_bytes)


def estimate_env_bytes(scenario: Scenario) -> int:
    """What each environment adds. A snapshot of it is smaller."""
    slots, vehicles, locations = scenario.sizes
    per_vehicle = (
        _BYTES_PER_VEHICLE
        + _BYTES_PER_VEHICLE_LOCATION * locations
        + _BYTES_PER_VEHICLE_SLOT * slots
    )
    requests = _BYTES_PER_REQUEST * most_requests(scenario) + _BYTES_PER_SLOT * slots
    requests += _BYTES_PER_DISRUPTION * most_disruptions(scenario)
    if scenario.has_stops:
        per_vehicle += _BYTES_PER_STOP * scenario.max_stops + _BYTES_PER_INSERTION_COST * slots
    if scenario.has_riders or scenario.demand.replay_day:
        requests += _BYTES_PER_RIDER * most_requests(scenario)
    if scenario.has_market:
        requests += _BYTES_PER_ZONE * scenario.layout.market_zones * (1 + booked_quarters(scenario))
    return _BYTES_PER_ENV + requests + per_vehicle * vehicles


def estimate_log_bytes(scenario: Scenario) -> int:
    """What a log adds if every vehicle gets an order at every tick."""
    decisions, horizon = scenario.decisions, scenario.horizon
    ticks = (horizon.end_s - horizon.start_s) / (decisions.clock_s or horizon.end_s)
    of_vehicles = (2 * ticks + 16 + 3 * scenario.max_stops) * scenario.fleet.vehicles
    return round(_BYTES_PER_STRETCH * (12 * most_requests(scenario) + of_vehicles))


def grown_log_bytes(estimated_bytes: int, logged_bytes: int) -> int:
    """What a log adds once its rows take `logged_bytes`.

    An agent may give orders at other epochs too, so the scenario alone sets no useful limit.
    """
    return max(estimated_bytes, 2 * logged_bytes + (estimated_bytes + 1) // 2)


def _near_tables_bytes(posts: np.ndarray) -> int:
    """The engine lists the locations, and then the sites, for each block of a grid."""
    blocks = min(50 * len(posts), 2_048, 200_000 / len(posts))
    return round(_BYTES_PER_NEAR_ROW * blocks * (len(posts) + np.count_nonzero(posts)))


def _bytes_of_keys(value: Any) -> int:
    """Counts by type, so that a key that scenarios gain later is counted too."""
    if isinstance(value, BaseModel):
        fields = type(value).model_fields
        return _BYTES_PER_SECTION + sum(_bytes_of_keys(getattr(value, name)) for name in fields)
    if isinstance(value, str):
        return _COPIES_OF_TEXT * sys.getsizeof(value)
    if isinstance(value, dict):
        return sum(map(_bytes_of_keys, (*value, *value.values())))
    if not (isinstance(value, tuple) and value):
        return _BYTES_PER_NUMBER
    if isinstance(value[0], BaseModel | str):
        return sum(map(_bytes_of_keys, value))
    return len(value) * (_BYTES_PER_POINT if isinstance(value[0], tuple) else _BYTES_PER_NUMBER)
