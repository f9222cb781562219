"""The `openhail` command: registers the subcommands and reports users' errors plainly."""

import io
import sys
import warnings

import typer

from openhail_cli import (
    benchmark,
    compiling,
    design,
    experiment,
    export,
    import_streets,
    import_trips,
    rail,
    run,
    serve,
    train,
)
from openhail_cli.help import PlainHelpGroup
from openhail_core.errors import MissingExtraError, OpenhailError

app = typer.Typer(
    cls=PlainHelpGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
app.add_typer(rail.app, name="rail")
app.command()(run.demo)
app.command()(run.run)
app.command("compile")(compiling.compile_kernels)
app.command()(export.export)
app.command()(serve.serve)
app.command()(experiment.experiment)
app.command()(benchmark.benchmark)
app.command()(design.design)
app.command()(train.train)
app.command()(import_trips.import_trips)
app.command()(import_trips.import_stations)
app.command()(import_streets.import_streets)


@app.callback()
def describe() -> None:
    """Simulate electric ride-hailing fleets, and grade rail dispatch plans."""


def main() -> None:
    # On Windows a pipe has the locale's encoding, which lacks most of Unicode. Standard error
    # escapes such characters already.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"openhail: warning: {message}\n"
    try:
        app()
    except (OpenhailError, MissingExtraError, OSError, MemoryError) as error:
        print(f"openhail: {error}", file=sys.stderr)
        sys.exit(1)
