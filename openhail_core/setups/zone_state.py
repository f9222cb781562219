"""Adds a fleet's observation up by zone."""

import datetime
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from openhail_core.errors import ScenarioError
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.scenario.replaying import on_day
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes
from openhail_core.schema.batching import check_count
from openhail_core.schema.observation_layout import Observation
from openhail_core.setups.zoning import Zoning

# What the fleet env's `extra_info` has to hold.
ZONE_INFO = ("requests_issued_by_zone", "requests_lost_by_zone")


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
        self._period_s, self._day = scenario.decisions.clock_s, scenario.demand.replay_day
        self._geography = scenario.geography
        self._expected: dict[int, np.ndarray] = {}  # by tick

    def replay(self, day: datetime.date | None) -> None:
        """Keep the forecast off the day that the next episode replays."""
        scenario = on_day(self._scenario, day) if self._scenario.is_city_here else self._scenario
        if scenario.demand.replay_day != self._day:
            self._day, self._geography = scenario.demand.replay_day, scenario.geography
            self._expected = {}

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
        fields |= {
            "charging": np.bincount(zoning.of_location, claimed, zoning.count),
            "free_posts": np.bincount(zoning.of_location, free_posts, zoning.count),
            "requests_issued": zoning.total(info["requests_issued_by_zone"]),
            "requests_lost": zoning.total(info["requests_lost_by_zone"]),
            "forecast": self._forecast(now_s),
            "time": np.array([now_s]),
        }
        return ZoneState(fields, IdleVehicles(idle, zones[: len(idle)], soc[idle]), free_posts)

    def _forecast(self, now_s: float) -> np.ndarray:
        first = int((now_s + INSTANT_S) // self._period_s)
        ticks = range(first, first + self.forecast_ticks)
        for tick in ticks:
            if tick not in self._expected:
                span_s = tick * self._period_s, (tick + 1) * self._period_s
                trips = self._geography.expected_trips(*span_s)
                self._expected[tick] = self.zoning.total(trips.sum(axis=1))
        return np.array([self._expected[tick] for tick in ticks]).T
