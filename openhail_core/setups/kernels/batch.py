"""Takes one answer for each of many envs, and runs each on to its next question."""

from typing import NamedTuple

import numpy as np

from openhail_core.compiling import entry, inlined
from openhail_core.engine import step
from openhail_core.engine.model.orders import FEASIBLE
from openhail_core.engine.state.buffer import ObservationBuffer
from openhail_core.engine.state.derived import State
from openhail_core.engine.support.matching import Matching
from openhail_core.engine.support.pointers import bytes_of, load, store
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.world import World
from openhail_core.schema import codes
from openhail_core.setups.kernels.dialogue import BEGIN, NO_QUESTION, Dialogue
from openhail_core.setups.kernels.intrinsics import claim, prefetch_lines
from openhail_core.setups.kernels.questions import next_question

# In place of an answer: leave this member as it is.
SKIP = -2


class Member(NamedTuple):
    state: State
    matching: Matching
    buffer: ObservationBuffer
    dialogue: Dialogue


@entry
def enter(table: np.ndarray, index: int, member: Member) -> int:
    """Store a member in the table, if there is such a row. Returns the bytes that a row needs."""
    if index < len(table):
        store(table[index], member)
    return bytes_of(member)


@entry
def advance(
    world: World,
    example: Member,
    table: np.ndarray,
    lines: np.ndarray,
    answers: np.ndarray,
    shares: np.ndarray,
    no_orders: np.ndarray,
    thread: int,
) -> None:
    """Do this thread's share of the members, and then help with what is left of the others'.

    A row of `shares` begins with the next member of one share, and the first beyond it. A row of
    `lines` is as `prefetch_lines` takes it. `no_orders` has N zeros for each thread.
    """
    for turn in range(len(shares)):
        share = shares[(thread + turn) % len(shares)]
        index = claim(share)
        while index < share[1]:
            if answers[index] != SKIP:
                prefetch_lines(lines, min(index + 1, len(answers) - 1))
                _advance_member(
                    world, load(table[index], example), answers[index], no_orders[thread]
                )
            index = claim(share)


@inlined
def _advance_member(world: World, member: Member, given: int, orders: np.ndarray) -> None:
    state, matching, buffer, dialogue = member
    progress, answer = dialogue.progress[0], given
    progress["masked"] = given != BEGIN and not dialogue.mask[given]
    if progress["masked"]:
        answer = progress["default"]
    while state.tally[0]["epoch_type"] != codes.AT_HORIZON:
        if next_question(world, state, buffer, dialogue, answer):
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
