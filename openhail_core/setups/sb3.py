"""Stable-Baselines3's own vector interface, over a Gymnasium vector env with flat observations."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv

from openhail_core.errors import ScenarioError
from openhail_core.scenario.replaying import day_in_options, on_day


class Sb3VecEnv(VecEnv):
    """Steps a local or remote batch of choice envs as one, and acts as `DummyVecEnv` would."""

    def __init__(self, envs: Any) -> None:
        if envs.metadata["autoreset_mode"] != AutoresetMode.SAME_STEP:
            raise ScenarioError(
                "Stable-Baselines3 resets an env in the step that ends its episode. "
                "Make the vector env with autoreset_mode='SameStep'."
            )
        self.envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> np.ndarray:
        # One reset of the batch takes one day, so there is one for each day that is named.
        days = [day_in_options(options) for options in self._options]
        for day in dict.fromkeys(days):
            on_day(self.envs.scenario, day if self.envs.scenario.is_city_here else None)
        if len(set(days)) > 1 and not self.envs.has_begun:
            self.envs.reset(seed=self._seeds)  # Only then can a part of the batch be reset.
        for day in dict.fromkeys(days):
            chosen = np.array([own == day for own in days])
            options = {"replay_day": day, "reset_mask": chosen}
            observations, info = self.envs.reset(seed=self._seeds, options=options)
            self._note_first_infos(info, chosen.nonzero()[0])
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self.envs.step(self._actions)
        done = terminated | truncated
        infos = _by_member(info | {"TimeLimit.truncated": truncated & ~terminated})
        if len(ended := done.nonzero()[0]):
            self._note_first_infos(info, ended)
            finals = _by_member(info["final_info"])
            for member in ended:
                infos[member] |= finals[member] | {
                    "terminal_observation": info["final_obs"][member]
                }
        return observations, rewards.astype(np.float32), done, infos

    def _note_first_infos(self, info: dict[str, Any], members: np.ndarray) -> None:
        infos = _by_member(info)
        for member in members:
            self.reset_infos[member] = infos[member]

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list:
        if method_name == "action_masks":
            masks = list(self.envs.action_masks())
            return [masks[member] for member in self._get_indices(indices)]
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [self.envs.member_attr(member, attr_name) for member in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        for member in self._get_indices(indices):
            setattr(self.envs.envs[member], attr_name, value)

    def get_images(self) -> list[np.ndarray | None]:
        return list(
            self.envs.render() if self.render_mode == "rgb_array" else [None] * self.num_envs
        )

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        self.envs.close()


def _by_member(info: dict[str, Any]) -> list[dict[str, Any]]:
    columns = {
        key: values.tolist() if values.ndim == 1 else values
        for key, values in info.items()
        if not key.startswith(("_", "final_"))
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
