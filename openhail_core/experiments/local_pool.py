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
from collections.abc import Generator, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from openhail_core.errors import OpenhailError
from openhail_core.experiments.tasks import Outcome, Task, lost, perform

_THREADS = "OMP_NUM_THREADS"
_PR_SET_PDEATHSIG = 1


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_locally(tasks: Sequence[Task], workers: int) -> Generator[tuple[Task, Outcome], None, None]:
    """Yield each task with its outcome, as they finish."""
    waiting = deque(tasks)
    processes: dict[Any, BaseProcess] = {}
    busy: dict[Any, Task] = {}
    try:
        while waiting or busy:
            while len(processes) < min(workers, len(waiting) + len(busy)):
                line, process = _start_worker()
                processes[line] = process
            ready: list[Any] = wait(list(processes))
            for line in ready:
                task = busy.pop(line, None)
                try:
                    outcome = line.recv()
                except (EOFError, ConnectionError):
                    _stop_worker(line, processes.pop(line))
                    if task is None:
                        raise OpenhailError(
                            "A worker process could not start. In a script, call run_experiment "
                            'under `if __name__ == "__main__":`.'
                        ) from None
                    yield task, lost(task)
                    continue
                if task is not None:
                    yield task, outcome
                if waiting:
                    busy[line] = waiting.popleft()
                    # If the worker has died since, the next `wait` finds that out.
                    with contextlib.suppress(ConnectionError):
                        line.send(busy[line])
                else:
                    _stop_worker(line, processes.pop(line))
    finally:
        for line, process in processes.items():
            _stop_worker(line, process)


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
