"""Adds a fleet's observation up by zone."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from openhail_core.errors import ScenarioError
from openhail_core.scenario.clock import HOUR_S, INSTANT_S
from openhail_core.scenario.replaying import Days
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes
from openhail_core.schema.batching import check_count
from openhail_core.schema.observation_layout import Observation
from openhail_core.setups.zoning import Zoning

# What the fleet env's `extra_info` has to hold.
ZONE_INFO = ("requests_issued_by_zone", "requests_lost_by_zone", "requests_priced_out_by_zone")
# Where there is no other day to go by, requests that were seen fade from the forecast at this pace.
_MEMORY_S = 3 * HOUR_S


def default_dispatcher(scenario: Scenario) -> str:
    return "insertion" if scenario.pools else "nearest"


class IdleVehicles(NamedTuple):
    vehicles: np.ndarray
    zone: np.ndarray
    soc: np.ndarray


class ZoneState(NamedTuple):
    fields: dict[str, np.ndarray]  # the zone set-up's observation
    idle: IdleVehicles
    free_posts: np.ndarray  # (D,) those that no vehicle uses, waits for or drives to


class ZoneObserver:
    def __init__(self, scenario: Scenario, zones: int | None, forecast_ticks: int) -> None:
        if scenario.decisions.clock_s is None:
            raise ScenarioError(
                "decisions.clock_s is null, but this set-up decides at clock ticks. Give a period."
            )
        self.zoning, self._scenario = Zoning(scenario, zones), scenario
        self.forecast_ticks = check_count("forecast_ticks", forecast_ticks)
        self._period_s = scenario.decisions.clock_s
        self._days: Days | None = None

    def begin(self) -> None:
        """Call it after each reset, which may have named a day that the forecast leaves out."""
        geography = self._scenario.geography
        if geography.replay_days != self._days:
            self._days, self._expected = geography.replay_days, dict[int, np.ndarray]()  # by tick
        self._seen, self._seen_ticks = np.zeros(self.zoning.count), 0.0

    def observe(self, observation: Observation, info: Mapping[str, Any]) -> ZoneState:
        fleet, now_s, zoning = observation["V"], float(observation["time"]), self.zoning
        jobs, soc = fleet["type"], fleet["Q"] / self._scenario.layout.battery_kwh
        is_idle, wants_post = jobs == codes.IDLE, codes.wants_post(jobs)
        ends_free = ~is_idle & (jobs != codes.QUEUED) & (jobs != codes.GOING_TO_CHARGE)
        idle = is_idle.nonzero()[0]
        arriving = (ends_free & (fleet["t_dest"] <= now_s + self._period_s)).nonzero()[0]
        zones = zoning.zone_of(np.concatenate([fleet["loc"][idle], fleet["dest"][arriving]]))
        arriving_soc = fleet["q_dest"][arriving] / self._scenario.layout.battery_kwh[arriving]
        capacity = observation["chargers"]["capacity"]
        claimed = np.bincount(fleet["target_charger"][wants_post], minlength=len(capacity))
        free_posts = np.maximum(capacity - claimed, 0)

        fields: dict[str, np.ndarray] = {}
        for name, zone, charge in (
            ("idle", zones[: len(idle)], soc[idle]),
            ("arriving", zones[len(idle) :], arriving_soc),
        ):
            fields[name] = count = np.bincount(zone, minlength=zoning.count)
            fields[f"{name}_soc"] = np.bincount(zone, charge, zoning.count) / np.maximum(count, 1)
        issued = zoning.total(info["requests_issued_by_zone"])
        fields |= {
            "charging": np.bincount(zoning.of_location, claimed, zoning.count),
            "free_posts": np.bincount(zoning.of_location, free_posts, zoning.count),
            "requests_issued": issued,
            "requests_lost": zoning.total(info["requests_lost_by_zone"]),
            "forecast": self._forecast(now_s, issued),
            "time": np.array([now_s]),
        }
        if "fare_factors" in observation:
            members = np.bincount(zoning.of_city_zone)
            fields["fare_factor"] = zoning.total(observation["fare_factors"]) / members
            fields["requests_priced_out"] = zoning.total(info["requests_priced_out_by_zone"])
        if "bookings" in observation:
            fields["bookings"] = zoning.total(observation["bookings"])
        return ZoneState(fields, IdleVehicles(idle, zones[: len(idle)], soc[idle]), free_posts)

    def _forecast(self, now_s: float, issued: np.ndarray) -> np.ndarray:
        geography = self._scenario.geography
        if not geography.has_forecast:
            kept = math.exp(-self._period_s / _MEMORY_S)
            self._seen = self._seen * kept + issued
            self._seen_ticks = self._seen_ticks * kept + (now_s > self._scenario.horizon.start_s)
            return np.tile(self._seen[:, None] / max(self._seen_ticks, 1), self.forecast_ticks)
        first = int((now_s + INSTANT_S) // self._period_s)
        ticks = range(first, first + self.forecast_ticks)
        for tick in ticks:
            if tick not in self._expected:
                span_s = tick * self._period_s, (tick + 1) * self._period_s
                trips = geography.expected_trips(*span_s)
                self._expected[tick] = self.zoning.total(trips.sum(axis=1))
        return np.array([self._expected[tick] for tick in ticks]).T
