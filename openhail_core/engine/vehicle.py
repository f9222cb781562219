"""One vehicle: where its job has brought it, and what a ride or a move would ask of it."""

from typing import NamedTuple

from openhail_core.compiling import inlined
from openhail_core.engine.charging import charged_to_kwh, electricity_cost
from openhail_core.engine.travel import arrival_s, distance_km, odometer_km
from openhail_core.engine.world import Record
from openhail_core.env import codes
from openhail_core.scenario.clock import INSTANT_S

# What masks and controllers keep in hand beyond the energy to reach a post.
SPARE_KWH = 0.001
# Rounding must not turn a drive that exactly empties the battery into a refusal.
ROUNDING_KWH = 1e-9


class Free(NamedTuple):
    """Where, when and with what energy a vehicle can next take an order."""

    x_km: float
    y_km: float
    time_s: float
    energy_kwh: float


@inlined
def is_driving_to_location(job: int) -> bool:
    return job == codes.MOVING or job == codes.GOING_TO_CHARGE


@inlined
def has_end(job: int) -> bool:
    return job == codes.CHARGING or job >= codes.GOING_TO_CHARGE


@inlined
def driven_km(rules: Record, car: Record, time_s: float) -> float:
    """How much of its leg a moving vehicle has done by `time_s`."""
    km = odometer_km(rules, time_s) - odometer_km(rules, car["start_s"])
    return min(max(km, 0.0), car["leg_km"])


@inlined
def point_on_leg(car: Record, km: float) -> tuple[float, float]:
    share = km / car["leg_km"] if km > 0.0 else 0.0
    return (
        car["x_km"] + share * (car["to_x_km"] - car["x_km"]),
        car["y_km"] + share * (car["to_y_km"] - car["y_km"]),
    )


@inlined
def free_state(rules: Record, spec: Record, car: Record, now_s: float) -> Free:
    x_km, y_km, energy_kwh = car["x_km"], car["y_km"], car["energy_kwh"]
    if now_s > car["start_s"]:
        if is_driving_to_location(car["job"]):
            km = driven_km(rules, car, now_s)
            x_km, y_km = point_on_leg(car, km)
            energy_kwh = max(energy_kwh - km * spec["kwh_per_km"], 0.0)
        elif car["job"] == codes.CHARGING:
            energy_kwh = charged_to_kwh(rules, spec, car, now_s)
    return Free(x_km, y_km, max(now_s, car["start_s"]), energy_kwh)


@inlined
def job_cost(rules: Record, spec: Record, car: Record, km: float, reached: Free) -> float:
    """What the job has cost by the time it has `reached` a state, `km` along its leg."""
    if car["job"] == codes.CHARGING:
        return electricity_cost(rules, spec, car, reached.time_s, reached.energy_kwh)
    return km * rules["cost_per_km"]


@inlined
def activity_of(job: int) -> int:
    """What a vehicle that carries no rider is doing."""
    if is_driving_to_location(job):
        return codes.IS_MOVING
    if job == codes.CHARGING:
        return codes.IS_CHARGING
    return codes.IS_QUEUED if job == codes.QUEUED else codes.IS_IDLE


@inlined
def km_to_rider(rules: Record, x_km: float, y_km: float, request: Record) -> float:
    return distance_km(rules, x_km, y_km, request["origin_x_km"], request["origin_y_km"])


@inlined
def km_to_site(rules: Record, x_km: float, y_km: float, site: Record) -> float:
    return distance_km(rules, x_km, y_km, site["x_km"], site["y_km"])


@inlined
def latest_pickup_s(rules: Record, request: Record) -> float:
    return request["time_s"] + rules["max_wait_s"] + INSTANT_S


@inlined
def plan_ride(
    rules: Record, spec: Record, free: Free, request: Record
) -> tuple[float, float, Free]:
    """The pickup's distance and time, and the state at the drop-off, whose energy may be < 0."""
    pickup_km = km_to_rider(rules, free.x_km, free.y_km, request)
    pickup_s = arrival_s(rules, free.time_s, pickup_km)
    after = Free(
        request["destination_x_km"],
        request["destination_y_km"],
        arrival_s(rules, pickup_s, request["distance_km"]),
        free.energy_kwh - (pickup_km + request["distance_km"]) * spec["kwh_per_km"],
    )
    return pickup_km, pickup_s, after


@inlined
def energy_to_spare_kwh(km: float, kwh_per_km: float) -> float:
    """The energy that the masks ask for, where `km` includes the way on to a post."""
    return km * kwh_per_km + SPARE_KWH


@inlined
def can_spare(spec: Record, energy_kwh: float, km: float) -> bool:
    return energy_kwh >= energy_to_spare_kwh(km, spec["kwh_per_km"])
