"""Many envs of one scenario, stepped on threads while the kernels release the GIL."""

import os
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from openhail_core.env.single import OpenhailEnv
from openhail_core.env.vector_base import FleetVectorEnv
from openhail_core.scenario.loading import ScenarioSource, load_scenario
from openhail_core.scenario.replaying import day_in_options, for_env, on_day
from openhail_core.schema import batching
from openhail_core.schema.observation_layout import Observation, ObservationFormat


class OpenhailVectorEnv(FleetVectorEnv):
    """Each member equals a single env with its seed. A refused batch changes no member.

    Threads pay when a step is long, as it is with a dispatcher. So `num_threads` defaults to the
    number of cores with one, and to 1 without.
    """

    def __init__(
        self,
        num_envs: int = 1,
        scenario: ScenarioSource = "manhattan-100",
        dispatcher: str | None = None,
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
        if num_threads is None:
            num_threads = (os.cpu_count() or 1) if dispatcher else 1
        self.num_threads = min(batching.check_count("num_threads", num_threads), num_envs)
        self._pool = ThreadPoolExecutor(self.num_threads, "openhail-env")
        self._format = ObservationFormat(self.scenario)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        day = day_in_options(options, "reset_mask")
        on_day(self.scenario, day)
        seeds = self._plan_reset(seed, options)
        infos: list[Any] = [None] * self.num_envs

        def reset_member(index: int) -> None:
            if index in seeds:
                own = {"replay_day": day}
                infos[index] = self.envs[index].reset(seed=seeds[index], options=own)[1]

        observations = self._for_each_member(reset_member)
        self._note_resets(seeds, day)
        return observations, batching.stack_infos(infos)

    def step(
        self, actions: Any
    ) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        seeds = self._plan_step()
        parsed = batching.split_batch(actions, self.num_envs, self.scenario)
        if self.scenario.decisions.strict:
            for index in np.flatnonzero(~self._ended):
                self.envs[index].check_action(parsed[index])
        rewards, terminated = np.zeros(self.num_envs), np.zeros(self.num_envs, bool)
        infos: list[Any] = [None] * self.num_envs
        finals: list[Any] = [None] * self.num_envs

        def step_member(index: int) -> None:
            env = self.envs[index]
            if index in seeds:
                infos[index] = env.reset(seed=seeds[index])[1]
            else:
                rewards[index], terminated[index], infos[index] = env.advance(parsed[index])

        def restart_member(index: int) -> None:
            if index in seeds:
                env = self.envs[index]
                finals[index] = self._format.unpack(env.packed_observation.copy()), infos[index]
                infos[index] = env.reset(seed=seeds[index])[1]

        observations = self._for_each_member(step_member)
        truncated = self._note_step(terminated, seeds)
        if seeds := self._same_step_seeds():
            observations = self._for_each_member(restart_member)
            self._note_resets(seeds)
        info = batching.stack_infos(infos) | batching.final_infos(finals)
        return observations, rewards, terminated, truncated, info

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pool": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._pool = ThreadPoolExecutor(self.num_threads, "openhail-env")

    def close_extras(self, **kwargs: Any) -> None:
        self._pool.shutdown()
        self.call("close")

    def _for_each_member(self, work: Callable[[int], None]) -> Observation:
        """Do `work` for every member, and gather their observations into a new batch."""
        memory = np.empty((self.num_envs, self._format.dtype.itemsize), np.uint8)
        # Shared, so that a thread that is done early takes the next member.
        pending = iter(range(self.num_envs))

        def drain() -> None:
            for index in pending:
                work(index)
                memory[index] = self.envs[index].packed_observation.reshape(1).view(np.uint8)

        others = [self._pool.submit(drain) for _ in range(self.num_threads - 1)]
        try:
            drain()
        finally:
            wait(others)
        for other in others:
            other.result()
        return self._format.unpack(memory.view(self._format.dtype)[:, 0])
