"""A simple surge rule: fares rise where more riders are expected than vehicles."""

import dataclasses
from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from openhail_core.controllers.insertion import InsertionController
from openhail_core.controllers.registry import make_controller
from openhail_core.controllers.rules import NearestController, check_share
from openhail_core.engine.state.derived import ASK_AT_CLOCK
from openhail_core.errors import ScenarioError
from openhail_core.scenario.clock import QUARTER_S
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes


class SurgeController:
    """At each tick, a zone's factor becomes `least_factor` × its pressure ** `sensitivity`.

    The pressure is the next quarter-hour's riders over its vehicles, and at least 1. That of the
    whole city has the weight `city_share` in it. All else is left to `nearest`, or under pooling to
    `insertion`, which gets the further options.
    """

    def __init__(
        self,
        scenario: Scenario,
        seed: int = 0,
        sensitivity: float = 0.25,
        least_factor: float = 1.0,
        city_share: float = 0.5,
        **options: Any,
    ) -> None:
        if not (span := scenario.decisions.fare_factors):
            raise ScenarioError("surge needs a scenario with decisions.fare_factors.")
        self._scenario, self._span = scenario, span
        self._sensitivity = check_share("sensitivity", sensitivity)
        self._city_share = check_share("city_share", city_share)
        if not isinstance(least_factor, int | float) or not 0 < least_factor < np.inf:
            raise ScenarioError(f"least_factor is {least_factor!r}, but it should be above 0.")
        self._least_factor = least_factor
        base: Any = InsertionController if scenario.pools else NearestController
        usual = {} if scenario.pools else {"kerbside": scenario.decisions.kerbside}
        self._base = made = cast(Any, make_controller(base, scenario, seed, **usual | options))
        self.autopilot = dataclasses.replace(made.autopilot, asks=ASK_AT_CLOCK)

    def __call__(self, observation: Mapping[str, Any]) -> dict[str, Any]:
        action = self._base(observation)
        if not isinstance(action, dict):
            action = {"serve": action[0], "reposition": action[1]}
        if observation["epoch_type"] in (codes.AT_RESET, codes.AT_CLOCK):
            riders, vehicles = self._riders_and_vehicles(observation)
            own, whole = (riders + 1) / (vehicles + 1), (riders.sum() + 1) / (vehicles.sum() + 1)
            pressure = np.maximum(own ** (1 - self._city_share) * whole**self._city_share, 1.0)
            factors = self._least_factor * pressure**self._sensitivity
            action["fare_factors"] = factors.clip(self._span.low, self._span.high)
        return action

    def _riders_and_vehicles(self, observation: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        geography, fleet = self._scenario.geography, observation["V"]
        now_s, zones = float(observation["time"]), self._scenario.layout.market_zones
        is_free = (np.asarray(fleet["time"]) <= now_s + QUARTER_S) & ~codes.wants_post(
            np.asarray(fleet["type"])
        )
        if not len(geography.zone_ids):
            riders = np.count_nonzero(np.asarray(observation["request"]["distance_km"]) >= 0)
            return np.array([riders]), np.array([is_free.sum()])
        vehicles = np.bincount(geography.nearest_zone_of(fleet["loc"]), is_free, zones)
        return geography.expected_trips(now_s, now_s + QUARTER_S).sum(axis=1), vehicles
