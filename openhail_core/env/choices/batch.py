"""Steps many choice envs from question to question, in one compiled call."""

import datetime
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from openhail_core.engine.model.orders import FEASIBLE
from openhail_core.env.choices.compiled import new_dialogues
from openhail_core.env.choices.format import (
    NO_ANSWER,
    ChoiceSettings,
    Questions,
)
from openhail_core.env.choices.kernels import batch
from openhail_core.env.choices.kernels.dialogue import BEGIN
from openhail_core.env.crew import Crew
from openhail_core.env.members import (
    Part,
    lines_apart,
    observed,
    read_by_a_search,
    read_by_a_step,
    whole,
)
from openhail_core.env.single import OpenhailEnv
from openhail_core.env.starts import Starts
from openhail_core.errors import (
    InfeasibleActionError,
    InterruptedStepError,
    MalformedActionError,
    ResetNeededError,
)
from openhail_core.scenario.replaying import on_day
from openhail_core.schema.actions import is_in_range
from openhail_core.schema.batching import stack_infos


def _plans(member: batch.Member) -> list[list[Part]]:
    """What is read on the way to A_STEP, and to A_QUESTION."""
    _, state, matching, buffer, dialogue = member
    own = whole(dialogue.progress, dialogue.features, dialogue.mask, dialogue.meanings)
    own += whole(dialogue.serve, dialogue.flags, *dialogue.ranking[:2])
    own += [(dialogue.concerned, 0, 8), (buffer.offsets, 0, 160), (buffer.changed, 0, 60)]
    of_a_vehicle = whole(state.locations, buffer.soc, dialogue.targets, dialogue.bound, state.slots)
    of_a_vehicle += observed(buffer, len(buffer.soc), type=4, target_charger=4)
    of_a_step = read_by_a_step(state, matching, buffer)
    of_a_step += read_by_a_search(state.index, len(state.fleet))
    return [own + of_a_step, own + of_a_vehicle + whole(state.tally)]


