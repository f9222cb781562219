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
    """At each tick, a zone's factor is its riders over its vehicles, to the power `sensitivity`.

    Both are counted over the next quarter-hour, and the factor is never below 1. All else is left
    to `nearest`, or under pooling to `insertion`, which gets the further options.
    """

    def __init__(
        self, scenario: Scenario, seed: int = 0, sensitivity: float = 0.2, **options: Any
    ) -> None:
        if not (span := scenario.decisions.fare_factors):
            raise ScenarioError("surge needs a scenario with decisions.fare_factors.")
        self._scenario, self._span = scenario, span
        self._sensitivity = check_share("sensitivity", sensitivity)
        base: Any = InsertionController if scenario.pools else NearestController
        usual = {} if scenario.pools else {"kerbside": scenario.decisions.kerbside}
        self._base = made = cast(Any, make_controller(base, scenario, seed, **usual | options))
        self.autopilot = dataclasses.replace(made.autopilot, asks=ASK_AT_CLOCK)

    def __call__(self, observation: Mapping[str, Any]) -> dict[str, Any]:
        action = self._base(observation)
        if not isinstance(action, dict):
            action = {"serve": action[0], "reposition": action[1]}
        if observation["epoch_type"] in (codes.AT_RESET, codes.AT_CLOCK):
            factors = np.maximum(self._riders_per_vehicle(observation), 1.0) ** self._sensitivity
            action["fare_factors"] = factors.clip(self._span.low, self._span.high)
        return action

    def _riders_per_vehicle(self, observation: Mapping[str, Any]) -> np.ndarray:
        geography, fleet = self._scenario.geography, observation["V"]
        now_s, zones = float(observation["time"]), self._scenario.layout.market_zones
        is_free = (np.asarray(fleet["time"]) <= now_s + QUARTER_S) & ~codes.wants_post(
            np.asarray(fleet["type"])
        )
        if not len(geography.zone_ids):
            riders = np.count_nonzero(np.asarray(observation["request"]["distance_km"]) >= 0)
            return np.array([(riders + 1) / (is_free.sum() + 1)])
        vehicles = np.bincount(geography.nearest_zone_of(fleet["loc"]), is_free, zones)
        return (geography.expected_trips(now_s, now_s + QUARTER_S).sum(axis=1) + 1) / (vehicles + 1)
