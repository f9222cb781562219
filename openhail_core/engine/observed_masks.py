"""The masks as functions of an observation."""

import numpy as np

from openhail_core.compiling import entry, inlined, kernel
from openhail_core.engine.observed import (
    Rows,
    Scratch,
    Vehicles,
    list_nearby,
    observed_free,
    plan_pickup,
    read_row,
    reserve_after_km,
    square_reach,
)
from openhail_core.engine.travel import metric_km, metric_of
from openhail_core.engine.vehicle import (
    Free,
    can_spare,
    energy_to_spare_kwh,
    km_to_site,
    latest_pickup_s,
    plan_ride,
)
from openhail_core.engine.world import Record, World
from openhail_core.env import codes


@entry
def fill_assignment_mask(
    world: World, scratch: Scratch, now_s: float, vehicles: Vehicles, rows: Rows, mask: np.ndarray
) -> None:
    """`mask` is (M, N + 1) and all false."""
    rules, count, request = world.rules[0], len(world.specs), scratch.requests[0]
    for row in range(len(mask)):
        mask[row, count] = True
        if not read_row(rows, row, request):
            continue
        reserve_km, limit_s = (
            reserve_after_km(world, scratch.sites, request),
            latest_pickup_s(rules, request),
        )
        reach = square_reach(rules, now_s, limit_s)
        for position in range(list_nearby(scratch, vehicles, request, reach)):
            vehicle = scratch.listed[position]
            pickup_s, has_energy = plan_pickup(world, vehicles, vehicle, request, reserve_km)
            mask[row, vehicle] = has_energy and pickup_s <= limit_s


@inlined
def _after_rides(
    world: World, vehicles: Vehicles, rows: Rows, request: Record, serve: np.ndarray, vehicle: int
) -> tuple[Free, bool]:
    """The vehicle's state after the rides that `serve` gives it, and whether there are any."""
    free, assigned = observed_free(vehicles, vehicle), False
    for row in range(len(serve)):
        if serve[row] == vehicle and read_row(rows, row, request):
            after = plan_ride(world.rules[0], world.specs[vehicle], free, request)[2]
            free = Free(after.x_km, after.y_km, after.time_s, max(after.energy_kwh, 0.0))
            assigned = True
    return free, assigned


@entry
def fill_reposition_mask(
    world: World,
    scratch: Scratch,
    vehicles: Vehicles,
    rows: Rows,
    serve: np.ndarray,
    mask: np.ndarray,
) -> None:
    """`mask` is (N, 1 + D) and all true. `serve` may be empty."""
    rules, sites, jobs = world.rules[0], scratch.sites, vehicles[3]
    # With energy to reach location 0 and go on from there to any location and its post, a vehicle
    # may go anywhere, and most have it.
    onward_km = 0.0
    for site in sites:
        km = km_to_site(rules, sites[0]["x_km"], sites[0]["y_km"], site) + site["reserve_km"]
        onward_km = max(onward_km, km + 1e-6)
    for vehicle in range(len(mask)):
        free, assigned = _after_rides(world, vehicles, rows, scratch.requests[0], serve, vehicle)
        job, spec = codes.DROPPED_OFF if assigned else jobs[vehicle], world.specs[vehicle]
        first_km = km_to_site(rules, free.x_km, free.y_km, sites[0])
        if job == codes.SERVING:
            mask[vehicle, 1:] = False
            continue
        somewhere = can_spare(spec, free.energy_kwh, first_km + onward_km)
        if not somewhere:
            somewhere = _flag_locations(rules, scratch.site_km, spec, free, mask[vehicle, 1:])
        mask[vehicle, 0] = not (job == codes.DROPPED_OFF and somewhere)


@kernel
def _flag_locations(
    rules: Record, site_km: np.ndarray, spec: Record, free: Free, allowed: np.ndarray
) -> bool:
    """Flag where a vehicle may go, in a vectorised loop. Returns whether it may go anywhere."""
    metric, kwh_per_km, count = metric_of(rules), spec["kwh_per_km"], 0
    x_km, y_km, reserve_km = site_km[0], site_km[1], site_km[2]
    for location in range(len(allowed)):
        km = metric_km(metric, x_km[location] - free.x_km, y_km[location] - free.y_km)
        can_go = free.energy_kwh >= energy_to_spare_kwh(km + reserve_km[location], kwh_per_km)
        allowed[location] = can_go
        count += can_go
    return count > 0
