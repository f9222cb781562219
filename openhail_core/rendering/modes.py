"""Gymnasium's render modes, the same for the local and the remote environment."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import gymnasium
import numpy as np

from openhail_core.errors import ScenarioError, require_full_install
from openhail_core.rendering.basemap import Stage
from openhail_core.rendering.frame import Frame
from openhail_core.rendering.text import draw_text

if TYPE_CHECKING:
    from openhail_core.rendering.picture import Painter
    from openhail_core.rendering.window import Window

METADATA: dict[str, Any] = {"render_modes": ["rgb_array", "ansi", "human"], "render_fps": 20}
# A day has tens of thousands of steps, too many to show each one at the window's rate.
_WINDOW_EVERY_S = 60.0


class Viewable(Protocol):
    def stage(self) -> Stage: ...

    def frame(self) -> Frame: ...


class Renderer:
    """Draws an environment in one mode. It only reads, so the episode is the same without it."""

    def __init__(self, mode: str | None) -> None:
        if mode not in (None, *METADATA["render_modes"]):
            raise ScenarioError(
                f"render_mode is {mode!r}. Choose from: {', '.join(METADATA['render_modes'])}."
            )
        if mode in ("rgb_array", "human"):
            require_full_install(f"render_mode {mode!r}", "matplotlib")
        self.mode = mode
        self._stage: Stage | None = None
        self._window: Window | None = None
        self._unshown_s = 0.0

    def render(self, env: Viewable) -> np.ndarray | str | None:
        if self.mode is None:
            gymnasium.logger.warn("render() draws nothing: make the env with a render_mode.")
            return None
        if self._window and not self._window.is_open:
            return None
        frame = env.frame()
        self._stage = self._stage or env.stage()
        if self.mode == "ansi":
            return draw_text(self._stage, frame)
        image = self._painter.paint(frame)
        if self.mode == "rgb_array":
            return image
        from openhail_core.rendering.window import Window

        self._window = self._window or Window(image, METADATA["render_fps"])
        if self._window.is_open:
            self._window.show(image)
        self._unshown_s = 0.0
        return None

    def follow(self, env: Viewable, elapsed_s: float = math.inf) -> None:
        """Keep the window up to date, after a step of `elapsed_s` or a jump such as a reset."""
        if self.mode == "human":
            self._unshown_s += elapsed_s
            if self._unshown_s >= _WINDOW_EVERY_S:
                self.render(env)

    def close(self) -> None:
        if self._window:
            self._window.close()
            self._window = None

    @cached_property
    def _painter(self) -> "Painter":
        from openhail_core.rendering.picture import Painter

        assert self._stage is not None
        return Painter(self._stage)

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy of an env makes a canvas and a window of its own.
        return Renderer, (self.mode,)
