"""The Python side of the choice kernels: for one env, and for a batch."""

import datetime
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from openhail_core.compiling import direct
from openhail_core.engine.model.orders import FEASIBLE
from openhail_core.engine.support.flag_scan import new_flags
from openhail_core.engine.support.matching import CANDIDATE, new_matching
from openhail_core.env.single import OpenhailEnv
from openhail_core.errors import (
    InfeasibleActionError,
    InterruptedStepError,
    MalformedActionError,
    ResetNeededError,
)
from openhail_core.scenario.replaying import on_day
from openhail_core.scenario.travel_estimates import km_per_line_km
from openhail_core.schema.actions import Action, is_in_range
from openhail_core.schema.codes import NONE
from openhail_core.schema.observation_layout import Observation
from openhail_core.setups.choice_format import (
    NO_ANSWER,
    QUESTIONS,
    ChoiceSettings,
    Question,
    Questions,
    half_width_km,
)
from openhail_core.setups.kernels import batch, intrinsics
from openhail_core.setups.kernels.dialogue import BEGIN, NO_QUESTION, PROGRESS, Dialogue
from openhail_core.setups.kernels.intrinsics import LINE_WORDS
from openhail_core.setups.kernels.questions import next_question

# Of one array. A step reads only a few rows of a longer one, so fetching it all does not pay.
_MOST_PREFETCHED_BYTES = 3_500


def _new_dialogues(
    env: OpenhailEnv, settings: ChoiceSettings, count: int
) -> tuple[list[Dialogue], np.ndarray, np.ndarray, np.ndarray]:
    """Returns the dialogues, and the progress, features and masks of which they hold a row each."""
    scenario, progress = env.scenario, np.zeros(count, PROGRESS)
    layout, (slots, vehicles, locations) = scenario.layout, scenario.sizes
    progress["k"], progress["low_soc"], progress["kind"] = settings.k, settings.low_soc, NO_QUESTION
    progress["half_km"], progress["km_per_line_km"] = half_width_km(layout), km_per_line_km(layout)
    is_observed = "speed_kmh" in env.episode.format.paths
    progress["speed_kmh"] = np.nan if is_observed else layout.speed_kmh["value"][0]
    progress["mean_soc"] = np.nan
    progress["by_dispatcher"], progress["has_stops"] = bool(env.dispatcher), scenario.has_stops
    for kind in settings.asks:
        progress[f"asks_{kind}"] = True
    features = np.zeros((count, settings.features), np.float32)
    masks, ranked = np.zeros((count, settings.answers), bool), (2, settings.k + slots)
    dialogues = [
        Dialogue(
            progress=progress[index : index + 1],
            features=features[index],
            mask=masks[index],
            meanings=np.zeros(settings.answers, np.int64),
            answers=np.zeros(slots + vehicles, np.int32),
            serve=np.full(slots, vehicles, np.int64),
            reposition=np.zeros(vehicles, np.int64),
            concerned=np.zeros(vehicles, np.int32),
            targets=np.full(vehicles, NONE, np.int32),
            bound=np.zeros(locations + 1, np.int64),
            flags=new_flags(vehicles),
            ranking=new_matching(2, 1)._replace(candidates=np.empty(ranked, CANDIDATE)),
        )
        for index in range(count)
    ]
    return dialogues, progress, features, masks


def _always_read(member: batch.Member) -> list[np.ndarray]:
    state, matching, buffer, dialogue = member
    return [
        *(state.tally, state.control, state.locations, state.links, state.lists, *state.heap),
        *(state.stale_s, state.flags, state.slots, state.serve, matching.interrupted),
        *(buffer.offsets, buffer.soc, buffer.changed[:1], *dialogue.ranking[:2]),
        *(dialogue.progress, dialogue.features, dialogue.mask, dialogue.meanings, dialogue.flags),
        *(dialogue.serve, dialogue.targets, dialogue.bound, dialogue.concerned[:1]),
    ]


def _lines_of(arrays: Sequence[np.ndarray], row: np.ndarray) -> list[int]:
    """What `prefetch_lines` takes in `row`."""
    start = row.ctypes.data
    pairs: list[int] = []
    for array in arrays:
        lines = array.nbytes // (8 * LINE_WORDS) + 1
        pairs += (array.ctypes.data - start) // 8, lines * (array.nbytes < _MOST_PREFETCHED_BYTES)
    return pairs


class CompiledDialogue:
    """Asks the questions of one local env's epoch, from the engine's own state."""

    def __init__(self, env: OpenhailEnv, settings: ChoiceSettings) -> None:
        self._episode, self._dialogue = env.episode, _new_dialogues(env, settings, 1)[0][0]
        self._asked = self._dialogue.progress[["kind", "about", "default"]]

    @property
    def action(self) -> Action:
        """The epoch's, once no question is left. It holds until the next `begin`."""
        return self._dialogue.serve, self._dialogue.reposition, -1.0

    def begin(self, observation: Observation) -> Question | None:
        return self.answer(BEGIN)

    def answer(self, answer: int) -> Question | None:
        episode, dialogue = self._episode, self._dialogue
        arguments = episode.world, episode.state, episode.buffer, dialogue, answer
        if not direct(next_question, *arguments, kind=episode.records.kind)(*arguments):
            return None
        kind, about, default = self._asked.item()
        features, mask = dialogue.features.copy(), dialogue.mask.copy()
        return Question(QUESTIONS[kind], about, features, mask, default, dialogue.meanings)


