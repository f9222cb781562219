"""`openhail experiment`."""

import signal
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from openhail_cli.waiting import compile_notice

if TYPE_CHECKING:
    from openhail_core.experiments.results import Results


def experiment(
    config: Annotated[
        str, typer.Argument(help="A YAML file, or a bundled experiment such as paper-grid.")
    ],
    out: Annotated[
        Path, typer.Option(file_okay=False, help="The results folder. What it holds is not rerun.")
    ],
    workers: Annotated[
        int | None, typer.Option(min=1, help="Processes to use.", show_default="all cores")
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on a Ray cluster: host:port or auto.")
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Use seeds 1 to N, not the config's.")
    ] = None,
    controller: Annotated[
        list[str] | None,
        typer.Option(help="Use these, not the config's. Repeat it; the first is the baseline."),
    ] = None,
) -> None:
    """Run controllers across scenario variations and seeds, and write tables and a report."""
    from rich import progress as bars
    from rich.console import Console

    from openhail_core.experiments.runner import run_experiment

    changes: dict[str, Any] = {"seeds": {"count": seeds}} if seeds else {}
    if controller:
        changes |= {"controllers": controller, "baseline": None}
    notices = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = [*bars.Progress.get_default_columns(), bars.MofNCompleteColumn()]
    # Unwinding stops the workers, whatever they are doing and on any system.
    usual_handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with (
            compile_notice(),
            bars.Progress(
                *columns, console=notices, transient=True, disable=not notices.is_terminal
            ) as bar,
        ):
            task, tenths = bar.add_task("Preparing", total=None), set[int]()

            def show(finished: int, failed: int, total: int) -> None:
                failures = f", {failed} failed" if failed else ""
                if not tenths and finished:
                    notices.print(f"Resuming: {finished} of {total} tasks are done already.")
                elif not notices.is_terminal and 10 * finished // total not in tenths:
                    notices.print(f"{finished} of {total} tasks{failures}")
                tenths.add(10 * finished // total)
                bar.update(task, description=f"Running{failures}", completed=finished, total=total)

            results = run_experiment(
                config,
                out,
                workers=workers,
                ray_address=ray,
                changes=changes,
                progress=show,
                notify=notices.print,
            )
    except KeyboardInterrupt:
        notices.print("Stopped. Finished episodes are kept; the same command carries on.")
        raise typer.Exit(130) from None
    finally:
        signal.signal(signal.SIGTERM, usual_handler)
    _print_table(results)
    errors = Counter((row["controller"], row["error"]) for row in results.rows if row["error"])
    for (label, error), count in errors.most_common(10):
        notices.print(f"{label} failed {count} of its episodes: {error}")
    notices.print(f"Wrote {out / 'report.html'}, with episodes.csv and episodes.parquet beside it.")
    if len(results.failures) == len(results.rows):
        raise typer.Exit(1)


def _print_table(results: "Results") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from openhail_core.experiments.statistics import summarise
    from openhail_core.experiments.wording import HEADLINE, text_table

    headings, *rows = text_table(results, summarise(results), HEADLINE)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, caption="Means ± 95% intervals")
    for number, heading in enumerate(headings):
        table.add_column(heading, justify="left" if number < 2 else "right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 200
    if rows:
        console.print(table)
