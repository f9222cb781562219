"""Runs an experiment: every controller on every variation and seed."""

import contextlib
import json
import os
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import openhail_core
from openhail_core.errors import DataError
from openhail_core.experiments import rows, tables
from openhail_core.experiments.config import Config, Entrant, load_config
from openhail_core.experiments.config_files import ConfigSource
from openhail_core.experiments.playing import Player, keep_earlier
from openhail_core.experiments.report import write_report
from openhail_core.experiments.results import RESULTS_FILE, Results, Variation, read_results
from openhail_core.experiments.statistics import axes_without_effect, summarise
from openhail_core.experiments.tasks import Outcome, Task
from openhail_core.experiments.variations import cross_axes
from openhail_core.scenario.lost_unseen import warn_of_lost_unseen
from openhail_core.scenario.validation import validate
from openhail_core.writing import replacing

_WRITTEN = (RESULTS_FILE, "episodes.csv", "episodes.parquet", "summary.csv", "report.html", "plots")

# These change no bound. Any other key of `decisions` may, or has the bound refused.
_OF_SCHEDULE = (
    *("on_request", "on_drop_off", "on_charge_end", "clock_s", "max_gap_s", "request_slots"),
    *("strict", "kerbside"),
)

# Told how many tasks are finished, how many of them failed, and how many there are.
Progress = Callable[[int, int, int], object]


def run_experiment(
    source: ConfigSource,
    out: str | os.PathLike[str],
    *,
    workers: int | None = None,
    ray_address: str | None = None,
    changes: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    notify: Callable[[str], object] = warnings.warn,
) -> Results:
    """Run what the folder `out` does not hold yet, write its tables and report, and return them.

    `source` is a bundled experiment, a file or a mapping; `changes` replaces some of its keys.
    `notify` is told why episodes are played again, and where the earlier tables went.
    Workers import the calling script, so call this under `if __name__ == "__main__"`.
    """
    plan, folder = _Plan(*load_config(source, changes or {})), Path(out).expanduser()
    with contextlib.closing(Player(folder, workers, ray_address)) as player:
        tasks = plan.tasks()
        pending, reasons = player.recall(tasks.values())
        for reason, count in reasons.items():
            episodes = "1 episode is" if count == 1 else f"{count:,} episodes are"
            notify(f"{episodes} played afresh, since {reason}.")
        if reasons and (kept := _set_aside(folder, plan.results(player.outcomes))):
            notify(f"The earlier results are kept in {kept}.")
        finished, failed = len(tasks) - len(pending), 0
        progress = progress or (lambda *_: None)
        progress(finished, failed, len(tasks))
        try:
            for outcome in player.play(pending):
                finished, failed = finished + 1, failed + ("error" in outcome)
                progress(finished, failed, len(tasks))
        except KeyboardInterrupt:
            _write_all(plan.results(player.outcomes), folder)
            raise
        results = plan.results(player.outcomes)
        _write_all(results, folder)
    for axis in axes_without_effect(results):
        notify(
            f"Varying {axis} changed no episode at all: these controllers do not use it in this "
            "scenario, or its values never came into play."
        )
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
            scenario_json,
            seed,
            entrant,
            config.stepped,
            config.timeout_s,
            self._import_paths,
            config.key_figures,
        )


def _essence(variation: Variation, for_bound: bool = False) -> str:
    """Return the scenario without what cannot change the outcome, so that equal tasks are one."""
    keys: dict[str, Any] = variation.scenario | {"description": ""}
    if for_bound:
        keys["decisions"] = {k: v for k, v in keys["decisions"].items() if k not in _OF_SCHEDULE}
    return json.dumps(keys)


def _set_aside(folder: Path, standing: Results) -> Path | None:
    """Move the folder's tables and report away, unless all their episodes still stand."""

    def episodes(results: Results) -> set[tuple[object, ...]]:
        rows = (row for row in results.rows if row["status"] == "ok")
        return {(row["seed"], row["reward"], row["wall_s"]) for row in rows}

    with contextlib.suppress(DataError):
        if episodes(read_results(folder)) <= episodes(standing):
            return None
    return keep_earlier(folder, _WRITTEN)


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
