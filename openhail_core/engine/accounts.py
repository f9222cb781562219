"""Books time, distance, energy and money when a job or a ride is settled."""

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine.travel import straight_km
from openhail_core.engine.vehicle import Free, activity_of, job_cost
from openhail_core.engine.world import Record
from openhail_core.env import codes


@inlined
def book_job(
    rules: Record, tally: Record, spec: Record, car: Record, km: float, reached: Free
) -> float:
    """Add a job to the totals as far as it has `reached`, `km` along its leg. Returns its cost."""
    tally["activity_s"][activity_of(car["job"])] += reached.time_s - car["start_s"]
    cost = job_cost(rules, spec, car, km, reached)
    if car["job"] == codes.CHARGING:
        tally["charged_kwh"] += reached.energy_kwh - car["energy_kwh"]
        tally["electricity_cost"] += cost
    else:
        tally["moving_km"] += km
        tally["used_kwh"] += km * spec["kwh_per_km"]
    return cost


@inlined
def book_ride(
    rules: Record, tally: Record, spec: Record, request: Record, ride: Record, free: Free, km: float
) -> float:
    """Add a whole ride, with a pickup of `km` from `free`, to the totals. Returns its net fare."""
    fare = rules["base_fare"] + rules["fare_per_km"] * straight_km(
        request["destination_x_km"] - request["origin_x_km"],
        request["destination_y_km"] - request["origin_y_km"],
    )
    wait_s = max(ride["pickup_s"] - request["time_s"], 0.0)
    tally["served"] += 1
    tally["fares"] += fare
    tally["wait_s"] += wait_s
    tally["max_wait_s"] = max(tally["max_wait_s"], wait_s)
    tally["pickup_km"] += km
    tally["carrying_km"] += request["distance_km"]
    tally["used_kwh"] += (km + request["distance_km"]) * spec["kwh_per_km"]
    tally["activity_s"][codes.IS_PICKING_UP] += ride["pickup_s"] - free.time_s
    tally["activity_s"][codes.IS_CARRYING] += ride["drop_off_s"] - ride["pickup_s"]
    return fare - rules["cost_per_km"] * (km + request["distance_km"])


@kernel
def log_stretch(
    log: np.ndarray, count: int, labels: tuple[int, int, int, int], start: Free, end: Free
) -> int:
    """Write a stretch, labelled (vehicle, activity, location, request). Returns the new count.

    The count runs on past a full log, which is how the caller learns of it.
    """
    if end.time_s <= start.time_s:
        return count
    if count < len(log):
        row = log[count]
        row["vehicle"], row["activity"], row["location"], row["request"] = labels
        row["x_km"], row["y_km"], row["start_s"], row["start_kwh"] = start
        row["to_x_km"], row["to_y_km"], row["end_s"], row["end_kwh"] = end
    return count + 1


@inlined
def log_job(log: np.ndarray, count: int, vehicle: int, car: Record, reached: Free) -> int:
    start = Free(car["x_km"], car["y_km"], car["start_s"], car["energy_kwh"])
    labels = (np.int64(vehicle), activity_of(car["job"]), np.int64(car["target"]), codes.NONE)
    return log_stretch(log, count, labels, start, reached)  # type: ignore[arg-type]
