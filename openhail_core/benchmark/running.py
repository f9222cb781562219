"""Plays controllers on the benchmark's tasks, on all cores."""

import contextlib
import json
import platform
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from openhail_core.benchmark.results import Entry, Result, Score, baselines_path, read_result
from openhail_core.benchmark.suite import Split, choose_tasks, seeds_of
from openhail_core.controllers.registry import resolve_controller
from openhail_core.cores import usable_cores
from openhail_core.errors import OpenhailError, ScenarioError
from openhail_core.experiments.config import Entrant
from openhail_core.experiments.local_pool import run_locally
from openhail_core.experiments.tasks import Outcome, Task, look_in, versions
from openhail_core.scenario.loading import load_scenario
from openhail_core.scenario.settings import RULES_VERSION


def run_benchmark(
    entrants: Sequence[Entrant],
    tasks: Sequence[str] = (),
    split: Split = "test",
    workers: int | None = None,
    progress: Callable[[int, int], object] = lambda finished, total: None,
    seeds: Mapping[str, Sequence[int]] | None = None,
) -> Result:
    """Play each entrant on each task's seeds, or on those of `tasks`.

    A sealed run plays each task's best baseline too. `seeds`, by task, are those of a result that
    is to be checked. Workers import the calling script, so call this under
    `if __name__ == "__main__"`.
    """
    if workers is not None and workers < 1:
        raise OpenhailError(f"workers is {workers}, but it should be 1 or more.")
    labels = [entrant.shown for entrant in entrants]
    if len(set(labels)) < len(labels):
        raise ScenarioError(f"The controllers are {labels}. Name each only once.")
    look_in(import_paths := (str(Path.cwd()),))
    for entrant in entrants:
        resolve_controller(entrant.name)
    cases: list[tuple[Entry, list[Task]]] = []
    for name in choose_tasks(tasks):
        scenario = load_scenario(name)
        # Stepped, so that every controller is called, and timed, at every epoch.
        task = Task(
            json.dumps(scenario.to_mapping()),
            0,
            None,
            stepped=True,
            import_paths=import_paths,
            fixed_batches=not scenario.decisions.on_request,
        )
        own_seeds = seeds[name] if seeds else seeds_of(name, split)
        entries = [
            Entry(task=name, label=each.shown, controller=each.name, options=each.options)
            for each in entrants
        ]
        if split == "sealed" and not seeds and (best := read_result(baselines_path()).best(name)):
            entries.append(best.model_copy(update={"scores": [], "is_baseline": True}))
        for entry in entries:
            entrant = Entrant(name=entry.controller, options=entry.options)
            cases.append((entry, [task._replace(seed=seed, entrant=entrant) for seed in own_seeds]))
    pending = list({task.key: task for _, own in cases for task in own}.values())
    progress(0, len(pending))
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
        entries=[_scored(entry, {t.seed: outcomes[t.key] for t in own}) for entry, own in cases],
    )


def _scored(entry: Entry, outcomes: dict[int, Outcome]) -> Entry:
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
