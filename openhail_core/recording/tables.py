"""Lays the engine's log out as a recording's columns."""

from typing import Any

import numpy as np

from openhail_core.recording.format import CapacityChanges, Earnings, Odometer, Plans, Requests
from openhail_core.rendering.basemap import KM_DIGITS
from openhail_core.scenario.clock import DAY_S, HOUR_S
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes, ledger
from openhail_core.schema.records import Log

# By the end of a column's name. Times are kept to the millisecond and places to the metre.
_DIGITS = {"s": 3, "km": KM_DIGITS, "soc": 3, "cost": 4, "earned": 4, "amount": 4, "factor": 3}


def as_lists(**columns: np.ndarray) -> dict[str, Any]:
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
    waited_s = outcomes["decided_s"] - outcomes["wanted_s"]
    options = {
        ("booked_s", "wanted_s"): scenario.demand.booking_terms,
        ("fare_factor",): scenario.decisions.fare_factors,
        ("late_s",): scenario.has_traffic,
        ("moves", "moved_s", "moved_from"): scenario.decisions.reassign,
    }
    has_cancelled = outcomes["outcome"] == codes.CANCELLED
    was_dropped = has_cancelled & ~np.isnan(outcomes["assigned_s"])
    columns = as_lists(
        **{name: requests[name] for name in requests.dtype.names or ()},
        **{name: rides[name] for name in ("vehicle", "pickup_s", "drop_off_s")},
        **{name: outcomes[name] for names, is_on in options.items() if is_on for name in names},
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


def earnings_columns(log: Log) -> Earnings:
    """The ledger's sums by instant. Jobs' costs are in the tracks, and energy left comes last."""
    elsewhere = (ledger.MOVE, ledger.ELECTRICITY, ledger.ENERGY_LEFT)
    entries = log.ledger[~np.isin(log.ledger["kind"], elsewhere)]
    # The engine books a loss at the next epoch, but any look in between would have been one.
    losses = entries["kind"] == ledger.LOSS
    lost_s = log.outcomes["decided_s"][entries["request"][losses]]
    entries["time_s"][losses] = np.fmin(entries["time_s"][losses], lost_s)
    time_s, instant = np.unique(entries["time_s"].round(_DIGITS["s"]), return_inverse=True)
    # The running total is rounded, so that the errors do not add up.
    totals = np.bincount(instant, entries["amount"]).cumsum().round(_DIGITS["amount"])
    return Earnings(**as_lists(time_s=time_s, amount=np.diff(totals, prepend=0.0)))


def plan_columns(log: Log) -> Plans:
    rows = log.plans
    firsts = np.flatnonzero(rows["position"] == 0)
    counts = np.diff(firsts, append=len(rows)) * (rows["request"][firsts] != codes.NONE)
    stops = np.where(rows["change"] > 0, ~rows["request"], rows["request"]).tolist()
    order = np.argsort(rows["vehicle"][firsts], kind="stable")
    firsts, ends = firsts[order], (firsts + counts)[order]
    return Plans(
        **as_lists(time_s=rows["time_s"][firsts], vehicle=rows["vehicle"][firsts]),
        stops=[stops[a:b] for a, b in zip(firsts.tolist(), ends.tolist(), strict=True)],
    )


def daily_steps(schedule: np.ndarray, start_s: float, end_s: float) -> tuple[np.ndarray, ...]:
    """Return when each step of a daily schedule begins, and its value, on the days of a span."""
    steps = schedule[:-1] if len(schedule) > 2 else schedule[:0]
    days = np.arange(start_s // DAY_S, end_s // DAY_S + 1)
    return (DAY_S * days[:, None] + steps["start_s"]).ravel(), np.tile(steps["value"], len(days))


def odometer_columns(scenario: Scenario, log: Log) -> Odometer:
    end_s = log.stretches["end_s"].max(initial=scenario.horizon.end_s) + DAY_S
    time_s, speed_kmh = daily_steps(scenario.layout.speed_kmh, scenario.horizon.start_s, end_s)
    km = np.cumsum(np.diff(time_s, prepend=time_s[:1]) * np.roll(speed_kmh, 1) / HOUR_S)
    return Odometer(time_s=time_s.tolist(), km=km.tolist())


def capacity_columns(log: Log) -> CapacityChanges:
    columns = {name: log.capacity_changes[name] for name in CapacityChanges.model_fields}
    return CapacityChanges(**as_lists(**columns))
