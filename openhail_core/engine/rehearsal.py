"""Carries an action out on a copy of a state with stops, which is how strict mode checks it."""

from typing import Any

import numpy as np

from openhail_core.compiling import direct
from openhail_core.engine import step
from openhail_core.engine.allocation import NO_LOGS, Records
from openhail_core.engine.state.buffer import ObservationBuffer
from openhail_core.engine.state.derived import State
from openhail_core.engine.support.matching import Matching
from openhail_core.engine.support.rows import copy_rows
from openhail_core.engine.world import World


def rehearse(
    world: World,
    records: Records,
    state: State,
    scratch: tuple[Matching, ObservationBuffer],
    action: tuple[np.ndarray, np.ndarray, float],
) -> tuple[int, State]:
    """Carry an action's orders out on a copy. Returns the first fault's kind, and the copy."""
    changed = ("tally", "fleet", "control", "locations", "links", "lists")
    tours = state.tours._replace(
        **{
            name: copy_rows(getattr(state.tours, name))
            for name in ("tours", "stops", "routes", "reassigns")
        }
    )
    copies: dict[str, Any] = {name: copy_rows(getattr(state, name)) for name in changed}
    copy = state._replace(tours=tours, logs=NO_LOGS, **copies)
    # The rides are too many to copy, and only those of the stops and the slots can change.
    held = np.arange(tours.stops.shape[1]) < tours.tours["count"][:, None]
    ids = np.append(tours.stops["request"][held], state.slots[: state.tally[0]["waiting"]])
    rides, arguments = state.rides[ids], (world, copy, *scratch, *action, step.ORDERS_ONLY)
    fault = direct(step.step, *arguments, kind=records.kind)(*arguments)[0]
    state.rides[ids] = rides
    return fault, copy
