"""Adds time, distance and energy to the totals, and to the log."""

from typing import NamedTuple

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine.model.pricing import job_cost
from openhail_core.engine.model.vehicles import Free, RidePlan, activity_of
from openhail_core.engine.support.rows import (
    ParameterRow,
    RequestRow,
    SpecRow,
    TallyRow,
    VehicleRow,
)
from openhail_core.engine.support.scalars import as_int
from openhail_core.schema import codes


class Labels(NamedTuple):
    """Who did what in a stretch of the log."""

    vehicle: int
    activity: int
    location: int
    request: int
    load: int


@inlined
def count_job(
    parameters: ParameterRow,
    tally: TallyRow,
    spec: SpecRow,
    car: VehicleRow,
    km: float,
    reached: Free,
) -> float:
    """Add a job to the totals as far as it has `reached`, `km` along its leg. Returns its cost."""
    tally["activity_s"][activity_of(car["job"])] += reached.time_s - car["start_s"]
    cost = job_cost(parameters, spec, car, km, reached)
    if car["job"] == codes.CHARGING:
        tally["charged_kwh"] += reached.energy_kwh - car["energy_kwh"]
    else:
        tally["moving_km"] += km
        tally["used_kwh"] += km * spec["kwh_per_km"]
    return cost


@inlined
def count_single_ride(
    tally: TallyRow, spec: SpecRow, request: RequestRow, party: int, start_s: float, plan: RidePlan
) -> float:
    """Add a whole ride, for which the vehicle sets out at `start_s`. Returns its wait."""
    wait_s = max(plan.pickup_s - request["time_s"], 0.0)
    tally["served"] += 1
    tally["wait_s"] += wait_s
    tally["max_wait_s"] = max(tally["max_wait_s"], wait_s)
    tally["pickup_km"] += plan.pickup_km
    tally["carrying_km"] += request["distance_km"]
    tally["rider_km"] += party * request["distance_km"]
    tally["used_kwh"] += (plan.pickup_km + request["distance_km"]) * spec["kwh_per_km"]
    tally["activity_s"][codes.IS_PICKING_UP] += plan.pickup_s - start_s
    tally["activity_s"][codes.IS_CARRYING] += plan.after.time_s - plan.pickup_s
    return wait_s


@inlined
def count_leg(tally: TallyRow, load: int, km: float, used_kwh: float) -> None:
    """Add the driving to a stop, with `load` riders on board."""
    if load:
        tally["carrying_km"] += km
        tally["rider_km"] += load * km
    else:
        tally["pickup_km"] += km
    tally["used_kwh"] += used_kwh


@kernel
def log_stretch(
    log: np.ndarray, count: int, labels: Labels, start: Free, end: Free, km: float, cost: float
) -> int:
    """Write a stretch, and return the new count. Only a charge is logged if it takes no time.

    The count runs on past a full log, which is how the caller learns of it.
    """
    if end.time_s <= start.time_s and labels.activity != codes.IS_CHARGING:
        return count
    if count < len(log):
        row = log[count]
        row["vehicle"], row["activity"], row["location"], row["request"], row["load"] = labels
        row["x_km"], row["y_km"] = start.place.x_km, start.place.y_km
        row["to_x_km"], row["to_y_km"] = end.place.x_km, end.place.y_km
        row["start_s"], row["start_kwh"] = start.time_s, start.energy_kwh
        row["end_s"], row["end_kwh"], row["km"], row["cost"] = end.time_s, end.energy_kwh, km, cost
    return count + 1


@inlined
def job_labels(vehicle: int, car: VehicleRow) -> Labels:
    return Labels(vehicle, activity_of(car["job"]), as_int(car["target"]), codes.NONE, 0)
