"""Many envs of one scenario, stepped on threads while the kernels release the GIL."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from openhail_core.env import batching
from openhail_core.env.packing import Observation, ObservationFormat
from openhail_core.env.single import OpenhailEnv
from openhail_core.env.summary import Summary
from openhail_core.errors import ResetNeededError
from openhail_core.scenario.loading import ScenarioSource, load_scenario


class OpenhailVectorEnv(VectorEnv):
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
    ) -> None:
        self.num_envs = batching.check_count("num_envs", num_envs)
        self.scenario = load_scenario(scenario)
        self.autoreset_mode = batching.parse_autoreset_mode(autoreset_mode)
        self.metadata = OpenhailEnv.metadata | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = render_mode
        self.envs = [OpenhailEnv(self.scenario, dispatcher, render_mode) for _ in range(num_envs)]
        self.single_observation_space = self.envs[0].observation_space
        self.single_action_space = self.envs[0].action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        if num_threads is None:
            num_threads = (os.cpu_count() or 1) if dispatcher else 1
        self.num_threads = min(batching.check_count("num_threads", num_threads), num_envs)
        self._pool = ThreadPoolExecutor(self.num_threads, "openhail-env")
        self._format = ObservationFormat(self.scenario)
        self._ended = np.zeros(num_envs, bool)
        self._begun = np.zeros(num_envs, bool)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        seeds = batching.member_seeds(seed, self.num_envs)
        chosen = batching.members_to_reset(options, self.num_envs)
        _require_all(self._begun | chosen, "has not been reset yet")
        infos: list[Any] = [None] * self.num_envs

        def reset_member(index: int) -> None:
            if chosen[index]:
                infos[index] = self.envs[index].reset(seed=seeds[index])[1]

        observations = self._for_each_member(reset_member)
        self._begun[chosen], self._ended[chosen] = True, False
        return observations, batching.stack_infos(infos)

    def step(
        self, actions: Any
    ) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        _require_all(self._begun, "has not been reset yet")
        if self.autoreset_mode == AutoresetMode.DISABLED:
            _require_all(~self._ended, "has ended, and autoreset is disabled")
        parsed = batching.split_actions(actions, self.num_envs, *self.scenario.sizes)
        if self.scenario.decisions.strict:
            for index in np.flatnonzero(~self._ended):
                self.envs[index].check_action(parsed[index])
        rewards, terminated = np.zeros(self.num_envs), np.zeros(self.num_envs, bool)
        infos: list[Any] = [None] * self.num_envs
        finals: list[Any] = [None] * self.num_envs

        def step_member(index: int) -> None:
            env = self.envs[index]
            if self._ended[index]:
                infos[index] = env.reset()[1]
                return
            rewards[index], terminated[index], infos[index] = env.advance(parsed[index])
            if terminated[index] and self.autoreset_mode == AutoresetMode.SAME_STEP:
                finals[index] = self._format.unpack(env.packed_observation.copy()), infos[index]
                infos[index] = env.reset()[1]

        observations = self._for_each_member(step_member)
        if self.autoreset_mode != AutoresetMode.SAME_STEP:
            self._ended = terminated.copy()
        info = batching.stack_infos(infos) | batching.final_infos(finals)
        return observations, rewards, terminated, np.zeros(self.num_envs, bool), info

    def assignment_mask(self) -> np.ndarray:
        return np.stack(self.call("assignment_mask"))

    def reposition_mask(self, serve: Iterable[Any] | None = None) -> np.ndarray:
        rows = [None] * self.num_envs if serve is None else serve
        return np.stack(
            [env.reposition_mask(row) for env, row in zip(self.envs, rows, strict=True)]
        )

    def summary(self) -> tuple[Summary, ...]:
        return self.call("summary")

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call a method of every member, or read an attribute, as Gymnasium's vector envs do."""
        found = [getattr(env, name) for env in self.envs]
        return tuple(each(*args, **kwargs) if callable(each) else each for each in found)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def render(self) -> tuple[Any, ...]:
        return self.call("render")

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


def _require_all(ready: np.ndarray, why_not: str) -> None:
    if not ready.all():
        raise ResetNeededError(f"Env {int(ready.argmin())} {why_not}. Call reset() first.")
