"""`env.futures`, which a controller gets if it has a parameter of that name."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from openhail_core.engine.allocation import Records
from openhail_core.engine.episode import Episode
from openhail_core.engine.storage import snapshot
from openhail_core.env.single import OpenhailEnv
from openhail_core.errors import OpenhailError, ResetNeededError
from openhail_core.futures.present import Present
from openhail_core.futures.rollouts import Rollouts
from openhail_core.sampling.streams import stream
from openhail_core.schema.batching import check_count
from openhail_core.schema.observation_layout import Observation
from openhail_core.schema.seeding import check_seed

FUTURE_STREAM = 48  # which no episode draws from
EndValue = Callable[[Observation], float] | float | None


class Futures:
    """Futures of a local or remote env, or of an episode. It is left as it is. For one thread."""

    def __init__(self, source: Any) -> None:
        self.__source, self._scenario = source, source.scenario
        self._dispatcher = getattr(source, "dispatcher", None)
        self._rollouts: tuple[Any, Rollouts] | None = None
        self._unseeded = 0, math.nan  # the calls without a seed at one time, and that time

    def sample(
        self, seed: int | None = None, duration_s: float | None = None
    ) -> tuple[OpenhailEnv, Observation]:
        """Return a new env at the present, with all that is hidden drawn anew, and its observation.

        With `duration_s`, no request is drawn beyond so long from now.
        """
        present = self._present()
        until_s = math.inf if duration_s is None else present.now_s + _duration_s(duration_s)
        (random,) = self._streams(seed, present, 1)
        env = OpenhailEnv(self._scenario, self._dispatcher)
        day = getattr(self.__source, "replay_day", None)
        return env, env.begin_from(present.start(*present.draw(random, until_s)), day)

    def evaluate(
        self,
        actions: Sequence[Any],
        count: int = 16,
        duration_s: float = 3600.0,
        controller: Any = "nearest",
        seed: int | None = None,
        end_value: EndValue = None,
    ) -> np.ndarray:
        """Return the reward of each action in each of `count` common futures: (actions, count).

        Args:
            actions: Each is taken now. None lets the controller decide.
            controller: It makes all later decisions: a name, or a controller, which is copied.
            end_value: What the state is worth where a future stops before the horizon: a function
                of the observation, or a number for each kWh in the batteries.
        """
        if not isinstance(actions, Sequence) or any(isinstance(it, np.ndarray) for it in actions):
            raise OpenhailError("actions should be a list of actions. For one, pass [action].")
        if not (end_value is None or callable(end_value) or isinstance(end_value, Real)):
            raise OpenhailError(
                f"end_value is {end_value!r}, but it should be a function of an observation, or a "
                "number for each kWh."
            )
        present, rollouts = self._present(), self._rollouts_of(controller)
        until_s = present.now_s + _duration_s(duration_s)
        rewards = np.empty((len(actions), check_count("count", count)))
        for column, random in enumerate(self._streams(seed, present, count)):
            stored, own_seed = present.draw(random, until_s)
            for row, action in enumerate(actions):
                reward = rollouts.play(present.start(stored, own_seed), action, until_s, own_seed)
                rewards[row, column] = reward + _worth(rollouts.episode, end_value)
        return rewards

    def _present(self) -> Present:
        source, geography = self.__source, self._scenario.geography
        if episode := source if isinstance(source, Episode) else getattr(source, "episode", None):
            stored = episode.stored()
        else:
            fingerprint = snapshot.fingerprint(self._scenario)
            stored = snapshot.decode(
                source.snapshot(), self._scenario, fingerprint, self._records.stored
            )
        present = Present(self._scenario, self._records, stored, geography)
        if present.is_over:
            raise ResetNeededError("The episode is over, so it has no future. Call reset() first.")
        return present

    @cached_property
    def _records(self) -> Records:
        return Records(self._scenario)

    def _rollouts_of(self, controller: Any) -> Rollouts:
        last = self._rollouts
        is_same = last and (
            last[0] == controller if isinstance(controller, str) else last[0] is controller
        )
        if not (last and is_same and last[1].is_current):
            last = self._rollouts = (
                controller,
                Rollouts(self._scenario, controller, self._dispatcher),
            )
        return last[1]

    def _streams(self, seed: int | None, present: Present, count: int) -> list[np.random.Generator]:
        """Without a seed each call gets new futures, and the same ones in every run."""
        if seed is not None:
            return [stream(check_seed(seed), FUTURE_STREAM, each) for each in range(count)]
        calls, last_s = self._unseeded
        self._unseeded = calls, _ = (calls + 1 if last_s == present.now_s else 0), present.now_s
        moment = round(present.now_s * 1e6)
        return [stream(moment, FUTURE_STREAM, each, calls) for each in range(count)]


def _duration_s(value: Any) -> float:
    if not isinstance(value, Real) or not float(value) >= 1e-3:
        raise OpenhailError(f"duration_s is {value!r}, but it should be at least 0.001 seconds.")
    return float(value)


def _worth(episode: Episode, end_value: EndValue) -> float:
    if end_value is None or not episode.running:
        return 0.0
    if callable(end_value):
        return float(end_value(episode.observation()))
    return end_value * float(episode.block["V.Q"].sum())
