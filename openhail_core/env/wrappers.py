"""Wrappers for trainers that want a flat vector and one discrete action. Local or remote."""

import copy
import numbers
from collections.abc import Collection, Generator
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from openhail_core.env import wrappers_questions as questions
from openhail_core.env.batching import check_count
from openhail_core.env.wrappers_questions import KINDS, Question
from openhail_core.errors import (
    InfeasibleActionError,
    MalformedActionError,
    ResetNeededError,
    ScenarioError,
)

__all__ = ["FlatObservation", "OneChoice"]


class FlatObservation(gymnasium.ObservationWrapper, gymnasium.utils.RecordConstructorArgs):
    """The whole observation as one float32 vector, each number scaled by its range into [0, 1]."""

    def __init__(self, env: gymnasium.Env) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        flat: Any = spaces.flatten_space(env.observation_space)
        self._low = flat.low.astype(float)
        self._span = np.where(flat.high > flat.low, flat.high - self._low, 1.0)
        self.observation_space = spaces.Box(0.0, 1.0, flat.shape, np.float32)

    def observation(self, observation: Any) -> np.ndarray:
        flat = spaces.flatten(self.env.observation_space, observation)
        return ((flat - self._low) / self._span).astype(np.float32)


class OneChoice(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Asks one small question a step, and answers the rest as `nearest` would.

    Action 0 declines the request, or leaves the vehicle as it is. For a request, 1..k are the
    feasible vehicles, soonest first. For a vehicle, 1..k are the nearest locations and k+1..2k the
    nearest places to charge. `action_masks()` tells which exist.

    Args:
        k: How many vehicles, locations and charging sites to offer.
        asks: Any of "request" (which vehicle serves it), "after_ride" (where the vehicle goes
            then) and "idle" (where each idle vehicle goes, at every clock epoch).
        low_soc: A vehicle that is not asked about is sent to charge at or below this.
    """

    def __init__(
        self,
        env: gymnasium.Env,
        k: int = 4,
        asks: Collection[str] = ("request", "after_ride"),
        low_soc: float = 0.2,
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, k=k, asks=asks, low_soc=low_soc)
        super().__init__(env)
        self._asks: set[str] = {asks} if isinstance(asks, str) else set(asks)
        if not self._asks or self._asks - set(KINDS):
            raise ScenarioError(f"asks is {asks!r}. Choose one or more of: {', '.join(KINDS)}.")
        if not isinstance(low_soc, numbers.Real) or not 0 <= low_soc <= 1:
            raise ScenarioError(f"low_soc is {low_soc!r}, but it should be a number from 0 to 1.")
        if env.get_wrapper_attr("dispatcher") or not questions.is_whole(env.observation_space):
            raise ScenarioError(
                "OneChoice needs every epoch and the whole observation. Wrap an env that has no "
                "dispatcher, no `fields` and no other observation wrapper."
            )
        self._asker: questions.Asker = questions.Asker(env, check_count("k", k), low_soc)
        self._strict: bool = env.get_wrapper_attr("scenario").decisions.strict
        self.action_space = spaces.Discrete(2 * k + 1)
        self.observation_space = spaces.Box(-1.0, 1.0, (self._asker.features,), np.float32)
        self._dialogue: Generator[Question, int, None] | None = None
        self._question: Question = self._asker.nothing()
        self._reward: float = 0.0  # since the last answer
        self._info: dict[str, Any] = {}
        self._ended: bool = True

    def action_masks(self) -> np.ndarray:
        return self._question.mask.copy()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._reward, self._info, self._ended = 0.0, info, False
        self._dialogue = self._converse(observation)
        # An episode without any question still has to end on a step.
        self._question = next(self._dialogue, self._asker.nothing())
        return self._question.features, self._describe(False)

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """A masked action counts as `nearest`'s answer; in strict mode it is refused."""
        if self._ended or self._dialogue is None:
            raise ResetNeededError("No episode is under way. Call reset() first.")
        if not self.action_space.contains(action):
            raise MalformedActionError(
                f"The action is {action!r}, but it should be a whole number from 0 to "
                f"{len(self._question.mask) - 1}."
            )
        masked = not self._question.mask[int(action)]
        if masked and self._strict:
            allowed = np.flatnonzero(self._question.mask).tolist()
            raise InfeasibleActionError(f"Action {action} is masked. Choose from {allowed}.")
        try:
            self._question = self._dialogue.send(self._question.default if masked else int(action))
        except StopIteration:
            self._question, self._ended = self._asker.nothing(), True
        except BaseException:
            self._ended = True  # the dialogue cannot go on after the env has raised
            raise
        reward, self._reward = self._reward, 0.0
        return self._question.features, reward, self._ended, False, self._describe(masked)

    def _describe(self, masked: bool) -> dict[str, Any]:
        # Several questions can belong to one step of the env, and each info is its caller's own.
        question, info = self._question, copy.deepcopy(self._info)
        return info | {"question": question.kind, "about": question.about, "masked": masked}

    def _converse(self, observation: Any) -> Generator[Question, int, None]:
        done = False
        while not done:
            action = yield from self._asker.build_action(observation, self._asks)
            observation, reward, terminated, truncated, self._info = self.env.step(action)
            self._reward, done = self._reward + float(reward), terminated or truncated
