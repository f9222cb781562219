"""A log as tidy tables. docs/reference/python.md describes every column."""

import csv
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from openhail_core.scenario.clock import INSTANT_S
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes
from openhail_core.schema.records import REQUEST, STRETCH, Log
from openhail_core.schema.site_load import site_load
from openhail_core.writing import inert_cell, replacing

Table = dict[str, np.ndarray]


def tables_of(log: Log, scenario: Scenario) -> dict[str, Table]:
    stretches = _by_vehicle_and_time(log.stretches)
    charges = _charges(stretches)
    return {
        "requests": _requests(log, scenario),
        "activities": _activities(stretches),
        "charges": charges,
        "site_load": site_load(charges, scenario),
    }


def write_tables(tables: Mapping[str, Table], folder: Path) -> None:
    """Write NAME.csv for each table. A missing number is an empty field."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        columns = (
            np.where(column == column, column.astype(object), "") for column in table.values()
        )
        with (
            replacing(folder / f"{name}.csv") as draft,
            draft.open("w", encoding="utf-8", newline="") as file,
        ):
            writer = csv.writer(file)
            writer.writerow(table)
            cells = (map(inert_cell, column.tolist()) for column in columns)
            writer.writerows(zip(*cells, strict=True))


def _by_vehicle_and_time(stretches: np.ndarray) -> np.ndarray:
    """A vehicle's are nearly always logged in order, and sorting small integers is linear."""
    vehicle = stretches["vehicle"]
    narrow = vehicle.astype(np.min_scalar_type(vehicle.max(initial=0)))
    rows = stretches.take(narrow.argsort(kind="stable"))
    start_s, end_s, vehicle = rows["start_s"].copy(), rows["end_s"], rows["vehicle"].copy()
    is_early = (start_s[1:] <= start_s[:-1]) & (vehicle[1:] == vehicle[:-1])
    if len(mixed := np.flatnonzero(np.isin(vehicle, vehicle[1:][is_early]))):
        rows[mixed] = rows.take(mixed[np.lexsort((end_s[mixed], start_s[mixed], vehicle[mixed]))])
    return rows


def _columns(rows: np.ndarray, *names: str) -> Table:
    return {name: rows[name].copy() for name in names}


def _requests(log: Log, scenario: Scenario) -> Table:
    requests, outcomes, geography = log.requests, log.outcomes, scenario.geography
    zone_ids = np.append(geography.zone_ids, "")

    def zones(end: str) -> np.ndarray:
        points_km = np.column_stack([requests[f"{end}_x_km"], requests[f"{end}_y_km"]])
        return zone_ids[geography.nearest_zone_of(points_km)]

    return {
        "id": np.arange(len(requests)),
        **_columns(requests, *REQUEST.names or ()),
        "origin_zone": zones("origin"),
        "destination_zone": zones("destination"),
        **_columns(log.rides, "vehicle", "pickup_s", "drop_off_s"),
        "wait_s": np.maximum(log.rides["pickup_s"] - outcomes["wanted_s"], 0.0),
        **_columns(outcomes, "direct_s", "party", "fare", "driving_cost", "decided_s"),
        "shared": outcomes["shared"] != 0,
        "booked": ~np.isnan(outcomes["booked_s"]),
        **_columns(outcomes, "booked_s", "wanted_s", "fare_factor", "late_s"),
        "outcome": np.array(codes.OUTCOMES)[outcomes["outcome"]],
    }


def _activities(stretches: np.ndarray) -> Table:
    names = np.array(codes.ACTIVITIES)[stretches["activity"]]
    return _columns(stretches, *STRETCH.names or ()) | {"activity": names}


def _charges(stretches: np.ndarray) -> Table:
    """`stretches` are sorted by vehicle and time."""
    rows = np.flatnonzero(stretches["activity"] == codes.IS_CHARGING)
    charges, before = stretches.take(rows), stretches.take(rows - 1)
    has_queued = (before["activity"] == codes.IS_QUEUED) & (before["vehicle"] == charges["vehicle"])
    has_queued &= abs(before["end_s"] - charges["start_s"]) <= INSTANT_S
    return _columns(charges, "vehicle", "location", "start_s", "end_s", "start_kwh", "end_kwh") | {
        "energy_kwh": charges["end_kwh"] - charges["start_kwh"],
        "cost": charges["cost"].copy(),
        "queued_s": np.where(has_queued, before["end_s"] - before["start_s"], 0.0),
    }