class ChoiceBatch:
    """Steps envs of one scenario from question to question. Nothing else may change them."""

    def __init__(
        self, envs: Sequence[OpenhailEnv], settings: ChoiceSettings, num_threads: int | None = 1
    ) -> None:
        """With None for `num_threads`, as many cores work as the batch can keep busy."""
        self.envs, self.settings, self._given_threads = envs, settings, num_threads
        self._dialogues, self._progress, self._features, self._masks = new_dialogues(
            envs[0], settings, len(envs)
        )
        columns = (
            self._progress[name] for name in ("kind", "about", "reward", "terminated", "masked")
        )
        self._asked = Questions(self._features, self._masks, *columns)
        self._shapes = [(part.shape, part.dtype) for part in self._asked]
        self._crew = Crew(batch.answer_member, _plans, len(envs), num_threads)
        self.starts, self.num_threads = Starts(envs, self._crew), self._crew.num_threads
        self._begun: set[int] = set()
        self._is_running, self._notes = np.zeros(len(envs), bool), np.zeros(2, bool)
        self._is_strict = envs[0].scenario.decisions.strict
        self._no_orders = lines_apart(self.num_threads, envs[0].scenario.fleet.vehicles)

    def advance(
        self, answers: np.ndarray, seeds: Mapping[int, int], day: datetime.date | None = None
    ) -> Questions:
        """Reset the members in `seeds`, and have the others take their answer, unless NO_ANSWER.

        If anything is refused, no member has changed.
        """
        if seeds or not self._are_plain(answers):
            answers = np.where(answers == NO_ANSWER, batch.SKIP, answers)
            answers[list(seeds)] = batch.SKIP
            on_day(self.envs[0].scenario, day)
            self._check(answers)
            for index, _ in self.starts.begin(seeds, day):
                self._enter(index)
                answers[index] = BEGIN
        return self._run(answers)

    def extra_info(self, answered: np.ndarray, present: np.ndarray) -> dict[str, Any]:
        """Return the envs' further keys. As with rewards, what a reset ran through counts later."""
        infos: list[Any] = [None] * len(self.envs)
        for index in present.nonzero()[0].tolist():
            if extra := self.envs[index].extra:
                infos[index] = extra.take() if answered[index] else extra.of_no_time()
        return stack_infos(infos) if any(infos) else {}

    def questions(self) -> Questions:
        return Questions(*map(np.ndarray.copy, self._asked))

    def _are_plain(self, answers: np.ndarray) -> bool:
        """Whether every member has an answer, and `_check` would have nothing to refuse."""
        # Here and below, `all` or `any` would take longer than a member's step.
        return (
            np.count_nonzero(self._is_running) == len(answers)
            and is_in_range(answers, self.settings.answers - 1)
            and not self._is_strict
        )

    def _check(self, answers: np.ndarray) -> None:
        given, highest = answers != batch.SKIP, self.settings.answers - 1
        is_right = (answers >= 0) & (answers <= highest) & self._is_running
        if np.count_nonzero(wrong := given > is_right):
            index = int(wrong.argmax())
            if not self._is_running[index]:
                raise ResetNeededError(f"Env {index} has no episode under way. Call reset() first.")
            raise MalformedActionError(
                f"actions[{index}] is {answers[index]}, but it should be from 0 to {highest}."
            )
        if self._is_strict:
            members = np.flatnonzero(given)
            for index in members[~self._masks[members, answers[members]]]:
                raise InfeasibleActionError(
                    f"actions[{index}] is {answers[index]}, which is masked. "
                    f"Choose from {np.flatnonzero(self._masks[index]).tolist()}."
                )

    def _enter(self, index: int) -> None:
        episode, dialogue = self.envs[index].episode, self._dialogues[index]
        arrays = episode.world, episode.state, episode.matching, episode.buffer
        self._crew.put(index, batch.Member(*arrays, dialogue))
        self._begun.add(index)
        self._is_running[index] = True
        self._progress[index]["owed"], self._progress[index]["mean_soc"] = 0.0, np.nan

    def _run(self, answers: np.ndarray) -> Questions:
        asked, notes = Questions(*[np.empty(*each) for each in self._shapes]), self._notes
        try:
            self._crew.run(
                batch.Answers(answers, asked, self._crew.plan_of, notes, self._no_orders)
            )
        except Exception as error:  # A user's dispatcher has raised, and left a step half done.
            self._is_running[:] = False
            if (told := self.envs[0].episode.autopilot.explain(error)) is not error:
                raise told from error
            raise
        if notes[batch.ANY_FAULT]:
            # Every answer is feasible, so only `interrupt` stops a step.
            self._is_running[:], self._progress["fault"], notes[:] = False, FEASIBLE, False
            raise InterruptedStepError("The step was interrupted. Call reset().")
        if notes[batch.ANY_ENDED]:
            ended, notes[:] = self._asked.terminated & self._is_running, False
            self._is_running &= ~ended
            for index in ended.nonzero()[0].tolist():
                self.envs[index].episode.running = False
        # The crew has shown another member's question in place of one that has not begun.
        return asked if len(self._begun) == len(self.envs) else self.questions()

    def save(self) -> list[Any]:
        """Return, as plain values, what `load` needs beyond the envs' snapshots."""
        return [self.save_member(index) for index in range(len(self.envs))]

    def save_member(self, index: int) -> dict[str, Any] | None:
        if index not in self._begun:
            return None
        progress, answers = self._progress[index], self._dialogues[index].answers
        kept = {key: progress[key].item() for key in ("owed", "reward", "masked", "terminated")}
        return kept | {"answers": answers[: progress["answered"]].tolist()}

    def load(self, saved: Sequence[Any]) -> None:
        """Ask the envs, which have been restored, the same questions again."""
        begun = {index: dict(each) for index, each in enumerate(saved) if each}
        given = {index: [BEGIN, *each.pop("answers")] for index, each in begun.items()}
        for index in begun:
            self._enter(index)
        for turn in range(max(map(len, given.values()), default=0)):
            answers = np.full(len(self.envs), batch.SKIP)
            for index, own in given.items():
                answers[index] = own[turn] if turn < len(own) else batch.SKIP
            self._run(answers)
        for index, each in begun.items():
            for key, value in each.items():
                self._progress[index][key] = value
        self._is_running &= ~self._progress["terminated"]

    def __getstate__(self) -> tuple[Any, ...]:
        return self.envs, self.settings, self._given_threads, self.save()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        ChoiceBatch.__init__(self, *state[:3])
        self.load(state[3])

    def close(self) -> None:
        self._crew.close()