class ChoiceBatch:
    """Steps envs of one scenario from question to question. Nothing else may change them."""

    def __init__(
        self, envs: Sequence[OpenhailEnv], settings: ChoiceSettings, num_threads: int = 1
    ) -> None:
        self.envs, self.settings, self.num_threads = envs, settings, min(num_threads, len(envs))
        self._dialogues, self._progress, self._features, self._masks = _new_dialogues(
            envs[0], settings, len(envs)
        )
        columns = (
            self._progress[name] for name in ("kind", "about", "reward", "terminated", "masked")
        )
        self._asked = Questions(self._features, self._masks, *columns)
        self._members: dict[int, batch.Member] = {}  # which keeps the table's arrays alive
        self._table: Any = None
        self._is_running = np.zeros(len(envs), bool)
        # Counters that threads change lie in cache lines of their own.
        edges = np.linspace(0, len(envs), self.num_threads + 1).astype(np.int64)
        self._shares = np.zeros((self.num_threads, LINE_WORDS), np.int64)
        self._shares[:, 0], self._shares[:, 1] = edges[:-1], edges[1:]
        self._no_orders = np.zeros((self.num_threads, envs[0].scenario.fleet.vehicles), np.int64)
        self._pool = ThreadPoolExecutor(self.num_threads, "openhail-choice")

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
        for index, seed in seeds.items():
            self.envs[index].reset(seed=seed, options={"replay_day": day})
            self._enter(index)
            answers[index] = BEGIN
        self._run(answers)
        return self.questions()

    def questions(self) -> Questions:
        return Questions(*map(np.ndarray.copy, self._asked))

    def _are_plain(self, answers: np.ndarray) -> bool:
        """Whether every member has an answer, and `_check` would have nothing to refuse."""
        # Here and below, `all` or `any` would take longer than a member's step.
        return (
            np.count_nonzero(self._is_running) == len(answers)
            and is_in_range(answers, self.settings.answers - 1)
            and not self.envs[0].scenario.decisions.strict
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
        if self.envs[0].scenario.decisions.strict:
            members = np.flatnonzero(given)
            for index in members[~self._masks[members, answers[members]]]:
                raise InfeasibleActionError(
                    f"actions[{index}] is {answers[index]}, which is masked. "
                    f"Choose from {np.flatnonzero(self._masks[index]).tolist()}."
                )

    def _enter(self, index: int) -> None:
        episode = self.envs[index].episode
        member = batch.Member(
            episode.state, episode.matching, episode.buffer, self._dialogues[index]
        )
        if self._table is None:
            empty, kind = intrinsics.new_table(0, 0), episode.records.kind
            self._store = direct(batch.enter, empty, index, member, kind=kind)
            self._table = intrinsics.new_table(len(self.envs), self._store(empty, index, member))
            self._lines = np.zeros((len(self.envs), 2 + 2 * len(_always_read(member))), np.int64)
            tables, no_answers = (self._table, self._lines), np.empty(0, np.int64)
            arguments = episode.world, member, *tables, no_answers, self._shares, self._no_orders, 0
            self._advance, self._example = direct(batch.advance, *arguments, kind=kind), member
        self._store(self._table, index, member)
        if isinstance(self._table, np.ndarray):
            arrays = self._table[index], *_always_read(member)
            self._lines[index] = _lines_of(arrays, self._lines[index])
        self._members[index], self._is_running[index] = member, True
        self._progress[index]["owed"], self._progress[index]["mean_soc"] = 0.0, np.nan

    def _run(self, answers: np.ndarray) -> None:
        if self._table is None:
            return
        world, progress = self.envs[0].episode.world, self._progress
        tables, shares = (self._table, self._lines), self._shares.copy()
        arguments = world, self._example, *tables, answers, shares, self._no_orders
        others = [
            self._pool.submit(self._advance, *arguments, thread)
            for thread in range(1, self.num_threads)
        ]
        try:
            self._advance(*arguments, 0)
        finally:
            for other in others:
                other.result()
        if np.count_nonzero(progress["fault"]):
            # Every answer is feasible, so only `interrupt` stops a step.
            self._is_running[:], progress["fault"] = False, FEASIBLE
            raise InterruptedStepError("The step was interrupted. Call reset().")
        if np.count_nonzero(self._asked.terminated):
            ended = self._asked.terminated & self._is_running
            self._is_running &= ~ended
            for index in np.flatnonzero(ended).tolist():
                self.envs[index].episode.running = False

    def save(self) -> list[Any]:
        """Return, as plain values, what `load` needs beyond the envs' snapshots."""
        return [self.save_member(index) for index in range(len(self.envs))]

    def save_member(self, index: int) -> dict[str, Any] | None:
        if index not in self._members:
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
        return self.envs, self.settings, self.num_threads, self.save()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        ChoiceBatch.__init__(self, *state[:3])
        self.load(state[3])

    def close(self) -> None:
        self._pool.shutdown()
