"""The job of a batch of fleet envs: one member's step, and a copy of its observation."""

from typing import Any, NamedTuple

import numpy as np

from openhail_core.compiling import entry
from openhail_core.engine import step
from openhail_core.engine.support.pointers import load_at
from openhail_core.engine.support.scalars import as_int
from openhail_core.schema.records import record

# The engine's `Outcome`.
OUTCOME = record(
    i8="fault epoch added served rejected", f8="now_s service reposition mean_soc before_s"
)


class Steps(NamedTuple):
    """Each has a row for every member."""

    is_due: np.ndarray
    serve: np.ndarray
    reposition: np.ndarray
    asked_s: np.ndarray
    outcomes: np.ndarray  # OUTCOME
    observations: np.ndarray  # as floats


@entry
def step_member(kind: Any, address: int, steps: Steps, member: int, thread: int) -> None:
    world, state, matching, buffer = load_at(address, kind)
    if steps.is_due[member]:
        out, serve, orders = steps.outcomes[member], steps.serve[member], steps.reposition[member]
        out["before_s"], mode = state.tally[0]["now_s"], as_int(step.STEP)
        for vehicle in range(len(state.logs.vehicle_rewards)):
            state.logs.vehicle_rewards[vehicle] = 0.0
        found = step.step(
            world, state, matching, buffer, serve, orders, steps.asked_s[member], mode
        )
        out["fault"], out["epoch"], out["now_s"], out["service"], out["reposition"] = found[:5]
        out["added"], out["served"], out["rejected"], out["mean_soc"] = found[5:]
    copy = steps.observations[member]
    for index in range(len(copy)):
        copy[index] = buffer.floats[index]
