"""Finds a controller by name: a built-in one, or a user's `module:attribute`."""

import difflib
import inspect
import pkgutil
from collections.abc import Callable
from typing import Any

from openhail_core.controllers.running import RunningFutures
from openhail_core.errors import ScenarioError
from openhail_core.scenario.loading import ScenarioSource, load_scenario

Controller = Callable[[Any], Any]

BUILT_IN = {
    "nearest": "openhail_core.controllers.rules:NearestController",
    "random": "openhail_core.controllers.rules:RandomController",
    "insertion": "openhail_core.controllers.insertion:InsertionController",
    "surge": "openhail_core.controllers.surge:SurgeController",
    "planner": "openhail_core.controllers.planning.planner:PlannerController",
    "mpc": "openhail_core.controllers.mpc.controller:MpcController",
    "adp": "openhail_core.controllers.adp.controller:AdpController",
    "ppo": "openhail_core.controllers.planning.ppo:PpoController",
}


def make_controller(
    name: str | Controller, scenario: ScenarioSource, seed: int = 0, **options: Any
) -> Controller:
    """Return a controller: any callable from an observation to an action.

    `name` is a built-in controller, a `module:attribute` to import, or a callable. A class, or a
    function whose first parameter is called `scenario`, is called to make the controller, with
    `scenario`, `seed` and `futures` if it takes them, and with `options`.
    """
    found: Any = resolve_controller(name) if isinstance(name, str) else name
    if not callable(found):
        raise ScenarioError(
            f"controller is {name!r}, which cannot be called. Give a built-in controller's name, "
            "or a function from an observation to an action."
        )
    parameters = inspect.signature(found).parameters
    if not inspect.isclass(found) and list(parameters)[:1] != ["scenario"]:
        if options:
            raise ScenarioError(f"The controller {name!r} takes no options; remove {[*options]}.")
        return found
    offered = {"scenario": load_scenario(scenario), "seed": seed, "futures": RunningFutures()}
    arguments = {key: value for key, value in offered.items() if key in parameters} | options
    try:
        inspect.signature(found).bind(**arguments)
    except TypeError as error:
        known = [key for key in parameters if key not in offered]
        raise ScenarioError(
            f"The controller {name!r} cannot be made: {error}. Its options are {known}."
        ) from None
    return found(**arguments)


def resolve_controller(name: str) -> Any:
    if name not in BUILT_IN and ":" not in name:
        close = difflib.get_close_matches(name.lower(), BUILT_IN, n=1)
        raise ScenarioError(
            f"controller is {name!r}, which is not built in. "
            + (f"Did you mean {close[0]}? " if close else "")
            + f"Choose from {', '.join(BUILT_IN)}, or give your own as module:attribute."
        )
    try:
        return pkgutil.resolve_name(BUILT_IN.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise ScenarioError(
            f"controller is {name!r}, which cannot be imported: {error}. Check the name, and "
            "that the module is in this folder or on PYTHONPATH."
        ) from error
