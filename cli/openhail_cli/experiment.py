"""`openhail experiment`."""

import contextlib
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from openhail_cli.waiting import compile_notice

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

_RESUMABLE = "Finished episodes are kept; the same command carries on."
Workers = Annotated[
    int | None, typer.Option(min=1, help="Processes to use.", show_default="all cores")
]
Ray = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on a Ray cluster: host:port or auto.")
]


def experiment(
    config: Annotated[
        str, typer.Argument(help="A YAML file, or a bundled experiment such as paper-grid.")
    ],
    out: Annotated[
        Path, typer.Option(file_okay=False, help="The results folder. What it holds is not rerun.")
    ],
    workers: Workers = None,
    ray: Ray = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Use seeds 1 to N, not the config's.")
    ] = None,
    controller: Annotated[
        list[str] | None,
        typer.Option(help="Use these, not the config's. Repeat it; the first is the baseline."),
    ] = None,
) -> None:
    """Run controllers across scenario variations and seeds, and write tables and a report."""
    from openhail_core.experiments.runner import run_experiment
    from openhail_core.experiments.statistics import summarise
    from openhail_core.experiments.wording import HEADLINE, text_table

    changes: dict[str, Any] = {"seeds": {"count": seeds}} if seeds else {}
    if controller:
        changes |= {"controllers": controller, "baseline": None}
    with working() as (notices, bar):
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
    table = text_table(results, summarise(results), HEADLINE)
    print_table(table, text_columns=2, caption="Means ± 95% intervals")
    errors = Counter((row["controller"], row["error"]) for row in results.rows if row["error"])
    for (label, error), count in errors.most_common(10):
        notices.print(f"{label} failed {count} of its episodes: {error}")
    notices.print(f"Wrote {out / 'report.html'}, with episodes.csv and episodes.parquet beside it.")
    if len(results.failures) == len(results.rows):
        raise typer.Exit(1)


@contextlib.contextmanager
def working(if_stopped: str = _RESUMABLE) -> Iterator[tuple["Console", "Progress"]]:
    """Yield where to give notices and to show progress, for a run that may be stopped."""
    from rich import progress as bars
    from rich.console import Console

    from openhail_core.experiments.tasks import compile_progress

    notices = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = [*bars.Progress.get_default_columns(), bars.MofNCompleteColumn()]
    bar = bars.Progress(*columns, console=notices, transient=True, disable=not notices.is_terminal)
    # Unwinding stops the workers, whatever they are doing and on any system.
    usual_handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    told = compile_progress.set(
        lambda done, total: notices.print(f"Compiling: {done} of {total} parts")
    )
    try:
        with compile_notice(), bar:
            yield notices, bar
    except KeyboardInterrupt:
        notices.print(f"Stopped. {if_stopped}")
        raise typer.Exit(130) from None
    finally:
        signal.signal(signal.SIGTERM, usual_handler)
        compile_progress.reset(told)


def print_table(cells: list[list[str]], text_columns: int, caption: str | None = None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    headings, *rows = cells
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, caption=caption)
    for number, heading in enumerate(headings):
        justify: Any = "left" if number < text_columns else "right"
        table.add_column(heading, justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 200
    if rows:
        console.print(table)
