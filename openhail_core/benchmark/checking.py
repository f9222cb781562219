"""Checks a stored result by playing a controller again on the seeds that it records."""

import math
from collections.abc import Sequence

from openhail_core.benchmark.results import Entry, Result
from openhail_core.errors import DataError
from openhail_core.scenario.settings import RULES_VERSION

# Machines round differently.
_TOLERANCE = 1e-6


def recorded_seeds(stored: Result, tasks: Sequence[str]) -> dict[str, list[int]]:
    """Return the seeds of each of `tasks` on which the result has a score."""
    if stored.rules_version != RULES_VERSION:
        raise DataError(
            f"The result was played under version {stored.rules_version} of the simulation's "
            f"rules, and this release has version {RULES_VERSION}. Check it with its own release."
        )
    seeds = {e.task: list(e.rewards) for e in stored.entries if e.scores and e.task in tasks}
    if not seeds:
        raise DataError(f"The result has no score on {', '.join(tasks)}.")
    return seeds


def verdicts(stored: Result, played: Result) -> list[tuple[bool, str]]:
    """Say of each entry that was played again whether its rewards are the stored ones."""
    return [_verdict(stored, entry) for entry in played.entries]


def _verdict(stored: Result, entry: Entry) -> tuple[bool, str]:
    name, rivals = (
        f"{entry.label} on {entry.task}",
        [e for e in stored.entries if e.task == entry.task],
    )
    claims = [e for e in rivals if (e.controller, e.options) == (entry.controller, entry.options)]
    if not claims:
        return False, f"{name} is not in the result, which has {[e.label for e in rivals]}."
    if entry.reason or not claims[0].scores:
        return not (entry.scores or claims[0].scores), f"{name}: {entry.reason or claims[0].reason}"
    claimed = claims[0].rewards
    wrong = [
        (seed, reward)
        for seed, reward in entry.rewards.items()
        if not math.isclose(reward, claimed.get(seed, math.nan), rel_tol=_TOLERANCE)
    ]
    if not wrong:
        return True, f"{name} has the stored reward on all {len(claimed)} seeds."
    seed, reward = wrong[0]
    return False, (
        f"{name} differs on {len(wrong)} of {len(entry.scores)} seeds. On seed {seed} it earns "
        f"{reward:,.2f}, where {claimed.get(seed, math.nan):,.2f} is stored."
    )
