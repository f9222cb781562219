"""Plays controllers on the benchmark's tasks, on all cores."""

import contextlib
import json
import platform
from collections.abc import Callable, Sequence
from pathlib import Path

from openhail_core.benchmark.results import Entry, Result, Score
from openhail_core.benchmark.suite import SEEDS, Split, choose_tasks
from openhail_core.controllers.registry import resolve_controller
from openhail_core.errors import OpenhailError, ScenarioError
from openhail_core.experiments.config import Entrant
from openhail_core.experiments.local_pool import run_locally, usable_cores
from openhail_core.experiments.tasks import Outcome, Task, versions, warm_up_for
from openhail_core.scenario.loading import load_scenario
from openhail_core.scenario.settings import RULES_VERSION


def run_benchmark(
    entrants: Sequence[Entrant],
    tasks: Sequence[str] = (),
    split: Split = "test",
    workers: int | None = None,
    progress: Callable[[int, int], object] = lambda finished, total: None,
) -> Result:
    """Play each entrant on each task's seeds, or on those of `tasks`.

    Workers import the calling script, so call this under `if __name__ == "__main__"`.
    """
    if workers is not None and workers < 1:
        raise OpenhailError(f"workers is {workers}, but it should be 1 or more.")
    labels = [entrant.shown for entrant in entrants]
    if len(set(labels)) < len(labels):
        raise ScenarioError(f"The controllers are {labels}. Name each only once.")
    for entrant in entrants:
        resolve_controller(entrant.name)
    scenarios = {name: json.dumps(load_scenario(name).to_mapping()) for name in choose_tasks(tasks)}
    # Stepped, so that every controller is called, and timed, at every epoch.
    episodes = {
        (name, entrant.shown): [
            Task(scenario, seed, entrant, stepped=True, import_paths=(str(Path.cwd()),))
            for seed in SEEDS[split]
        ]
        for name, scenario in scenarios.items()
        for entrant in entrants
    }
    pending = [task for own in episodes.values() for task in own]
    progress(0, len(pending))
    warm_up_for(pending)
    outcomes: dict[str, Outcome] = {}
    workers = workers or usable_cores()
    with contextlib.closing(run_locally(pending, workers)) as finished:
        for count, (task, outcome) in enumerate(finished, 1):
            outcomes[task.key] = outcome
            progress(count, len(pending))
    return Result(
        format="openhail-benchmark",
        version=1,
        split=split,
        rules_version=RULES_VERSION,
        versions=versions(),
        machine=f"{platform.system()} {platform.machine()}, {workers} workers",
        entries=[
            _entry(name, entrant, {t.seed: outcomes[t.key] for t in episodes[name, entrant.shown]})
            for name in scenarios
            for entrant in entrants
        ],
    )


def _entry(task: str, entrant: Entrant, outcomes: dict[int, Outcome]) -> Entry:
    entry = Entry(task=task, label=entrant.shown, controller=entrant.name, options=entrant.options)
    # A mean over only the seeds that worked would not compare with the others.
    if failed := [seed for seed, outcome in outcomes.items() if "error" in outcome]:
        first = outcomes[failed[0]]
        entry.reason = first.get("refusal") or (
            f"It failed on {len(failed)} of {len(outcomes)} seeds, first on {failed[0]}. "
            + first["error"]
        )
        return entry
    for seed, outcome in outcomes.items():
        summary = outcome["summary"]
        entry.scores.append(
            Score(
                seed=seed,
                **{key: summary[key] for key in ("reward", "service_rate", "mean_wait_s")},
                decisions=summary["epochs"],
                controller_s=round(outcome["agent_s"], 4),
            )
        )
    return entry
