"""Stable-Baselines3's own vector interface, over a Gymnasium vector env with flat observations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv

from openhail_core.errors import ScenarioError


class Sb3VecEnv(VecEnv):
    """Steps a local or remote batch of choice envs as one, and passes its masks on."""

    def __init__(self, envs: Any) -> None:
        if envs.metadata["autoreset_mode"] != AutoresetMode.SAME_STEP:
            raise ScenarioError(
                "Stable-Baselines3 resets an env in the step that ends its episode. "
                "Make the vector env with autoreset_mode='SameStep'."
            )
        self.envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> np.ndarray:
        observations, _ = self.envs.reset(seed=self._seeds, options=self._options[0])
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self.envs.step(self._actions)
        infos: list[dict[str, Any]] = [{"masked": flag} for flag in info["masked"].tolist()]
        for member in np.flatnonzero(done := terminated | truncated):
            infos[member] = {
                "masked": bool(info["final_info"]["masked"][member]),
                "terminal_observation": info["final_obs"][member],
                "TimeLimit.truncated": not terminated[member],
            }
        return observations, rewards.astype(np.float32), done, infos

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list:
        return self._chosen(self.envs.call(method_name, *args, **kwargs), indices)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return self._chosen(self.envs.get_attr(attr_name), indices)

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        for member in self._chosen(self.envs.envs, indices):
            setattr(member, attr_name, value)

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return self._chosen([False] * self.num_envs, indices)

    def close(self) -> None:
        self.envs.close()

    def _chosen(self, values: Sequence[Any], indices: Any) -> list[Any]:
        return [values[index] for index in self._get_indices(indices)]
