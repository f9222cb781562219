"""The paper's two rule-based controllers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from openhail_core.compiling import direct, entry
from openhail_core.engine import observed_rules
from openhail_core.engine.episode import Autopilot
from openhail_core.engine.state import (
    ASK_AT_CLOCK,
    ASK_NEVER,
    NEAREST_RULE,
    RANDOM_RULE,
    new_matching,
)
from openhail_core.env import codes
from openhail_core.env.actions import Action
from openhail_core.env.masks import read_reposition_mask
from openhail_core.env.reading import ObservationReader
from openhail_core.env.seeding import check_seed
from openhail_core.errors import ScenarioError
from openhail_core.scenario.drawing import CONTROLLER_STREAM, stream
from openhail_core.scenario.settings import Scenario

LOW_SOC = 0.2
_NO_TIME = -1.0


class RuleController:
    """Assigns by the least wait, and parks vehicles after their rides.

    `autopilot` tells `simulate` at which epochs the engine can act for the controller, to the
    same effect, without calling it. A subclass that acts otherwise must set its own.
    """

    autopilot = Autopilot()

    def __init__(self, scenario: Scenario) -> None:
        self._reader = ObservationReader(scenario)
        self._matching = new_matching(self._reader.slots, self._reader.vehicles)

    def _decide(
        self, observation: Mapping[str, Any], low_soc: float, orders_assigned: bool
    ) -> Action:
        reader = self._reader
        serve, reposition = np.empty(reader.slots, np.int64), np.zeros(reader.vehicles, np.int64)
        arguments = (
            reader.world,
            reader.scratch,
            self._matching,
            *reader.read(observation),
            low_soc,
            orders_assigned,
            serve,
            reposition,
        )
        direct(observed_rules.decide, *arguments)(*arguments)
        return serve, reposition, np.array(_NO_TIME)


class NearestController(RuleController):
    """After a ride, the closest location; at or below `low_soc`, the closest charging site."""

    def __init__(self, scenario: Scenario, seed: int = 0, low_soc: float = LOW_SOC) -> None:
        if not isinstance(low_soc, int | float) or not 0 <= low_soc <= 1:
            raise ScenarioError(f"low_soc is {low_soc!r}, but it should be a number from 0 to 1.")
        super().__init__(scenario)
        self.autopilot = Autopilot(NEAREST_RULE, ASK_NEVER, float(low_soc))

    def __call__(self, observation: Mapping[str, Any]) -> Action:
        return self._decide(observation, self.autopilot.low_soc, True)


class RandomController(RuleController):
    """At clock epochs, or at every epoch, each vehicle draws one of the orders it is allowed."""

    def __init__(self, scenario: Scenario, seed: int = 0, every_epoch: bool = False) -> None:
        super().__init__(scenario)
        self._every_epoch = every_epoch
        if not every_epoch:
            self.autopilot = Autopilot(RANDOM_RULE, ASK_AT_CLOCK)
        self.reset(seed)

    def reset(self, seed: int) -> None:
        self._random = stream(check_seed(seed), CONTROLLER_STREAM)

    def __call__(self, observation: Mapping[str, Any]) -> Action:
        serve, reposition, epoch = self._decide(observation, -1.0, False)
        if self._every_epoch or observation["epoch_type"] == codes.AT_CLOCK:
            mask = read_reposition_mask(self._reader, observation, serve)
            uniforms = self._random.random(len(reposition))
            _draw_orders(mask, self._reader.scratch.sites, uniforms, reposition)
        return serve, reposition, epoch


@entry
def _draw_orders(
    mask: np.ndarray, sites: np.ndarray, uniforms: np.ndarray, reposition: np.ndarray
) -> None:
    for vehicle in range(len(mask)):
        choices = 1 if mask[vehicle, 0] else 0
        for location in range(len(sites)):
            choices += mask[vehicle, 1 + location] * (2 if sites[location]["capacity"] else 1)
        left = int(uniforms[vehicle] * choices) - (1 if mask[vehicle, 0] else 0)
        reposition[vehicle] = 0
        for location in range(len(sites)):
            if left < 0:
                break
            reposition[vehicle] = 2 * location + 1 + left
            left -= mask[vehicle, 1 + location] * (2 if sites[location]["capacity"] else 1)
