"""Looks a value up in a daily schedule: rows of scenario.clock.SCHEDULE, as plain numbers."""

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine.support.scalars import numbered
from openhail_core.scenario.clock import DAY_S, INSTANT_S

FROM_S, VALUE, INTEGRAL = numbered(3)
SCHEDULE_SHAPE = (290, 3)


@inlined
def step_at(schedule: np.ndarray, steps: int, column: int, amount: float) -> int:
    """The last step of a daily schedule whose `column` is at most `amount`."""
    low, high = 0, steps
    while high - low > 1:
        middle = (low + high) // 2
        if schedule[middle, column] <= amount:
            low = middle
        else:
            high = middle
    return low


@kernel
def value_in_force(schedule: np.ndarray, steps: int, time_s: float) -> float:
    return schedule[step_at(schedule, steps, FROM_S, (time_s + INSTANT_S) % DAY_S), VALUE]
