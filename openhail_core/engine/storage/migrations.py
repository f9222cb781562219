"""Brings stored arrays to other records, field by name.

A field that the stored rows lack starts at zero, unless `fill_in` knows better. The columns of
`activity_s` go by the activities' names, and those of `epochs` and `amounts` by their codes.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from openhail_core.scenario.batch_slots import gives_slots
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes, ledger
from openhail_core.schema.fares import fare_for
from openhail_core.schema.records import SHARED

Arrays = dict[str, np.ndarray]
_NOW_IN_LEDGER = {"fares": (ledger.FARE, 1.0), "electricity_cost": (ledger.ELECTRICITY, -1.0)}


def migrate(
    rows: np.ndarray, dtype: np.dtype, activities: Sequence[str], to_activities: Sequence[str]
) -> np.ndarray:
    """Return the rows as `dtype`; themselves, if they are that already."""
    if rows.dtype == dtype and (activities == to_activities or "activity_s" not in _names(dtype)):
        return rows
    migrated = np.zeros(len(rows), dtype)
    for name in _names(dtype) & _names(rows.dtype):
        if name == "activity_s":
            for column, activity in enumerate(to_activities):
                if activity in activities:
                    migrated[name][:, column] = rows[name][:, activities.index(activity)]
        elif name in ("epochs", "amounts"):
            width = min(rows[name].shape[1], migrated[name].shape[1])
            migrated[name][:, :width] = rows[name][:, :width]
        else:
            migrated[name] = rows[name]
    return migrated


def unknown_part(
    stored: Mapping[str, np.dtype], known: Mapping[str, np.dtype], activities: Sequence[str]
) -> str | None:
    """Name something stored that this release has no place for, and so would lose."""
    for name, dtype in stored.items():
        if name not in known or bool(dtype.names) != bool(known[name].names):
            return name
        if not dtype.names and dtype != known[name]:
            return name
        for field in dtype.names or ():
            if name == "tally" and field in _NOW_IN_LEDGER and dtype[field] == np.float64:
                continue
            ours = known[name][field] if field in _names(known[name]) else None
            if ours is None or (ours.base, ours.ndim) != (dtype[field].base, dtype[field].ndim):
                return f"{name}.{field}"
    return next((name for name in activities if name not in codes.ACTIVITIES), None)


def as_released(scenario: Scenario, version: int) -> Scenario:
    """Return the scenario that the same keys gave under earlier rules, to know its fingerprint."""
    slots = scenario.decisions.request_slots if gives_slots(scenario) or version > 2 else 1
    decisions = scenario.decisions.model_copy(update={"request_slots": slots})
    return scenario.model_copy(update={"decisions": decisions}).under_rules(2)


def fill_in(scenario: Scenario, arrays: Arrays, old: Arrays) -> None:
    """Work out the fields that the stored records lacked, and that should not start at zero."""
    stored = {name: rows.dtype for name, rows in old.items()}
    if "amounts" not in _names(stored["tally"]):
        for name in _names(stored["tally"]) & _NOW_IN_LEDGER.keys():
            kind, sign = _NOW_IN_LEDGER[name]
            arrays["tally"]["amounts"][:, kind] = 0.0 + sign * old["tally"][name]
        with np.errstate(all="ignore"):  # The rows are yet to be checked.
            _open_ledger(scenario, arrays)
    if "site_visits" not in _names(stored["tally"]):
        queued = np.count_nonzero(arrays["fleet"]["job"] == codes.QUEUED)
        arrays["tally"]["site_visits"] = arrays["tally"]["charges"] + queued
    if "delay_s" not in _names(stored["tally"]):
        # Every ride was direct and had one rider. At a constant speed its delay is its wait.
        arrays["tally"]["delay_s"] = arrays["tally"]["wait_s"]
        arrays["tally"]["rider_km"] = arrays["tally"]["carrying_km"]


def _open_ledger(scenario: Scenario, arrays: Arrays) -> None:
    """Book what a snapshot without a ledger had left to be worked out from its totals."""
    prices, tally, tours = scenario.prices, arrays["tally"][0], arrays["tours"]
    rides = arrays["rides"] = arrays["rides"].copy()
    requests, riders = arrays["requests"][: len(rides)], arrays["riders"][: len(rides)]
    if len(requests) != len(rides) or len(arrays["stops"]) != len(tours) * scenario.max_stops:
        return  # It is damaged, as the caller will find.
    line_km = np.hypot(
        *(requests[f"destination_{x}_km"] - requests[f"origin_{x}_km"] for x in "xy")
    )
    rides["fare"] = fare_for(prices.base_fare, prices.fare_per_km, line_km)
    if len(riders) == len(rides):
        rides["fare"] *= 1 - prices.pooling_discount * (riders["status"] == SHARED)
    is_over, is_served = tally["epoch_type"] == codes.AT_HORIZON, rides["vehicle"] != codes.NONE
    is_lost = ~is_served & (is_over | ~np.isin(np.arange(len(rides)), arrays["slots"]))
    wait_s = np.maximum(rides["pickup_s"] - requests["time_s"], 0.0) * is_served
    rides["penalty"] = prices.per_wait_min * wait_s / 60 + prices.per_lost_request * is_lost

    is_held = np.arange(scenario.max_stops) < tours["count"][:, None]
    planned_km = arrays["stops"]["leg_km"][is_held.ravel()].sum()
    amounts, ride_km = tally["amounts"], tally["pickup_km"] + tally["carrying_km"] + planned_km
    amounts[ledger.RIDE_DRIVING] -= prices.cost_per_km * ride_km
    amounts[ledger.MOVE] -= prices.cost_per_km * tally["moving_km"]
    amounts[ledger.WAIT] -= prices.per_wait_min * tally["wait_s"] / 60
    amounts[ledger.LOSS] -= prices.per_lost_request * is_lost.sum()


def _names(dtype: np.dtype) -> set[str]:
    return set(dtype.names or ())
