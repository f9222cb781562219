"""A session whose members are choice envs, which one call steps together."""

from typing import Any

import numpy as np

from openhail_core.env.choices.batch import ChoiceBatch
from openhail_core.env.choices.format import NO_ANSWER, choice_settings
from openhail_core.errors import MalformedActionError, OpenhailError
from openhail_core.wire.infos import pack_infos
from openhail_server.fleet.actions import codes_of
from openhail_server.fleet.members import Change, Member, Outcome, apply_changes, member_of
from openhail_server.fleet.whole_batch import read_resets


def new_choices(members: list[Member], options: dict[str, Any]) -> ChoiceBatch:
    settings = choice_settings(**options, dispatcher=members[0].dispatcher)
    return ChoiceBatch([member.env for member in members], settings)


def apply_to_choices(
    choices: ChoiceBatch, members: list[Member], changes: list[Change]
) -> list[Outcome]:
    """Apply a `choose` call, or restores. The questions can then be read from `choices`."""
    if changes[0]["op"] == "choose":
        return [_choose(choices, members, changes[0])]
    saved: list[Any] = [None] * len(members)
    (slots, vehicles, _), most = members[0].env.scenario.sizes, choices.settings.answers - 1
    for change in changes:
        member_of(members, change)
        answers = change.get("dialogue", {}).get("answers")
        if answers is None or len(answers) > slots + vehicles or max(answers, default=0) > most:
            raise OpenhailError(
                "A session opened with choice takes choose, and restores with the dialogue that "
                "came with their snapshot."
            )
        saved[change.get("member", 0)] = change["dialogue"]
    if any(member.episodes for member in members):
        raise OpenhailError("A session opened with choice can be restored only before it begins.")
    outcomes = apply_changes(members, changes, is_heavy=False)
    choices.load(saved)
    return outcomes


def _choose(choices: ChoiceBatch, members: list[Member], change: Change) -> Outcome:
    answers = codes_of("answers", change["answers"])
    if answers.dtype != np.int64 or len(answers) != len(members) or answers.min() < NO_ANSWER:
        raise MalformedActionError(
            f"answers should be {len(members)} whole numbers: each member's answer, or -1."
        )
    seeds, day = read_resets(members, change)
    answered = answers != NO_ANSWER
    present = answered.copy()
    answered[list(seeds)], present[list(seeds)] = False, True
    with members[0].interruptible():
        questions = choices.advance(answers, seeds, day)
    for index in seeds:
        members[index].episodes += 1
    infos = choices.extra_info(answered, present) if members[0].env.extra_info else {}
    return {"reward": float(questions.rewards.sum()), "infos": pack_infos(infos)}
