"""`openhail design`."""

from pathlib import Path
from typing import Annotated

import typer

from openhail_cli.experiment import Ray, Workers, print_table, working


def design(
    study: Annotated[
        str, typer.Argument(help="A YAML file, or the bundled study manhattan-fleet.")
    ],
    out: Annotated[
        Path,
        typer.Option(
            file_okay=False, metavar="DIR", help="The results folder. What it holds is not rerun."
        ),
    ],
    workers: Workers = None,
    ray: Ray = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Draws the search's days, in place of the file's.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Search for the best fleet and chargers that meet the requirements, and write a report."""
    from openhail_core.design import wording
    from openhail_core.design.runner import run_design

    with working() as (notices, bar):
        task, told = bar.add_task("Preparing", total=None), set[tuple[str, int]]()

        def show(stage: str, finished: int, budget: int) -> None:
            step = stage, 10 * finished // budget
            if not notices.is_terminal and step not in told:
                told.add(step)
                of = f" of about {budget:,}" * (stage == "Searching" and finished <= budget)
                notices.print(f"{stage}: {finished:,}{of} episodes")
            bar.update(task, description=stage, completed=finished, total=max(budget, finished + 1))

        result = run_design(
            study,
            out,
            workers=workers,
            ray_address=ray,
            changes={} if seed is None else {"seed": seed},
            progress=show,
            notify=notices.print,
        )
    if as_json:
        print(result.model_dump_json(indent=2, exclude={"tried", "locations_km", "outlines_km"}))
    else:
        print(result.verdict, *result.notes, sep="\n")
        for table in (wording.choices_table, wording.figures_table, wording.changes_table):
            print_table(table(result), text_columns=1)
    scenario = "best.yaml" if result.met else "closest.yaml"
    notices.print(f"Wrote {out / 'report.html'}, with {scenario} and designs.csv beside it.")
    if not result.met:
        raise typer.Exit(1)
