"""Lets a caller give up on sampling, which with many surges over many days can take minutes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_CHECK: ContextVar[Callable[[], None] | None] = ContextVar("check", default=None)


@contextmanager
def checkpoints(check: Callable[[], None]) -> Iterator[None]:
    """Have this thread's sampling call `check` now and then. What that raises ends it."""
    token = _CHECK.set(check)
    try:
        yield
    finally:
        _CHECK.reset(token)


def checkpoint() -> None:
    if check := _CHECK.get():
        check()
