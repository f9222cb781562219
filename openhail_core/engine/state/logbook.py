"""Allocates and grows what an episode keeps only on request. Kernels cannot."""

from collections.abc import Mapping

import numpy as np

from openhail_core.engine.state.derived import LOG_ROWS, State
from openhail_core.engine.support.rows import convert
from openhail_core.errors import SnapshotError
from openhail_core.schema import codes
from openhail_core.schema.records import DECISION

_GROWING: tuple[str, ...] = LOG_ROWS.names or ()


def new_decisions(requests: int) -> np.ndarray:
    """What is known of requests that the log has not seen decided."""
    decisions = np.zeros(requests, DECISION)
    decisions["outcome"], decisions["moved_from"] = codes.LOST, codes.NONE
    decisions["moved_s"] = np.nan
    decisions["decided_s"] = decisions["driving_cost"] = decisions["assigned_s"] = np.nan
    return decisions


def with_decisions(state: State) -> State:
    if len(state.logs.decisions):
        return state
    return state._replace(logs=state.logs._replace(decisions=new_decisions(len(state.requests))))


def with_room(state: State) -> State:
    """Make room for twice what is logged, and for the most that can come before the next pause.

    That is one action and one instant. Memory that is never written costs nothing.
    """
    control, grown = state.control[0], {}
    slots, vehicles, requests = len(state.slots), len(state.fleet), len(state.requests)
    stops = state.tours.stops.shape[1] if state.tours else 0
    replanned = stops * (slots + 3 * vehicles + min(requests, vehicles * stops))
    spare = {
        "stretches": 12 * slots + (12 + 4 * stops) * vehicles,
        "ledger": 8 * (slots + vehicles) + requests + 4 * replanned,
        "plans": replanned,
    }
    for name in _GROWING:
        rows, logged = getattr(state.logs, name), int(control["logged"][name])
        if spare[name] and (logged > control["most_logged"][name] or not len(rows)):
            control["most_logged"][name] = most = 2 * logged + 4096
            grown[name] = np.empty(most + spare[name], rows.dtype)
            grown[name][:logged] = rows[:logged]
    return state._replace(logs=state.logs._replace(**grown)) if grown else state


def saved_rows(state: State) -> dict[str, np.ndarray]:
    """Return views of what has been logged, for `with_rows`."""
    logged, logs = state.control[0]["logged"], state.logs
    rows = {name: getattr(logs, name)[: logged[name]] for name in _GROWING}
    return rows | {"decisions": logs.decisions[: state.tally[0]["issued"]]}


def with_rows(state: State, saved: Mapping[str, np.ndarray]) -> State:
    """Give a state that has just been restored the log that it had."""
    rows = {name: convert(saved[name], getattr(state.logs, name).dtype) for name in _GROWING}
    for name, logged in rows.items():
        state.control[0]["logged"][name] = len(logged)
    if len(saved["decisions"]) > state.tally[0]["issued"]:
        raise SnapshotError("The log does not belong to the snapshot: it has more requests.")
    state = with_decisions(state._replace(logs=state.logs._replace(**rows)))
    state.logs.decisions[: len(saved["decisions"])] = convert(saved["decisions"], DECISION)
    return state
