"""The calibration that makes times comparable between machines."""

import time

import numpy as np

# One day of `manhattan-2000` with `nearest` on the paper's implementation.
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
