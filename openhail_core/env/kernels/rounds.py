"""Runs a job for every member of a batch, on threads that stay in compiled code between rounds.

Each thread has a share of the members, so that they stay in its cache, and then helps with the
others'. The caller therefore never waits for a thread that is asleep or busy with something else.
"""

from typing import Any, NamedTuple

import numpy as np

from openhail_core.compiling import entry, inlined, kernel
from openhail_core.engine.support.pointers import bytes_of, call_at, load, store
from openhail_core.engine.support.prefetch import prefetch_row
from openhail_core.env.kernels.threads import acquire, add, exchange, pause, read, release

LINE_WORDS = 8
# The words of a thread's row. A share is its next member times 2**32, plus the first beyond it.
SHARE, CALLED, LOCK = range(3)
# The words of the row that all threads have in common.
DONE, THREADS, PIECE = 0, 2 * LINE_WORDS, 2 * LINE_WORDS + 1
_END = 2**32 - 1
_SPINS = 4000  # about a tenth of a millisecond, after which a thread sleeps
_NAP_US = 50
_MOST_WOKEN = 2  # by one thread. Those wake the next, as each waking takes microseconds.


class Board(NamedTuple):
    common: np.ndarray
    threads: np.ndarray  # a row for each, of whole cache lines. The last lock is never released.
    asleep: np.ndarray
    posted: np.ndarray  # where the present Round is stored


class Table(NamedTuple):
    """See members.py."""

    whole: np.ndarray  # (threads, W) a stored member, of which each thread changes its own copy
    columns: np.ndarray  # (C,) the words in which members differ
    words: np.ndarray  # (members, C)
    plans: np.ndarray  # (plans, rows, 3) what to prefetch: an address's column, an offset, lines
    plan_of: np.ndarray  # (members,)


class Round(NamedTuple):
    job: int  # the address of job(kind, the member's address, arguments, member, thread)
    kind: Any  # Numba's type of a member
    arguments: Any
    table: Table


@entry
def store_in(row: np.ndarray, value: Any) -> int:
    """Store a value, unless the row is empty. Returns the bytes that it needs."""
    if len(row):
        store(row, value)
    return bytes_of(value)


@entry
def lead(board: Board, present: Round, threads: int) -> int:
    """Do a round on so many threads. Returns how many members this one did, or -1 for a fault."""
    count = len(present.table.words)
    store(board.posted, present)
    board.common[DONE], board.common[PIECE] = 0, min(max(count // (16 * threads), 1), 16)
    exchange(board.common, THREADS, threads)
    for thread in range(threads):
        first, end = count * thread // threads, count * (thread + 1) // threads
        exchange(board.threads[thread], SHARE, (first << 32) + end)
    own, spins = _take_part(board, present, 0), 0
    while 0 <= read(board.common, DONE) < count:
        pause()
        spins += 1
        if spins > _SPINS:
            acquire(board.threads[len(board.threads) - 1, LOCK], _NAP_US, 0)
    return own if board.common[DONE] > 0 else -1


@entry
def follow(board: Board, example: Round, thread: int) -> None:
    """Take part in rounds until this thread is called away."""
    own = board.threads[thread]
    while not exchange(own, CALLED, 0):
        _take_part(board, example, thread)
        spins = 0
        while spins < _SPINS and not _is_wanted(own):
            pause()
            spins += 1
        if spins == _SPINS:
            exchange(board.asleep, thread, 1)
            # Whoever clears the flag of another releases its lock, which must then be taken.
            if not (_is_wanted(own) and exchange(board.asleep, thread, 0)):
                acquire(own[LOCK], -1, 0)


@entry
def call_away(board: Board, thread: int) -> None:
    exchange(board.threads[thread], CALLED, 1)
    _wake(board, thread)


@inlined
def _has_members(share: int) -> bool:
    return share >> 32 < share & _END


@inlined
def _is_wanted(own: np.ndarray) -> bool:
    return _has_members(read(own, SHARE)) or read(own, CALLED) != 0


@inlined
def _wake(board: Board, thread: int) -> bool:
    if exchange(board.asleep, thread, 0):
        release(board.threads[thread, LOCK])
        return True
    return False


@kernel
def _take_part(board: Board, example: Round, thread: int) -> int:
    threads, woken, done = read(board.common, THREADS), 0, 0
    for other in range(thread + 1, threads):
        if woken < _MOST_WOKEN and read(board.asleep, other):
            woken += _has_members(read(board.threads[other], SHARE)) and _wake(board, other)
    for turn in range(threads):
        row, piece = board.threads[(thread + turn) % threads], board.common[PIECE]
        while _has_members(read(row, SHARE)):
            share = add(row, SHARE, piece << 32)
            # Only once it has members to do can a thread be sure which round is posted.
            for member in range(share >> 32, min((share >> 32) + piece, share & _END)):
                _do(load(board.posted, example), member, thread)
                done += 1
    if done:
        add(board.common, DONE, done)
    return done


@inlined
def _do(present: Round, member: int, thread: int) -> None:
    table = present.table
    if member + 1 < len(table.words):
        _prefetch(table, member + 1)
    whole, words = table.whole[thread], table.words[member]
    for column in range(len(words)):
        whole[np.uint64(table.columns[column])] = words[column]
    address = np.int64(whole.ctypes.data)
    call_at(present.job, (present.kind, address, present.arguments, member, thread))


@inlined
def _prefetch(table: Table, member: int) -> None:
    """Ask for a member's memory while the one before it is at work: a batch outgrows the cache."""
    words, plan = table.words[member], table.plans[table.plan_of[member]]
    for word in range(len(words), 2 * len(words), LINE_WORDS):
        prefetch_row(words, word)
    for row in range(len(plan)):
        if not plan[row, 2]:
            break
        first = (words[plan[row, 0]] + plan[row, 1] - np.int64(words.ctypes.data)) >> 3
        for line in range(plan[row, 2]):
            prefetch_row(words, first + LINE_WORDS * line)
