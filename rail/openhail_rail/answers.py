"""Finding the plan in what a model wrote."""

import json
import re
from typing import Any

from openhail_rail.errors import MalformedPlanError
from openhail_rail.plan import MAX_PLAN_CHARACTERS

_LIST_START = re.compile(r"\[\s*[{\]]")
_FENCED = re.compile(r"```(.*?)(?:```|\Z)", re.DOTALL)
_MOST_LISTS = 200


def find_plan(reply: str) -> list[Any]:
    """Return the reply's last list of entries, looking in fenced blocks first.

    What a reasoning model writes between `<think>` tags is a draft, and never counts.
    """
    answer = reply.rpartition("</think>")[2].partition("<think>")[0][-MAX_PLAN_CHARACTERS:]
    fenced = [block for block in _FENCED.findall(answer) if _LIST_START.search(block)]
    text = fenced[-1] if fenced else answer
    plan: list[Any] | None = None
    problem, position = 'No plan was found. Write a JSON list, as in [{"train": ...}].', 0
    for _ in range(_MOST_LISTS):
        if not (start := _LIST_START.search(text, position)):
            if plan is not None:
                return plan
            break
        try:
            found, end = json.JSONDecoder().raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            plan, problem, position = None, f"The plan is not valid JSON: {error}.", start.end()
            continue
        # A later [] is prose, or a part of a broken plan, more often than a change of mind.
        if found or position == 0:
            plan = found
        position = end
    raise MalformedPlanError(problem)
