"""A ride-hailing session: numbered changes, each applied once, and journalled if asked.

A journal holds a header, the state of every member, and then one record for each change. The
engine is deterministic, so replaying the records gives the episode back; each has evidence of its
result, against which the replay is checked. Records of an earlier release are replayed under its
rules, and the episode then goes on under today's.
"""

import itertools
import logging
import math
import time
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from openhail_core.env.choices.batch import ChoiceBatch
from openhail_core.env.extra_info import EXTRA_INFO
from openhail_core.env.single import OpenhailEnv
from openhail_core.errors import OpenhailError
from openhail_core.scenario.replaying import on_day, parse_day
from openhail_core.scenario.settings import RULES_VERSION, Scenario
from openhail_core.schema.observation_layout import ObservationFormat
from openhail_core.warming import CORE
from openhail_core.wire.arrays import unpack_array
from openhail_core.wire.deltas import REPEATED_IN_INFO
from openhail_core.wire.errors import NumberError, RecoveryError, StorageError
from openhail_server.fleet.actions import Sizes
from openhail_server.fleet.admission import admit_scenario, most_requests
from openhail_server.fleet.choices import apply_to_choices, new_choices
from openhail_server.fleet.members import Change, Member, Outcome, apply_changes, member_of
from openhail_server.fleet.memory import estimate_env_bytes, estimate_log_bytes, grown_log_bytes
from openhail_server.fleet.preparation import require_prepared
from openhail_server.fleet.saved_logs import log_bytes
from openhail_server.fleet.short_calls import short_calls
from openhail_server.fleet.whole_batch import WholeBatch
from openhail_server.runtime import metrics
from openhail_server.sessions.journal import Journal, rules_version_of, storage_error
from openhail_server.sessions.store import NotReadyError, Session
from openhail_server.settings import Settings

log = logging.getLogger(__name__)

Result = TypeVar("Result")

# The state's checksum reads the whole fleet, so a short step pays for it only now and then.
_CHECKSUM_EVERY = 64
# A journal starts again from a snapshot when its replay would take this long or read this much.
_LONGEST_REPLAY_S = 5.0
_MOST_REPLAY_BYTES = 64 * 2**20
_STEPS = ("step", "step_all", "choose")
_NOT_PART_OF_A_CHANGE = ("number", "fields", "masks")


