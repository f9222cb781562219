"""One vehicle: where its job has brought it, and what a ride or a move would ask of it."""

import math
from typing import NamedTuple

from openhail_core.compiling import inlined
from openhail_core.engine.model.charging import charged_to_kwh
from openhail_core.engine.model.codes import is_driving_to_location
from openhail_core.engine.support.rows import (
    ParameterRow,
    RequestRow,
    SpecRow,
    VehicleRow,
    optional_field,
)
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.seam import Travel
from openhail_core.engine.travel.terms import Place
from openhail_core.engine.world import World
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.schema import codes

# What masks and controllers keep in hand beyond the energy to reach a post.
SPARE_KWH = 0.001
# Rounding must not turn a drive that exactly empties the battery into a refusal.
ROUNDING_KWH = 1e-9
_early_s, _ = optional_field("early_s")


class Free(NamedTuple):
    """Where, when and with what energy a vehicle can next take an order."""

    place: Place
    time_s: float
    energy_kwh: float


class RidePlan(NamedTuple):
    pickup_km: float
    pickup_s: float
    after: Free  # at the drop-off; its energy may be below zero


@inlined
def job_start(travel: Travel, car: VehicleRow) -> Free:
    return Free(seam.place_of(travel, car), car["start_s"], car["energy_kwh"])


@inlined
def free_state(world: World, vehicle: int, car: VehicleRow, now_s: float) -> Free:
    place, energy_kwh = seam.place_of(world.travel, car), car["energy_kwh"]
    time_s, spec = max(now_s, car["start_s"]), world.specs[vehicle]
    if now_s > car["start_s"]:
        if is_driving_to_location(car["job"]):
            place, km, time_s = seam.progress(world.travel, car, now_s)
            energy_kwh = max(energy_kwh - km * spec["kwh_per_km"], 0.0)
        elif car["job"] == codes.CHARGING:
            energy_kwh = charged_to_kwh(world.parameters[0], spec, car, now_s)
    return Free(place, time_s, energy_kwh)


@inlined
def has_rides(travel: Travel, car: VehicleRow, now_s: float) -> bool:
    """Whether a ride keeps the vehicle from starting its job, and not just the rest of an edge."""
    return car["start_s"] > max(now_s, seam.edge_end_s(travel, car))


@inlined
def activity_of(job: int) -> int:
    """What a vehicle that carries no rider is doing."""
    if is_driving_to_location(job):
        return codes.IS_MOVING
    if job == codes.CHARGING:
        return codes.IS_CHARGING
    return codes.IS_QUEUED if job == codes.QUEUED else codes.IS_IDLE


@inlined
def wanted_s(request: RequestRow) -> float:
    """The earliest pickup, from which the wait counts: the issue, unless the rider has booked."""
    return request["time_s"] + _early_s(request)


@inlined
def latest_pickup_s(parameters: ParameterRow, request: RequestRow) -> float:
    return wanted_s(request) + parameters["max_wait_s"] + INSTANT_S


@inlined
def direct_arrival_s(travel: Travel, request: RequestRow) -> float:
    """When the riders would arrive if they could set out at their wanted time."""
    return seam.arrival_s(travel, wanted_s(request), seam.trip_of(travel, request).effort)


@inlined
def plan_ride(travel: Travel, spec: SpecRow, free: Free, request: RequestRow) -> RidePlan:
    pickup = seam.drive(travel, free.place, seam.origin_of(travel, request))
    pickup_s, trip = (
        seam.arrival_s(travel, free.time_s, pickup.effort),
        seam.trip_of(travel, request),
    )
    after = Free(
        seam.destination_of(travel, request),
        seam.arrival_s(travel, pickup_s, trip.effort),
        free.energy_kwh - (pickup.km + trip.km) * spec["kwh_per_km"],
    )
    return RidePlan(pickup.km, pickup_s, after)


@inlined
def can_spare(kwh_per_km: float, energy_kwh: float, km: float) -> bool:
    """Whether the energy is what the masks ask for, where `km` includes the way on to a post."""
    return energy_kwh >= km * kwh_per_km + SPARE_KWH


@inlined
def allowed_pickup_s(
    travel: Travel,
    spec: SpecRow,
    free: Free,
    request: RequestRow,
    reserve_km: float,
    limit_s: float,
) -> float:
    """The assignment mask's rule: the pickup's time, or infinity if it is not allowed.

    It must be by `limit_s`, and leave energy for the `reserve_km` from the destination to a post.
    """
    origin = seam.origin_of(travel, request)
    pickup_s = seam.arrival_s(travel, free.time_s, seam.effort_to(travel, free.place, origin))
    if pickup_s <= limit_s:
        km = seam.distance_km(travel, free.place, origin) + request["distance_km"] + reserve_km
        if can_spare(spec["kwh_per_km"], free.energy_kwh, km):
            return pickup_s
    return math.inf


@inlined
def may_move(kwh_per_km: float, energy_kwh: float, km: float, reserve_km: float) -> bool:
    """The reposition mask's rule, for a location `km` away that is `reserve_km` from a post."""
    return can_spare(kwh_per_km, energy_kwh, km + reserve_km)
