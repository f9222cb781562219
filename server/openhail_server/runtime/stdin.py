"""Lets a process end with its parent, which holds the other end of its standard input."""

import os
import threading
from collections.abc import Callable
from pathlib import Path


def when_stdin_closes(action: Callable[[], object]) -> None:
    """Call `action` on a thread once standard input ends. Nothing else can read it from now on."""
    # On Windows, loading SciPy's BLAS hangs while a thread waits on descriptor 0 (numpy#24290).
    pipe = os.dup(0)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)

    def wait() -> None:
        while os.read(pipe, 4096):
            pass
        action()

    threading.Thread(target=wait, daemon=True).start()
