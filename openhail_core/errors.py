"""The errors that users can cause. Each has a stable code, which the wire carries."""

import importlib
import importlib.util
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


class ScoringError(OpenhailError):
    """A function given to `Scored` cannot be compiled, raised an error, or gave no number."""


class InterruptedStepError(ResetNeededError):
    """Another thread stopped the step. The episode is gone."""


class LostUnseenWarning(UserWarning):
    """The scenario's settings lost requests before any decision could be taken on them."""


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


def require_full_install(what: str, *libraries: str) -> None:
    """Say how to get libraries that `openhail` brings and `openhail-client` does not."""
    if missing := [name for name in libraries if importlib.util.find_spec(name) is None]:
        raise MissingExtraError(
            f"{what} needs {', '.join(missing)}, which the light client, openhail-client, does not "
            "install. In a clone of OpenHail, run: pip uninstall openhail-client && pip install ."
            "\nWithout it, a remote env works, and has assignment_mask() and reposition_mask()."
        )


def require_engine() -> None:
    require_full_install("The engine", "numba", "platformdirs", "scipy", "xxhash")
