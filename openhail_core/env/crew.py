"""The threads of a local vector env. They run its compiled job, and errands in Python."""

import collections
import contextvars
import os
import time
import weakref
from collections.abc import Callable
from threading import Lock, Thread
from typing import Any, Generic, TypeVar

import numba
import numpy as np

from openhail_core.compiling import direct
from openhail_core.cores import usable_cores
from openhail_core.engine.support.pointers import UNCOMPILED, address_of
from openhail_core.env.kernels import rounds, threads
from openhail_core.env.kernels.rounds import DONE, LOCK, Board, Round
from openhail_core.env.members import MemberTable, Plans, lines_apart, row_for
from openhail_core.schema.batching import check_count

Result = TypeVar("Result")

_CONFIG: Any = numba.config
_WORTH_A_THREAD_S = 40e-6  # of one round
_ROUNDS_TIMED = 32
_CREWS: weakref.WeakSet["Crew"] = weakref.WeakSet()


class Errand(Generic[Result]):
    """Work that another thread may do early. Whoever needs the result does it if none has begun."""

    _result: Result

    def __init__(self, work: Callable[[], Result]) -> None:
        self._work: Callable[[], Result] | None = work
        self._fault: BaseException | None = None
        self._context, self._lock, self._pid = contextvars.copy_context(), Lock(), os.getpid()

    def run(self) -> None:
        if self._pid != os.getpid():  # A thread that a fork left behind may hold these.
            self._context, self._lock, self._pid = self._context.copy(), Lock(), os.getpid()
        with self._lock:
            if work := self._work:
                try:
                    self._result = self._context.run(work)
                except BaseException as error:
                    self._fault = error
                self._work = None

    def cancel(self) -> None:
        self._work = None

    def abandon(self) -> None:
        """See that no other thread is at work on it, now or later."""
        self.cancel()
        self.run()

    def result(self) -> Result:
        self.run()
        if self._fault:
            raise self._fault
        return self._result


class _Workers:
    """What the threads share. It does not hold the crew, so that a forgotten env is collected."""

    def __init__(self, count: int, example: Round) -> None:
        rows, self._example = lines_apart(count + 1, LOCK), example
        self._locks = rows[:, LOCK] = [threads.new_lock() for _ in rows]
        self._free_lock = threads.free_lock
        for lock in self._locks:
            threads.take_new_lock(lock, 0)
        asleep, common = lines_apart(1, count)[0], lines_apart(1, rounds.PIECE)[0]
        self.board = Board(common, rows, asleep, row_for(example)[0])
        self._kind = numba.typeof(example)
        self.lead = direct(rounds.lead, self.board, example, 1, kind=self._kind)
        self.errands: collections.deque[Errand[Any]] = collections.deque()
        self.started, self.is_closed, self.pid = 1, False, os.getpid()
        self.fault: BaseException | None = None

    def start(self, count: int) -> None:
        """See that there are so many threads, with the caller's."""
        for thread in range(self.started, count):
            arguments = self.board, self._example, thread
            follow = direct(rounds.follow, *arguments, kind=self._kind)
            self.call_away = direct(rounds.call_away, self.board, thread)
            name = f"openhail-env-{thread}"
            Thread(None, self._work, name, (follow, arguments), daemon=True).start()
            self.started += 1

    def _work(self, follow: Callable[..., None], arguments: tuple) -> None:
        try:
            while not self.is_closed:
                follow(*arguments)
                while errand := self._next_errand():
                    errand.run()
        except BaseException as error:
            self.fault, self.board.common[DONE] = error, -(2**40)

    def _next_errand(self) -> Errand[Any] | None:
        try:
            return self.errands.popleft()
        except IndexError:
            return None

    def close(self) -> None:
        self.is_closed = True
        self.errands.clear()
        for thread in range(1, self.started if self.pid == os.getpid() else 1):
            self.call_away(self.board, thread)

    def __del__(self) -> None:
        for lock in self._locks:
            self._free_lock(lock)


