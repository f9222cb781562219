"""Runs an experiment: every controller on every variation and seed."""

import contextlib
import json
import os
from collections.abc import Callable, Generator, Mapping
from pathlib import Path
from typing import Any

import openhail_core
from openhail_core.errors import OpenhailError
from openhail_core.experiments import rows, tables
from openhail_core.experiments.config import Config, Entrant, ExperimentSource, load_config
from openhail_core.experiments.journal import Journal
from openhail_core.experiments.local_pool import run_locally, usable_cores
from openhail_core.experiments.ray_pool import run_on_ray
from openhail_core.experiments.report import write_report
from openhail_core.experiments.results import RESULTS_FILE, Results, Variation
from openhail_core.experiments.statistics import summarise
from openhail_core.experiments.tasks import Outcome, Task, warm_up_for
from openhail_core.experiments.variations import cross_axes
from openhail_core.scenario.lost_unseen import warn_of_lost_unseen
from openhail_core.scenario.validation import validate
from openhail_core.writing import replacing

# Told how many tasks are finished, how many of them failed, and how many there are.
Progress = Callable[[int, int, int], object]


def run_experiment(
    source: ExperimentSource,
    out: str | os.PathLike[str],
    *,
    workers: int | None = None,
    ray_address: str | None = None,
    changes: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> Results:
    """Run what the folder `out` does not hold yet, write its tables and report, and return them.

    `source` is a bundled experiment, a file or a mapping; `changes` replaces some of its keys.
    Workers import the calling script, so call this under `if __name__ == "__main__"`.
    """
    if workers is not None and workers < 1:
        raise OpenhailError(f"workers is {workers}, but it should be 1 or more.")
    plan = _Plan(*load_config(source, changes or {}))
    folder = Path(out).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(Journal(folder)) as journal:
        tasks = plan.tasks()
        # Failed tasks are tried again: their cause may have been put right.
        done = {key for key, outcome in journal.outcomes.items() if "error" not in outcome}
        pending = [task for key, task in tasks.items() if key not in done]
        finished, failed = len(tasks) - len(pending), 0
        progress = progress or (lambda *_: None)
        progress(finished, failed, len(tasks))
        try:
            with contextlib.closing(_perform_all(pending, workers, ray_address)) as outcomes:
                for task, outcome in outcomes:
                    journal.record(task.key, outcome)
                    finished, failed = finished + 1, failed + ("error" in outcome)
                    progress(finished, failed, len(tasks))
        except KeyboardInterrupt:
            _write_all(plan.results(journal.outcomes), folder)
            raise
        results = plan.results(journal.outcomes)
        _write_all(results, folder)
    for variation in results.variations:
        if lost := _lost_unseen(results, variation):
            where = f" in {len(lost)} of the episodes of {variation.label!r}"
            warn_of_lost_unseen(validate(variation.scenario), sum(lost), where)
    return results


def _lost_unseen(results: Results, variation: Variation) -> list[Any]:
    own = (row for row in results.rows if row["variation"] == variation.label)
    return [lost for row in own if (lost := row.get("requests_lost_unseen"))]


class _Plan:
    """An experiment's tasks, and where each outcome belongs in its results."""

    def __init__(self, config: Config, folder: Path) -> None:
        self.config, self.variations = config, cross_axes(config, folder)
        self._import_paths = (str(folder), str(Path.cwd()))
        self._episode_json = {each.label: _essence(each) for each in self.variations}
        self._bound_json = {each.label: _essence(each, for_bound=True) for each in self.variations}
        # A misspelt built-in name or option should not wait for its turn to fail.
        for entrant in config.controllers:
            if ":" not in entrant.name:
                scenario = self.variations[0].scenario
                openhail_core.make_controller(entrant.name, scenario, **entrant.options)

    def tasks(self) -> dict[str, Task]:
        """Return the tasks by key, seed by seed, so that a run cut short is still balanced."""
        entrants = [None] * self.config.bound + self.config.controllers
        tasks = (
            self._task(variation, entrant, seed)
            for seed in self.config.seed_list
            for variation in self.variations
            for entrant in entrants
        )
        return {task.key: task for task in tasks}

    def results(self, outcomes: Mapping[str, Outcome]) -> Results:
        config, table = self.config, []
        bounds = outcomes if config.bound else {}
        for variation in self.variations:
            settings = rows.settings_columns(variation)
            for entrant in config.controllers:
                for seed in config.seed_list:
                    if outcome := outcomes.get(self._task(variation, entrant, seed).key):
                        bound = bounds.get(self._task(variation, None, seed).key, {})
                        table.append(
                            rows.episode_row(
                                variation.label, entrant, seed, outcome, bound, settings
                            )
                        )
        return Results(
            version=1,
            name=config.name,
            description=config.description,
            baseline=config.baseline or config.labels[0],
            controllers=config.labels,
            seeds=config.seed_list,
            variations=self.variations,
            episodes_planned=len(self.variations) * len(config.labels) * len(config.seed_list),
            rows=rows.align(table),
        )

    def _task(self, variation: Variation, entrant: Entrant | None, seed: int) -> Task:
        if entrant is None:
            return Task(self._bound_json[variation.label], seed, None)
        config, scenario_json = self.config, self._episode_json[variation.label]
        return Task(
            scenario_json, seed, entrant, config.stepped, config.timeout_s, self._import_paths
        )


def _essence(variation: Variation, for_bound: bool = False) -> str:
    """Return the scenario without what cannot change the outcome, so that equal tasks are one."""
    keys: dict[str, Any] = variation.scenario | {"description": ""}
    if for_bound:
        keys["decisions"] = {"keep_requests": keys["decisions"]["keep_requests"]}
    return json.dumps(keys)


def _perform_all(
    tasks: list[Task], workers: int | None, ray_address: str | None
) -> Generator[tuple[Task, Outcome], None, None]:
    if tasks and ray_address is not None:
        yield from run_on_ray(tasks, ray_address)
    elif tasks:
        # Compile once here, rather than in every worker at the same time.
        warm_up_for(tasks)
        yield from run_locally(tasks, workers or usable_cores())


def _write_all(results: Results, folder: Path) -> None:
    if not results.rows:
        return
    with replacing(folder / RESULTS_FILE) as draft:
        draft.write_text(results.model_dump_json(), encoding="utf-8")
    summary = summarise(results)
    tables.write_csv(results.rows, folder / "episodes.csv")
    tables.write_parquet(results.rows, folder / "episodes.parquet")
    tables.write_csv(summary, folder / "summary.csv")
    write_report(results, summary, folder)
