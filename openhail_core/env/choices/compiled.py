"""Asks a local env's questions from the engine's own state."""

import numpy as np

from openhail_core.compiling import direct
from openhail_core.engine.support.flag_scan import new_flags
from openhail_core.engine.support.matching import CANDIDATE, new_matching
from openhail_core.env.choices.format import (
    QUESTIONS,
    ChoiceSettings,
    Question,
    half_width_km,
)
from openhail_core.env.choices.kernels.dialogue import BEGIN, NO_QUESTION, PROGRESS, Dialogue
from openhail_core.env.choices.kernels.questions import next_question
from openhail_core.env.single import OpenhailEnv
from openhail_core.schema.actions import Action
from openhail_core.schema.codes import NONE
from openhail_core.schema.observation_layout import Observation


def new_dialogues(
    env: OpenhailEnv, settings: ChoiceSettings, count: int
) -> tuple[list[Dialogue], np.ndarray, np.ndarray, np.ndarray]:
    """Returns the dialogues, and the progress, features and masks of which they hold a row each."""
    scenario, progress = env.scenario, np.zeros(count, PROGRESS)
    layout, (slots, vehicles, locations) = scenario.layout, scenario.sizes
    progress["k"], progress["low_soc"], progress["kind"] = settings.k, settings.low_soc, NO_QUESTION
    progress["half_km"], progress["mean_soc"] = half_width_km(layout), np.nan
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


class CompiledDialogue:
    """Asks the questions of one local env's epoch, from the engine's own state."""

    def __init__(self, env: OpenhailEnv, settings: ChoiceSettings) -> None:
        self._episode, self._dialogue = env.episode, new_dialogues(env, settings, 1)[0][0]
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
