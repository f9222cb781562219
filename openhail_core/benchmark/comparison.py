"""Sets results beside the shipped baselines: means, intervals and paired differences."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from pydantic import BaseModel

from openhail_core.benchmark.results import Entry, Result, baselines_path, best_of, read_result
from openhail_core.benchmark.suite import TASKS, Split, seeds_of
from openhail_core.experiments.statistics import mean_interval

# Pairs grow with the square of the entries, and a server's folder may hold thousands.
_MOST_PAIRED = 32


class Pair(BaseModel):
    """A line's reward less that of another entry, seed by seed."""

    label: str
    source: int | None
    difference: float | None
    difference_margin: float | None


class Line(BaseModel):
    """One row of the table. A margin is half of a 95% interval."""

    task: str
    label: str
    kind: Literal["result", "baseline", "bound"]
    source: int | None = None  # which of the compared results it comes from
    seeds: Split = "test"
    reward: float | None = None
    reward_margin: float | None = None
    best_baseline: str | None = None  # on the same seeds; where there is none, the best entry
    is_best: bool = False
    difference: float | None = None  # from that one, paired by seed
    difference_margin: float | None = None
    pairs: list[Pair] = []  # of a result, with the later entries on the same seeds
    service_rate: float | None = None
    mean_wait_s: float | None = None
    decision_ms: float | None = None
    reason: str | None = None  # why it has no score
    apart: str | None = None  # why its score compares with no other


def compare(
    results: Sequence[Result], baselines: Result | None = None, tasks: Sequence[str] = TASKS
) -> list[Line]:
    """Return the table's lines, task by task: results, baselines, any bound, and what is set apart.

    The baselines are the shipped ones unless given. They stand only beside results on their seeds.
    """
    baselines = baselines or read_result(baselines_path())
    return [line for task in tasks for line in _lines_of(task, results, baselines)]


def _lines_of(task: str, results: Sequence[Result], baselines: Result) -> list[Line]:
    shows_shipped = not results or any(result.split == baselines.split for result in results)
    sources = [*enumerate(results), *([(None, baselines)] if shows_shipped else [])]
    groups: defaultdict[frozenset[int], list[tuple[Line, Entry]]] = defaultdict(list)
    lines = []
    for source, result in sources:
        for entry in (entry for entry in result.entries if entry.task == task):
            lines.append(line := _line(entry, result.split, source))
            line.apart = _why_apart(entry, result, baselines) if entry.scores else None
            if entry.scores and not line.apart:
                groups[frozenset(entry.rewards)].append((line, entry))
    for group in groups.values():
        _pair(group)
    if shows_shipped and (bounds := baselines.upper_bounds.get(task)):
        lines.append(bound := Line(task=task, label="upper bound", kind="bound"))
        bound.reward, bound.reward_margin = mean_and_margin(list(bounds.values()))
        if (best := baselines.best(task)) and bounds.keys() == best.rewards.keys():
            bound.difference, bound.difference_margin = _difference(bounds, best.rewards)
            bound.best_baseline = best.label
    return sorted(lines, key=lambda line: line.apart is not None)


def _why_apart(entry: Entry, result: Result, baselines: Result) -> str | None:
    if result.rules_version != baselines.rules_version:
        return (
            f"It was played under version {result.rules_version} of the simulation's rules, and "
            f"the baselines under version {baselines.rules_version}."
        )
    best = baselines.best(entry.task) if result.split == baselines.split else None
    due, played = set(best.rewards if best else seeds_of(entry.task, result.split)), entry.rewards
    if len(played) < len(due):
        return f"It has {len(played)} of the task's {len(due)} seeds."
    if result.split != "sealed" and played.keys() != due:
        return f"Its seeds are not the task's {result.split} seeds."
    return None


def _line(entry: Entry, split: Split, source: int | None) -> Line:
    line = Line(
        task=entry.task,
        label=entry.label,
        kind="baseline" if source is None or entry.is_baseline else "result",
        source=source,
        seeds=split,
        reason=entry.reason,
    )
    if scores := entry.scores:
        line.reward, line.reward_margin = mean_and_margin(list(entry.rewards.values()))
        line.service_rate = fmean(score.service_rate for score in scores)
        line.mean_wait_s = fmean(score.mean_wait_s for score in scores)
        spent_s = sum(score.controller_s for score in scores)
        line.decision_ms = 1000 * spent_s / sum(score.decisions for score in scores)
    return line


def _pair(group: list[tuple[Line, Entry]]) -> None:
    """Fill in the differences among entries that were played on the same seeds."""
    rivals = [entry for line, entry in group if line.kind == "baseline"]
    best = best_of(rivals or [entry for _, entry in group])
    if best is None or len(group) == 1:
        return
    for number, (line, entry) in enumerate(group):
        line.best_baseline, line.is_best = best.label, entry is best
        if entry is not best:
            line.difference, line.difference_margin = _difference(entry.rewards, best.rewards)
        for other_line, other in group[number + 1 : _MOST_PAIRED] if line.kind == "result" else ():
            mean, margin = _difference(entry.rewards, other.rewards)
            line.pairs.append(
                Pair(
                    label=other.label,
                    source=other_line.source,
                    difference=mean,
                    difference_margin=margin,
                )
            )


def _difference(own: dict[int, float], base: dict[int, float]) -> tuple[float | None, float | None]:
    return mean_and_margin([own[seed] - base[seed] for seed in base])


def mean_and_margin(values: Sequence[float]) -> tuple[float | None, float | None]:
    mean, _, high = mean_interval(values)
    return mean, None if mean is None or high is None else high - mean
