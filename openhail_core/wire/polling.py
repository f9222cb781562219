"""Keeps a process awake for a message that is about to come.

Waking a sleeping core costs more than a step, above all in a virtual machine. So while messages
follow each other closely, each end polls for a moment before it sleeps.
"""

import os
import time

_POLL_S = 0.001
_MAY_POLL = hasattr(os, "sched_yield") and os.environ.get("OPENHAIL_POLL") != "0"


class BusyPoll:
    """One wait at a time, polled only if the wait before it was short."""

    def __init__(self) -> None:
        self._until_s = 0.0
        self._was_short = False

    def begin(self) -> None:
        self._until_s = time.perf_counter() + _POLL_S

    def goes_on(self) -> bool:
        """Whether to poll once more. Any other process that wants this core has it first."""
        if not (self._was_short and time.perf_counter() < self._until_s):
            return False
        os.sched_yield()
        return True

    def end(self) -> None:
        self._was_short = _MAY_POLL and time.perf_counter() < self._until_s
        self._until_s = 0.0
