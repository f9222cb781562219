"""A window on the desktop that shows images at a steady rate."""

import time
import warnings

import numpy as np
from matplotlib import pyplot

_DPI = 100


class Window:
    def __init__(self, first: np.ndarray, frames_per_s: float) -> None:
        height_px, width_px, _ = first.shape
        self._figure = pyplot.figure(figsize=(width_px / _DPI, height_px / _DPI), dpi=_DPI)
        axes = self._figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        self._image = axes.imshow(first)
        self._period_s, self._due_s = 1 / frames_per_s, 0.0
        if self._figure.canvas.required_interactive_framework:
            self._figure.show()
        else:
            warnings.warn(
                f"render_mode is 'human', but Matplotlib's {pyplot.get_backend()} backend opens "
                "no window. Use 'rgb_array', or watch the episode at a server's /web/.",
                stacklevel=2,
            )
            self.close()

    @property
    def is_open(self) -> bool:
        return pyplot.fignum_exists(self._figure.number)

    def show(self, image: np.ndarray) -> None:
        self._image.set_data(image)
        self._figure.canvas.draw_idle()
        self._figure.canvas.start_event_loop(max(self._due_s - time.monotonic(), 1e-3))
        self._due_s = time.monotonic() + self._period_s

    def close(self) -> None:
        pyplot.close(self._figure)
