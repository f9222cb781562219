"""`openhail benchmark`."""

import enum
import itertools
import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from openhail_cli.experiment import Workers, working
from openhail_cli.run import look_for_controllers_here

if TYPE_CHECKING:
    from openhail_core.benchmark.results import Result
    from openhail_core.benchmark.suite import Split


class Format(enum.StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    LATEX = "latex"


def benchmark(
    controller: Annotated[
        list[str] | None,
        typer.Option(help="A built-in name, or your own as module:attribute. May be repeated."),
    ] = None,
    task: Annotated[
        list[str] | None, typer.Option(help="Only this task. May be repeated.", show_default="all")
    ] = None,
    option: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="An option of the controller. May be repeated."),
    ] = None,
    validation: Annotated[
        bool, typer.Option("--validation", help="Play the validation seeds, not the test seeds.")
    ] = False,
    sealed: Annotated[
        bool, typer.Option("--sealed", help="Play fresh secret seeds, beside the best baseline.")
    ] = False,
    check: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="Play a stored result's seeds, and compare the rewards."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="The result's file.", show_default="benchmark-NAME.json"),
    ] = None,
    show: Annotated[
        list[Path] | None,
        typer.Option(dir_okay=False, help="Add a stored result to the table. May be repeated."),
    ] = None,
    form: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="How to print the table.")
    ] = Format.TEXT,
    as_json: Annotated[bool, typer.Option("--json", help="Print the table as JSON.")] = False,
    workers: Workers = None,
) -> None:
    """Play the benchmark's tasks, and print the result beside the shipped baselines.

    Without --controller, only print the table.
    """
    from openhail_core.benchmark import tables
    from openhail_core.benchmark.comparison import compare
    from openhail_core.benchmark.results import read_result
    from openhail_core.benchmark.suite import ALL_TASKS, choose_tasks

    tasks, results = choose_tasks(task or []), [read_result(path) for path in show or []]
    if not controller and (option or out or validation or sealed or check):
        raise typer.BadParameter(
            "--option, --out, --validation, --sealed and --check need a --controller to play."
        )
    if validation + sealed + bool(check) > 1:
        raise typer.BadParameter("Give only one of --validation, --sealed and --check.")
    if controller and check:
        _check(check, controller, _parse_options(option or []), task, workers)
        return
    if out and not out.parent.is_dir():
        raise typer.BadParameter(f"There is no folder {out.parent}.", param_hint="--out")
    if controller:
        split: Split = "sealed" if sealed else "validation" if validation else "test"
        played = _play(controller, _parse_options(option or []), tasks, split, workers)
        out = out or _free_path(controller[0])
        played.save(out)
        print(f"Wrote {out}.", file=sys.stderr)
        results.insert(0, played)
    stored = {entry.task for result in results for entry in result.entries}
    # A stored result may hold a task that has since left the suite.
    lines = compare(
        results, tasks=tasks if task else [t for t in ALL_TASKS if t in {*tasks, *stored}]
    )
    if as_json:
        print(json.dumps([line.model_dump() for line in lines], indent=2))
    else:
        print(getattr(tables, f"as_{form}")(lines))
    if controller and not any(e.scores for e in results[0].entries if not e.is_baseline):
        raise typer.Exit(1)


def _check(
    path: Path,
    names: list[str],
    options: dict[str, Any],
    tasks: list[str] | None,
    workers: int | None,
) -> None:
    """The user names the controller, since a file from elsewhere must not choose code to run."""
    from openhail_core.benchmark.checking import recorded_seeds, verdicts
    from openhail_core.benchmark.results import read_result
    from openhail_core.benchmark.suite import ALL_TASKS

    stored = read_result(path)
    seeds = recorded_seeds(stored, tasks or ALL_TASKS)
    found = verdicts(stored, _play(names, options, list(seeds), stored.split, workers, seeds))
    print("\n".join(text for _, text in found))
    if not all(holds for holds, _ in found):
        raise typer.Exit(1)


def _play(
    names: list[str],
    options: dict[str, Any],
    tasks: list[str],
    split: "Split",
    workers: int | None,
    seeds: dict[str, list[int]] | None = None,
) -> "Result":
    from openhail_core.benchmark.running import run_benchmark
    from openhail_core.experiments.config import Entrant

    look_for_controllers_here()
    entrants = [Entrant(name=name, options=options) for name in names]
    with working("No result was written.") as (_, bar):
        episodes = bar.add_task("Playing", total=None)
        return run_benchmark(
            entrants,
            tasks,
            split,
            workers,
            lambda finished, total: bar.update(episodes, completed=finished, total=total),
            seeds,
        )


def _parse_options(pairs: list[str]) -> dict[str, Any]:
    """A value is read as JSON where it is JSON, and as text otherwise."""
    options = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals or not key.isidentifier():
            raise typer.BadParameter(f"{pair!r} should be like low_soc=0.3.", param_hint="--option")
        try:
            options[key] = json.loads(text.lower() if text in ("True", "False") else text)
        except ValueError:
            options[key] = text
    return options


def _free_path(controller: str) -> Path:
    """Name the file after the controller, and spare earlier results."""
    stem = "benchmark-" + re.sub(r"\W+", "-", controller)
    paths = (Path(f"{stem}-{n}.json" if n > 1 else f"{stem}.json") for n in itertools.count(1))
    return next(path for path in paths if not path.exists())
