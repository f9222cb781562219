"""The errors that users of the rail environment can cause."""

from pydantic import ValidationError

from openhail_core.errors import OpenhailError


class MalformedPlanError(OpenhailError):
    """A plan cannot be read. The message names the entry."""

    code = "malformed_plan"


class UnknownTaskError(OpenhailError):
    """No task answers to this id, split, index or seed."""

    code = "unknown_task"


class EntrantError(OpenhailError):
    """An entrant to the leaderboard cannot be run."""

    code = "bad_entrant"


def first_problem(error: ValidationError) -> str:
    """Say where and what the first problem of a failed validation is."""
    problem = error.errors()[0]
    place = ".".join(str(part) for part in problem["loc"])
    return f"{place}: {problem['msg']}" if place else problem["msg"]
