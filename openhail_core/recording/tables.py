"""Lays the engine's log out as a recording's columns."""

from typing import Any

import numpy as np

from openhail_core.recording.format import CapacityChanges, Requests, Tracks
from openhail_core.recording.turns import StreetGraph
from openhail_core.rendering.basemap import KM_DIGITS, Stage
from openhail_core.rendering.frame import Frame
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes
from openhail_core.schema.records import Log

# By the end of a column's name. Times are kept to the millisecond and places to the metre.
_DIGITS = {"s": 3, "km": KM_DIGITS, "soc": 3, "cost": 4, "earned": 4}
_ENDS = {"start_s": "end_s", "x_km": "to_x_km", "y_km": "to_y_km", "start_kwh": "end_kwh"}
_RIDING = (codes.IS_PICKING_UP, codes.IS_CARRYING)


def _as_lists(**columns: np.ndarray) -> dict[str, Any]:
    """Rounded, and with None for NaN."""
    lists = {}
    for name, column in columns.items():
        values = np.round(column, _DIGITS.get(name.rpartition("_")[2], 0))
        missing = np.isnan(values)
        lists[name] = (
            np.where(missing, np.array(None), values) if missing.any() else values
        ).tolist()
    return lists


def request_columns(
    scenario: Scenario, log: Log, rows: slice | np.ndarray = slice(None)
) -> Requests:
    requests, rides, outcomes = log.requests[rows], log.rides[rows], log.outcomes[rows]
    waited_s = outcomes["decided_s"] - requests["time_s"]
    has_cancelled = outcomes["outcome"] == codes.CANCELLED
    was_dropped = has_cancelled & ~np.isnan(outcomes["assigned_s"])
    columns = _as_lists(
        **{name: requests[name] for name in requests.dtype.names or ()},
        **{name: rides[name] for name in ("vehicle", "pickup_s", "drop_off_s")},
        party=outcomes["party"],
        # A rider's patience is hidden until it runs out.
        would_wait_s=np.fmin(np.where(has_cancelled, waited_s, np.nan), scenario.demand.max_wait_s),
        decided_s=np.where(was_dropped, outcomes["assigned_s"], outcomes["decided_s"]),
        cancelled_s=np.where(was_dropped, outcomes["decided_s"], np.nan),
        earned=outcomes["fare"] - outcomes["penalty"] - np.nan_to_num(outcomes["driving_cost"]),
    )
    return Requests(
        **columns, outcome=[codes.OUTCOMES[code] for code in outcomes["outcome"].tolist()]
    )


def unassigned_cost(log: Log) -> float:
    """The cost of driving to stops that the log gives to no request: that of an agent's paths."""
    riding = np.isin(log.stretches["activity"], _RIDING)
    return round(log.stretches["cost"][riding].sum() - np.nansum(log.outcomes["driving_cost"]), 4)


def _with_present(scenario: Scenario, stretches: np.ndarray, now: Frame) -> np.ndarray:
    """Add stretches of no length for what vehicles do now, since a job just begun is in no log."""
    is_logged = np.zeros(len(now.soc), bool)
    is_logged[stretches["vehicle"][stretches["end_s"] > now.time_s]] = True
    present = np.zeros(len(now.soc), stretches.dtype)
    present["vehicle"], present["activity"] = np.arange(len(present)), now.activity
    present["location"], present["request"], present["load"] = now.station, codes.NONE, now.load
    present["x_km"], present["y_km"] = now.position_km.T
    present["start_s"], present["start_kwh"] = now.time_s, now.soc * scenario.layout.battery_kwh
    for start, end in _ENDS.items():
        present[end] = present[start]
    return np.concatenate([stretches, present[~is_logged]])


def _drives(
    scenario: Scenario, stage: Stage, stretches: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each stretch's first node and its turns. It took the fastest path between its ends."""
    nodes, turns = np.full(len(stretches), codes.NONE), np.full(len(stretches), "", object)
    if scenario.layout.streets and stage.streets:
        from openhail_core import routing

        paths, driven = routing.fastest_paths_of(scenario.layout.streets), stretches["km"] > 0
        starts, ends = (
            routing.snap(paths, np.column_stack([stretches[x], stretches[y]])[driven])
            for x, y in (("x_km", "y_km"), ("to_x_km", "to_y_km"))
        )
        nodes[driven] = np.where(starts == ends, codes.NONE, starts)
        turns[driven] = StreetGraph(stage.streets).turns_of(
            *routing.trace_paths(paths, starts, ends)
        )
    return nodes, turns


def track_columns(
    scenario: Scenario, stage: Stage, log: Log, now: Frame
) -> tuple[list[int], Tracks]:
    """Return how many rows each vehicle has, and the rows."""
    stretches = _with_present(scenario, log.stretches, now)
    stretches = stretches[np.lexsort((stretches["start_s"], stretches["vehicle"]))]
    # A stretch's end needs a row of its own only where the next stretch does not start there.
    continues = np.diff(stretches["vehicle"], append=codes.NONE) == 0
    for start, end in _ENDS.items():
        continues[:-1] &= np.abs(stretches[end][:-1] - stretches[start][1:]) < 1e-6
    kept = np.column_stack([np.ones_like(continues), ~continues])
    kept[:, 1] &= stretches["end_s"] > stretches["start_s"]

    def rows(at_start: np.ndarray, at_end: Any = None) -> np.ndarray:
        at_end = np.broadcast_to(at_start if at_end is None else at_end, at_start.shape)
        return np.column_stack([at_start, at_end])[kept]

    time_s, x_km, y_km, energy_kwh = (rows(stretches[a], stretches[b]) for a, b in _ENDS.items())
    vehicle, riding = rows(stretches["vehicle"]), np.isin(stretches["activity"], _RIDING)
    nodes, turns = _drives(scenario, stage, stretches)
    columns = _as_lists(
        time_s=time_s,
        x_km=x_km,
        y_km=y_km,
        soc=energy_kwh / scenario.layout.battery_kwh[vehicle],
        activity=rows(stretches["activity"]),
        subject=rows(np.where(riding, stretches["request"], stretches["location"])),
        # The driving for a ride is paid when it is assigned, and so is in what the request earned.
        cost=rows(np.where(riding, 0.0, stretches["cost"]), 0.0),
        load=rows(stretches["load"]),
        node=rows(nodes, codes.NONE),
    )
    return np.bincount(vehicle).tolist(), Tracks(**columns, turns=rows(turns, "").tolist())


def capacity_columns(log: Log) -> CapacityChanges:
    columns = {name: log.capacity_changes[name] for name in CapacityChanges.model_fields}
    return CapacityChanges(**_as_lists(**columns))
