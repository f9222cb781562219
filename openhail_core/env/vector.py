"""Many envs of one scenario, which one compiled call steps on several threads."""

import datetime
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from openhail_core.env.fleet_batch import FleetBatch
from openhail_core.env.single import OpenhailEnv
from openhail_core.env.vector_base import FleetVectorEnv
from openhail_core.scenario.loading import ScenarioSource, load_scenario
from openhail_core.scenario.replaying import day_in_options, for_env, on_day
from openhail_core.schema import batching, codes
from openhail_core.schema.observation_layout import Observation


class OpenhailVectorEnv(FleetVectorEnv):
    """Each member equals a single env with its seed. A refused batch changes no member.

    Unless `num_threads` is given, as many cores work as the batch can keep busy.
    """

    def __init__(
        self,
        num_envs: int = 1,
        scenario: ScenarioSource = "manhattan-100",
        dispatcher: Any = None,
        num_threads: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        extra_info: Collection[str] = (),
    ) -> None:
        super().__init__(num_envs, autoreset_mode, max_episode_steps, render_mode)
        self.scenario = for_env(load_scenario(scenario))
        self.envs = [
            OpenhailEnv(self.scenario, dispatcher, render_mode, extra_info=extra_info)
            for _ in range(num_envs)
        ]
        self._set_spaces(self.envs[0].observation_space, self.envs[0].action_space)
        self._batch = FleetBatch(self.envs, num_threads)
        self.num_threads = self._batch.num_threads

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        day = day_in_options(options, "reset_mask")
        on_day(self.scenario, day)
        return self._reset_members(self._plan_reset(seed, options), day)

    def step(
        self, actions: Any
    ) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        seeds = self._plan_step()
        parsed = batching.parse_batch(actions, self.num_envs, self.scenario)
        steps = self._batch.step(parsed, ~self._ended, seeds)
        rewards = steps.outcomes["service"] + steps.outcomes["reposition"]
        terminated = steps.outcomes["epoch"] == codes.AT_HORIZON
        observations, info = self._batch.results(steps, self._begun)
        truncated = self._note_step(terminated, seeds)
        self._warn_of_lost_unseen(terminated)
        if seeds := self._same_step_seeds():
            ended, finals = self._ended.copy(), np.full(self.num_envs, None, object)
            for member in seeds:
                block = steps.observations[member].copy().view(self._batch.format.dtype)
                finals[member] = self._batch.format.unpack(block.reshape(()))
            observations, first_info = self._reset_members(seeds)
            info = batching.with_restarts(info, first_info, finals, ended)
        if self._moved_on:
            self._batch.starts.expect(self._newly_due_seeds())
        return observations, rewards, terminated, truncated, info

    def _reset_members(
        self, seeds: Mapping[int, int], day: datetime.date | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        steps, chosen = self._batch.reset(seeds, day), np.zeros(self.num_envs, bool)
        self._note_resets(seeds, day)
        chosen[list(seeds)] = True
        return self._batch.results(steps, chosen)

    def close_extras(self, **kwargs: Any) -> None:
        self._batch.close()
        self.call("close")
