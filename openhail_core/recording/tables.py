"""Turns the engine's log into a recording's columns."""

from typing import Any

import numpy as np

from openhail_core.env import codes
from openhail_core.env.records import Log, Scene
from openhail_core.recording.format import CapacityChanges, Requests, Tracks
from openhail_core.rendering.stage import KM_DIGITS
from openhail_core.scenario.clock import DAY_S, HOUR_S, INSTANT_S
from openhail_core.scenario.settings import Scenario

# By the end of a column's name. Times are kept to the millisecond and places to the metre.
_DIGITS = {"s": 3, "km": KM_DIGITS, "soc": 3, "cost": 4, "earned": 4}
_ENDS = {"start_s": "end_s", "x_km": "to_x_km", "y_km": "to_y_km", "start_kwh": "end_kwh"}
_RIDING = (codes.IS_PICKING_UP, codes.IS_CARRYING)


def _rounded(**columns: np.ndarray) -> dict[str, Any]:
    return {
        name: np.round(column, _DIGITS.get(name.rpartition("_")[2], 0)).tolist()
        for name, column in columns.items()
    }


def _integral(schedule: np.ndarray, stretches: np.ndarray) -> np.ndarray:
    """Integrate a daily schedule over the seconds of each stretch."""
    days, today_s = np.divmod([stretches["start_s"], stretches["end_s"]], DAY_S)
    today = np.interp(today_s, schedule["start_s"], schedule["integral"])
    start, end = days * schedule["integral"][-1] + today
    return end - start


def request_columns(scenario: Scenario, log: Log, decided_s: np.ndarray) -> Requests:
    requests, prices, vehicle = log.requests, scenario.prices, log.rides["vehicle"]
    pickups = log.stretches[log.stretches["activity"] == codes.IS_PICKING_UP]
    driven_km = requests["distance_km"].copy()
    driven_km[pickups["request"]] += _integral(scenario.layout.speed_kmh, pickups) / HOUR_S
    straight_km = np.hypot(
        requests["destination_x_km"] - requests["origin_x_km"],
        requests["destination_y_km"] - requests["origin_y_km"],
    )
    earned = prices.base_fare + prices.fare_per_km * straight_km - prices.cost_per_km * driven_km
    columns = _rounded(
        **{name: requests[name] for name in requests.dtype.names or ()},
        decided_s=decided_s,
        vehicle=vehicle,
        earned=np.where(vehicle == codes.NONE, 0.0, earned),
    )
    for waiting in np.flatnonzero(np.isnan(decided_s)):
        columns["decided_s"][waiting] = None
    return Requests(**columns)


def _costs(scenario: Scenario, stretches: np.ndarray, electricity_cost: float) -> np.ndarray:
    layout, activity = scenario.layout, stretches["activity"]
    costs = np.zeros(len(stretches))
    moves = activity == codes.IS_MOVING
    moved_km = _integral(layout.speed_kmh, stretches[moves]) / HOUR_S
    costs[moves] = scenario.prices.cost_per_km * moved_km
    charging = (activity == codes.IS_CHARGING) & (stretches["end_s"] > stretches["start_s"])
    charges = stretches[charging]
    mean_price = _integral(layout.cost_per_kwh, charges) / (charges["end_s"] - charges["start_s"])
    bills = mean_price * (charges["end_kwh"] - charges["start_kwh"])
    # The mean price is wrong for a tapering charge across a change of tariff. The engine knows
    # only the total, so the difference is shared among the bills.
    if weight := np.abs(bills).sum():
        costs[charging] = bills + (electricity_cost - bills.sum()) * np.abs(bills) / weight
    return costs


def _present(scene: Scene, targets: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Stretches of no length for the vehicles not on a ride: a job just begun is in no log."""
    vehicles = np.flatnonzero(scene.request == codes.NONE)
    present = np.zeros(len(vehicles), dtype)
    present["vehicle"], present["activity"] = vehicles, scene.activity[vehicles]
    present["location"], present["start_s"] = targets[vehicles], scene.time_s
    present["x_km"], present["y_km"] = scene.position_km[vehicles].T
    present["start_kwh"] = scene.energy_kwh[vehicles]
    for start, end in _ENDS.items():
        present[end] = present[start]
    return present


def track_columns(
    scenario: Scenario, log: Log, scene: Scene, targets: np.ndarray, electricity_cost: float
) -> tuple[list[int], Tracks]:
    """Return how many rows each vehicle has, and the rows."""
    stretches = np.concatenate([log.stretches, _present(scene, targets, log.stretches.dtype)])
    stretches = stretches[np.lexsort((stretches["start_s"], stretches["vehicle"]))]
    # A stretch's end needs a row of its own only where the next stretch does not start there.
    continues = np.diff(stretches["vehicle"], append=codes.NONE) == 0
    for start, end in _ENDS.items():
        continues[:-1] &= np.abs(stretches[end][:-1] - stretches[start][1:]) < 1e-6
    kept = np.column_stack([np.ones_like(continues), ~continues])
    kept[:, 1] &= stretches["end_s"] > stretches["start_s"]

    def rows(at_start: np.ndarray, at_end: np.ndarray | None = None) -> np.ndarray:
        return np.column_stack([at_start, at_start if at_end is None else at_end])[kept]

    time_s, x_km, y_km, energy_kwh = (rows(stretches[a], stretches[b]) for a, b in _ENDS.items())
    vehicle, riding = rows(stretches["vehicle"]), np.isin(stretches["activity"], _RIDING)
    columns = _rounded(
        time_s=time_s,
        x_km=x_km,
        y_km=y_km,
        soc=energy_kwh / scenario.layout.battery_kwh[vehicle],
        activity=rows(stretches["activity"]),
        subject=rows(np.where(riding, stretches["request"], stretches["location"])),
        cost=rows(_costs(scenario, stretches, electricity_cost), np.zeros(len(stretches))),
    )
    return np.bincount(vehicle).tolist(), Tracks(**columns)


def capacity_columns(scenario: Scenario, end_s: float) -> CapacityChanges:
    changes = scenario.layout.capacity_changes
    changes = changes[changes["time_s"] <= end_s + INSTANT_S]
    return CapacityChanges(
        **_rounded(**{name: changes[name] for name in CapacityChanges.model_fields})
    )
