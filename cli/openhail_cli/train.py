"""`openhail train`."""

from pathlib import Path
from typing import Annotated, Any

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
    iterations: Annotated[
        int | None, typer.Option(help="How many iterations in all.", show_default="200")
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
    threads: Annotated[int, typer.Option(min=1, help="PyTorch's threads on the CPU.")] = 1,
) -> None:
    """Learn repositioning and charging with PPO, for the `ppo` controller."""
    from rich import progress
    from rich.console import Console

    from openhail_core.controllers.planning.checkpoint import Header, read_checkpoint
    from openhail_core.errors import import_extra
    from openhail_core.learning.settings import make_settings

    keys: dict[str, Any] = read_checkpoint(out).header.settings.model_dump() if resume else {}
    given = {"iterations": iterations, "seed": seed, "validate_every": validate_every}
    settings = make_settings(**keys | {k: value for k, value in given.items() if value is not None})
    import_extra("torch", "learn").set_num_threads(threads)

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
