"""Does tasks in processes on this machine.

The standard library's pools lose every running task when one process dies. This one loses one.
"""

import contextlib
import ctypes
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from openhail_core.errors import OpenhailError
from openhail_core.experiments.tasks import Outcome, Task, lost, perform, warm_up_for

_THREADS = "OMP_NUM_THREADS"
_PR_SET_PDEATHSIG = 1


class LocalPool:
    """Its workers start when they are needed, and last until it is closed."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._processes: dict[Any, BaseProcess] = {}
        self._idle: list[Any] = []

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, Outcome]]:
        """Yield each task with its outcome, as they finish."""
        # Compile once here, rather than in every worker at the same time.
        warm_up_for(tasks)
        waiting, processes = deque(tasks), self._processes
        busy: dict[Any, Task] = {}
        while waiting or busy:
            while len(processes) < min(self._workers, len(waiting) + len(busy)):
                line, process = _start_worker()
                processes[line] = process
            while waiting and self._idle:
                line = self._idle.pop()
                busy[line] = waiting.popleft()
                # If the worker has died since, `wait` finds that out.
                with contextlib.suppress(ConnectionError):
                    line.send(busy[line])
            for line in wait([line for line in processes if line not in self._idle]):
                task = busy.pop(line, None)
                outcome = self._receive(line, task)
                if task is not None:
                    yield task, outcome

    def close(self) -> None:
        while self._processes:
            _stop_worker(*self._processes.popitem())

    def _receive(self, line: Any, task: Task | None) -> Outcome:
        try:
            outcome = line.recv()
        except (EOFError, ConnectionError):
            _stop_worker(line, self._processes.pop(line))
            if task is None:
                raise OpenhailError(
                    "A worker process could not start. In a script, start experiments and studies "
                    'under `if __name__ == "__main__":`.'
                ) from None
            return lost(task)
        self._idle.append(line)
        return outcome


def run_locally(tasks: Sequence[Task], workers: int) -> Generator[tuple[Task, Outcome], None, None]:
    with contextlib.closing(LocalPool(workers)) as pool:
        yield from pool.run(tasks)


def _start_worker() -> tuple[Any, BaseProcess]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs,))
    # One thread each, as on Ray. Libraries read this as they load, before `_serve` runs.
    is_ours = _THREADS not in os.environ
    os.environ.setdefault(_THREADS, "1")
    try:
        process.start()
    finally:
        if is_ours:
            del os.environ[_THREADS]
    theirs.close()
    return ours, process


def _stop_worker(line: Connection, process: BaseProcess) -> None:
    process.kill()
    process.join()
    line.close()


def _serve(line: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "linux":
        # The thread below cannot run while a controller hangs in native code that holds the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        line.send("ready")
        while True:
            outcome = perform(line.recv())
            print(end="", flush=True)  # what a controller printed would be lost when we are stopped
            line.send(outcome)
    except (EOFError, ConnectionError):
        return


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
