"""`OpenhailChoice-v0`: one small masked question a step, alone or in a batch."""

import datetime
import os
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from openhail_core.env.single import OpenhailEnv
from openhail_core.scenario.loading import ScenarioSource, load_scenario
from openhail_core.scenario.replaying import for_env
from openhail_core.schema.batching import check_count
from openhail_core.setups.choice_batch import ChoiceBatch
from openhail_core.setups.choice_format import Questions, choice_settings
from openhail_core.setups.choice_single import ChoiceOverFleet
from openhail_core.setups.choice_vector import BaseChoiceVectorEnv

# A thread is worth waking for about this much work; a member's step grows with its fleet.
_VEHICLES_A_THREAD = 10_000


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

    `num_threads` defaults to as many as the batch can keep busy, up to the number of cores.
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
    ) -> None:
        super().__init__(num_envs, autoreset_mode, max_episode_steps, render_mode)
        self.scenario = for_env(load_scenario(scenario))
        self.settings = choice_settings(k, asks, low_soc, dispatcher)
        self._set_spaces(*self.settings.spaces())
        self.envs = [OpenhailEnv(self.scenario, dispatcher, render_mode) for _ in range(num_envs)]
        if num_threads is None:
            useful = num_envs * self.scenario.fleet.vehicles // _VEHICLES_A_THREAD
            num_threads = max(min(os.cpu_count() or 1, useful), 1)
        self._batch = ChoiceBatch(self.envs, self.settings, check_count("num_threads", num_threads))
        self.num_threads = self._batch.num_threads

    def _advance(
        self, answers: np.ndarray, seeds: Mapping[int, int], day: datetime.date | None = None
    ) -> Questions:
        return self._batch.advance(answers, seeds, day)

    def close_extras(self, **kwargs: Any) -> None:
        self._batch.close()
        self.call("close")
