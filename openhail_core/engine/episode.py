"""The Python side of the engine: holds one episode's state, and calls the kernels on it."""

import itertools
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from openhail_core.compiling import direct
from openhail_core.engine import observed_state, rehearsal, starting, step
from openhail_core.engine.allocation import Records
from openhail_core.engine.autopilot import Autopilot
from openhail_core.engine.faults import describe_fault
from openhail_core.engine.model import orders
from openhail_core.engine.output import log, positions
from openhail_core.engine.output.summary import summarise
from openhail_core.engine.output.totals import settle
from openhail_core.engine.state import logbook
from openhail_core.engine.state.buffer import new_buffer
from openhail_core.engine.state.derived import NO_RULE, State
from openhail_core.engine.step import Outcome
from openhail_core.engine.storage import invariants, snapshot
from openhail_core.engine.support.matching import new_matching
from openhail_core.engine.support.rows import convert
from openhail_core.engine.world import world_of
from openhail_core.errors import InfeasibleActionError, InterruptedStepError, ResetNeededError
from openhail_core.sampling.disruptions import Disruptions
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes
from openhail_core.schema.actions import check_ranges, parse_action, split_action
from openhail_core.schema.observation_layout import Observation, ObservationFormat
from openhail_core.schema.records import FARE_FACTOR, Log, Scene
from openhail_core.schema.summary import Summary


