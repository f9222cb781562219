"""Lays the log's stretches out as each vehicle's track."""

from typing import Any

import numpy as np

from openhail_core.recording.format import Tracks
from openhail_core.recording.tables import as_lists, daily_steps
from openhail_core.recording.turns import StreetGraph
from openhail_core.rendering.basemap import Stage
from openhail_core.rendering.frame import Frame
from openhail_core.scenario.clock import HOUR_S
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes
from openhail_core.schema.records import Log
from openhail_core.schema.site_load import charge_energy_kwh

_ENDS = {"start_s": "end_s", "x_km": "to_x_km", "y_km": "to_y_km", "start_kwh": "end_kwh"}
_RIDING = (codes.IS_PICKING_UP, codes.IS_CARRYING)
# Over this share of a battery, a tapering charge is as straight as the recorded digits show.
_TAPER_STEP = 0.02


def _with_even_charges(scenario: Scenario, stretches: np.ndarray, now_s: float) -> np.ndarray:
    """Cut each charge where the tariff changes and along its taper, so that each piece is even."""
    layout, start_s = scenario.layout, scenario.horizon.start_s
    cuts_s = daily_steps(layout.cost_per_kwh, start_s, now_s)[0]
    if scenario.charging.taper_from_soc < 1:
        step_s = _TAPER_STEP * HOUR_S * (layout.battery_kwh / layout.charge_kw).min()
        cuts_s = np.union1d(cuts_s, np.arange(start_s, now_s, max(step_s, 1.0)))
    first = np.searchsorted(cuts_s, stretches["start_s"], "right")
    cuts = np.maximum(np.searchsorted(cuts_s, stretches["end_s"]) - first, 0)
    cuts[stretches["activity"] != codes.IS_CHARGING] = 0
    if not cuts.any():
        return stretches
    owner = np.repeat(np.arange(len(stretches)), cuts + 1)
    pieces, nth = stretches[owner], np.arange(len(owner)) - (np.cumsum(cuts + 1) - cuts - 1)[owner]
    later = np.flatnonzero(nth)
    at_s, charges = cuts_s[first[owner[later]] + nth[later] - 1], pieces[later]
    at_kwh = charge_energy_kwh({k: charges[k] for k in charges.dtype.names or ()}, at_s, scenario)
    pieces["start_s"][later] = pieces["end_s"][later - 1] = at_s
    pieces["start_kwh"][later] = pieces["end_kwh"][later - 1] = at_kwh
    before = pieces[later - 1]
    price = scenario.geography.cost_per_kwh((before["start_s"] + before["end_s"]) / 2)
    cost = price * (before["end_kwh"] - before["start_kwh"])
    # A charge's last piece has what is left of the engine's amount.
    pieces["cost"] -= np.bincount(owner[later], cost, len(stretches))[owner]
    pieces["cost"][later - 1] = cost
    return pieces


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
    stretches = _with_present(
        scenario, _with_even_charges(scenario, log.stretches, now.time_s), now
    )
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
    columns = as_lists(
        time_s=time_s,
        x_km=x_km,
        y_km=y_km,
        soc=energy_kwh / scenario.layout.battery_kwh[vehicle],
        activity=rows(stretches["activity"]),
        subject=rows(np.where(riding, stretches["request"], stretches["location"])),
        # The driving for a ride is paid when it is assigned, and so is among the earnings.
        cost=rows(np.where(riding, 0.0, stretches["cost"]), 0.0),
        load=rows(stretches["load"]),
        node=rows(nodes, codes.NONE),
    )
    return np.bincount(vehicle).tolist(), Tracks(**columns, turns=rows(turns, "").tolist())
