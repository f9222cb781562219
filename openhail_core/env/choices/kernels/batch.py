"""The job of a batch of choice envs: take a member's answer, and run on to its next question."""

from typing import Any, NamedTuple

import numpy as np

from openhail_core.compiling import entry, inlined
from openhail_core.engine import step
from openhail_core.engine.model.orders import FEASIBLE
from openhail_core.engine.state.buffer import ObservationBuffer
from openhail_core.engine.state.derived import State
from openhail_core.engine.support.matching import Matching
from openhail_core.engine.support.pointers import load_at
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.world import World
from openhail_core.env.choices.kernels.dialogue import BEGIN, NO_QUESTION, REQUEST, Dialogue
from openhail_core.env.choices.kernels.questions import ask_next
from openhail_core.schema import codes

# In place of an answer: leave this member as it is.
SKIP = -2
# What a member's next answer is likely to lead to, and so which of its memory is fetched ahead.
A_STEP, A_QUESTION = range(2)
ANY_ENDED, ANY_FAULT = range(2)


class Member(NamedTuple):
    world: World
    state: State
    matching: Matching
    buffer: ObservationBuffer
    dialogue: Dialogue


class Answers(NamedTuple):
    given: np.ndarray
    asked: Any  # Questions, to be filled
    plan_of: np.ndarray
    notes: np.ndarray  # flags: ANY_ENDED and ANY_FAULT
    no_orders: np.ndarray  # at least N zeros for each thread


@entry
def answer_member(kind: Any, address: int, answers: Answers, index: int, thread: int) -> None:
    member, asked = load_at(address, kind), answers.asked
    dialogue, progress = member.dialogue, member.dialogue.progress[0]
    if answers.given[index] != SKIP:
        orders = answers.no_orders[thread][: len(dialogue.reposition)]
        _advance_member(member, answers.given[index], orders)
        follows = progress["asks_after_ride"] and not progress["has_stops"]
        asks_on = progress["next_concerned"] + 1 < progress["concerned"]
        is_question = follows if progress["kind"] == REQUEST else asks_on
        answers.plan_of[index] = A_QUESTION if is_question else A_STEP
        if progress["terminated"] or progress["fault"] != FEASIBLE:
            answers.notes[ANY_ENDED if progress["fault"] == FEASIBLE else ANY_FAULT] = True
    features, mask = asked.features[index], asked.masks[index]
    for position in range(np.uint64(len(features))):
        features[position] = dialogue.features[position]
    for position in range(len(mask)):
        mask[position] = dialogue.mask[position]
    asked.kinds[index], asked.about[index] = progress["kind"], progress["about"]
    asked.rewards[index], asked.masked[index] = progress["reward"], progress["masked"]
    asked.terminated[index] = progress["terminated"]


@inlined
def _advance_member(member: Member, given: int, orders: np.ndarray) -> None:
    world, state, matching, buffer, dialogue = member
    progress, answer = dialogue.progress[0], given
    progress["masked"] = given != BEGIN and not dialogue.mask[given]
    if progress["masked"]:
        answer = progress["default"]
    while state.tally[0]["epoch_type"] != codes.AT_HORIZON:
        if ask_next(world, state, buffer, dialogue, answer):
            break
        # A step reads every vehicle's order, and the thread's own array is in the cache.
        concerned = dialogue.concerned[: progress["concerned"]]
        for vehicle in concerned:
            orders[vehicle] = dialogue.reposition[vehicle]
        mode = as_int(step.STEP)
        outcome = step.step(world, state, matching, buffer, dialogue.serve, orders, -1.0, mode)
        for vehicle in concerned:
            orders[vehicle] = codes.CARRY_ON
        if outcome[0] != FEASIBLE:
            progress["fault"] = outcome[0]
            return
        progress["owed"] += outcome[3] + outcome[4]
        progress["mean_soc"] = outcome[8]
        answer = as_int(BEGIN)
    else:
        _ask_nothing(dialogue)
    # What was earned before the first question is paid for the first answer.
    progress["reward"] = 0.0 if given == BEGIN else progress["owed"]
    progress["owed"] -= progress["reward"]
    progress["terminated"] = given != BEGIN and progress["kind"] == NO_QUESTION


@inlined
def _ask_nothing(dialogue: Dialogue) -> None:
    progress = dialogue.progress[0]
    progress["kind"], progress["about"], progress["answered"] = NO_QUESTION, codes.NONE, 0
    for position in range(len(dialogue.features)):
        dialogue.features[position] = 0.0
    for answer in range(len(dialogue.mask)):
        dialogue.mask[answer] = answer == 0
