"""Gives a controller the futures of whichever episode it comes to play."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import openhail_core
from openhail_core.errors import OpenhailError

_FUTURES: ContextVar[Callable[[], Any] | None] = ContextVar("futures", default=None)


@contextlib.contextmanager
def offering(source: Any) -> Iterator[None]:
    """`source` is an env or an episode. Its futures are loaded only if they are asked for."""
    token = _FUTURES.set(functools.cache(lambda: openhail_core.Futures(source)))
    try:
        yield
    finally:
        _FUTURES.reset(token)


class RunningFutures:
    """A controller is made before its episode, and may play many. See `Futures` for the methods."""

    def sample(self, *arguments: Any, **options: Any) -> Any:
        return self._futures().sample(*arguments, **options)

    def evaluate(self, *arguments: Any, **options: Any) -> Any:
        return self._futures().evaluate(*arguments, **options)

    def _futures(self) -> Any:
        if futures := _FUTURES.get():
            return futures()
        raise OpenhailError(
            "The controller asks for futures, but no simulate() is running it in this thread. In a "
            "loop of your own, make it with futures=env.futures."
        )
