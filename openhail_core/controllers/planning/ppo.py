"""`ppo`: a trained network gives the orders, and the shared rule assigns. It needs no PyTorch."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from openhail_core.controllers.planning.base import (
    Outlook,
    PlanningController,
    new_policy,
)
from openhail_core.controllers.planning.checkpoint import find_checkpoint, read_checkpoint
from openhail_core.controllers.planning.kernels.state import NETWORK
from openhail_core.errors import ScenarioError
from openhail_core.scenario.settings import Scenario

# The features depend on these, so changing them needs a new checkpoint version.
OUTLOOK = Outlook(
    review_s=900.0, recount_s=0.0, window_s=1200.0, patience_s=2400.0, drain_s=1800.0, ride_s=1800.0
)
LAYER_NAMES = NETWORK.names or ()


class NetworkController(PlanningController):
    def __init__(
        self, scenario: Scenario, weights: Mapping[str, np.ndarray], kerbside: bool | None
    ) -> None:
        network = np.zeros(1, NETWORK)
        for name in LAYER_NAMES:
            network[name] = weights[name]
        settings = dataclasses.asdict(OUTLOOK) | {"learned": True}
        super().__init__(scenario, settings, new_policy(network), kerbside)


class PpoController(NetworkController):
    """Runs the best policy of `checkpoint`: a path, or the name of a shipped one.

    `kerbside` is as for the planner.
    """

    def __init__(
        self, scenario: Scenario, checkpoint: str | Path | None = None, kerbside: bool | None = None
    ) -> None:
        if not isinstance(checkpoint, str | os.PathLike | None):
            raise ScenarioError(f"checkpoint is {checkpoint!r}, but it should be a file's path.")
        saved = read_checkpoint(find_checkpoint(checkpoint))
        weights = {name: saved.array(f"best.{name}", NETWORK[name].shape) for name in LAYER_NAMES}
        super().__init__(scenario, weights, kerbside)
