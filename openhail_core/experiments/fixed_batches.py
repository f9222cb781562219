"""Keeps a controller to a scenario's own batches."""

from collections.abc import Mapping
from typing import Any

import gymnasium

_NO_TIME = -1.0


class FixedBatches(gymnasium.ActionWrapper[Any, Any, Any]):
    """Grants no epoch that an action asks for, since that would shorten the batches."""

    def action(self, action: Any) -> Any:
        if isinstance(action, Mapping):
            return {**action, "epoch": _NO_TIME}
        if isinstance(action, tuple | list) and len(action) >= 3:
            return *action[:2], _NO_TIME, *action[3:]
        return action  # The env says what is wrong with it.
