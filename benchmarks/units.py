"""The calibration that makes times comparable between machines."""

import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np

Measured = TypeVar("Measured")

# One day of `manhattan-2000` with `nearest` on a transcription of the paper's implementation.
BASELINE_UNITS = 25.0


def measure_unit_s(repeats: int = 3) -> float:
    """Return the CPU time of one unit of work, the least of a few tries."""
    values = np.arange(2000.0)
    times_s = []
    for _ in range(repeats):
        started_s = time.process_time()
        for _ in range(200_000):
            np.minimum(values * 1.5 + 2.0, 900.0).argmin()
        times_s.append(time.process_time() - started_s)
    return min(times_s)


def beside_unit(measure: Callable[[], Measured]) -> tuple[Measured, float]:
    """Return a measurement and the unit's time around it, as a shared machine's pace drifts."""
    before_s, measured, after_s = measure_unit_s(1), measure(), measure_unit_s(1)
    return measured, min(before_s, after_s)
