"""The benchmark's tasks and seeds. Neither changes once released."""

import secrets
from collections.abc import Sequence
from typing import Literal

from openhail_core.errors import ScenarioError

# Each task is a bundled scenario, and has this many test seeds.
_TEST_SEEDS = {
    "bench-rebalance-v1": 10,
    "bench-charge-v1": 10,
    "bench-charge-v2": 30,
    "bench-shock-v1": 10,
    "bench-batch-v1": 30,
    "bench-pool-v1": 10,
    "bench-market-v1": 30,
}
ALL_TASKS = tuple(_TEST_SEEDS)
# These have a successor in the suite, and are played only when they are named.
_RETIRED = ("bench-charge-v1",)
TASKS = tuple(task for task in ALL_TASKS if task not in _RETIRED)

Split = Literal["validation", "test", "sealed"]

# `openhail train` keeps to the first two.
SEEDS = {
    "training": range(2**32, 2**63),
    "validation": range(1_000_000, 1_000_010),
    "test": range(20_000, 20_030),  # of which a task has the first
}


def seeds_of(task: str, split: Split) -> Sequence[int]:
    """Return a task's seeds. Sealed ones are as many as for the test, and new at every call."""
    test = SEEDS["test"][: _TEST_SEEDS[task]]
    if split == "sealed":
        return [secrets.randbits(64) for _ in test]
    return test if split == "test" else SEEDS[split]


def choose_tasks(names: Sequence[str]) -> list[str]:
    """Return the named tasks in the suite's order, or the whole suite if none is named."""
    for name in names:
        if name not in ALL_TASKS:
            raise ScenarioError(
                f"task is {name!r}, but it should be one of {', '.join(ALL_TASKS)}."
            )
    return [task for task in ALL_TASKS if task in (names or TASKS)]
