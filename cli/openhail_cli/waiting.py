"""What the user sees on stderr while an episode is compiled or run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn

if TYPE_CHECKING:
    from openhail_core.scenario.keys import Horizon

_PROGRESS_STEPS = 200
_COMPILING = "Compiling the engine. This takes a while; later runs reuse the result."


@contextmanager
def compile_notice() -> Iterator[None]:
    """Say so, once, if Numba has to compile rather than load from its cache."""
    from numba.core import event

    class Notice(event.Listener):
        given = False

        def on_start(self, _: Any) -> None:
            if not self.given:
                self.given = True
                Console(stderr=True).print(_COMPILING)

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield


@contextmanager
def compile_progress() -> Iterator[Callable[[int, int], None]]:
    """Yield a function to call with how many of how many parts are compiled."""
    console = Console(stderr=True)
    columns = SpinnerColumn(), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", visible=False)

        def show(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total, visible=True)
            if not done:
                console.print(_COMPILING)
            elif not console.is_terminal:
                console.print(f"Compiled {done} of {total} parts.")

        yield show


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
