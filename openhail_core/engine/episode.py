"""The Python side of the engine: allocates an episode, calls the kernels, words their faults."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from openhail_core.compiling import direct
from openhail_core.engine import invariants, orders, reports, snapshot, step
from openhail_core.engine.state import (
    ASK_ALWAYS,
    ASK_AS_DISPATCHER,
    NO_RULE,
    STRETCH,
    State,
    new_matching,
    new_state,
)
from openhail_core.engine.step import Outcome
from openhail_core.engine.view import Block
from openhail_core.engine.world import world_of
from openhail_core.env import codes
from openhail_core.env.actions import check_ranges
from openhail_core.env.packing import Observation, ObservationFormat
from openhail_core.errors import (
    InfeasibleActionError,
    ResetNeededError,
    ScenarioError,
    SnapshotError,
)
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.scenario.drawing import draw_fleet, draw_requests
from openhail_core.scenario.settings import Scenario


@dataclass(frozen=True)
class Autopilot:
    """What the engine does by itself. The codes are in `state`."""

    rule: int = NO_RULE
    asks: int = ASK_ALWAYS
    low_soc: float = -1.0  # at or below this the rule sends a vehicle to charge


class Episode:
    """One episode at a time of one scenario. Not for use by two threads at once."""

    def __init__(self, scenario: Scenario, autopilot: Autopilot) -> None:
        self.scenario = scenario
        self.autopilot = autopilot
        self.world = world_of(scenario)
        self.format = ObservationFormat(scenario)
        self.block = np.zeros((), self.format.dtype)
        self.memory = self.block.reshape(1).view(np.uint8)
        integers_at = self.format.dtype.fields["V.type"][1]  # type: ignore[index]
        self._block = Block(
            self.memory[:integers_at].view(np.float64), self.memory[integers_at:].view(np.int32)
        )
        self._matching = new_matching(
            scenario.decisions.request_slots if autopilot.rule != NO_RULE else 1,
            scenario.fleet.vehicles,
        )
        self._state: State | None = None
        self._logging = False
        self.now_s = scenario.horizon.start_s
        self.running = False

    @property
    def has_begun(self) -> bool:
        return self._state is not None

    @property
    def state(self) -> State:
        if self._state is None:
            raise ResetNeededError("No episode has begun. Call reset() first.")
        return self._state

    def reset(self, seed: int) -> float:
        """Draw an episode. Returns the mean charge level."""
        state = self._new_state(draw_requests(self.scenario, seed))
        fleet, tally, start = state.fleet, state.tally[0], draw_fleet(self.scenario, seed)
        fleet["x_km"], fleet["y_km"] = start.position_km.T
        fleet["to_x_km"], fleet["to_y_km"] = self.scenario.layout.midpoint_km
        fleet["energy_kwh"] = start.energy_kwh
        fleet["target"] = fleet["last_ride"] = codes.NONE
        fleet["start_s"] = tally["now_s"] = tally["decided_s"] = self.scenario.horizon.start_s
        tally["epoch_type"], tally["start_kwh"] = codes.AT_RESET, start.energy_kwh.sum()
        return self._begin(state)

    def step(
        self, serve: np.ndarray, reposition: np.ndarray, asked_s: float, only_check: bool = False
    ) -> Outcome:
        """Take an action that `parse_action` returned."""
        if not self.running:
            over = "The episode is over" if self._state else "No episode has begun"
            raise ResetNeededError(f"{over}. Call reset() first.")
        if self._logging:
            self._make_room_in_log()
        outcome = self._step(
            self.world,
            self.state,
            self._matching,
            self._block,
            serve,
            reposition,
            asked_s,
            only_check,
        )
        if outcome[0] != orders.FEASIBLE:
            check_ranges(serve, reposition, len(reposition), len(self.state.sites))
            raise InfeasibleActionError(self._describe_fault(outcome[0]))
        if not only_check:
            self.now_s, self.running = outcome[2], outcome[1] != codes.AT_HORIZON
        return outcome

    def observation(self) -> Observation:
        """A copy of the observation, which the caller owns."""
        # Copied as bytes: NumPy copies a record field by field.
        return self.format.unpack(np.ndarray((), self.format.dtype, self.memory.copy()))

    def totals(self) -> np.void:
        """The tally, with the jobs under way booked up to now."""
        totals = self.state.tally.copy()
        reports.settle_copy(self.world, self.state, totals, np.empty(0, STRETCH))
        return totals[0]

    def sightings(self) -> np.ndarray:
        seen = np.empty(len(self.state.fleet), reports.SIGHTING)
        reports.sight_vehicles(self.world, self.state, seen)
        return seen

    def first_broken_rule(self) -> str | None:
        world, state = self.world, self.state
        return invariants.first_broken(
            invariants.stored_state_checks(world, self.scenario.layout, state)
        ) or invariants.first_broken(
            invariants.derived_state_checks(world, state, self.totals(), self.block["V.Q"].sum())
        )

    def save(self) -> bytes:
        return snapshot.encode(snapshot.stored_part(self.state), self._fingerprint)

    def restore(self, saved: bytes, redraw_seed: int | None) -> None:
        """Continue from a snapshot. If it is refused, the episode stays as it was."""
        stored = snapshot.decode(saved, self._fingerprint)
        if (
            len(stored.tally) != 1
            or len(stored.fleet) != self.scenario.fleet.vehicles
            or not len(stored.rides) == stored.tally[0]["issued"] <= len(stored.requests)
            or not len(stored.slots) == stored.tally[0]["waiting"]
            or len(stored.slots) > self.scenario.decisions.request_slots
        ):
            raise SnapshotError("The snapshot is damaged: its parts do not fit together.")
        if redraw_seed is None:
            requests = stored.requests.view(np.uint8).copy().view(stored.requests.dtype)
        else:
            requests = self._with_new_future(stored, redraw_seed)
        state = self._new_state(requests)
        for name in ("tally", "fleet", "rides", "slots"):
            # As bytes: NumPy copies records field by field.
            source = getattr(stored, name).view(np.uint8)
            getattr(state, name).view(np.uint8)[: len(source)] = source
        checks = invariants.stored_state_checks(self.world, self.scenario.layout, state)
        if rule := invariants.first_broken(checks):
            raise SnapshotError(f"The snapshot is damaged: it breaks the rule that {rule}.")
        self._begin(state)

    def start_log(self) -> None:
        self._logging = True

    def stretches(self) -> np.ndarray:
        """The stretches logged since the episode began or the log did, and those still open."""
        state = self.state
        under_way = np.empty(len(state.fleet), STRETCH)
        count = reports.settle_copy(self.world, state, state.tally.copy(), under_way)
        if state.work[0]["logged"] > len(state.log):
            raise RuntimeError("One step logged more stretches than there was room for.")
        return np.concatenate([state.log[: state.work[0]["logged"]], under_way[:count]])

    @cached_property
    def _fingerprint(self) -> bytes:
        return snapshot.fingerprint(self.scenario)

    def _new_state(self, requests: np.ndarray) -> State:
        rules = self.world.rules[0]
        return new_state(self.scenario, rules["cells"], requests)

    def _begin(self, state: State) -> float:
        work, pilot = state.work[0], self.autopilot
        work["rule"], work["asks"], work["low_soc"] = pilot.rule, pilot.asks, pilot.low_soc
        # A dispatcher leaves alone every vehicle that is not at the end of a ride.
        work["watch_soc"] = -1.0 if pilot.asks == ASK_AS_DISPATCHER else pilot.low_soc
        mean_soc = step.begin(self.world, state, self._block)
        action = state.serve, state.serve, 0.0, False
        self._step = direct(step.step, self.world, state, self._matching, self._block, *action)
        self._state, self.now_s = state, float(state.tally[0]["now_s"])
        self.running = bool(state.tally[0]["epoch_type"] != codes.AT_HORIZON)
        return mean_soc

    def _with_new_future(self, stored: snapshot.Stored, seed: int) -> np.ndarray:
        demand, tally = self.scenario.demand, stored.tally[0]
        if demand.requests or demand.replay_day:
            raise ScenarioError(
                f"redraw_seed is {seed}, but this scenario's requests are given or replayed, "
                "so there is nothing to draw them from. Restore without it."
            )
        drawn = draw_requests(self.scenario, seed)
        if tally["epoch_type"] != codes.AT_RESET:
            drawn = drawn[drawn["time_s"] > tally["now_s"] + INSTANT_S]
        return np.concatenate([stored.requests[: tally["issued"]], drawn])

    def _make_room_in_log(self) -> None:
        """Kernels cannot grow the log, so reserve the most that a step can write."""
        state, logged = self.state, self.state.work[0]["logged"]
        rides = len(state.slots)
        if self.autopilot.rule != NO_RULE:
            rides += len(state.requests) - state.tally[0]["issued"]
        changes = min(len(self.world.capacity_changes), 100)
        needed = logged + 12 * rides + (8 + 4 * changes) * len(state.fleet)
        if needed > len(state.log):
            log = np.empty(needed + logged, STRETCH)
            log[:logged] = state.log[:logged]
            self._state = state._replace(log=log)

    def _describe_fault(self, kind: int) -> str:
        state, work = self.state, self.state.work[0]
        vehicle, subject, amount = (
            work["fault_vehicle"],
            work["fault_subject"],
            work["fault_amount"],
        )
        if kind == orders.PAST:
            return f"The time asked for, {amount:g} s, is past: it is {self.now_s:g} s now."
        if kind == orders.NO_POST:
            return (
                f"Vehicle {vehicle} cannot charge at location {subject}: it has no post in service."
            )
        short = f"its energy would end at {amount:.6g} kWh, below the limit of 0"
        if kind == orders.MOVE_ENERGY:
            return f"Vehicle {vehicle} cannot drive to location {subject}: {short}."
        start = f"Vehicle {vehicle} cannot serve the request in row {subject}"
        if kind == orders.EMPTY_ROW:
            return f"{start}: that row is empty."
        if kind == orders.RIDE_ENERGY:
            return f"{start}: {short}."
        wait_s = amount - state.requests[state.slots[subject]]["time_s"]
        return (
            f"{start}: the rider would wait {wait_s:.6g} s for the pickup, beyond the limit of "
            f"{self.scenario.demand.max_wait_s:g} s (demand.max_wait_s)."
        )
