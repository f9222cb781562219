"""The benchmark's tasks and seeds. Neither changes once released."""

from collections.abc import Sequence
from typing import Literal

from openhail_core.errors import ScenarioError

# Each is a bundled scenario.
TASKS = ("bench-rebalance-v1", "bench-charge-v1", "bench-shock-v1", "bench-pool-v1")

Split = Literal["validation", "test"]

# The same for every task. `openhail train` keeps to the first two.
SEEDS = {
    "training": range(2**32, 2**63),
    "validation": range(1_000_000, 1_000_010),
    "test": range(20_000, 20_010),
}


def choose_tasks(names: Sequence[str]) -> list[str]:
    """Return the named tasks in the suite's order, or all of them if none is named."""
    for name in names:
        if name not in TASKS:
            raise ScenarioError(f"task is {name!r}, but it should be one of {', '.join(TASKS)}.")
    return [task for task in TASKS if task in names or not names]
