"""A state that is rebuilt from observations, with all that candidates depend on."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from openhail_core.candidates.kernels import rebuilding
from openhail_core.compiling import direct
from openhail_core.engine import step
from openhail_core.engine.autopilot import Autopilot
from openhail_core.engine.observed_state import ObservedState
from openhail_core.engine.state.buffer import new_buffer
from openhail_core.engine.state.derived import State
from openhail_core.engine.support.matching import Matching
from openhail_core.engine.world import World
from openhail_core.errors import OpenhailError
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.codes import NONE
from openhail_core.schema.observation_layout import ObservationFormat

_FURTHER_PATHS = ("epoch_type", "V.t_dest", "V.activity")
_NO_RULE = Autopilot()


class RebuiltState(ObservedState):
    """Also for scenarios without stops. For one thread."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        block, state, shown = self._block, self._state, ObservationFormat(scenario).paths
        self._paths += [path for path in _FURTHER_PATHS if path in shown]
        self._moves_single_rides = scenario.decisions.reassign and not scenario.pools
        self.activities = block["V.activity"]
        self.request_ids: np.ndarray = np.full(len(state.slots), NONE, np.int32)
        if "request.id" in shown:
            self.request_ids = block["request.id"]
        # The observation gives the posts in service. `begin` writes one of its own, unread.
        self._state = state._replace(capacity_changes=state.capacity_changes[:0])
        self._unread = new_buffer(np.zeros_like(block), len(state.fleet))
        self._floats = [
            block[path].reshape(-1) for path in self._paths if block[path].dtype == float
        ]

    def examples(self) -> tuple[World, State, Matching]:
        """Arguments of the types that an episode's kernels take."""
        return self._world, self._state, self._scratch[0]

    def of(self, observation: Mapping[str, Any]) -> State:
        self._load(observation, _NO_RULE)
        return self._state

    def _rebuild(self) -> None:
        block, world, state, kind = self._block, self._world, self._state, self._records.kind
        checked = np.concatenate(self._floats), block["V.type"], block["V.target_charger"]
        if not rebuilding.is_sound(*checked, len(state.locations)):
            raise OpenhailError(
                "The observation holds a number that is not finite, or a V.target_charger that "
                "does not suit its V.type. Pass an observation as the env gave it."
            )
        state.tally["epoch_type"], state.tally["decided_s"] = block["epoch_type"], np.inf
        if state.tours:
            super()._rebuild()
            state.fleet["end_s"] = block["V.t_dest"]
            if self._moves_single_rides:
                direct(rebuilding.recover_trips, world, state, kind=kind)(world, state)
            return
        arguments = world, state, self._scratch[1]
        direct(rebuilding.rebuild, *arguments, kind=kind)(*arguments)
        arguments = world, state, self._unread
        direct(step.begin, *arguments, kind=kind)(*arguments)
