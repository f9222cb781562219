"""Sets results beside the shipped baselines: means, intervals and paired differences."""

from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from pydantic import BaseModel

from openhail_core.benchmark.results import Entry, Result, baselines_path, read_result
from openhail_core.benchmark.suite import TASKS
from openhail_core.errors import DataError
from openhail_core.experiments.statistics import mean_interval


class Line(BaseModel):
    """One row of the table. A margin is half of a 95% interval."""

    task: str
    label: str
    kind: Literal["result", "baseline", "bound"]
    source: int | None = None  # which of the compared results it comes from
    reward: float | None = None
    reward_margin: float | None = None
    best_baseline: str | None = None
    difference: float | None = None  # from the best baseline, paired by seed
    difference_margin: float | None = None
    service_rate: float | None = None
    mean_wait_s: float | None = None
    decision_ms: float | None = None
    reason: str | None = None


def compare(
    results: Sequence[Result], baselines: Result | None = None, tasks: Sequence[str] = TASKS
) -> list[Line]:
    """Return the table's lines, task by task: the results, the baselines and any upper bound.

    The baselines are the shipped ones unless given. They stand only beside results on their seeds.
    """
    baselines = baselines or read_result(baselines_path())
    if len({result.split for result in results}) > 1:
        raise DataError("Results on the test seeds and on the validation seeds do not compare.")
    for result in results:
        check_rules(result, baselines)
    if results and results[0].split != baselines.split:
        baselines = baselines.model_copy(update={"entries": [], "upper_bounds": {}})
    lines = []
    for task in tasks:
        shipped = [entry for entry in baselines.entries if entry.task == task]
        played = [entry for entry in shipped if entry.scores]
        best = max(played, key=lambda entry: fmean(_rewards(entry).values()), default=None)
        for source, result in enumerate(results):
            own = [entry for entry in result.entries if entry.task == task]
            lines += [_line(entry, best, source) for entry in own]
        lines += [_line(entry, best, None) for entry in shipped]
        if bounds := baselines.upper_bounds.get(task):
            lines.append(Line(task=task, label="upper bound", kind="bound"))
            _fill_rewards(lines[-1], bounds, best)
    return lines


def check_rules(result: Result, baselines: Result) -> None:
    if result.rules_version != baselines.rules_version:
        raise DataError(
            f"This result was played under version {result.rules_version} of the simulation's "
            f"rules, and the baselines under version {baselines.rules_version}. Play it again."
        )


def _rewards(entry: Entry) -> dict[int, float]:
    return {score.seed: score.reward for score in entry.scores}


def _line(entry: Entry, best: Entry | None, source: int | None) -> Line:
    kind: Literal["result", "baseline"] = "baseline" if source is None else "result"
    line = Line(task=entry.task, label=entry.label, kind=kind, source=source, reason=entry.reason)
    if scores := entry.scores:
        _fill_rewards(line, _rewards(entry), None if entry is best else best)
        line.best_baseline = best.label if best else None
        line.service_rate = fmean(score.service_rate for score in scores)
        line.mean_wait_s = fmean(score.mean_wait_s for score in scores)
        spent_s = sum(score.controller_s for score in scores)
        line.decision_ms = 1000 * spent_s / sum(score.decisions for score in scores)
    return line


def _fill_rewards(line: Line, rewards: dict[int, float], best: Entry | None) -> None:
    line.reward, line.reward_margin = mean_and_margin(list(rewards.values()))
    if best and rewards.keys() == (base := _rewards(best)).keys():
        differences = [rewards[seed] - base[seed] for seed in base]
        line.difference, line.difference_margin = mean_and_margin(differences)
        line.best_baseline = best.label


def mean_and_margin(values: Sequence[float]) -> tuple[float | None, float | None]:
    mean, _, high = mean_interval(values)
    return mean, None if mean is None or high is None else high - mean
