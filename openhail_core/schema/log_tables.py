"""A log as tidy tables. docs/reference/python.md describes every column."""

import csv
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from openhail_core.scenario.clock import HOUR_S, INSTANT_S
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes
from openhail_core.schema.records import REQUEST, STRETCH, Log
from openhail_core.writing import inert_cell, replacing

Table = dict[str, np.ndarray]


def tables_of(log: Log, scenario: Scenario) -> dict[str, Table]:
    stretches = log.stretches[
        np.lexsort([log.stretches[k] for k in ("end_s", "start_s", "vehicle")])
    ]
    charges = _charges(stretches)
    return {
        "requests": _requests(log, scenario),
        "activities": _activities(stretches),
        "charges": charges,
        "site_load": _site_load(charges, scenario),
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
        "wait_s": np.maximum(log.rides["pickup_s"] - requests["time_s"], 0.0),
        **_columns(outcomes, "direct_s", "party", "fare", "driving_cost", "decided_s"),
        "shared": outcomes["shared"] != 0,
        "outcome": np.array(codes.OUTCOMES)[outcomes["outcome"]],
    }


def _activities(stretches: np.ndarray) -> Table:
    names = np.array(codes.ACTIVITIES)[stretches["activity"]]
    return _columns(stretches, *STRETCH.names or ()) | {"activity": names}


def _charges(stretches: np.ndarray) -> Table:
    """`stretches` are sorted by vehicle and time."""
    rows = np.flatnonzero(stretches["activity"] == codes.IS_CHARGING)
    charges, before = stretches[rows], stretches[rows - 1]
    has_queued = (before["activity"] == codes.IS_QUEUED) & (before["vehicle"] == charges["vehicle"])
    has_queued &= abs(before["end_s"] - charges["start_s"]) <= INSTANT_S
    return _columns(charges, "vehicle", "location", "start_s", "end_s", "start_kwh", "end_kwh") | {
        "energy_kwh": charges["end_kwh"] - charges["start_kwh"],
        "cost": charges["cost"].copy(),
        "queued_s": np.where(has_queued, before["end_s"] - before["start_s"], 0.0),
    }


def _site_load(charges: Table, scenario: Scenario) -> Table:
    """A row for each site and each span between two moments at which a charge begins or ends."""
    count, at = len(charges["location"]), np.tile(charges["location"], 2)
    edges = np.column_stack([at, np.concatenate([charges["start_s"], charges["end_s"]])])
    edges, where = np.unique(edges, axis=0, return_inverse=True)
    first, spans = where.ravel()[:count], where.ravel()[count:] - where.ravel()[:count]
    # Every pair of a charge and a span that it covers.
    charge = np.repeat(np.arange(count), spans)
    span = np.arange(len(charge)) + (first - spans.cumsum() + spans)[charge]
    pairs = {name: column[charge] for name, column in charges.items()}
    from_kwh, to_kwh = (_energy_kwh(pairs, edges[span + end, 1], scenario) for end in (0, 1))
    rows = np.flatnonzero(edges[:-1, 0] == edges[1:, 0])
    start_s, end_s = edges[rows, 1], edges[rows + 1, 1]
    energy_kwh = np.bincount(span, to_kwh - from_kwh, len(edges))[rows].astype(float)
    return {
        "location": edges[rows, 0].astype(np.int32),
        "start_s": start_s,
        "end_s": end_s,
        "vehicles": np.bincount(span, minlength=len(edges))[rows],
        "energy_kwh": energy_kwh,
        "power_kw": energy_kwh / (end_s - start_s) * HOUR_S,
    }


def _energy_kwh(charges: Table, time_s: np.ndarray, scenario: Scenario) -> np.ndarray:
    """Each charge's energy at a time within it: the curve of engine/model/charging.py."""
    layout, curve, vehicle = scenario.layout, scenario.charging, charges["vehicle"]
    own_kw, start_kwh = layout.charge_kw[vehicle], charges["start_kwh"]
    power_kw = np.minimum(layout.power_kw[charges["location"]], own_kw)
    power_kw = np.minimum(power_kw, scenario.infrastructure.site_limit_kw or np.inf)
    energy_kwh = start_kwh + (time_s - charges["start_s"]) / HOUR_S * power_kw
    if curve.taper_from_soc < 1 and curve.taper_end_share < 1:
        battery_kwh = layout.battery_kwh[vehicle]
        from_kwh = curve.taper_from_soc * battery_kwh
        kw_per_kwh = own_kw * (1 - curve.taper_end_share) / (battery_kwh - from_kwh)
        knee_kwh = np.maximum(from_kwh + (own_kw - power_kw) / kw_per_kwh, start_kwh)
        knee_kw = own_kw - (knee_kwh - from_kwh) * kw_per_kwh
        slowing_h = np.maximum(energy_kwh - knee_kwh, 0.0) / power_kw
        slowed_kwh = -np.expm1(-kw_per_kwh * slowing_h) * knee_kw / kw_per_kwh
        energy_kwh = np.minimum(energy_kwh, knee_kwh) + slowed_kwh
    return np.minimum(energy_kwh, charges["end_kwh"])
