"""A session's environments, and the changes to them: all of a call's are applied, or none."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from xxhash import xxh3_64_intdigest

from openhail_core.env.single import OpenhailEnv
from openhail_core.errors import OpenhailError, SnapshotError
from openhail_core.scenario.settings import Scenario
from openhail_server.fleet.actions import Sizes, dense_action
from openhail_server.fleet.admission import estimate_memory_bytes

# A validated reset, step or restore, with its `op`.
Change = dict[str, Any]
# A reply without its observation, which can be read from the environment until the next change.
Outcome = dict[str, Any]

_BATCH_WORKERS_EACH = os.cpu_count() or 1


def _seed(seed: int | str | None) -> int | None:
    return None if seed is None else int(seed)


class Member:
    def __init__(self, scenario: Scenario, dispatcher: str | None) -> None:
        self.env = OpenhailEnv(scenario, dispatcher=dispatcher)
        self.episodes = 0  # resets and restores so far
        self.steps = 0  # in this episode
        self._sizes = Sizes(*scenario.sizes)

    def apply(self, change: Change) -> Outcome:
        if change["op"] == "step":
            action = dense_action(change["action"], self._sizes)
            reward, terminated, info = self.env.advance(action)
            self.steps += 1
            return {"reward": reward, "terminated": terminated, "truncated": False, "info": info}
        if change["op"] == "reset":
            outcome = {"info": self.env.reset(seed=_seed(change.get("seed")))[1]}
        else:
            self._restore(change["snapshot"], _seed(change.get("redraw_seed")))
            outcome = {}
        self.episodes += 1
        self.steps = self.env.summary().epochs
        return outcome

    def _restore(self, saved: bytes, redraw_seed: int | None) -> None:
        if len(saved) > estimate_memory_bytes(self.env.scenario):
            self._new_env().restore(saved)  # which names any plainer fault
            raise SnapshotError("The snapshot holds more requests than its scenario can draw.")
        self.env.restore(saved, redraw_seed)

    def _new_env(self) -> OpenhailEnv:
        return OpenhailEnv(self.env.scenario, dispatcher=self.env.dispatcher)

    def check_step(self, change: Change) -> None:
        self.env.check_action(dense_action(change["action"], self._sizes))

    def now_s(self) -> float:
        return float(self.env.packed_observation["time"])

    def checksum(self, with_requests: bool) -> int:
        env = self.env
        return xxh3_64_intdigest(env.snapshot()) if with_requests else env.state_checksum()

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
            self.env = self._new_env()
        else:
            self.env.restore(saved["snapshot"])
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
    for member, change in pairs:
        if change["op"] == "step":
            member.check_step(change)
    # A reset or restore can be checked only by trying it.
    are_steps = all(change["op"] == "step" for change in changes)
    before = [] if are_steps else [(member, member.save()) for member, _ in pairs]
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
