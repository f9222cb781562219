"""Gymnasium's vector interface over a batch of choice envs, here or on a server."""

import datetime
from collections.abc import Mapping
from typing import Any

import numpy as np

from openhail_core.env.choices.format import NO_ANSWER, QUESTIONS, ChoiceSettings, Questions
from openhail_core.env.vector_base import BaseVectorEnv
from openhail_core.errors import ResetNeededError
from openhail_core.scenario.replaying import day_in_options
from openhail_core.schema.actions import check_range, is_in_range, parse_codes
from openhail_core.schema.batching import with_restarts


class _Kinds(np.ndarray):
    """Questions' kinds as text. PyTorch and JAX have no text, and get their places in QUESTIONS."""

    def __dlpack__(self, **options: Any) -> Any:
        return (np.asarray(self)[..., None] == QUESTIONS).argmax(axis=-1).__dlpack__(**options)


_NAMES = np.array(QUESTIONS).view(_Kinds)


class BaseChoiceVectorEnv(BaseVectorEnv):
    settings: ChoiceSettings
    extra_info: tuple[str, ...] = ()
    _masks: np.ndarray | None = None

    def _advance(
        self, answers: np.ndarray, seeds: Mapping[int, int], day: datetime.date | None = None
    ) -> Questions:
        """See `ChoiceBatch.advance`."""
        raise NotImplementedError

    def _extra_info(self, answered: np.ndarray, present: np.ndarray) -> dict[str, Any]:
        """See `ChoiceBatch.extra_info`."""
        raise NotImplementedError

    def action_masks(self) -> np.ndarray:
        """Return (num_envs, 2k + 1) flags: which answers each member's question allows."""
        if self._masks is None:
            raise ResetNeededError("No episode has begun. Call reset() first.")
        return self._masks.copy()

    def member_attr(self, member: int, name: str) -> Any:
        if name in ("reset", "step", "advance", "restore", "start_log"):
            raise AttributeError(
                f"{name} cannot be called on the members of a batch of choice envs. "
                "Use the batch's own reset() and step(), or a single env."
            )
        own = {
            "action_masks": lambda: self.action_masks()[member],
            "observation_space": self.single_observation_space,
            "action_space": self.single_action_space,
            "fleet": self.envs[member],
        }
        return own[name] if name in own else super().member_attr(member, name)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        day = day_in_options(options, "reset_mask")
        seeds = self._plan_reset(seed, options)
        questions = self._reset_members(seeds, day)
        chosen = np.zeros(self.num_envs, bool)
        chosen[list(seeds)] = True
        return questions.features, self._first_info(questions, chosen)

    def step(
        self, actions: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """A masked action counts as `nearest`'s answer; in strict mode the batch is refused."""
        seeds, highest = self._plan_step(), self.settings.answers - 1
        answers = parse_codes("actions", actions, self.num_envs, highest)
        if not is_in_range(answers, highest):
            check_range("actions", answers, highest)
        answered, everyone = ~self._ended if self.extra_info else None, self._begun
        stepped = questions = self._advance(answers, seeds)
        truncated, self._masks = self._note_step(stepped.terminated, seeds), stepped.masks
        info = _info(stepped, everyone)
        if answered is not None:
            info |= self._extra_info(answered, everyone)
        if seeds := self._same_step_seeds():
            ended, observations = self._ended.copy(), np.full(self.num_envs, None, object)
            for member in seeds:
                observations[member] = stepped.features[member].copy()
            questions = self._reset_members(seeds)
            info = with_restarts(info, self._first_info(questions, ended), observations, ended)
        return questions.features, stepped.rewards, stepped.terminated, truncated, info

    def _first_info(self, questions: Questions, reset: np.ndarray) -> dict[str, Any]:
        info = _info(questions, reset)
        return info | self._extra_info(np.zeros_like(reset), reset) if self.extra_info else info

    def _reset_members(
        self, seeds: Mapping[int, int], day: datetime.date | None = None
    ) -> Questions:
        questions = self._advance(np.full(self.num_envs, NO_ANSWER), seeds, day)
        self._note_resets(seeds, day)
        self._masks = questions.masks
        return questions


def _info(questions: Questions, present: np.ndarray) -> dict[str, Any]:
    return {
        "question": _NAMES.take(questions.kinds),
        "about": questions.about,
        "masked": questions.masked,
        "_question": present.copy(),
        "_about": present.copy(),
        "_masked": present.copy(),
    }
