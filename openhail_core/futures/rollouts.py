"""Plays one future: an action, and then a controller until a time."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from openhail_core.controllers.preparing import is_built_in
from openhail_core.controllers.registry import make_controller
from openhail_core.controllers.scored import Scored
from openhail_core.controllers.user_functions import arrays_in
from openhail_core.engine.autopilot import Autopilot, dispatcher_autopilot
from openhail_core.engine.episode import Episode
from openhail_core.engine.starting import Start
from openhail_core.engine.state.derived import ASK_NEVER
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.scenario.settings import Scenario

_NO_TIME = -1.0


class Rollouts:
    """The controller and the dispatcher are copied, so nothing learns from a future."""

    def __init__(self, scenario: Scenario, controller: Any, dispatcher: Any) -> None:
        self._scenario, self._copied = scenario, list[tuple[Scored, Any, Scored]]()
        self._is_named = isinstance(controller, str)
        self._given = made = make_controller(controller, scenario)
        autopilot = dispatcher_autopilot(self._twin(dispatcher), scenario)
        if isinstance(made, Scored) and made.autopilot_for(scenario):
            made = self._twin(made)
            autopilot = autopilot if dispatcher else made.autopilot
        elif is_built_in(made) and not dispatcher:
            autopilot = getattr(made, "autopilot", Autopilot())
        self._controller, self.episode = made, Episode(scenario, autopilot)
        self._is_compiled = autopilot.asks == ASK_NEVER

    @property
    def is_current(self) -> bool:
        """False once the data of a `Scored` has been replaced."""
        return all(scored.data is data for scored, data, _ in self._copied)

    def play(self, start: Start, action: Any, until_s: float, seed: int) -> float:
        """Return the reward. With no action, the controller makes the first decision too."""
        for _, data, twin in self._copied:
            for source, target in zip(arrays_in(data), arrays_in(twin.data), strict=True):
                target[...] = source
        episode, controller, reward = self.episode, self._fresh_controller(seed), 0.0
        episode.begin(*start)
        while episode.running and episode.now_s < until_s - INSTANT_S:
            action = controller(episode.observation()) if action is None else action
            outcome = episode.act(self._asking(action, until_s))
            reward, action = reward + outcome[3] + outcome[4], None
        return reward

    def _twin(self, scored: Any) -> Any:
        if not isinstance(scored, Scored):
            return scored
        functions, data = (scored.ride, scored.move, scored.taken), copy.deepcopy(scored.data)
        twin = Scored(scored.scenario, *functions, data, scored.review_s, scored.fare_factors)
        self._copied.append((scored, scored.data, twin))
        return twin

    def _fresh_controller(self, seed: int) -> Any:
        controller = self._controller
        if isinstance(controller, Scored) and controller is not self._given:
            controller.reset()
        elif self._is_named and hasattr(controller, "reset"):
            controller.reset(seed)
        elif not self._is_compiled and not self._is_named:
            return copy.deepcopy(controller, {id(self._scenario): self._scenario})
        return controller

    def _asking(self, action: Any, until_s: float) -> Any:
        """The same action, but asking for a decision no later than where the future stops."""
        is_mapping = isinstance(action, Mapping)
        if not is_mapping and not (isinstance(action, tuple | list) and len(action) >= 3):
            return action  # for the episode to refuse
        asked_s = action.get("epoch", _NO_TIME) if is_mapping else action[2]
        if self._is_compiled or (np.ndim(asked_s) == 0 and not 0 < asked_s < until_s):
            asked_s = until_s
        return {**action, "epoch": asked_s} if is_mapping else (*action[:2], asked_s, *action[3:])
