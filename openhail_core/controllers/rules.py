"""The paper's two rule-based controllers."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from openhail_core.compiling import direct, entry
from openhail_core.engine.autopilot import LOW_SOC, Autopilot
from openhail_core.engine.model.codes import move_code
from openhail_core.engine.observation_reader import ObservationReader
from openhail_core.engine.policy import nearest_from_observation
from openhail_core.engine.state.derived import (
    ASK_AT_CLOCK,
    ASK_NEVER,
    NEAREST_RULE,
    RANDOM_RULE,
)
from openhail_core.engine.support.matching import new_matching
from openhail_core.env.masks import read_reposition_mask
from openhail_core.errors import ScenarioError
from openhail_core.sampling.streams import CONTROLLER_STREAM, stream
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes
from openhail_core.schema.actions import Action
from openhail_core.schema.seeding import check_seed

_NO_TIME = -1.0
_RANDOM = Autopilot(RANDOM_RULE, ASK_AT_CLOCK)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise ScenarioError(f"{name} is {value!r}, but it should be true or false.")
    return value


def check_share(name: str, value: Any) -> float:
    if not isinstance(value, int | float) or not 0 <= value <= 1:
        raise ScenarioError(f"{name} is {value!r}, but it should be a number from 0 to 1.")
    return float(value)


class RuleController:
    """Assigns by the least wait, and parks vehicles after their rides.

    `autopilot` tells `simulate` at which epochs the engine can act for the controller, to the
    same effect, without calling it. A subclass that acts otherwise must set its own.
    """

    autopilot = Autopilot()

    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self._reader = scenario, ObservationReader(scenario)
        self._matching = new_matching(self._reader.slots, self._reader.vehicles)

    def __deepcopy__(self, memo: dict[int, Any]) -> "RuleController":
        """A copy shares the scenario's tables, and gets scratch space of its own."""
        made = copy.copy(self)
        scratch = ("_scenario", "_reader", "_matching")
        own = {name: value for name, value in vars(self).items() if name not in scratch}
        vars(made).update(copy.deepcopy(own, memo | {id(self._scenario): self._scenario}))
        RuleController.__init__(made, self._scenario)
        return made

    def _decide(self, observation: Mapping[str, Any], rule: Autopilot) -> Action:
        reader = self._reader
        if reader.observed_state:
            return *reader.observed_state.decide(observation, rule), np.array(_NO_TIME)
        serve, reposition = np.empty(reader.slots, np.int64), np.zeros(reader.vehicles, np.int64)
        arguments = (
            reader.world,
            reader.scratch,
            self._matching,
            *reader.read(observation),
            rule.low_soc,
            rule.parks,
            rule.parks and rule.rule == NEAREST_RULE,
            serve,
            reposition,
        )
        direct(nearest_from_observation.decide, *arguments, kind=reader.kind)(*arguments)
        return serve, reposition, np.array(_NO_TIME)


class NearestController(RuleController):
    """After a ride, the closest location; at or below `low_soc`, the closest charging site.

    With `kerbside`, a vehicle that need not charge stays where it dropped off.
    """

    def __init__(
        self, scenario: Scenario, seed: int = 0, low_soc: float = LOW_SOC, kerbside: bool = False
    ) -> None:
        parks = not check_flag("kerbside", kerbside)
        super().__init__(scenario)
        self.autopilot = Autopilot(NEAREST_RULE, ASK_NEVER, check_share("low_soc", low_soc), parks)

    def __call__(self, observation: Mapping[str, Any]) -> Action:
        return self._decide(observation, self.autopilot)


class RandomController(RuleController):
    """At clock epochs, or at every epoch, each vehicle draws one of the orders it is allowed."""

    def __init__(self, scenario: Scenario, seed: int = 0, every_epoch: bool = False) -> None:
        super().__init__(scenario)
        self._every_epoch = every_epoch
        if not every_epoch:
            self.autopilot = _RANDOM
        self.reset(seed)

    def reset(self, seed: int) -> None:
        self._random = stream(check_seed(seed), CONTROLLER_STREAM)

    def __call__(self, observation: Mapping[str, Any]) -> Action:
        serve, reposition, epoch = self._decide(observation, _RANDOM)
        if self._every_epoch or observation["epoch_type"] == codes.AT_CLOCK:
            mask = read_reposition_mask(self._reader, observation, serve)
            uniforms = self._random.random(len(reposition))
            _draw_orders(mask, self._reader.scratch.locations, uniforms, reposition)
        return serve, reposition, epoch


@entry
def _draw_orders(
    mask: np.ndarray, locations: np.ndarray, uniforms: np.ndarray, reposition: np.ndarray
) -> None:
    for vehicle in range(len(mask)):
        choices = 1 if mask[vehicle, 0] else 0
        for location in range(len(locations)):
            choices += mask[vehicle, 1 + location] * (2 if locations[location]["capacity"] else 1)
        left = int(uniforms[vehicle] * choices) - (1 if mask[vehicle, 0] else 0)
        reposition[vehicle] = 0
        for location in range(len(locations)):
            if left < 0:
                break
            reposition[vehicle] = move_code(location, left)
            left -= mask[vehicle, 1 + location] * (2 if locations[location]["capacity"] else 1)
