"""The errors that users can cause. Each has a stable code, which the wire carries."""

import importlib
from types import ModuleType

from gymnasium.error import ResetNeeded


class OpenhailError(ValueError):
    """Something the caller can put right; the message says what and how."""

    code = "invalid_request"


class ScenarioError(OpenhailError):
    """A scenario, or a choice of controller or seed, cannot be used."""

    code = "bad_scenario"


class DataError(OpenhailError):
    """A file or folder cannot be used."""

    code = "bad_data"


class MalformedActionError(OpenhailError):
    """An action has the wrong shape, type or range. The episode is unchanged."""

    code = "malformed_action"


class InfeasibleActionError(OpenhailError):
    """Strict mode refused an order. The episode is unchanged."""

    code = "infeasible_action"


class ResetNeededError(OpenhailError, ResetNeeded):
    """No episode is under way."""

    code = "reset_needed"


class SnapshotError(OpenhailError):
    """A snapshot is damaged or belongs to another scenario. The episode is unchanged."""

    code = "bad_snapshot"


class MissingExtraError(ImportError):
    """A feature needs an optional library."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a library that belongs to an extra, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name}, which comes with OpenHail's '{extra}' extra. "
            f"In a clone of OpenHail, run: pip install '.[{extra}]'"
        ) from error