class FleetSession(Session):
    """Call its methods through `run`, apart from `interrupt`, `read` and the `is_` ones."""

    kind = "fleet"
    scenario: Scenario
    sizes: Sizes
    packing: ObservationFormat
    check_memory: Callable[[Session], None]  # the store's
    _snapshot_is_due: bool

    def __init__(self, order: dict[str, Any], memory_bytes: int, settings: Settings) -> None:
        """`order` is the call that opened the session, with the scenario's keys written out."""
        super().__init__(memory_bytes)
        self.order = order
        self.settings = settings
        self.label: str = order.get("label") or ""
        self.dispatcher: str | None = order.get("dispatcher")
        self.num_envs: int = order.get("num_envs", 1)
        self.journal: Journal | None = None
        self.members: list[Member] = []  # Empty while the session is on disk only.
        self.choices: ChoiceBatch | None = None
        self._whole_batch: WholeBatch | None = None
        self.log_bytes: dict[int, int] = {}  # what `memory_bytes` holds for each member's log
        self.number = 0
        self.has_had_socket = False
        self.before_reset: dict[int, Callable[[], None]] = {}  # by member, for onlookers
        self._last: tuple[list[Change], list[Outcome]] = [], []
        self._short_steps = self._short_masks = False
        self._failure = ""  # why a session without a journal has no members
        self._snapshot_at(0)

    def start(self, scenario: Scenario, journal: Journal | None) -> None:
        self._build(scenario)
        for call in self.order.pop("logs", ()):
            self.start_log(call)
        if journal:
            self.journal = journal
            self._start_journal_over()

    def _build(self, scenario: Scenario) -> None:
        require_prepared(scenario, (*CORE, "choices") if "choice" in self.order else CORE)
        self.scenario, self.packing = scenario, ObservationFormat(scenario)
        self.sizes = Sizes(*scenario.sizes)
        self._usual_log_bytes = estimate_log_bytes(scenario)
        members = []
        for _ in range(self.num_envs):
            self.raise_if_ended()
            members.append(Member(scenario, self.dispatcher, self.order.get("extra_info", ())))
        if "choice" in self.order:
            self.choices = new_choices(members, self.order["choice"])
        self.members, self._whole_batch = members, None
        self._short_steps, self._short_masks = short_calls(scenario, self.dispatcher, self.num_envs)

    def is_set_up(self) -> bool:
        return bool(self.members)

    def interrupt(self) -> None:
        for member in self.members:
            member.interrupt()

    def whole_batch(self) -> WholeBatch:
        if self._whole_batch is None:
            require_prepared(self.scenario, ["batches"])
            self._whole_batch = WholeBatch(self.members)
        return self._whole_batch

    def is_short(self, masks: bool = False, of_all: bool = False) -> bool:
        """Whether the next step is known to take about a millisecond at most."""
        return (
            self._short_steps
            and bool(self.members)
            and (self._short_masks or not masks)
            and (self._whole_batch is not None or not of_all)
            and not self._snapshot_is_due
        )

    async def read(
        self, look: Callable[[OpenhailEnv], Result], member: int = 0, short: bool = False
    ) -> Result:
        """Return what `look` makes of a member's environment, which it must not change."""
        return await self.run(
            lambda: look(member_of(self.loaded(), {"member": member}).env),
            short=short and bool(self.members),
        )

    def loaded(self) -> list[Member]:
        if not self.members:
            self._recover()
        return self.members

    def change(self, changes: list[Change], number: int | None) -> list[Outcome]:
        """Apply the changes of call `number`, unless that call is the last one, come again."""
        members = self.loaded()
        if number is not None and number != self.number + 1:
            return self._repeat(changes, number)
        if changes[0]["op"] == "choose" and not self.choices:
            raise OpenhailError("choose needs a session that was opened with choice.")
        own = changes
        if changes[0]["op"] == "step_all" and not self.choices:
            self.whole_batch()  # which may have to wait, before anything has changed
            own = changes[0].get("resets", [])
            if "orders" in changes[0]:
                for index in set(range(len(members))) - {each.get("member", 0) for each in own}:
                    self._admit_step(index)
        elif self.choices:
            own = changes[0].get("resets", [])
        are_steps = True
        for change in own:
            member_of(members, change)
            if change["op"] == "step":
                self._admit_step(change.get("member", 0))
            else:
                are_steps = False
                self._admit_episode(change.get("member", 0), change)
        is_heavy = not self.choices and (not are_steps or self.dispatcher is not None)
        started_s = time.perf_counter()
        try:
            outcomes = self._apply(changes, is_heavy)
        except OpenhailError:
            raise
        except Exception:
            self._unload("the server failed in the middle of a call")
            raise
        self.number += 1
        self._last = changes, outcomes
        if self.journal:
            self._replay_s += time.perf_counter() - started_s
            self._record(self.journal, changes, outcomes, is_heavy)
        return outcomes

    def _apply(self, changes: list[Change], is_heavy: bool) -> list[Outcome]:
        try:
            if self.choices:
                return apply_to_choices(self.choices, self.members, changes)
            if changes[0]["op"] == "step_all":
                return [self.whole_batch().apply(changes[0])]
            return apply_changes(self.members, changes, is_heavy)
        except OpenhailError:
            # Undoing a member's first episode replaces its env.
            if not all(member.episodes for member in self.members):
                self._whole_batch = None
            if self.choices and not any(member.episodes for member in self.members):
                self.choices = new_choices(self.members, self.order["choice"])
            raise

    def _admit_step(self, index: int) -> None:
        member = self.members[index]
        if member.steps >= self.settings.max_epochs:
            self.settings.check("max_epochs", member.steps + 1, "This would be epoch {}")
        if member.logs_stretches:
            self._admit_log(index)

    def _admit_episode(self, index: int, change: Change) -> None:
        self._admit_day(self.members[index], change.get("replay_day"))
        if change.get("log"):
            self._admit_log(index, log_bytes(change["log"]))
        if last_look := self.before_reset.get(index):
            last_look()

    def _admit_day(self, member: Member, day: str | None) -> None:
        if day is not None:
            replayed = on_day(self.scenario, parse_day(day))
            found = "An episode may have {} requests"
            self.settings.check("max_requests", most_requests(replayed), found)
            more_bytes = max(estimate_env_bytes(replayed) - member.most_bytes, 0)
            self._grow(more_bytes)
            member.most_bytes += more_bytes

    def _admit_log(self, index: int, logged_bytes: int = 0) -> None:
        logged_bytes = logged_bytes or self.members[index].env.episode.log_bytes
        needed_bytes = grown_log_bytes(self._usual_log_bytes, logged_bytes)
        if (more_bytes := needed_bytes - self.log_bytes.get(index, 0)) > 0:
            self._grow(more_bytes)
            self.log_bytes[index] = needed_bytes

    def start_log(self, call: dict[str, Any]) -> None:
        member, stretches = member_of(self.members, call), call.get("stretches", True)
        if self.choices:
            raise OpenhailError("A session opened with choice keeps no log.")
        if member.logs_stretches in (True, stretches):
            return
        if stretches:
            self._admit_log(call.get("member", 0))
        if self.journal:
            self.journal.append({"start_log": call})
        member.start_log(stretches)

    def _grow(self, more_bytes: int) -> None:
        self.memory_bytes += more_bytes
        try:
            self.check_memory(self)
        except OpenhailError:
            self.memory_bytes -= more_bytes
            raise

    def _repeat(self, changes: list[Change], number: int) -> list[Outcome]:
        last_changes, outcomes = self._last
        if number > self.number:
            raise NumberError(
                f"number is {number}, but the session's last call was {self.number}. Either the "
                "client skipped a number, or the server has lost calls that it had answered."
            )
        if number < self.number or _essence(changes) != _essence(last_changes):
            raise NumberError(
                f"number is {number}, which another call has used; the next is {self.number + 1}. "
                "Only the last call can be repeated, and only unchanged."
            )
        metrics.REPEATS.inc()
        return outcomes

    def _record(
        self, journal: Journal, changes: list[Change], outcomes: list[Outcome], is_heavy: bool
    ) -> None:
        thorough = is_heavy or self.number % _CHECKSUM_EVERY == 0
        try:
            journal.append([changes, self._evidence(changes, outcomes, thorough)])
        except Exception as error:
            log.error("Session %s: %s", self.watch_id, error)
            self._unload()  # The next call finds the episode as the journal has it.
            raise
        if self._snapshot_is_due:
            try:
                self._start_journal_over()
            except StorageError as error:
                log.warning("Session %s keeps its long journal: %s", self.watch_id, error.__cause__)
                self._snapshot_at(journal.size)
            except InterruptedError:
                pass  # The call is in the journal, and so is answered.
        else:
            # Put off until the next call, which then knows to leave the event loop.
            self._snapshot_is_due = (
                self.number >= self._snapshot_number
                or journal.size > self._snapshot_size
                or self._replay_s > _LONGEST_REPLAY_S
            )

    def _evidence(self, changes: list[Change], outcomes: list[Outcome], thorough: bool) -> list:
        evidence = []
        for change, outcome in zip(changes, outcomes, strict=True):
            member = self.members[change.get("member", 0)]
            checksum = None
            if (thorough or outcome.get("terminated")) and member.episodes:
                checksum = member.checksum(with_requests=change["op"] not in _STEPS)
            evidence.append([outcome.get("reward"), member.now_s(), checksum])
        return evidence

    def _start_journal_over(self) -> None:
        assert self.journal is not None
        header = {
            "order": self.order,
            "watch_id": self.watch_id,
            "bytes": self.memory_bytes,
            "shared_bytes": self.shared_bytes,
            "log_bytes": list(self.log_bytes.items()),
            "has_had_socket": self.has_had_socket,
            "rules_version": RULES_VERSION,
        }
        self.journal.start_over(header, self._state())
        self._snapshot_at(self.journal.size)

    def store_snapshot(self) -> None:
        if self.journal and self.members:
            self._start_journal_over()

    def _state(self) -> dict[str, Any]:
        return {
            "number": self.number,
            "last": self._last,
            "members": [member.save() for member in self.members],
            "choices": self.choices and self.choices.save(),
        }

    def _take_up(self, scenario: Scenario, state: dict[str, Any]) -> None:
        self._build(scenario)
        for member, saved in zip(self.members, state["members"], strict=True):
            member.load(saved)
        if self.choices:
            self.choices.load(state["choices"])
        self.number, self._last = state["number"], tuple(state["last"])

    def _snapshot_at(self, journal_size: int) -> None:
        self._snapshot_number = self.number + self.settings.snapshot_every - 1
        self._snapshot_size = journal_size + max(journal_size, _MOST_REPLAY_BYTES)
        self._replay_s = 0.0
        self._snapshot_is_due = False

    def _unload(self, reason: str = "") -> None:
        self.members, self._failure = [], reason

    def _recover(self) -> None:
        """Tried anew at each call, since the cause of a failure may have been put right."""
        if not self.journal:
            raise RecoveryError(f"The session cannot go on, as {self._failure}.")
        try:
            self._replay(self.journal)
        except Exception as error:
            self.members = []
            self.raise_if_ended()
            if isinstance(error, NotReadyError | StorageError):
                raise
            if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
                raise storage_error(error) from error
            cause = f"its journal cannot be replayed: {error}".rstrip(".")
            log.error("Session %s cannot go on, as %s", self.watch_id, cause)
            raise RecoveryError(f"The session cannot go on, as {cause}.") from None
        metrics.RECOVERIES.inc()
        log.info("Recovered session %s at call %d", self.watch_id, self.number)

    def _replay(self, journal: Journal) -> None:
        records = journal.read()
        header, state = next(records, None), next(records, None)
        if header is None or state is None:
            raise RecoveryError("its first records are damaged")
        for outcome in state["last"][1]:
            # A repeat of the last call is answered from this, perhaps in JSON.
            for key in outcome.get("info", {}).keys() & {*REPEATED_IN_INFO, *EXTRA_INFO}:
                outcome["info"][key] = unpack_array(outcome["info"][key])
        version = rules_version_of(header)
        scenario = admit_scenario(self.order["scenario"], self.settings, self.order)
        self._snapshot_at(journal.size)
        first = next(records, None)
        self._take_up(scenario if first is None else scenario.under_rules(version), state)
        if first is not None:
            self._replay_calls(itertools.chain([first], records))
        if self.scenario.rules_version < RULES_VERSION:
            self._take_up(scenario, self._state())
        if version < RULES_VERSION:
            self._start_journal_over()

    def _replay_calls(self, records: Iterable[Any]) -> None:
        started_s = time.perf_counter()
        for record in records:
            if isinstance(record, dict):
                call = record["start_log"]
                member_of(self.members, call).start_log(call.get("stretches", True))
                continue
            changes, evidence = record
            outcomes = self._apply(changes, is_heavy=False)
            self.number += 1
            self._last = changes, outcomes
            thorough = all(checksum is not None for _, _, checksum in evidence)
            if not all(map(_agree, self._evidence(changes, outcomes, thorough), evidence)):
                raise RecoveryError(
                    f"call {self.number} gave another result than before, as it may if NumPy "
                    "or Numba has been upgraded since"
                )
        self._replay_s = time.perf_counter() - started_s

    def release(self) -> None:
        for batch in (self.choices, self._whole_batch):
            if batch:
                batch.close()
        self.members, self.choices, self._whole_batch, self._last = [], None, None, ([], [])
        if self.journal:
            self.journal.remove()


def _essence(changes: list[Change]) -> list[Change]:
    return [{k: v for k, v in each.items() if k not in _NOT_PART_OF_A_CHANGE} for each in changes]


def _agree(found: list, journalled: list) -> bool:
    """A reward is a sum, whose last digits depend on the order in which a release books it."""
    rewards = found[0] or 0.0, journalled[0] or 0.0
    return found[1:] == journalled[1:] and math.isclose(*rewards, abs_tol=1e-9)