class Episode:
    """One episode at a time of one scenario. A second thread may only call `interrupt`."""

    def __init__(self, scenario: Scenario, autopilot: Autopilot) -> None:
        self.scenario = scenario
        self.autopilot = autopilot
        self.world = world_of(scenario)
        self.records = Records(scenario)
        self.format = ObservationFormat(scenario)
        self.block = np.zeros((), self.format.dtype)
        self.memory = self.block.reshape(1).view(np.uint8)
        slots, vehicles, _ = self._sizes = scenario.sizes
        self._has_stops = scenario.has_stops
        self.buffer = new_buffer(self.block, vehicles)
        self.matching = new_matching(slots if autopilot.rule != NO_RULE else 1, vehicles)
        self._state: State | None = None
        self._logs_stretches = self._logs_decisions = False
        # Once `split_rewards` is called, (N,): what each vehicle earned in the last step.
        self.vehicle_rewards = np.empty(0)
        # Told the time reached, now and then, during a long step.
        self.progress: Callable[[float], object] | None = None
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

    def reset(self, seed: int, source: Scenario | None = None) -> float:
        """Sample an episode, from a `source` that differs only in its day. Returns mean charge."""
        return self.begin(*starting.sampled_start(source or self.scenario, self.records, seed))

    def act(self, action: Any, only_check: bool = False) -> Outcome:
        """Take an action in any form that a policy may give it."""
        if type(action) is tuple and len(action) == 3:
            return self.step(*parse_action(action, *self._sizes), only_check)
        action, extras = split_action(action, self.scenario)
        parsed = parse_action(action, *self._sizes)
        if extras is None or not self.running:
            return self.step(*parsed, only_check)
        tours, factors, now_s = self.state.tours, self.state.market.zones["fare_factor"], self.now_s
        before, is_taken = factors.copy(), False
        if extras.fare_factors is not None:
            factors[:] = extras.fare_factors
        if tours:
            routes = [[vehicle, len(ids), *ids] for vehicle, ids in sorted(extras.routes.items())]
            for given, rows in ((tours.routes, routes), (tours.reassigns, extras.reassign.items())):
                packed = [len(rows), *itertools.chain(*rows)]
                given[: len(packed)] = packed
        try:
            outcome, is_taken = self.step(*parsed, only_check), not only_check
        finally:
            if tours:
                tours.routes[0] = tours.reassigns[0] = 0
            if not is_taken:
                factors[:] = before
        if self._logs_decisions and len(zones := np.flatnonzero(factors != before)):
            changes = np.empty(len(zones), FARE_FACTOR)
            changes["time_s"], changes["zone"], changes["factor"] = now_s, zones, factors[zones]
            self._fare_factors.append(changes)
        return outcome

    def step(
        self, serve: np.ndarray, reposition: np.ndarray, asked_s: float, only_check: bool = False
    ) -> Outcome:
        """Take an action that `parse_action` returned."""
        if not self.running:
            over = "The episode is over" if self._state else "No episode has begun"
            raise ResetNeededError(f"{over}. Call reset() first.")
        if self._has_stops and (only_check or self.scenario.decisions.strict):
            self._rehearse(serve, reposition, asked_s)
            if only_check:
                return step.NO_STEP
        if len(self.vehicle_rewards) and not only_check:
            self.vehicle_rewards.fill(0.0)
        mode = step.CHECK if only_check else step.IN_PARTS
        world, scratch = self.world, (self.matching, self.buffer)
        try:
            outcome = self._step(world, self._state, *scratch, serve, reposition, asked_s, mode)
            while outcome[0] == orders.PAUSED and not self.matching.interrupted[0]:
                self._between_parts()
                action = serve, reposition, asked_s, step.RESUMED
                outcome = self._step(world, self._state, *scratch, *action)
        except BaseException as error:  # Ctrl-C, or a hook's, which leave the step half done.
            self._state, self.running = None, False
            if (
                isinstance(error, Exception)
                and (told := self.autopilot.explain(error)) is not error
            ):
                raise told from error
            raise
        fault, epoch, now_s = outcome[:3]
        if fault != orders.FEASIBLE:
            self._raise(fault, self.state, serve, reposition)
        if not only_check:
            self.now_s, self.running = now_s, epoch != codes.AT_HORIZON
        return outcome

    def _between_parts(self) -> None:
        if self._logs_stretches:
            self._state = logbook.with_room(self.state)
        if self.progress:
            self.progress(float(self.state.tally[0]["now_s"]))

    def insertion_costs(self) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's cost of insertion and pickup time, in a scenario with stops."""
        costs = observed_state.insertion_costs(self.world, self.records, self.state, self.matching)
        if self.matching.interrupted[0]:
            self._end_interrupted()
        return costs

    def interrupt(self) -> None:
        """Make the running step or `insertion_costs`, or the next, raise InterruptedStepError."""
        self.matching.interrupted[0] = True

    def observation(self) -> Observation:
        """A copy of the observation, which the caller owns."""
        # Copied as bytes: NumPy copies a record field by field.
        return self.format.unpack(np.ndarray((), self.format.dtype, self.memory.copy()))

    def totals(self) -> np.void:
        """The tally, with the jobs under way booked up to now."""
        return settle(self.world, self.state, with_stretches=False)[0]

    def summary(self) -> Summary:
        return summarise(self.scenario, self.world, self.state)

    def scene(self) -> Scene:
        return positions.read_scene(self.world, self.state)

    def log(self) -> Log:
        return log.read_log(
            self.scenario, self.world, self.state, np.concatenate(self._fare_factors)
        )

    def start_log(self, stretches: bool = True) -> None:
        """From now on log how each request is decided and, with `stretches`, what vehicles do."""
        self._logs_decisions = True
        self._logs_stretches |= stretches
        self._attach_logs()

    @property
    def logging(self) -> bool | None:
        """What `start_log` was given for `stretches`; None if nothing is logged."""
        return self._logs_stretches if self._logs_decisions else None

    def saved_log(self) -> dict[str, np.ndarray] | None:
        """Views of what has been logged, which `restore` takes with the snapshot of this moment."""
        if not (self._logs_decisions and self._state):
            return None
        self._fare_factors[:] = [np.concatenate(self._fare_factors)]
        return logbook.saved_rows(self._state) | {"fare_factors": self._fare_factors[0]}

    @property
    def log_bytes(self) -> int:
        return sum(rows.nbytes for rows in (self.saved_log() or {}).values())

    def split_rewards(self) -> None:
        self.vehicle_rewards = np.zeros(self.scenario.fleet.vehicles)
        self._attach_logs()

    def first_broken_rule(self) -> str | None:
        world, state = self.world, self.state
        return invariants.first_broken(
            invariants.stored_state_checks(
                world, self.scenario.layout, starting.without_priced_out(state)
            )
        ) or invariants.first_broken(
            invariants.derived_state_checks(world, state, self.totals(), self.block["V.Q"].sum())
        )

    def stored(self) -> dict[str, np.ndarray]:
        """Views of what a snapshot holds."""
        return starting.stored_part(self.records, self.state, self._disruptions)

    def checksum(self, with_requests: bool = False) -> int:
        stored = self.stored()
        if with_requests:
            return snapshot.whole_checksum(stored, self._fingerprint)
        return snapshot.checksum(stored)

    def save(self) -> bytes:
        return snapshot.encode(self.stored(), self._fingerprint)

    def restore(
        self, saved: bytes, redraw_seed: int | None, log: Mapping[str, np.ndarray] | None = None
    ) -> None:
        """Continue from a snapshot. If it is refused, the episode stays as it was."""
        stored = snapshot.decode(saved, self.scenario, self._fingerprint, self.records.stored)
        state, disruptions = starting.restored_start(
            self.scenario, self.records, stored, redraw_seed
        )
        self.begin(logbook.with_rows(state, log) if log else state, disruptions)
        if log and "fare_factors" in log:
            self._fare_factors.append(convert(log["fare_factors"], FARE_FACTOR))

    @cached_property
    def _fingerprint(self) -> bytes:
        return snapshot.fingerprint(self.scenario)

    def begin(self, state: State, disruptions: Disruptions) -> float:
        """Go on from what starting.py has made. Returns the mean charge."""
        self._disruptions, self._fare_factors = disruptions, [np.empty(0, FARE_FACTOR)]
        self.autopilot.write_to(state.control[0]["autopilot"])
        arguments, kind = (self.world, state, self.buffer), self.records.kind
        mean_soc = direct(step.begin, *arguments, kind=kind)(*arguments)
        action = state.serve, state.serve, 0.0, step.STEP
        self._step: Callable[..., Outcome] = direct(
            step.step, self.world, state, self.matching, self.buffer, *action, kind=kind
        )
        self._state, self.now_s = state, float(state.tally[0]["now_s"])
        self.running = bool(state.tally[0]["epoch_type"] != codes.AT_HORIZON)
        if self._logs_decisions or len(self.vehicle_rewards):
            self._attach_logs()
        return mean_soc

    def _attach_logs(self) -> None:
        if state := self._state:
            state = state._replace(logs=state.logs._replace(vehicle_rewards=self.vehicle_rewards))
            state = logbook.with_decisions(state) if self._logs_decisions else state
            self._state = logbook.with_room(state) if self._logs_stretches else state

    def _rehearse(self, serve: np.ndarray, reposition: np.ndarray, asked_s: float) -> None:
        check_ranges(serve, reposition, *self._sizes[1:])
        if self.scenario.decisions.strict:
            scratch, action = (self.matching, self.buffer), (serve, reposition, asked_s)
            fault, copy = rehearsal.rehearse(self.world, self.records, self.state, scratch, action)
            if fault != orders.FEASIBLE:
                self._raise(fault, copy, serve, reposition)

    def _end_interrupted(self) -> None:
        self._state, self.running, self.matching.interrupted[0] = None, False, False
        raise InterruptedStepError("The step was interrupted. Call reset() or restore().")

    def _raise(self, fault: int, state: State, serve: np.ndarray, reposition: np.ndarray) -> None:
        if fault in (orders.INTERRUPTED, orders.PAUSED):
            self._end_interrupted()
        check_ranges(serve, reposition, *self._sizes[1:])
        raise InfeasibleActionError(describe_fault(self.scenario, state, fault))
