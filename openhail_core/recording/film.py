"""Exports a recording as a GIF or an MP4."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from openhail_core.errors import OpenhailError, import_extra
from openhail_core.recording.format import Recording
from openhail_core.recording.playback import Playback
from openhail_core.rendering import picture
from openhail_core.writing import replacing

# Pillow holds all of a GIF's frames until it writes them, at half a megabyte each.
MOST_FRAMES = {".gif": 1_500, ".mp4": 100_000}
# A GIF's delays are hundredths of a second, and browsers slow down any shorter than two.
MOST_FPS = 50


def export_film(
    recording: Recording,
    path: str | Path,
    seconds: float = 20.0,
    fps: int = 10,
    start_s: float | None = None,
    end_s: float | None = None,
    progress: Callable[[float], object] | None = None,
) -> None:
    """Write a film that lasts `seconds` and shows the simulated times `start_s` to `end_s`."""
    path = Path(path)
    kind = path.suffix.lower()
    if kind not in MOST_FRAMES:
        raise OpenhailError(f"The film's name is {path.name!r}. End it in .gif or .mp4.")
    if not 1 <= fps <= MOST_FPS:
        raise OpenhailError(f"fps is {fps}. Choose from 1 to {MOST_FPS}.")
    if not 2 <= seconds * fps <= MOST_FRAMES[kind]:
        raise OpenhailError(
            f"{seconds:g} seconds at {fps} fps make {seconds * fps:,.0f} frames, but a {kind} "
            f"takes from 2 to {MOST_FRAMES[kind]:,}. Change the seconds or the fps."
        )
    first_s, last_s = recording.stage.start_s, recording.end_s
    start_s, end_s = first_s if start_s is None else start_s, last_s if end_s is None else end_s
    if not first_s <= start_s < end_s <= last_s:
        raise OpenhailError(
            f"The film would run from {start_s:g} s to {end_s:g} s. Choose a span within the "
            f"recording's, {first_s:g} s to {last_s:g} s."
        )
    if not path.parent.is_dir():
        raise OpenhailError(f"The film cannot be written: there is no folder {path.parent}.")

    def images() -> Iterator[np.ndarray]:
        playback, painter = Playback(recording), picture.Painter(recording.stage)
        for time_s in np.linspace(start_s, end_s, round(seconds * fps)).tolist():
            yield painter.paint(playback.frame_at(time_s))
            if progress:
                progress(time_s)

    # Absolute, so that ffmpeg takes no part of the name for an option or a protocol.
    with replacing(path.absolute()) as draft:
        (_write_gif if kind == ".gif" else _write_mp4)(images(), draft, fps)


def _write_gif(images: Iterator[np.ndarray], path: Path, fps: int) -> None:
    # One palette for all frames keeps still parts still. The first one's key has every hue.
    first = Image.fromarray(next(images)).quantize(255, Image.Quantize.MAXCOVERAGE)
    rest = (
        Image.fromarray(image).quantize(palette=first, dither=Image.Dither.NONE) for image in images
    )
    first.save(path, "GIF", save_all=True, append_images=rest, duration=1000 / fps, loop=0)


def _write_mp4(images: Iterator[np.ndarray], path: Path, fps: int) -> None:
    ffmpeg = import_extra("imageio_ffmpeg", "video")
    size = (picture.WIDTH_PX, picture.HEIGHT_PX)
    writer = ffmpeg.write_frames(str(path), size, fps=fps, quality=7, output_params=["-f", "mp4"])
    with closing(writer):
        writer.send(None)
        for image in images:
            writer.send(image)
