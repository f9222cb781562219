"""A session whose members are choice envs, which one call steps together."""

from typing import Any

import numpy as np

from openhail_core.env.choices.batch import ChoiceBatch
from openhail_core.env.choices.format import NO_ANSWER, choice_settings
from openhail_core.errors import MalformedActionError, OpenhailError
from openhail_core.scenario.replaying import parse_day
from openhail_server.fleet.actions import codes_of
from openhail_server.fleet.members import Change, Member, Outcome, apply_changes, member_of


def new_choices(members: list[Member], options: dict[str, Any]) -> ChoiceBatch:
    settings = choice_settings(**options, dispatcher=members[0].env.dispatcher)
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
    answers, resets = codes_of("answers", change["answers"]), change.get("resets", ())
    if answers.dtype != np.int64 or len(answers) != len(members) or answers.min() < NO_ANSWER:
        raise MalformedActionError(
            f"answers should be {len(members)} whole numbers: each member's answer, or -1."
        )
    days = {reset.get("replay_day") for reset in resets}
    if len(days) > 1 or any(reset.get("seed") is None for reset in resets):
        raise OpenhailError("Each of resets needs a seed, and all need the same replay_day.")
    day = parse_day(text) if (text := next(iter(days), None)) is not None else None
    begun = [member_of(members, reset) for reset in resets]
    seeds = {reset.get("member", 0): int(reset["seed"]) for reset in resets}
    questions = choices.advance(answers, seeds, day)
    for member in begun:
        member.episodes += 1
    return {"reward": float(questions.rewards.sum()), "terminated": False}
