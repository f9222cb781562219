"""Runs the engine's rules on a state that is rebuilt from an observation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from openhail_core.compiling import direct
from openhail_core.engine import allocation, step
from openhail_core.engine.allocation import Records
from openhail_core.engine.autopilot import Autopilot
from openhail_core.engine.policy import pooled_rides
from openhail_core.engine.policy.reconstruction import reconstruct
from openhail_core.engine.state.buffer import new_buffer
from openhail_core.engine.state.derived import State
from openhail_core.engine.support.matching import Matching, new_matching
from openhail_core.engine.travel.nearby import measure_reserves
from openhail_core.engine.world import World, world_of
from openhail_core.errors import OpenhailError
from openhail_core.sampling.riders import new_riders
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes
from openhail_core.schema.observation_layout import ObservationFormat

_READ = (
    *("time", "request.time", "request.orig", "request.dest", "request.distance_km"),
    *("request.party", "chargers.capacity", "V.loc", "V.node", "V.time", "V.Q", "V.q_dest"),
    *("V.type", "V.target_charger", "V.turn_loc", "V.turn_node", "V.turn_time", "V.turn_Q"),
    *("V.load", "V.stop_count", "stops.loc", "stops.node", "stops.time", "stops.latest"),
    *("stops.change", "stops.request", "stops.earliest", "stops.discount", "V.traffic"),
    *("request.id", "request.wanted_time", "request.fare_factor"),
)


def insertion_costs(
    world: World, records: Records, state: State, matching: Matching
) -> tuple[np.ndarray, np.ndarray]:
    """Return each pair's cost of insertion and pickup time: (M, N) seconds, infinite for none."""
    costs_s, pickups_s = (np.full((len(state.slots), len(state.fleet)), np.inf) for _ in range(2))
    arguments = world, state, matching.interrupted, costs_s, pickups_s
    direct(pooled_rides.fill_costs, *arguments, kind=records.kind)(*arguments)
    return costs_s, pickups_s


class ObservedState:
    """A state that is rebuilt from each observation given to it. For one thread."""

    def __init__(self, scenario: Scenario) -> None:
        self._world, (slots, vehicles, _) = world_of(scenario), scenario.sizes
        self._records = records = Records(scenario)
        count = slots + vehicles * scenario.max_stops
        state = allocation.new_state(
            scenario, records, np.zeros(count, records.request), new_riders(count)
        )
        tours = state.tours and state.tours._replace(ids=np.zeros(count, np.int32))
        self._state = state._replace(tours=tours)
        self._state.fleet["last_ride"] = codes.NONE
        self._state.rides.view(np.uint8).fill(0)
        observed = ObservationFormat(scenario)
        self._block = np.zeros((), observed.dtype)
        self._scratch = new_matching(slots, vehicles), new_buffer(self._block, vehicles)
        self._paths = [path for path in _READ if path in observed.paths]
        measure_reserves(self._world.travel, self._world.near_sites, self._state.locations)

    def insertion_costs(self, observation: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        self._load(observation, Autopilot())
        return insertion_costs(self._world, self._records, self._state, self._scratch[0])

    def decide(
        self, observation: Mapping[str, Any], autopilot: Autopilot
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the `serve` and `reposition` that the autopilot's rule would carry out."""
        fleet, block = self._state.fleet, self._block
        serve = self._carry_out(observation, autopilot, None)
        job, target = fleet["job"], fleet["target"].astype(np.int64)
        is_new = (job != block["V.type"]) | (target != block["V.target_charger"])
        is_new[serve[serve < len(fleet)]] = True
        code = codes.move_code(target, codes.wants_post(job))
        return serve, np.where(is_new & (target != codes.NONE), code, codes.CARRY_ON)

    def reassigned(self) -> dict[int, int]:
        """The re-assignments that the rule made in the last `decide`."""
        pairs = self._state.tours.reassigns[1:].reshape(-1, 2)
        return dict(pairs[: (pairs[:, 0] == codes.NONE).argmax()].tolist())

    def after_rides(self, observation: Mapping[str, Any], serve: np.ndarray) -> dict[str, Any]:
        """Return the observation with the vehicles that `serve` assigns at their last drop-off."""
        assigned = self._carry_out(observation, Autopilot(), serve)
        fleet, block = self._state.fleet, self._block
        block["V.type"][assigned[assigned < len(fleet)]] = codes.DROPPED_OFF
        fields = {"loc": np.column_stack([fleet["x_km"], fleet["y_km"]]), "type": block["V.type"]}
        fields |= {"time": fleet["start_s"], "Q": fleet["energy_kwh"]}
        if self._records.has_nodes:
            fields["node"] = fleet["node"]
        return {**observation, "V": fields}

    def _carry_out(
        self, observation: Mapping[str, Any], autopilot: Autopilot, serve: np.ndarray | None
    ) -> np.ndarray:
        """Returns the assignments that were carried out: of `serve`, or else of the rule."""
        self._load(observation, autopilot)
        state, vehicles = self._state, len(self._state.fleet)
        mode = step.RULE_ONLY if serve is None else step.ORDERS_ONLY
        serve = np.full(len(state.slots), vehicles) if serve is None else serve
        arguments = (
            self._world,
            state,
            *self._scratch,
            serve,
            np.zeros(vehicles, np.int64),
            -1.0,
            mode,
        )
        direct(step.step, *arguments, kind=self._records.kind)(*arguments)
        carried_out = state.serve.copy()
        carried_out[state.tally[0]["waiting"] :] = vehicles
        return carried_out

    def _load(self, observation: Mapping[str, Any], autopilot: Autopilot) -> None:
        block, world, locations = self._block, self._world, self._state.locations
        for path in self._paths:
            group, _, name = path.rpartition(".")
            try:
                values = np.asarray((observation[group] if group else observation)[name])
            except (KeyError, TypeError):
                raise OpenhailError(
                    f"This is not a whole observation: it lacks {path}. Pass the dict that comes "
                    "first in what reset() or step() returns."
                ) from None
            if values.shape != block[path].shape:
                raise OpenhailError(
                    f"The observation's {path} has shape {values.shape}, but the scenario gives it "
                    f"{block[path].shape}. Pass one observation of this scenario."
                )
            block[path] = values
        if not np.array_equal(locations["capacity"], block["chargers.capacity"]):
            locations["capacity"] = block["chargers.capacity"]
            measure_reserves(world.travel, world.near_sites, locations)
        autopilot.write_to(self._state.control[0]["autopilot"])
        self._rebuild()

    def _rebuild(self) -> None:
        arguments = self._world, self._state, self._scratch[1]
        direct(reconstruct, *arguments, kind=self._records.kind)(*arguments)
