"""Readies a controller for an episode, without telling a user's controller the episode's seed."""

import hashlib
from typing import Any

from openhail_core.controllers.registry import BUILT_IN, Controller, make_controller
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.seeding import check_seed


def is_built_in(controller: Any) -> bool:
    """Whether a name, a class or an instance is a built-in controller. A subclass is not."""
    if isinstance(controller, str):
        return controller in BUILT_IN or controller in BUILT_IN.values()
    kind = controller if isinstance(controller, type) else type(controller)
    return f"{kind.__module__}:{kind.__qualname__}" in BUILT_IN.values()


def seed_for(controller: Any, episode_seed: int) -> int:
    """Return the seed that a controller gets where none is given.

    With the episode's own seed, a controller that samples futures would sample the true one. The
    built-in controllers do not, and keep it. Others get a hash of it, which every library takes.
    """
    episode_seed = check_seed(episode_seed)
    if is_built_in(controller):
        return episode_seed
    digest = hashlib.sha256(f"controller {episode_seed:x}".encode()).digest()
    # From 2**30 up to 2**31, so that it is no seed that people give to other episodes either.
    derived = 2**30 + int.from_bytes(digest[:4]) % 2**30
    return derived ^ (derived == episode_seed)


def prepare_controller(
    controller: str | Controller, scenario: Scenario, seed: int, controller_seed: int | None = None
) -> Controller:
    """Make the controller, if it is a name or a factory, and reset it for the episode of `seed`."""

    def own_seed(taker: Any) -> int:
        return seed_for(taker, seed) if controller_seed is None else check_seed(controller_seed)

    made = make_controller(controller, scenario, own_seed(controller))
    if hasattr(made, "reset"):
        made.reset(own_seed(made))
    return made
