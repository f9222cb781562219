"""Leaderboard results: each entrant's plan and grade on each task of a split."""

import math
import statistics
import warnings
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Literal

from pydantic import Field, FiniteFloat

from openhail_core.errors import DataError
from openhail_rail.grading import Grade
from openhail_rail.pack import Pack
from openhail_rail.plan import PlanJson
from openhail_rail.stored import Frozen, Stored, file_stem, read_stored, shipped, write_stored
from openhail_rail.transcripts import Ending, TranscriptName, Usage

EntrantKind = Literal["baseline", "optimum", "model", "recorded"]

# The leaderboard finds these words in stored descriptions and notes, so they must stay as they are.
NO_TOOLS = "with no tools"
DROPPED_MESSAGES = "it may be dropping the earlier messages"
OVERFLOWED_EARLY = "The context is shorter than the tasks need"


class Attempt(Frozen):
    """`plan` and `grade` are None, and `reward` 0, where nothing was submitted.

    Only a model's attempt has an `ending`, a `usage` and a `transcript`.
    """

    task_id: str
    reward: FiniteFloat
    plan: PlanJson | None
    grade: Grade | None
    note: str | None = None
    rollout: int = 0
    ending: Ending | None = None
    usage: Usage | None = None
    transcript: TranscriptName | None = None

    @property
    def never_began(self) -> bool:
        """Say whether the endpoint refused even the first request as too long."""
        return self.usage is not None and not self.usage.replies

    @property
    def lacked_context(self) -> bool:
        """Say whether the endpoint's context, and not the model, may have decided the reward."""
        note = self.note or ""
        return self.never_began or DROPPED_MESSAGES in note or OVERFLOWED_EARLY in note

    def fits(self, pack: Pack) -> bool:
        """Say whether the pack has this task, with the optimum that it was graded against."""
        return self.task_id in pack and (
            self.grade is None or self.grade.optimum == pack.task(self.task_id).optimum
        )


class Standing(Frozen):
    """`reward_low` and `reward_high` bound the mean's 95% interval; one disruption gives none.

    `legal`, `at_optimum` and `context_overflows` count attempts: `rollouts` for each task.
    """

    tasks: int
    mean_reward: FiniteFloat
    reward_low: FiniteFloat | None
    reward_high: FiniteFloat | None
    legal: int
    at_optimum: int
    rollouts: int = 1
    context_overflows: int = 0
    usage: Usage | None = None


class Results(Stored):
    """Format 2 only added fields, so their defaults are the migration from format 1."""

    format: int = 2
    entrant: str
    kind: EntrantKind
    description: str
    split: str
    standing: Standing
    attempts: tuple[Attempt, ...]
    pack: str | None = Field(None, description="The fingerprint of the split that was played.")

    def is_of(self, pack: Pack) -> bool:
        """Say whether the tasks were this pack's. Without a fingerprint, the grades must tell."""
        if self.split not in pack.splits:
            return False
        if self.pack is not None:
            return self.pack == pack.fingerprint(self.split)
        task_ids = set(pack.task_ids(self.split))
        return all(each.task_id in task_ids and each.fits(pack) for each in self.attempts)


def summarise(attempts: Sequence[Attempt]) -> Standing:
    """Give Student's t interval of the tasks' mean, cut to the range that rewards can take.

    Tasks from one disruption are alike, so the standard error is clustered by disruption.
    """
    from scipy.special import stdtrit  # Slow to import.

    by_task = defaultdict(list)
    for attempt in attempts:
        by_task[attempt.task_id].append(attempt.reward)
    rewards = {task_id: statistics.fmean(rollouts) for task_id, rollouts in by_task.items()}
    mean = statistics.fmean(rewards.values())
    deviations = defaultdict[str, float](float)
    for task_id, reward in rewards.items():
        deviations[task_id.partition("-")[0]] += reward - mean  # An id begins with the record's.
    low = high = None
    if (disruptions := len(deviations)) > 1:
        error = math.sqrt(disruptions * statistics.variance(deviations.values())) / len(rewards)
        margin = float(stdtrit(disruptions - 1, 0.975)) * error
        low, high = max(mean - margin, 0.0), min(mean + margin, 1.0)
    legal = [attempt.grade for attempt in attempts if attempt.grade and attempt.grade.legal]
    usages = [attempt.usage for attempt in attempts if attempt.usage]
    return Standing(
        tasks=len(rewards),
        mean_reward=mean,
        reward_low=low,
        reward_high=high,
        legal=len(legal),
        at_optimum=sum(grade.cost <= grade.optimum for grade in legal),
        rollouts=max(map(len, by_task.values())),
        context_overflows=sum(attempt.ending == "context_overflow" for attempt in attempts),
        usage=sum(usages, Usage()) if usages else None,
    )


def results_path(folder: Path, entrant: str, split: str) -> Path:
    return folder / f"{file_stem(entrant, split)}.json"


def write_results(results: Results, folder: Path) -> Path:
    """Write `ENTRANT.SPLIT.json`, in place of any file of that name."""
    path = results_path(folder, results.entrant, results.split)
    write_stored(results, path)
    return path


def add_results(results: Results, folder: Path) -> Path:
    """Write results into a folder, and lose nothing that is there.

    `ENTRANT.SPLIT.json` is the entrant's latest run among those with the most tasks. Its other
    runs, and those of other entrants whose names give the same file name, get a number.
    """
    path = results_path(folder, results.entrant, results.split)
    if not _reserve(path):
        earlier = read_or_none(path)
        if earlier == results:
            return path
        numbered = (path.with_suffix(f".{number}.json") for number in count(2))
        spare = next(filter(_reserve, numbered))
        if earlier and _supersedes(results, earlier):
            spare.write_bytes(path.read_bytes())
        else:
            path = spare
    write_stored(results, path)
    return path


def _reserve(path: Path) -> bool:
    """Create the file if it is not there, in one step, since several runs may share a folder."""
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def _supersedes(results: Results, earlier: Results) -> bool:
    return (
        (earlier.entrant, earlier.split) == (results.entrant, results.split)
        and earlier.pack in (None, results.pack)
        and earlier.standing.tasks <= results.standing.tasks
    )


def _read_results(path: Path) -> Results:
    results = read_stored(Results, path)
    try:
        results.model_dump_json()  # JSON can spell a lone surrogate, which no page could be sent.
    except ValueError as error:
        raise DataError(f"{path}: {error}") from error
    return results


def read_or_none(path: Path) -> Results | None:
    try:
        return _read_results(path)
    except DataError:
        return None


def read_folder(folder: Path) -> tuple[dict[Path, Results], dict[Path, str]]:
    """Return the results in a folder, and for each other JSON file, why it was skipped."""
    found, skipped = {}, {}
    for path in sorted(folder.glob("*.json")):
        try:
            found[path] = _read_results(path)
        except DataError as error:
            skipped[path] = str(error)
    return found, skipped


def load_results(folder: Path | str | None = None, split: str | None = None) -> list[Results]:
    """Read a folder of results, best first; by default, those that come with OpenHail.

    A JSON file that holds no results is skipped with a warning.
    """
    found, skipped = read_folder(Path(folder or shipped("results")))
    for reason in skipped.values():
        warnings.warn(f"Skipped a file that holds no rail results. {reason}", stacklevel=2)
    wanted = [results for results in found.values() if split in (None, results.split)]
    return sorted(wanted, key=lambda results: -results.standing.mean_reward)
