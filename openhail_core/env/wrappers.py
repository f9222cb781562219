"""Wrappers for trainers that want a flat vector and one discrete action. Local or remote."""

import copy
from collections.abc import Collection
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from openhail_core.env.choices.format import ChoiceSettings, Question, choice_settings
from openhail_core.env.choices.observed import ObservedDialogue, is_whole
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


# The keys of the env's info that are amounts of one step, and so add up between two questions.
_AMOUNTS = ("delta_time", "requests_added", "requests_served", "rejected", "vehicle_rewards")


class OneChoice(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Asks one small question a step, and answers the rest as `nearest` would.

    Action 0 declines the request, or leaves the vehicle as it is. For a request, 1..k are the
    feasible vehicles, soonest first. For a vehicle, 1..k are the nearest locations and k+1..2k the
    nearest places to charge. `action_masks()` tells which exist.

    Args:
        k: How many vehicles, locations and charging sites to offer.
        asks: Any of "request" (which vehicle serves it), "after_ride" (where the vehicle goes
            then) and "idle" (where each idle vehicle goes, at every clock epoch). By default the
            first two; under a dispatcher, "idle" alone.
        low_soc: A vehicle that is not asked about is sent to charge at or below this.
    """

    def __init__(
        self,
        env: gymnasium.Env,
        k: int = 4,
        asks: Collection[str] | None = None,
        low_soc: float = 0.2,
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, k=k, asks=asks, low_soc=low_soc)
        super().__init__(env)
        self._settings = choice_settings(k, asks, low_soc, env.get_wrapper_attr("dispatcher"))
        if not is_whole(env.observation_space):
            raise ScenarioError(
                "OneChoice needs every epoch and the whole observation. Wrap an env that has no "
                "`fields` and no other observation wrapper."
            )
        self._strict: bool = env.get_wrapper_attr("scenario").decisions.strict
        self.observation_space, self.action_space = self._settings.spaces()
        self._dialogue: Any = None  # made when first needed, in a copy too
        self._question: Question = self._settings.no_question()
        self._observation: Any = None  # of this epoch
        self._answers: list[int] = []  # in this epoch
        self._reward: float = 0.0  # since the last answer
        self._info: dict[str, Any] = {}  # the env's last
        self._owed: list[dict[str, Any]] = []  # its infos since the last answer
        self._ends: tuple[bool, bool] = False, False  # the env's terminated and truncated
        self._ended: bool = True

    def action_masks(self) -> np.ndarray:
        return self._question.mask.copy()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        self._observation, self._info = self.env.reset(seed=seed, options=options)
        self._reward, self._ends, self._ended, self._owed = 0.0, (False, False), False, []
        self._dialogue = self._dialogue or _dialogue_for(self.env, self._settings)
        # An episode without any question still has to end on a step.
        self._run_on(self._begin_epoch())
        return self._question.features, self._describe(False, [])

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """A masked action counts as `nearest`'s answer; in strict mode it is refused."""
        if self._ended:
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
            if not any(self._ends):
                self._run_on(self._answer(self._question.default if masked else int(action)))
        except BaseException:
            self._ended = True  # the dialogue cannot go on after the env has raised
            raise
        reward, self._reward, self._ended = self._reward, 0.0, any(self._ends)
        infos, self._owed = self._owed, []
        return self._question.features, reward, *self._ends, self._describe(masked, infos)

    def _describe(self, masked: bool, since: list[dict[str, Any]]) -> dict[str, Any]:
        # Several questions can belong to one step of the env, and each info is its caller's own.
        question, info = self._question, _copy_info(self._info)
        if len(since) != 1:
            _add_up(info, since)
        return info | {"question": question.kind, "about": question.about, "masked": masked}

    def _begin_epoch(self) -> Question | None:
        self._answers = []
        return self._dialogue.begin(self._observation)

    def _answer(self, answer: int) -> Question | None:
        if self._dialogue is None:
            self._dialogue = _dialogue_for(self.env, self._settings)
            self._dialogue.begin(self._observation)
            for earlier in self._answers:
                self._dialogue.answer(earlier)
        self._answers.append(answer)
        return self._dialogue.answer(answer)

    def _run_on(self, question: Question | None) -> None:
        """Step the env until there is a question, or the episode ends."""
        while question is None:
            self._observation, reward, *ends, self._info = self.env.step(self._dialogue.action)
            self._owed.append(self._info)
            self._reward, self._ends = self._reward + float(reward), (ends[0], ends[1])
            question = self._settings.no_question() if any(ends) else self._begin_epoch()
        self._question = question

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_dialogue": None}


def _dialogue_for(env: Any, settings: ChoiceSettings) -> Any:
    """The compiled one reads the engine, and so would miss what a wrapper does to observations."""
    inner = env
    while type(inner).__module__ == "gymnasium.wrappers.common":
        inner = inner.env
    if type(inner).__module__ != "openhail_core.env.single":
        return ObservedDialogue(env, settings)
    from openhail_core.env.choices.compiled import CompiledDialogue  # loads Numba

    return CompiledDialogue(inner, settings)


def _add_up(info: dict[str, Any], steps: list[dict[str, Any]]) -> None:
    """Replace the amounts in an info by their sums over some steps."""
    for key in info:
        if key in _AMOUNTS or key.endswith("_by_zone"):
            info[key] = sum([step[key] for step in steps], abs(info[key] * 0))
    for part in (parts := info.get("reward_components", {})):
        parts[part] = sum([step["reward_components"][part] for step in steps], 0.0)


def _copy_info(value: Any) -> Any:
    """As `deepcopy`, which takes longer over an info than the step took."""
    if type(value) is dict:
        return {
            key: part if type(part) in (int, float) else _copy_info(part)
            for key, part in value.items()
        }
    return value.copy() if type(value) is np.ndarray else copy.deepcopy(value)
