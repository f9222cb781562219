"""Takes work off the event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar

Result = TypeVar("Result")

# Threads start only when needed. There are many more than cores, so that a short call does not
# queue behind other sessions' long ones.
_WORKERS = ThreadPoolExecutor(128, "openhail")
_LONGEST_HOLD_S = 0.25


def in_thread(work: Callable[..., Result], *arguments: Any) -> asyncio.Future[Result]:
    return asyncio.get_running_loop().run_in_executor(_WORKERS, work, *arguments)


class SetUpQueue:
    """Lets sessions be set up one after another, as that work holds the GIL.

    Hundreds at once, as after a restart, would be no quicker, and would starve the event loop.
    One that takes long goes on by itself and lets the next begin.
    """

    def __init__(self) -> None:
        self._lock = asyncio.Lock()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        await self._lock.acquire()
        is_held = True

        def let_next_begin() -> None:
            nonlocal is_held
            if is_held:
                is_held = False
                self._lock.release()

        timer = asyncio.get_running_loop().call_later(_LONGEST_HOLD_S, let_next_begin)
        try:
            yield
        finally:
            timer.cancel()
            let_next_begin()


SET_UP = SetUpQueue()
