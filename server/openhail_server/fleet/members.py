"""A session's environments, and the changes to them: all of a call's are applied, or none."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from openhail_core.env.actions import check_ranges, parse_action
from openhail_core.env.single import OpenhailEnv
from openhail_core.errors import OpenhailError
from openhail_core.scenario.settings import Scenario
from openhail_server.fleet.actions import Sizes, dense_action

# A validated reset, step or restore, with its `op`.
Change = dict[str, Any]
# A reply without its observation, which can be read from the environment until the next change.
Outcome = dict[str, Any]

_BATCH_WORKERS_EACH = os.cpu_count() or 1


def _seed(seed: int | str | None) -> int | None:
    return None if seed is None else int(seed)


class Member:
    def __init__(self, scenario: Scenario, dispatcher: str | None, sizes: Sizes) -> None:
        self._order = scenario, dispatcher
        self._sizes = sizes
        self.env = OpenhailEnv(scenario, dispatcher=dispatcher)
        self.episodes = 0  # resets and restores so far
        self.steps = 0  # in this episode
        self.is_running = False

    def apply(self, change: Change) -> Outcome:
        if change["op"] == "step":
            action = dense_action(change["action"], self._sizes)
            reward, terminated, info = self.env.advance(action)
            self.steps += 1
            self.is_running = not terminated
            return {"reward": reward, "terminated": terminated, "truncated": False, "info": info}
        if change["op"] == "reset":
            outcome = {"info": self.env.reset(seed=_seed(change.get("seed")))[1]}
        else:
            self.env.restore(change["snapshot"], redraw_seed=_seed(change.get("redraw_seed")))
            outcome = {}
        self.episodes += 1
        self._read_progress()
        return outcome

    def _read_progress(self) -> None:
        self.steps = self.env.summary().epochs
        self.is_running = self.now_s() < self.env.scenario.horizon.end_s

    def now_s(self) -> float:
        return float(self.env.packed_observation["time"])

    def cannot_refuse(self, change: Change) -> bool:
        """Whether the change is sure to succeed. A malformed action raises here."""
        if change["op"] != "step":
            return False
        sizes = self._sizes
        serve, reposition, _ = parse_action(dense_action(change["action"], sizes), *sizes)
        check_ranges(serve, reposition, sizes.vehicles, sizes.locations)
        return self.is_running and not self.env.scenario.decisions.strict

    def checksum(self) -> int | None:
        return self.env.state_checksum() if self.episodes else None

    def save(self) -> dict[str, Any]:
        return {
            "snapshot": self.env.snapshot() if self.episodes else None,
            # As text, since it holds integers too long for msgpack.
            "random": json.dumps(self.env.np_random.bit_generator.state),
            "episodes": self.episodes,
            "steps": self.steps,
        }

    def load(self, saved: dict[str, Any]) -> None:
        if saved["snapshot"] is None:
            scenario, dispatcher = self._order
            self.env, self.is_running = OpenhailEnv(scenario, dispatcher=dispatcher), False
        else:
            self.env.restore(saved["snapshot"])
            self._read_progress()
        self.env.np_random.bit_generator.state = json.loads(saved["random"])
        self.episodes, self.steps = saved["episodes"], saved["steps"]


def member_of(members: list[Member], call: dict[str, Any]) -> Member:
    index = call.get("member", 0)
    if index >= len(members):
        raise OpenhailError(f"member is {index}, but it should be from 0 to {len(members) - 1}.")
    return members[index]


def apply_changes(members: list[Member], changes: list[Change], is_heavy: bool) -> list[Outcome]:
    """Apply every change, on several threads if they are heavy; or raise and apply none."""
    if len(changes) == 1:
        return [member_of(members, changes[0]).apply(changes[0])]
    pairs = [(member_of(members, change), change) for change in changes]
    if len({member for member, _ in pairs}) < len(pairs):
        raise OpenhailError("calls names a member twice. Give each at most one call.")
    sure = [member.cannot_refuse(change) for member, change in pairs]
    before = [] if all(sure) else [(member, member.save()) for member, _ in pairs]
    try:
        if not is_heavy:
            return [member.apply(change) for member, change in pairs]
        # A pool for this call alone, so that no session waits behind another's long batch.
        with ThreadPoolExecutor(min(len(pairs), _BATCH_WORKERS_EACH)) as pool:
            running = [pool.submit(member.apply, change) for member, change in pairs]
        return [future.result() for future in running]
    except OpenhailError:
        for member, saved in before:
            member.load(saved)
        raise
