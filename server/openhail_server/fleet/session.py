"""A ride-hailing session: numbered changes, each applied once, and journalled if asked.

A journal holds a header, the state of every member, and then one record for each change. The
engine is deterministic, so replaying the records gives the episode back; each has evidence of its
result, against which the replay is checked.
"""

import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar

from openhail_core.env.packing import ObservationFormat
from openhail_core.env.single import OpenhailEnv
from openhail_core.errors import OpenhailError
from openhail_core.scenario.settings import Scenario
from openhail_core.wire.errors import NumberError, RecoveryError, StorageError
from openhail_server import metrics
from openhail_server.fleet.actions import Sizes
from openhail_server.fleet.admission import admit_scenario
from openhail_server.fleet.members import Change, Member, Outcome, apply_changes, member_of
from openhail_server.journal import Journal, storage_error
from openhail_server.sessions import Session
from openhail_server.settings import Settings

log = logging.getLogger(__name__)

Result = TypeVar("Result")

# Without a dispatcher, a step's work is about linear in the fleet: this many take under 1 ms.
_SHORT_VEHICLES = 10_000
_SHORT_MASK_CELLS = 500_000
# The state's checksum reads the whole fleet, so a short step pays for it only now and then.
_CHECKSUM_EVERY = 64
# A journal starts again from a snapshot when its replay would take this long or read this much.
_LONGEST_REPLAY_S = 5.0
_MOST_REPLAY_BYTES = 64 * 2**20
_NOT_PART_OF_A_CHANGE = ("number", "fields", "masks")


class FleetSession(Session):
    """Apart from `is_short` and `read`, its methods must be called through `run`."""

    kind = "fleet"
    scenario: Scenario
    sizes: Sizes
    packing: ObservationFormat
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
        self.number = 0
        self._last: tuple[list[Change], list[Outcome]] = [], []
        self._short_steps = self._short_masks = False
        self._failure: str | None = None
        self._snapshot_at(0)

    def start(self, scenario: Scenario, journal: Journal | None) -> None:
        self._build(scenario)
        if journal:
            self.journal = journal
            self._start_journal_over()

    def _build(self, scenario: Scenario) -> None:
        self.scenario, self.packing = scenario, ObservationFormat(scenario)
        sizes = self.sizes = Sizes(*scenario.sizes)
        self.members = [Member(scenario, self.dispatcher) for _ in range(self.num_envs)]
        # A member costs about as much, however small, as 500 vehicles.
        vehicles = self.num_envs * max(sizes.vehicles, 500)
        self._short_steps = self.dispatcher is None and vehicles <= _SHORT_VEHICLES
        self._short_masks = vehicles * (sizes.slots + sizes.locations) <= _SHORT_MASK_CELLS

    def is_short(self, masks: bool = False) -> bool:
        """Whether the next step is known to take about a millisecond at most."""
        return (
            self._short_steps
            and bool(self.members)
            and (self._short_masks or not masks)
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
        are_steps = True
        for change in changes:
            if change["op"] != "step":
                are_steps = False
            elif (steps := member_of(members, change).steps) >= self.settings.max_epochs:
                self.settings.check("max_epochs", steps + 1, "This would be epoch {}")
        is_heavy = not are_steps or self.dispatcher is not None
        started_s = time.perf_counter()
        try:
            outcomes = apply_changes(members, changes, is_heavy)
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
            if thorough or outcome["terminated"]:
                checksum = member.checksum(with_requests=change["op"] != "step")
            evidence.append([outcome.get("reward"), member.now_s(), checksum])
        return evidence

    def _start_journal_over(self) -> None:
        assert self.journal is not None
        header = {"order": self.order, "watch_id": self.watch_id, "bytes": self.memory_bytes}
        state = {
            "number": self.number,
            "last": self._last,
            "members": [member.save() for member in self.members],
        }
        self.journal.start_over(header, state)
        self._snapshot_at(self.journal.size)

    def _snapshot_at(self, journal_size: int) -> None:
        self._snapshot_number = self.number + self.settings.snapshot_every - 1
        self._snapshot_size = journal_size + max(journal_size, _MOST_REPLAY_BYTES)
        self._replay_s = 0.0
        self._snapshot_is_due = False

    def _unload(self, reason: str = "") -> None:
        self.members = []
        if not self.journal:
            self._failure = reason

    def _recover(self) -> None:
        if self._failure is None and self.journal:
            try:
                self._replay(self.journal)
            except Exception as error:
                self.members = []
                if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
                    raise storage_error(error) from error
                self._failure = f"its journal cannot be replayed: {error}".rstrip(".")
                log.error("Session %s is lost: %s", self.watch_id, self._failure)
            else:
                metrics.RECOVERIES.inc()
                log.info("Recovered session %s at call %d", self.watch_id, self.number)
                return
        raise RecoveryError(f"The session cannot go on, as {self._failure}.")

    def _replay(self, journal: Journal) -> None:
        records = journal.read()
        header, state = next(records, None), next(records, None)
        if header is None or state is None:
            raise RecoveryError("its first records are damaged")
        order = self.order
        self._build(admit_scenario(order["scenario"], self.settings, order["city_digest"]))
        for member, saved in zip(self.members, state["members"], strict=True):
            member.load(saved)
        self.number, self._last = state["number"], tuple(state["last"])
        self._snapshot_at(journal.size)
        started_s = time.perf_counter()
        for changes, evidence in records:
            outcomes = apply_changes(self.members, changes, is_heavy=False)
            self.number += 1
            self._last = changes, outcomes
            thorough = all(checksum is not None for _, _, checksum in evidence)
            if self._evidence(changes, outcomes, thorough) != evidence:
                raise RecoveryError(
                    f"call {self.number} gave another result than before. "
                    "Was OpenHail or NumPy upgraded in between?"
                )
        self._replay_s = time.perf_counter() - started_s

    def release(self) -> None:
        self.members, self._last = [], ([], [])
        if self.journal:
            self.journal.remove()


def _essence(changes: list[Change]) -> list[Change]:
    return [{k: v for k, v in each.items() if k not in _NOT_PART_OF_A_CHANGE} for each in changes]
