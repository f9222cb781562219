"""`openhail train`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer


def train(
    scenarios: Annotated[
        list[str],
        typer.Argument(
            metavar="SCENARIO...",
            help="Bundled names or files. Every iteration plays the first, and one of the others.",
        ),
    ],
    out: Annotated[Path, typer.Option(help="The checkpoint to write, such as policy.npz.")],
    method: Annotated[
        Literal["ppo", "adp"], typer.Option(help="The controller to train. adp takes one scenario.")
    ] = "ppo",
    iterations: Annotated[
        int | None,
        typer.Option(help="How many iterations in all.", show_default="200; adp: 8, with prices 4"),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="Of the first weights and every draw.", show_default="0")
    ] = None,
    validate_every: Annotated[
        int | None, typer.Option(help="Iterations between two validations.", show_default="10")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue the checkpoint, with its settings.")
    ] = False,
    device: Annotated[
        str, typer.Option(help="cpu, cuda, ...; auto takes a CUDA GPU if there is one.")
    ] = "auto",
    threads: Annotated[
        int | None,
        typer.Option(min=1, help="Threads on the CPU.", show_default="1; adp: all cores"),
    ] = None,
) -> None:
    """Train the `ppo` controller's network, or the `adp` controller's values."""
    if method == "adp":
        only_ppo = {
            "--resume": resume,
            "--validate-every": validate_every,
            "--device": device != "auto",
        }
        for option in (name for name, given in only_ppo.items() if given):
            raise typer.BadParameter("it is for --method ppo only.", param_hint=option)
        return _train_adp(scenarios, out, iterations, seed or 0, threads)

    from rich import progress
    from rich.console import Console

    from openhail_core.controllers.planning.checkpoint import Header, read_checkpoint
    from openhail_core.errors import import_extra
    from openhail_core.learning.settings import make_settings

    keys: dict[str, Any] = read_checkpoint(out).header.settings.model_dump() if resume else {}
    given = {"iterations": iterations, "seed": seed, "validate_every": validate_every}
    settings = make_settings(**keys | {k: value for k, value in given.items() if value is not None})
    import_extra("torch", "learn").set_num_threads(threads or 1)

    from openhail_core.learning.curve import curve_paths
    from openhail_core.learning.training import Training

    training = Training({name: name for name in scenarios}, out, settings, resume, device)
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    console.print(f"Training on {training.device}. The first run compiles for a while.")
    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    with progress.Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("", total=settings.iterations, completed=training.header.iteration)

        def show(header: Header) -> None:
            bar.update(task, completed=header.iteration)
            if (point := header.curve[-1]).iteration == header.iteration:
                console.print(
                    f"Iteration {point.iteration}, {point.episodes} episodes, "
                    f"{point.wall_s:.0f} s: {point.gain:+.1%} over nearest"
                )

        try:
            best = training.run(show).best
        except KeyboardInterrupt:
            if out.exists():
                console.print(f"Stopped. Add --resume to continue from {out}.")
            raise typer.Exit(130) from None
    print(f"{out} holds the policy of iteration {best.iteration}. Over nearest, in validation:")
    for label, gain in best.gains.items():
        print(f"  {gain:+7.1%}  {label}")
    print("Learning curve: {} and {}".format(*curve_paths(out)))


def _train_adp(
    names: list[str], out: Path, iterations: int | None, seed: int, threads: int | None
) -> None:
    from openhail_core import DataError, ScenarioError, load_scenario
    from openhail_core.controllers.planning.checkpoint import Point
    from openhail_core.cores import usable_cores
    from openhail_core.learning.adp import AdpTraining, usual_iterations
    from openhail_core.learning.curve import curve_paths
    from openhail_core.learning.settings import make_settings

    if len(names) != 1:
        raise ScenarioError(f"adp's values are for one scenario, but {len(names)} are given.")
    scenario = load_scenario(names[0])
    iterations = usual_iterations(scenario) if iterations is None else iterations
    settings = make_settings(iterations=iterations, seed=seed)
    if out.exists():
        raise DataError(f"{out} exists already. Remove it, or choose another name.")
    out.parent.mkdir(parents=True, exist_ok=True)
    training = AdpTraining(scenario, out, settings.seed, threads or usable_cores())
    typer.echo("Training. The first run compiles for a while.", err=True)

    def show(point: Point) -> None:
        typer.echo(
            f"Iteration {point.iteration} of {settings.iterations}, {point.episodes} episodes, "
            f"{point.wall_s:.0f} s: {point.gain:+.1%} over {training.rule}",
            err=True,
        )

    training.run(settings.iterations, show)
    print(f"{out} holds the values. Give them to adp as its option values.")
    print("Learning curve: {} and {}".format(*curve_paths(out)))
