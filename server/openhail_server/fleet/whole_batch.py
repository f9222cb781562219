"""`step_all`: all of a session's members in one compiled call, with arrays that have a row each."""

import datetime
from typing import Any

import numpy as np

from openhail_core.env.fleet_batch import FleetBatch
from openhail_core.errors import MalformedActionError, OpenhailError, ResetNeededError
from openhail_core.scenario.replaying import parse_day
from openhail_core.schema.batching import parse_batch
from openhail_core.schema.codes import AT_HORIZON
from openhail_core.wire.arrays import pack_array
from openhail_core.wire.deltas import REPEATED_IN_INFO
from openhail_core.wire.infos import pack_infos
from openhail_server.fleet.actions import Sizes, codes_of, dense_action
from openhail_server.fleet.members import Change, Member, Outcome, member_of


def read_resets(
    members: list[Member], change: Change
) -> tuple[dict[int, int], datetime.date | None]:
    """Return the seed of each member that is to be reset, and the day that they replay."""
    resets = change.get("resets", ())
    days = {reset.get("replay_day") for reset in resets}
    if len(days) > 1 or any(reset.get("seed") is None for reset in resets):
        raise OpenhailError("Each of resets needs a seed, and all need the same replay_day.")
    for reset in resets:
        member_of(members, reset)
    day = next(iter(days), None)
    seeds = {reset.get("member", 0): int(reset["seed"]) for reset in resets}
    return seeds, None if day is None else parse_day(day)


class WholeBatch:
    def __init__(self, members: list[Member]) -> None:
        self._members, self._batch = members, FleetBatch([member.env for member in members])
        self._scenario, self._dtype = members[0].env.scenario, self._batch.format.dtype
        self._blocks: np.ndarray | None = None

    def apply(self, change: Change) -> Outcome:
        """Reset the members in `resets`. With `orders`, step all others."""
        members, (seeds, day) = self._members, read_resets(self._members, change)
        is_due = np.full(len(members), "orders" in change)
        is_due[list(seeds)] = False
        for index, member in enumerate(members):
            is_ready = member.env.episode.running if "orders" in change else member.episodes
            if not (is_ready or index in seeds):
                raise ResetNeededError(f"Env {index} has no episode under way. Call reset() first.")
        with members[0].interruptible():
            if "orders" in change:
                steps = self._batch.step(self._actions(change, is_due), is_due, seeds, day)
            else:
                steps = self._batch.reset(seeds, day)
        present = is_due.copy()
        for index in is_due.nonzero()[0].tolist():
            members[index].steps += 1
        for index in seeds:
            members[index].count_episode()
            present[index] = True
        self._blocks = steps.observations.view(self._dtype)[:, 0]
        rewards = steps.outcomes["service"] + steps.outcomes["reposition"]
        infos = self._batch.results(steps, present)[1] | dict.fromkeys(REPEATED_IN_INFO)
        return {
            "reward": float(rewards.sum()),  # for the journal's evidence
            "rewards": pack_array(rewards),
            "ended": pack_array(steps.outcomes["epoch"] == AT_HORIZON),
            "infos": pack_infos(infos),
        }

    def _actions(self, change: Change, is_due: np.ndarray) -> Any:
        count, sizes = len(self._members), Sizes(*self._scenario.sizes)
        arrays = []
        for name, row in (
            ("serve", [sizes.slots]),
            ("reposition", [sizes.vehicles]),
            ("epoch", []),
        ):
            flat = codes_of(name, change["orders"][name])
            if len(flat) != count * np.prod(row, dtype=int):
                raise MalformedActionError(f"orders.{name} should fill the shape {[count, *row]}.")
            arrays.append(flat.reshape(count, *row))
        actions = parse_batch(tuple(arrays), count, self._scenario)
        for call in change.get("actions", ()):
            member = member_of(self._members, call)
            if is_due[index := call.get("member", 0)]:
                member.check_step(call)
                actions.whole[index] = dense_action(call["action"], sizes)
        return actions

    def blocks(self) -> np.ndarray:
        """Return the observations that the last `apply` led to, as one record for each member."""
        if self._blocks is None:  # The session has been recovered since.
            memory = np.stack([member.env.episode.memory for member in self._members])
            self._blocks = memory.view(self._dtype)[:, 0]
        return self._blocks

    def close(self) -> None:
        self._batch.close()
