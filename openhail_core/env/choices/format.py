"""The settings and shapes of the choice set-up. It needs only NumPy."""

import numbers
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from openhail_core.errors import ScenarioError
from openhail_core.scenario.layout import Layout
from openhail_core.schema.batching import check_count

KINDS = ("request", "after_ride", "idle")
QUESTIONS = (*KINDS, "none")  # "none" once the episode is over
GENERAL_FEATURES, CHOICE_FEATURES = 13, 7
NO_ANSWER = -1


class Question(NamedTuple):
    kind: str  # one of QUESTIONS
    about: int  # the request's row, or the vehicle
    features: np.ndarray
    mask: np.ndarray
    default: int  # what `nearest` would answer
    meanings: np.ndarray  # each action's vehicle, or reposition code


class Questions(NamedTuple):
    """Each member's open question, and what came of its last answer."""

    features: np.ndarray  # (B, F) float32
    masks: np.ndarray  # (B, 2k + 1)
    kinds: np.ndarray  # (B,) index into QUESTIONS
    about: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    masked: np.ndarray  # whether the answer was not allowed, and so replaced


@dataclass(frozen=True)
class ChoiceSettings:
    """Make one with `choice_settings`."""

    k: int
    asks: tuple[str, ...]
    low_soc: float

    @property
    def answers(self) -> int:
        return 2 * self.k + 1

    @property
    def features(self) -> int:
        return GENERAL_FEATURES + 2 * self.k * CHOICE_FEATURES

    def spaces(self) -> tuple[spaces.Box, spaces.Discrete]:
        return spaces.Box(-1.0, 1.0, (self.features,), np.float32), spaces.Discrete(self.answers)

    def no_question(self) -> Question:
        actions = np.arange(self.answers)
        return Question("none", -1, np.zeros(self.features, np.float32), actions == 0, 0, actions)


def choice_settings(
    k: int, asks: Collection[str] | None, low_soc: float, dispatcher: str | None
) -> ChoiceSettings:
    if asks is None:
        asks = ("idle",) if dispatcher else ("request", "after_ride")
    chosen = {asks} if isinstance(asks, str) else set(asks)
    if not chosen or chosen - set(KINDS):
        raise ScenarioError(f"asks is {asks!r}. Choose one or more of: {', '.join(KINDS)}.")
    if dispatcher and chosen != {"idle"}:
        raise ScenarioError(
            f"asks is {asks!r}, which needs every epoch and the whole observation, but a "
            "dispatcher hands over only at clock ticks. Ask for 'idle' alone. Or leave the "
            "dispatcher out, and requests that are not asked about go to the best vehicle."
        )
    if not isinstance(low_soc, numbers.Real) or not 0 <= low_soc <= 1:
        raise ScenarioError(f"low_soc is {low_soc!r}, but it should be a number from 0 to 1.")
    ordered = tuple(kind for kind in KINDS if kind in chosen)
    return ChoiceSettings(check_count("k", k), ordered, float(low_soc))


def half_width_km(layout: Layout) -> float:
    """The length by which positions and distances are scaled."""
    return max(float(np.ptp(layout.bounds_km, axis=0).max()) / 2, 1e-6)