class _Row(list[Any]):
    """Without the compiler, what a member's address stands for."""


class Crew:
    """Runs job(kind, address, arguments, member, thread) for every member of a batch.

    The job reads its member with `load_at(address, kind)`, and may set the member's entry in
    `plan_of` to the plan of its next step. Unless `num_threads` is given, as many threads work as
    the last rounds could keep busy. A forked child starts threads of its own.
    """

    def __init__(self, job: Any, plans: Plans, members: int, num_threads: int | None) -> None:
        most = usable_cores() if num_threads is None else check_count("num_threads", num_threads)
        self.num_threads, self._adapts = min(most, members), num_threads is None
        self._busy = 1 if self._adapts else self.num_threads
        self._job, self._plans, self.plan_of = job, plans, np.zeros(members, np.uint8)
        self._members: list[Any] = [None] * members  # which keeps their arrays alive
        self._table: MemberTable | None = None
        self._workers: _Workers | None = None
        self._rounds, self._work_s = 0, 0.0
        _CREWS.add(self)

    def put(self, index: int, member: Any) -> None:
        """Until it is put, a member stands for another, and the job must leave it alone."""
        if not _CONFIG.DISABLE_JIT:
            if self._table is None:
                self._table = MemberTable(member, self._plans, self.plan_of, self.num_threads)
                self._first = member
            self._table.put(index, member)
        self._members[index] = member

    def run(self, arguments: Any) -> None:
        """`arguments` have the same types every time."""
        if (table := self._table) is None:
            self._run_uncompiled(arguments)
            return
        if (workers := self._workers) is None:
            self._address = address_of(self._job, table.kind, 0, arguments, 0, 0)
            example = Round(self._address, table.kind, arguments, table.table)
            workers = self._workers = _Workers(self.num_threads, example)
            self._stop = weakref.finalize(self, workers.close)
        if workers.started < self._busy:
            workers.start(self._busy)
        present = Round(self._address, table.kind, arguments, table.table)
        started_s = time.perf_counter()
        if (own := workers.lead(workers.board, present, self._busy)) < 0:
            self.close()
            raise RuntimeError("A thread of the vector env failed.") from workers.fault
        if self._adapts:
            self._adapt((time.perf_counter() - started_s) * len(self._members) / max(own, 1))

    def _adapt(self, work_s: float) -> None:
        self._rounds += 1
        self._work_s += (work_s - self._work_s) / min(self._rounds, _ROUNDS_TIMED)
        # Seldom, since a change moves members from one core's cache to another's.
        if self._rounds < 4 or not self._rounds % _ROUNDS_TIMED:
            self._busy = min(max(int(self._work_s / _WORTH_A_THREAD_S), 1), self.num_threads)

    def _run_uncompiled(self, arguments: Any) -> None:
        stand_in = next(filter(None, self._members), None)
        for index, member in enumerate(self._members if stand_in else ()):
            row = _Row([member or stand_in])
            UNCOMPILED[id(row)] = row
            self._job(None, id(row), arguments, index, 0)

    def send(self, errands: list[Errand[Any]], most_threads: int) -> None:
        """Have up to so many threads leave the rounds until these are done."""
        if errands and (workers := self._workers) and self.num_threads > 1:
            workers.start(min(most_threads + 1, self.num_threads))
            workers.errands.extend(errands)
            for thread in range(max(workers.started - most_threads, 1), workers.started):
                workers.call_away(workers.board, thread)

    @property
    def has_threads(self) -> bool:
        return self._workers is not None and self._workers.started > 1

    def close(self) -> None:
        """End the threads. A later round starts others."""
        if self._workers:
            self._workers = None
            self._stop()


def _leave_the_parents_threads() -> None:
    for crew in _CREWS:
        crew.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_the_parents_threads)
