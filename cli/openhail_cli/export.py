"""`openhail export`: a recording as a film."""

from pathlib import Path
from typing import Annotated

import typer

from openhail_cli.waiting import episode_progress


def export(
    recording: Annotated[Path, typer.Argument(help="A file from `openhail run --record`.")],
    out: Annotated[Path, typer.Option(help="The film to write: a .gif or an .mp4.")],
    seconds: Annotated[float, typer.Option(help="How long the film lasts.")] = 20.0,
    fps: Annotated[int, typer.Option(help="Frames a second.")] = 10,
    start_s: Annotated[float | None, typer.Option(help="The first simulated second.")] = None,
    end_s: Annotated[float | None, typer.Option(help="The last simulated second.")] = None,
) -> None:
    """Export a recording as a GIF or an MP4."""
    from openhail_core.recording.film import export_film
    from openhail_core.recording.format import read_recording
    from openhail_core.scenario.keys import Horizon

    day = read_recording(recording)
    with episode_progress("Drawing", Horizon(start_s=day.stage.start_s, end_s=day.end_s)) as show:
        export_film(day, out, seconds, fps, start_s, end_s, show)
    print(f"Wrote {out}.")
