"""Scores a policy against `nearest`, on seeds that are neither trained nor reported on."""

from collections.abc import Mapping

import numpy as np

from openhail_core.controllers.planning.ppo import NetworkController
from openhail_core.engine.autopilot import Autopilot
from openhail_core.engine.episode import Episode
from openhail_core.learning.rollout import kerbside_options
from openhail_core.learning.settings import FIRST_VALIDATION_SEED
from openhail_core.scenario.settings import Scenario
from openhail_core.simulation import simulate


class Validation:
    def __init__(self, scenarios: Mapping[str, Scenario], seeds: int) -> None:
        self._scenarios = scenarios
        self._seeds = range(FIRST_VALIDATION_SEED, FIRST_VALIDATION_SEED + seeds)
        self._nearest = {
            label: sum(simulate(scenario, "nearest", seed).reward for seed in self._seeds)
            for label, scenario in scenarios.items()
        }

    def gains(self, weights: Mapping[str, np.ndarray]) -> dict[str, float]:
        """Return the gain over `nearest` in each scenario, for each of its `kerbside_options`."""
        gains = {}
        for label, scenario in self._scenarios.items():
            for kerbside in kerbside_options(scenario):
                name = f"{label} (kerbside)" if kerbside else label
                controller = NetworkController(scenario, weights, kerbside)
                episode, reward = Episode(scenario, Autopilot()), 0.0
                for seed in self._seeds:
                    episode.reset(seed)
                    controller.reset()
                    controller.drive(episode, None)
                    reward += episode.summary().reward
                gains[name] = (reward - self._nearest[label]) / (abs(self._nearest[label]) or 1.0)
        return gains
