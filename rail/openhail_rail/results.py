"""Leaderboard results: each entrant's plan and grade on each task of a split."""

import math
import re
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from openhail_rail.grading import Grade
from openhail_rail.plan import PlanJson
from openhail_rail.stored import Frozen, Stored, read_stored, shipped, write_stored

EntrantKind = Literal["baseline", "optimum", "model", "recorded"]


class Attempt(Frozen):
    """`plan` and `grade` are None, and `reward` 0, where nothing was submitted."""

    task_id: str
    reward: float
    plan: PlanJson | None
    grade: Grade | None
    note: str | None = None


class Standing(Frozen):
    """`reward_low` and `reward_high` bound the mean's 95% interval; one task gives none."""

    tasks: int
    mean_reward: float
    reward_low: float | None
    reward_high: float | None
    legal: int
    at_optimum: int


class Results(Stored):
    entrant: str
    kind: EntrantKind
    description: str
    split: str
    standing: Standing
    attempts: tuple[Attempt, ...]


def summarise(attempts: Sequence[Attempt]) -> Standing:
    """Give Student's t interval over tasks, cut to the range that rewards can take."""
    from scipy.special import stdtrit  # Slow to import, and only writing results needs it.

    rewards = [attempt.reward for attempt in attempts]
    mean = statistics.fmean(rewards)
    low = high = None
    if len(rewards) > 1:
        error = statistics.stdev(rewards) / math.sqrt(len(rewards))
        margin = float(stdtrit(len(rewards) - 1, 0.975)) * error
        low, high = max(mean - margin, 0.0), min(mean + margin, 1.0)
    legal = [attempt.grade for attempt in attempts if attempt.grade and attempt.grade.legal]
    return Standing(
        tasks=len(rewards),
        mean_reward=mean,
        reward_low=low,
        reward_high=high,
        legal=len(legal),
        at_optimum=sum(grade.cost <= grade.optimum for grade in legal),
    )


def results_path(folder: Path, entrant: str, split: str) -> Path:
    return folder / (re.sub(r"[^\w.-]+", "-", f"{entrant}.{split}").lstrip(".-") + ".json")


def write_results(results: Results, folder: Path) -> Path:
    path = results_path(folder, results.entrant, results.split)
    write_stored(results, path)
    return path


def load_results(folder: Path | str | None = None, split: str | None = None) -> list[Results]:
    """Read a folder of results, best first; by default, those that come with OpenHail."""
    paths = sorted(Path(folder or shipped("results")).glob("*.json"))
    found = [read_stored(Results, path) for path in paths]
    wanted = [results for results in found if split in (None, results.split)]
    return sorted(wanted, key=lambda results: -results.standing.mean_reward)
