"""`OneChoice` as an env of its own."""

from collections.abc import Collection
from typing import Any

import numpy as np

from openhail_core.env.wrappers import OneChoice
from openhail_core.setups.over_fleet import OverFleet


class ChoiceOverFleet(OverFleet):
    def __init__(self, fleet: Any, k: int, asks: Collection[str] | None, low_soc: float) -> None:
        super().__init__(fleet)
        self._choices = OneChoice(fleet, k, asks, low_soc)
        self.observation_space = self._choices.observation_space
        self.action_space = self._choices.action_space

    def action_masks(self) -> np.ndarray:
        return self._choices.action_masks()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        return self._choices.reset(seed=self._episode_seed(seed), options=options)

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        return self._choices.step(action)
