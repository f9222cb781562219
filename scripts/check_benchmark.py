"""Measure what makes each benchmark task worth playing. docs/guides/benchmark.md has the result.

python -m scripts.check_benchmark [TASK...]

It plays changed controllers and changed tasks on the test seeds, and takes the rest from the
shipped baselines. It ends with status 1 if a condition fails.
"""

import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from openhail_core import load_scenario
from openhail_core.benchmark.comparison import mean_and_margin
from openhail_core.benchmark.results import Entry, baselines_path, read_result
from openhail_core.benchmark.suite import choose_tasks, seeds_of
from openhail_core.controllers.adp.controller import SHIPPED
from openhail_core.cores import usable_cores
from openhail_core.experiments.config import Entrant
from openhail_core.experiments.local_pool import run_locally
from openhail_core.experiments.tasks import Task

# A condition's text, its measured value, and whether it holds.
Finding = tuple[str, str, bool]

_LEAST_LOSS = 0.05


class Case(NamedTuple):
    """A baseline, with a change to itself or to the task."""

    name: str  # without `keys` or `options`, that of a function in ablations.py
    must_matter: bool = True
    keys: Mapping[str, Any] = {}
    options: Mapping[str, Any] = {}
    baseline: str = "adp"


CASES = {
    "bench-rebalance-v1": [Case("without_moves"), Case("taking_every_rider")],
    "bench-charge-v2": [Case("charging_when_low"), Case("at_a_flat_price")],
    "bench-shock-v1": [
        Case("blind_to_surges"),
        Case("blind_to_outages", False),
        Case("no outages", False, {"infrastructure": {"random_outages": None}}),
    ],
    "bench-batch-v1": [Case("taking_every_rider")],
    # With room for two stops, a vehicle holds one request at a time.
    "bench-pool-v1": [Case("no sharing", True, {"fleet": {"max_stops": 2}})],
    "bench-market-v1": [
        Case("without_prices"),
        Case("at_one_price", False),
        Case(
            "no bookings",
            False,
            {"demand": {"bookings": None}, "prices": {"per_lost_booking": None}},
        ),
        Case("no traffic", False, {"travel": {"noise": 0}, "prices": {"per_late_min": 0}}),
        Case("no re-assignment", False, options={"reassign": False}, baseline="surge"),
    ],
}


def stored_entries(task: str) -> dict[str, Entry]:
    entries = read_result(baselines_path()).entries
    return {entry.label: entry for entry in entries if entry.task == task and entry.scores}


def stored_findings(task: str) -> Iterator[Finding]:
    """The conditions that need no new episode."""
    entries = stored_entries(task)
    best = max(entries.values(), key=lambda entry: fmean(entry.rewards.values()))
    if task in CASES:
        yield "The best baseline is the one that is changed", best.label, best.label == "adp"
    for label in ("nearest", "nearest at the kerb"):
        share = fmean(entries[label].rewards.values()) / fmean(best.rewards.values())
        yield f"{label} earns over 0 and at most 90%", f"{share:.1%}", 0 < share <= 0.9
    served = fmean(score.service_rate for score in best.scores)
    yield "The best serves at most 95%", f"{served:.1%}", served <= 0.95


def played_findings(task: str) -> Iterator[Finding]:
    for case in CASES.get(task, ()):
        rewards = np.array([*stored_entries(task)[case.baseline].rewards.values()])
        changes = ([each["reward"] for each in play(task, case)] - rewards) / rewards.mean()
        mean, margin = mean_and_margin(changes.tolist())
        holds = not case.must_matter or changes.mean() <= -_LEAST_LOSS
        yield f"{case.baseline}, {case.name}", f"{mean:+.1%} ± {margin:.1%}", holds
    if task == "bench-charge-v2":
        summaries = play(task, Case("itself", keys={"description": ""}))
        share = min(each["energy_charged_kwh"] / each["energy_used_kwh"] for each in summaries)
        yield "On every seed it charges half of what it uses", f"{share:.1%}", share >= 0.5


def play(task: str, case: Case) -> list[dict[str, Any]]:
    """Return the summaries of the test seeds."""
    entrant = Entrant(name=f"scripts.ablations:{case.name}")
    if case.keys or case.options:
        # On a changed task, adp would not find the values by itself.
        values = {"values": str(SHIPPED / f"{task}.npz")} if case.baseline == "adp" else {}
        options = stored_entries(task)[case.baseline].options | values | dict(case.options)
        entrant = Entrant(name=case.baseline, options=options)
    keys = json.dumps(load_scenario({"extends": task, **case.keys}).to_mapping())
    root, seeds = (str(Path(__file__).parents[1]),), seeds_of(task, "test")
    tasks = [Task(keys, seed, entrant, import_paths=root) for seed in seeds]
    outcomes = {each.seed: outcome for each, outcome in run_locally(tasks, usable_cores())}
    if errors := [outcome["error"] for outcome in outcomes.values() if "error" in outcome]:
        sys.exit(f"{entrant.name} failed: {errors[0]}")
    return [outcomes[seed]["summary"] for seed in seeds]


def main(names: list[str]) -> int:
    failed = False
    for task in choose_tasks(names):
        for findings in (stored_findings(task), played_findings(task)):
            for text, value, holds in findings:
                print(f"{task}  {text}: {value}{'' if holds else '  FAILS'}", flush=True)
                failed |= not holds
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
