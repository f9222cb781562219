"""Runs a design study: searches, confirms the winner, and writes the result."""

import contextlib
import os
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import yaml

import openhail_core
from openhail_core.controllers.registry import resolve_controller
from openhail_core.design.concluding import conclude
from openhail_core.design.config import Config, load_config
from openhail_core.design.confirming import confirm, play_changes
from openhail_core.design.judging import Judge
from openhail_core.design.report import render
from openhail_core.design.results import DESIGN_FILE, Study, Tried, read_design
from openhail_core.design.search import Search
from openhail_core.design.space import Space
from openhail_core.design.wording import spell_choice
from openhail_core.errors import DataError, ScenarioError
from openhail_core.experiments import tables
from openhail_core.experiments.config_files import ConfigSource
from openhail_core.experiments.playing import Player, keep_earlier
from openhail_core.experiments.results import Row
from openhail_core.experiments.tasks import Outcome, Task, look_in
from openhail_core.learning.settings import FIRST_TRAINING_SEED
from openhail_core.scenario.settings import Scenario
from openhail_core.writing import replacing

# Told the stage, the episodes finished in all, and the search's budget of them.
Progress = Callable[[str, int, int], object]

_WRITTEN = (DESIGN_FILE, "best.yaml", "closest.yaml", "designs.csv", "report.html")
_SEEDS_A_STUDY = 10**6


def run_design(
    source: ConfigSource,
    out: str | os.PathLike[str],
    *,
    workers: int | None = None,
    ray_address: str | None = None,
    changes: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    notify: Callable[[str], object] = warnings.warn,
) -> Study:
    """Search for the best design, write it and its report into the folder `out`, and return them.

    The arguments are those of `run_experiment`. The search depends on nothing but the episodes'
    outcomes, so a second run takes the same course, and plays only what the folder lacks.
    """
    config, home = load_config(source, changes or {})
    space, folder = Space(config, home), Path(out).expanduser()
    import_paths = (str(home), str(Path.cwd()))
    _check_controller(config, space.scenario(space.middle), import_paths)
    with contextlib.closing(Player(folder, workers, ray_address)) as player:
        performer = _Performer(player, progress or (lambda *_: None), notify)
        first_seed = FIRST_TRAINING_SEED + _SEEDS_A_STUDY * config.seed
        search = Search(Judge(config, space, import_paths, performer, first_seed))
        performer.budget = search.budget
        search.run()
        performer.stage = "Confirming"
        design, judge = confirm(search)
        performer.stage = "Trying one more and one less"
        changed = play_changes(judge, design)
        study = conclude(search, design, judge, changed, performer.finished)
        with contextlib.suppress(DataError):
            if read_design(folder).model_dump_json() == study.model_dump_json():
                (folder / DESIGN_FILE).unlink()
        if (folder / DESIGN_FILE).exists():
            notify(f"The earlier result is kept in {keep_earlier(folder, _WRITTEN)}.")
        _write_all(study, folder)
    return study


class _Performer:
    """Gets the judges' tasks done, and tells the user how far the study has come."""

    def __init__(self, player: Player, progress: Progress, notify: Callable[[str], object]) -> None:
        self._player, self._progress, self._notify = player, progress, notify
        self.stage, self.finished, self.budget = "Searching", 0, 0
        self._has_explained = False

    def __call__(self, tasks: list[Task]) -> list[Outcome]:
        pending, reasons = self._player.recall(tasks)
        if reasons and not self._has_explained:
            self._has_explained = True
            self._notify(f"Episodes are played afresh, since {next(iter(reasons))}.")
        is_first = not self.finished
        self.finished += len(tasks) - len(pending)
        self._progress(self.stage, self.finished, self.budget)
        for _ in self._player.play(pending):
            self.finished += 1
            self._progress(self.stage, self.finished, self.budget)
        outcomes = [self._player.outcomes[task.key] for task in tasks]
        if is_first and all("error" in outcome for outcome in outcomes):
            raise ScenarioError(f"No design could be played. {outcomes[0]['error']}")
        return outcomes


def _check_controller(config: Config, scenario: Scenario, import_paths: tuple[str, ...]) -> None:
    name = config.controller.name
    if ":" in name:
        look_in(import_paths)
        resolve_controller(name)
    else:
        openhail_core.make_controller(name, scenario, **config.controller.options)


def _write_all(study: Study, folder: Path) -> None:
    usual = Scenario().to_mapping()
    keys = {"description": f"From the study {study.name}. {study.verdict}"}
    keys |= _differences(study.scenario, usual)
    texts = {
        "best.yaml" if study.met else "closest.yaml": yaml.safe_dump(
            keys, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100
        ),
        "report.html": render(study),
        DESIGN_FILE: study.model_dump_json(),
    }
    tables.write_csv([*map(_row, study.tried)], folder / "designs.csv")
    for name, text in texts.items():
        with replacing(folder / name) as draft:
            draft.write_text(text, encoding="utf-8")


def _differences(keys: dict[str, Any], usual: dict[str, Any]) -> dict[str, Any]:
    """Leave out the keys that have their default."""
    own = {}
    for name, value in keys.items():
        if isinstance(value, dict) and isinstance(section := usual.get(name), dict):
            value = {
                k: v for k, v in value.items() if k not in section or v != section[k]
            } or section
        if name not in usual or value != usual[name]:
            own[name] = value
    return own


def _row(tried: Tried) -> Row:
    choices = {
        k: v if isinstance(v, int | float) else spell_choice(v) for k, v in tried.choices.items()
    }
    places = " ".join(f"{at}:{posts}" for at, posts in (tried.posts_by_location or {}).items())
    facts = tried.model_dump(include={"seeds", "burn_in_days", "steady", "meets", "error"})
    return choices | tried.figures | facts | {"posts_by_location": places}
