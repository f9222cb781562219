"""What the user sees on stderr while an episode is compiled or run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

if TYPE_CHECKING:
    from openhail_core.scenario.keys import Horizon

_PROGRESS_STEPS = 200


@contextmanager
def compile_notice() -> Iterator[None]:
    """Say so, once, if Numba has to compile rather than load from its cache."""
    from numba.core import event

    class Notice(event.Listener):
        given = False

        def on_start(self, _: Any) -> None:
            if not self.given:
                self.given = True
                Console(stderr=True).print(
                    "Compiling the engine. This takes a while; later runs reuse the result."
                )

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield


@contextmanager
def episode_progress(label: str, horizon: "Horizon") -> Iterator[Callable[[float], None]]:
    """Yield a function to call with the simulated time reached."""
    console, length_s = Console(stderr=True), horizon.end_s - horizon.start_s
    columns = SpinnerColumn(), label, BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task, shown_s = bar.add_task("", total=length_s), horizon.start_s

        def show(now_s: float) -> None:
            nonlocal shown_s
            # An update costs as much as a step, so most are skipped.
            if now_s - shown_s >= length_s / _PROGRESS_STEPS:
                shown_s = now_s
                bar.update(task, completed=now_s - horizon.start_s)

        yield show
