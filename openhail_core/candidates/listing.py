"""Lists candidates for Python: from an episode's own state, or from an observation."""

import threading
import weakref
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from openhail_core.candidates.kernels import moves, rides
from openhail_core.candidates.kernels.workspace import Workspace, new_workspace
from openhail_core.candidates.observed import RebuiltState
from openhail_core.compiling import direct
from openhail_core.engine.allocation import Records, new_locations
from openhail_core.engine.state.derived import State
from openhail_core.engine.world import world_of
from openhail_core.errors import ScenarioError
from openhail_core.scenario.loading import ScenarioSource, load_scenario
from openhail_core.scenario.locating import zone_map, zone_or_nearest
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.candidates import (
    MOVE_CANDIDATE,
    RIDE_CANDIDATE,
    Candidates,
    as_candidates,
    wanted_vehicles,
)
from openhail_core.schema.codes import NONE

_LEAST_ROOM = 4096  # candidates


def workspace_for(scenario: Scenario) -> Workspace:
    """Return a workspace for an episode's own state."""
    zones, locations = scenario.geography.zones, new_locations(scenario, Records(scenario))
    points_km = np.column_stack([locations["x_km"], locations["y_km"]])
    space = new_workspace(zone_map(zones), zone_or_nearest(zones, points_km), scenario.sizes[1])
    if scenario.shows_riders:
        return space
    return space._replace(request_ids=np.full(scenario.sizes[0], NONE, np.int32))


def seen_through(space: Workspace, rebuilt: RebuiltState) -> Workspace:
    return space._replace(activities=rebuilt.activities, request_ids=rebuilt.request_ids)


class Lister:
    """Lists the candidates of one scenario's states. For one thread."""

    def __init__(self, scenario: Scenario, rebuilt: RebuiltState | None = None) -> None:
        self._world, self._kind = world_of(scenario), Records(scenario).kind
        self._sizes, self._space = scenario.sizes, workspace_for(scenario)
        self._reassigns = scenario.decisions.reassign
        # A vehicle's waiting riders are listed together.
        self._rows = max(scenario.max_stops // 2 * self._reassigns, 2)
        if rebuilt:
            self._space = seen_through(self._space, rebuilt)

    @cached_property
    def _rides(self) -> np.ndarray:
        return np.zeros(max(self._rows * self._sizes[1], _LEAST_ROOM), RIDE_CANDIDATE)

    @cached_property
    def _moves(self) -> np.ndarray:
        return np.zeros(max(4 * self._sizes[2], _LEAST_ROOM), MOVE_CANDIDATE)

    def rides(self, state: State, reassign: bool = False) -> Candidates:
        arguments = self._world, state, self._space
        pieces = self._list(rides.list_rides, arguments, self._rides)
        if reassign:
            if not self._reassigns:
                raise ScenarioError("reassign is asked for, but decisions.reassign is false.")
            pieces += self._list(rides.list_reassignments, arguments, self._rides)
        return _joined(pieces, RIDE_CANDIDATE)

    def moves(self, state: State, serve: Any = None, vehicles: Any = None) -> Candidates:
        wanted = wanted_vehicles(serve, vehicles, *self._sizes[:2])
        arguments = self._world, state, self._space, wanted
        return _joined(self._list(moves.list_moves, arguments, self._moves), MOVE_CANDIDATE)

    def _list(
        self, kernel: Callable[..., Any], arguments: tuple, out: np.ndarray
    ) -> list[np.ndarray]:
        fill = direct(kernel, *arguments, 0, out, kind=self._kind)
        memory, pieces, following = out.view(np.uint8), [], 0
        while following != NONE:
            count, following = fill(*arguments, following, out)
            pieces.append(memory[: count * out.itemsize].copy())
        return pieces


def _joined(pieces: list[np.ndarray], dtype: np.dtype) -> Candidates:
    return as_candidates(np.concatenate(pieces) if len(pieces) > 1 else pieces[0], dtype)


class _Readers(threading.local):
    """Each thread's state and lister for each scenario, which take longer to make than to use."""

    def __init__(self) -> None:
        self.by_layout: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()

    def read(self, observation: Mapping[str, Any], source: ScenarioSource) -> tuple[Lister, State]:
        scenario = load_scenario(source)
        if scenario.layout not in self.by_layout:
            rebuilt = RebuiltState(scenario)
            self.by_layout[scenario.layout] = Lister(scenario, rebuilt), rebuilt
        lister, rebuilt = self.by_layout[scenario.layout]
        return lister, rebuilt.of(observation)


_READERS = _Readers()


def ride_candidates(
    observation: Mapping[str, Any], scenario: ScenarioSource, reassign: bool = False
) -> Candidates:
    """Return a record for each pair of a row and a vehicle that the assignment mask allows.

    With `reassign`, those for moving a waiting rider to another vehicle follow.
    """
    lister, state = _READERS.read(observation, scenario)
    return lister.rides(state, reassign)


def move_candidates(
    observation: Mapping[str, Any],
    scenario: ScenarioSource,
    serve: Any = None,
    vehicles: Any = None,
) -> Candidates:
    """Return a record for each order that the reposition mask allows a free vehicle.

    Vehicles that `serve` assigns are left out. `vehicles`, as indices or flags, lists only those.
    """
    lister, state = _READERS.read(observation, scenario)
    return lister.moves(state, serve, vehicles)
