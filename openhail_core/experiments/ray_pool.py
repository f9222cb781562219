"""Does tasks on a Ray cluster."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from openhail_core.errors import OpenhailError, import_extra
from openhail_core.experiments.tasks import Outcome, Task, lost, perform

# Enough to fill any cluster and to make one that scales grow, without flooding its scheduler.
_MOST_SUBMITTED = 2000


class RayPool:
    """Joins the cluster at its first task. A connection that is already made is used, and kept."""

    def __init__(self, address: str) -> None:
        self._ray, self._address = import_extra("ray", "cluster"), address
        self._is_ours = False
        self._running: dict[Any, Task] = {}

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, Outcome]]:
        """Yield each task with its outcome, as they finish."""
        ray, running, waiting = self._ray, self._running, iter(tasks)
        if tasks and not ray.is_initialized():
            _connect(ray, self._address)
            self._is_ours = True
        # The retry covers a lost node; a controller that crashes does so again, and is recorded.
        remote = ray.remote(num_cpus=1, max_retries=1, scheduling_strategy="SPREAD")(perform)
        while True:
            for task in itertools.islice(waiting, _MOST_SUBMITTED - len(running)):
                running[remote.remote(task)] = task
            if not running:
                return
            (reference,), _ = ray.wait(list(running))
            task = running.pop(reference)
            try:
                outcome = ray.get(reference)
            except ray.exceptions.WorkerCrashedError:
                outcome = lost(task)
            except ray.exceptions.RayError as error:
                outcome = {"error": f"{type(error).__name__}: {error}"}
            yield task, outcome

    def close(self) -> None:
        if self._is_ours:
            self._ray.shutdown()
        else:
            for reference in self._running:
                self._ray.cancel(reference)


def _connect(ray: Any, address: str) -> None:
    # For these two Ray would start a cluster of its own, which listens on every interface.
    if address in ("", "local"):
        raise OpenhailError(
            f"The Ray address is {address!r}. Give a running cluster's host:port, or auto; "
            "to use this machine alone, leave it out."
        )
    try:
        ray.init(address=address, logging_level="error")
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise OpenhailError(
            f"No Ray cluster could be joined at {address}: {error} Start one with: ray start --head"
        ) from None
