"""`OpenhailChoice-v0`: one small masked question a step, alone or in a batch."""

import datetime
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from openhail_core.env.choices.batch import ChoiceBatch
from openhail_core.env.choices.format import Questions, choice_settings
from openhail_core.env.single import OpenhailEnv
from openhail_core.scenario.loading import ScenarioSource, load_scenario
from openhail_core.scenario.replaying import for_env
from openhail_core.setups.choice_single import ChoiceOverFleet
from openhail_core.setups.choice_vector import BaseChoiceVectorEnv


class OpenhailChoiceEnv(ChoiceOverFleet):
    """`OneChoice` over an `OpenhailEnv`, which is `fleet`. It takes the arguments of both."""

    def __init__(
        self,
        scenario: ScenarioSource = "manhattan-100",
        k: int = 4,
        asks: Collection[str] | None = None,
        low_soc: float = 0.2,
        dispatcher: str | None = None,
        render_mode: str | None = None,
        extra_info: Collection[str] = (),
    ) -> None:
        fleet = OpenhailEnv(scenario, dispatcher, render_mode, copy=False, extra_info=extra_info)
        super().__init__(fleet, k, asks, low_soc)


class OpenhailChoiceVectorEnv(BaseChoiceVectorEnv):
    """Each member equals a single env with its seed. One compiled call steps them all.

    Unless `num_threads` is given, as many cores work as the batch can keep busy.
    """

    def __init__(
        self,
        num_envs: int = 1,
        scenario: ScenarioSource = "manhattan-100",
        k: int = 4,
        asks: Collection[str] | None = None,
        low_soc: float = 0.2,
        dispatcher: str | None = None,
        num_threads: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        extra_info: Collection[str] = (),
    ) -> None:
        super().__init__(num_envs, autoreset_mode, max_episode_steps, render_mode)
        self.scenario = for_env(load_scenario(scenario))
        self.settings = choice_settings(k, asks, low_soc, dispatcher)
        self._set_spaces(*self.settings.spaces())
        self.envs = [
            OpenhailEnv(self.scenario, dispatcher, render_mode, extra_info=extra_info)
            for _ in range(num_envs)
        ]
        self.extra_info = self.envs[0].extra_info
        # A user's dispatcher may learn into arrays that the members share.
        is_built_in = isinstance(dispatcher, str | None)
        self._batch = ChoiceBatch(self.envs, self.settings, num_threads if is_built_in else 1)
        self.num_threads = self._batch.num_threads

    def _advance(
        self, answers: np.ndarray, seeds: Mapping[int, int], day: datetime.date | None = None
    ) -> Questions:
        questions = self._batch.advance(answers, seeds, day)
        self._warn_of_lost_unseen(questions.terminated)
        if self._moved_on and len(seeds) < self.num_envs:
            self._batch.starts.expect(self._newly_due_seeds(seeds))
        return questions

    def _extra_info(self, answered: np.ndarray, present: np.ndarray) -> dict[str, Any]:
        return self._batch.extra_info(answered, present)

    def close_extras(self, **kwargs: Any) -> None:
        self._batch.close()
        self.call("close")
