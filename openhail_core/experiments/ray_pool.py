"""Does tasks on a Ray cluster."""

import itertools
from collections.abc import Generator, Sequence
from typing import Any

from openhail_core.errors import OpenhailError, import_extra
from openhail_core.experiments.tasks import Outcome, Task, lost, perform

# Enough to fill any cluster and to make one that scales grow, without flooding its scheduler.
_MOST_SUBMITTED = 2000


def run_on_ray(tasks: Sequence[Task], address: str) -> Generator[tuple[Task, Outcome], None, None]:
    """Yield each task with its outcome, as they finish. A connection already made is used."""
    ray = import_extra("ray", "cluster")
    is_ours = not ray.is_initialized()
    if is_ours:
        _connect(ray, address)
    # The retry covers a lost node; a controller that crashes does so again and is then recorded.
    remote = ray.remote(num_cpus=1, max_retries=1, scheduling_strategy="SPREAD")(perform)
    waiting = iter(tasks)
    running: dict[Any, Task] = {}
    try:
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
    finally:
        if is_ours:
            ray.shutdown()
        else:
            for reference in running:
                ray.cancel(reference)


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
