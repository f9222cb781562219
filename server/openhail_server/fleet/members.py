"""A session's environments, and the changes to them: all of a call's are applied, or none."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any

from openhail_core.cores import usable_cores
from openhail_core.env.single import OpenhailEnv
from openhail_core.errors import OpenhailError, SnapshotError
from openhail_core.sampling.checkpoints import checkpoints
from openhail_core.scenario.settings import Scenario
from openhail_server.fleet.actions import Sizes, dense_action
from openhail_server.fleet.memory import estimate_env_bytes
from openhail_server.fleet.saved_logs import pack_saved_log, unpack_saved_log

# A validated reset, step or restore, with its `op`.
Change = dict[str, Any]
# A reply without its observation, which can be read from the environment until the next change.
Outcome = dict[str, Any]

_BATCH_WORKERS_EACH = usable_cores()


def _seed(seed: int | str | None) -> int | None:
    return None if seed is None else int(seed)


class Member:
    def __init__(self, scenario: Scenario, dispatcher: str | None, extra_info: Any = ()) -> None:
        self.env = OpenhailEnv(scenario, dispatcher, extra_info=extra_info)
        self.dispatcher = dispatcher
        self.most_bytes = estimate_env_bytes(scenario)  # which a busier replayed day raises
        self.episodes = 0  # resets and restores so far
        self.steps = 0  # in this episode
        self._sizes = Sizes(*scenario.sizes)
        self._is_interrupted = False

    def interrupt(self) -> None:
        """Make the change under way raise, and every later one. Any thread may call this."""
        self._is_interrupted = True
        self.env.interrupt()

    def _raise_if_interrupted(self) -> None:
        if self._is_interrupted:
            raise InterruptedError

    def apply(self, change: Change) -> Outcome:
        self._raise_if_interrupted()
        if change["op"] == "step":
            action = dense_action(change["action"], self._sizes)
            reward, terminated, info = self.env.advance(action)
            self.steps += 1
            return {"reward": reward, "terminated": terminated, "truncated": False, "info": info}
        with self.interruptible():
            if change["op"] == "reset":
                seed, options = _seed(change.get("seed")), {"replay_day": change.get("replay_day")}
                outcome = {"info": self.env.reset(seed=seed, options=options)[1]}
            else:
                self._admit_snapshot(change["snapshot"])
                self._restore(change, _seed(change.get("redraw_seed")))
                outcome = {}
        self.count_episode()
        return outcome

    def interruptible(self) -> AbstractContextManager[None]:
        """Within this, `interrupt` also stops the sampling of an episode."""
        self._raise_if_interrupted()
        return checkpoints(self._raise_if_interrupted)

    def count_episode(self) -> None:
        self.episodes += 1
        self.steps = self.env.summary().epochs

    def _admit_snapshot(self, saved: bytes) -> None:
        if len(saved) > self.most_bytes:
            self._new_env().restore(saved)  # which names any plainer fault
            raise SnapshotError("The snapshot holds more requests than its scenario can draw.")

    def _restore(self, saved: dict[str, Any], redraw_seed: int | None = None) -> None:
        episode, log = self.env.episode, None
        if saved.get("log"):
            # Each request takes more than a byte of the snapshot.
            log = unpack_saved_log(saved["log"], episode, most_requests=len(saved["snapshot"]))
        self.env.restore(saved["snapshot"], redraw_seed, log=log)

    def _new_env(self) -> OpenhailEnv:
        return OpenhailEnv(self.env.scenario, self.env.dispatcher, extra_info=self.env.extra_info)

    def start_log(self, stretches: bool) -> None:
        self.env.start_log(stretches)

    @property
    def logs_stretches(self) -> bool | None:
        """None without a log."""
        return self.env.episode.logging

    def check_step(self, change: Change) -> None:
        self.env.check_action(dense_action(change["action"], self._sizes))

    def now_s(self) -> float:
        return float(self.env.packed_observation["time"])

    def checksum(self, with_requests: bool) -> int:
        return self.env.state_checksum(with_requests)

    def save(self) -> dict[str, Any]:
        self._raise_if_interrupted()
        return {
            "snapshot": self.env.snapshot() if self.episodes else None,
            # As text, since it holds integers too long for msgpack.
            "random": json.dumps(self.env.np_random.bit_generator.state),
            "episodes": self.episodes,
            "steps": self.steps,
            "logs_stretches": self.logs_stretches,
            "log": pack_saved_log(self.env.episode),
        }

    def load(self, saved: dict[str, Any]) -> None:
        self._raise_if_interrupted()
        if saved["snapshot"] is None and self.episodes:
            self.env = self._new_env()
        if saved.get("logs_stretches") is not None:
            self.start_log(saved["logs_stretches"])
        if saved["snapshot"] is not None:
            self._restore(saved)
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
    # A restore, or a reset to a recorded day, can be checked only by trying it. So those go first.
    risky = [pair for pair in pairs if pair[1]["op"] == "restore" or pair[1].get("replay_day")]
    before = [(member, member.save()) for member, _ in risky]
    try:
        outcomes = _apply_each(risky, is_heavy)
    except OpenhailError:
        for member, saved in before:
            member.load(saved)
        raise
    outcomes |= _apply_each([pair for pair in pairs if pair[0] not in outcomes], is_heavy)
    return [outcomes[member] for member, _ in pairs]


def _apply_each(pairs: list[tuple[Member, Change]], is_heavy: bool) -> dict[Member, Outcome]:
    if not (is_heavy and pairs):
        return {member: member.apply(change) for member, change in pairs}
    # A pool for this call alone, so that no session waits behind another's long batch.
    with ThreadPoolExecutor(min(len(pairs), _BATCH_WORKERS_EACH)) as pool:
        running = {member: pool.submit(member.apply, change) for member, change in pairs}
    return {member: future.result() for member, future in running.items()}
