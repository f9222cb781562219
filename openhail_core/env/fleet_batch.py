"""Steps many fleet envs of one scenario in one compiled call, on several threads."""

import datetime
import functools
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from openhail_core.engine.model.orders import FEASIBLE
from openhail_core.env.crew import Crew, Errand
from openhail_core.env.kernels.stepping import OUTCOME, Steps, step_member
from openhail_core.env.members import Part, read_by_a_step
from openhail_core.env.single import OpenhailEnv
from openhail_core.env.starts import Starts
from openhail_core.schema import batching, codes
from openhail_core.schema.batching import Actions
from openhail_core.schema.observation_layout import Observation

# Of a member that is stepped from Python. Threads would spend a shorter one waiting for the GIL.
_LONG_STEP_S = 300e-6
_NO_ACTIONS = Actions(np.empty((0, 0), np.int64), np.empty((0, 0), np.int64), np.empty(0), {})


class FleetBatch:
    """The envs may also be reset, restored or stepped one by one between its calls.

    With None for `num_threads`, as many cores work as the batch can keep busy.
    """

    def __init__(self, envs: Sequence[OpenhailEnv], num_threads: int | None = None) -> None:
        self.envs, self._given_threads = envs, num_threads
        self._crew = Crew(step_member, _plans, len(envs), num_threads)
        self.starts, self.num_threads = Starts(envs, self._crew), self._crew.num_threads
        self._episodes, self.format = [env.episode for env in envs], envs[0].episode.format
        self._states: list[Any] = [None] * len(envs)  # as the crew has them
        self._in_python: set[int] = set()  # those that grow a log, or will raise
        # A user's dispatcher may raise, and may learn into arrays that the members share.
        has_own_dispatcher = not isinstance(envs[0].dispatcher, str | None)
        self._is_serial = has_own_dispatcher or envs[0].render_mode == "human"
        self._python_step_s = 0.0

    def reset(self, seeds: Mapping[int, int], day: datetime.date | None = None) -> Steps:
        return self.step(_NO_ACTIONS, np.zeros(len(self.envs), bool), seeds, day)

    def step(
        self,
        actions: Actions,
        is_due: np.ndarray,
        seeds: Mapping[int, int],
        day: datetime.date | None = None,
    ) -> Steps:
        """Step the members that are due, and reset those in `seeds`. All others must have begun.

        If strict mode refuses an action, no member has changed.
        """
        if self.envs[0].scenario.decisions.strict:
            for member in is_due.nonzero()[0].tolist():
                self.envs[member].check_action(actions.of(member))
        observations = np.empty((len(self.envs), self.format.dtype.itemsize // 8))
        outcomes = np.zeros(len(self.envs), OUTCOME)
        steps = Steps(is_due.copy(), *actions[:3], outcomes, observations)
        for member, mean_soc in self.starts.begin(seeds, day):
            outcome, now_s = outcomes[member], self._episodes[member].now_s
            outcome["epoch"], outcome["mean_soc"] = codes.AT_RESET, mean_soc
            outcome["now_s"] = outcome["before_s"] = now_s
        self._note_new_states()
        if apart := self._needing_python(actions, is_due):
            self._step_apart({m: actions.of(m) for m in sorted(apart) if is_due[m]}, steps)
        self._crew.run(steps)

        is_faulty = outcomes["fault"] != FEASIBLE
        stepped = (steps.is_due > is_faulty).nonzero()[0]
        for member, now_s in zip(
            stepped.tolist(), outcomes["now_s"][stepped].tolist(), strict=True
        ):
            self._episodes[member].now_s = now_s
        for member in (outcomes["epoch"] == codes.AT_HORIZON).nonzero()[0].tolist():
            self._episodes[member].running = False
        for member in is_faulty.nonzero()[0].tolist():
            self.envs[member].advance(actions.of(member))  # which meets the fault again, and raises
        return steps

    def _note_new_states(self) -> None:
        for member, (episode, known) in enumerate(zip(self._episodes, self._states, strict=True)):
            if (state := episode.state) is not known or not episode.running:
                self._crew.put(member, (episode.world, state, episode.matching, episode.buffer))
                self._states[member] = state
                is_plain = episode.running and not episode.logging
                (self._in_python.discard if is_plain else self._in_python.add)(member)

    def _needing_python(self, actions: Actions, is_due: np.ndarray) -> Collection[int]:
        """Return the members that the crew cannot step, having set the others' fare factors."""
        if self._is_serial:
            return range(len(self.envs))
        apart = set(self._in_python)
        for member, action in actions.whole.items():
            episode = self._episodes[member]
            if member in apart or list(action)[3:] != ["fare_factors"] or episode.logging is False:
                apart.add(member)
            elif is_due[member]:
                episode.state.market.zones["fare_factor"] = action["fare_factors"]
        return apart

    def _step_apart(self, actions: Mapping[int, Any], steps: Steps) -> None:
        """Step members whose steps need Python, and leave the crew only their observations."""

        def step_one(member: int) -> None:
            env, started_s = self.envs[member], time.thread_time()
            outcome, before_s = steps.outcomes[member], env.episode.now_s
            _, epoch, now_s, service, reposition, *counts, soc = env.episode.act(actions[member])
            steps.outcomes[member] = (FEASIBLE, epoch, *counts, now_s, service, reposition, soc, 0)
            outcome["before_s"], steps.is_due[member] = before_s, False
            if env.render_mode == "human":
                env.render()
            self._python_step_s += (time.thread_time() - started_s - self._python_step_s) / 16

        errands = [Errand(functools.partial(step_one, member)) for member in actions]
        if not self._is_serial and self._python_step_s > _LONG_STEP_S:
            self._crew.send(errands[:0:-1], self.num_threads)
        try:
            for errand in errands:
                errand.result()
        finally:
            for errand in errands:
                errand.abandon()

    def results(self, steps: Steps, present: np.ndarray) -> tuple[Observation, dict[str, Any]]:
        """Return all members' observations, and the infos of those that are `present`."""
        observations = self.format.unpack(steps.observations.view(self.format.dtype)[:, 0])
        outcomes, chargers = steps.outcomes, observations["chargers"]
        info = {
            "epoch_type": outcomes["epoch"],
            "delta_time": outcomes["now_s"] - outcomes["before_s"],
            "reward_components": {name: outcomes[name] for name in ("service", "reposition")},
            "requests_added": outcomes["added"],
            "requests_served": outcomes["served"],
            "mean_soc": outcomes["mean_soc"],
            "charger_occupancy": chargers["occupancy"],
            "charger_queue": chargers["queue"],
            "rejected": outcomes["rejected"],
        }
        info = batching.only_of(info, present)
        if self.envs[0].extra:
            extras = [
                env.extra if own else None for env, own in zip(self.envs, present, strict=True)
            ]
            info |= batching.stack_infos([extra.read() if extra else None for extra in extras])
        return observations, info

    def __reduce__(self) -> tuple[Any, ...]:
        return FleetBatch, (self.envs, self._given_threads)

    def close(self) -> None:
        self._crew.close()


def _plans(member: Any) -> list[list[Part]]:
    return [read_by_a_step(*member[1:])]
