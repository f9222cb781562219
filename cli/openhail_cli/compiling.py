"""`openhail compile`: prepares the engine ahead of its first use."""

from typing import Annotated

import typer

from openhail_cli.waiting import compile_progress


def compile_kernels(
    scenarios: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SCENARIO...]", help="Bundled names or files. By default, every kind."
        ),
    ] = None,
) -> None:
    """Compile the engine and build the streets' tables, so that no later run waits for them."""
    from openhail_core import load_scenario, warming
    from openhail_core.engine.world import world_of
    from openhail_core.kernel_cache import cache_root

    loaded = [load_scenario(scenario) for scenario in scenarios or ["manhattan-streets"]]
    jobs = [job for scenario in loaded for job in warming.jobs_of(scenario)]
    if not scenarios:
        jobs = [(part, kind) for part in warming.PARTS for kind in warming.KINDS]
    with compile_progress() as progress:
        warming.compile_jobs(jobs, progress)
    warming.require_compiled(jobs)
    for scenario in loaded:
        world_of(scenario)
    print(f"The kernels and tables are ready, in {cache_root()}.")
