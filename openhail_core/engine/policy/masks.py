"""The masks as functions of an observation."""

import numpy as np

from openhail_core.compiling import entry, inlined, kernel
from openhail_core.engine.model.vehicles import (
    Free,
    allowed_pickup_s,
    can_spare,
    latest_pickup_s,
    may_move,
    plan_ride,
)
from openhail_core.engine.policy.observed import (
    Rows,
    Scratch,
    Vehicles,
    list_nearby,
    observed_free,
    read_row,
    reserve_after_km,
)
from openhail_core.engine.support.rows import RequestRow
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.seam import Travel
from openhail_core.engine.world import World
from openhail_core.schema import codes


@entry
def fill_assignment_mask(
    world: World, scratch: Scratch, now_s: float, vehicles: Vehicles, rows: Rows, mask: np.ndarray
) -> None:
    """`mask` is (M, N + 1) and all false."""
    travel, request = world.travel, scratch.requests[0]
    for row in range(len(mask)):
        mask[row, len(world.specs)] = True
        if not read_row(travel, rows, row, request):
            continue
        reserve_km = reserve_after_km(world, scratch.locations, request)
        limit_s = latest_pickup_s(world.parameters[0], request)
        widest = seam.widest_gap(travel, now_s, limit_s)
        origin, flags = seam.origin_of(travel, request), scratch.flags
        for position in range(list_nearby(travel, vehicles, origin, widest, flags, scratch.listed)):
            vehicle = as_int(scratch.listed[position])
            spec, free = world.specs[vehicle], observed_free(travel, vehicles, vehicle)
            pickup_s = allowed_pickup_s(travel, spec, free, request, reserve_km, limit_s)
            mask[row, vehicle] = pickup_s <= limit_s


@inlined
def _after_rides(
    world: World,
    vehicles: Vehicles,
    rows: Rows,
    request: RequestRow,
    serve: np.ndarray,
    vehicle: int,
) -> tuple[Free, bool]:
    """The vehicle's state after the rides that `serve` gives it, and whether there are any."""
    free, assigned = observed_free(world.travel, vehicles, vehicle), False
    for row in range(len(serve)):
        if serve[row] == vehicle and read_row(world.travel, rows, row, request):
            after = plan_ride(world.travel, world.specs[vehicle], free, request).after
            free, assigned = Free(after.place, after.time_s, max(after.energy_kwh, 0.0)), True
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
    travel, (_, _, _, _, jobs) = world.travel, vehicles
    # With energy to reach location 0 and go on from there to any location and its post, a vehicle
    # may go anywhere, and most have it.
    first, onward_km = seam.place_of(travel, scratch.locations[0]), 0.0
    for location in scratch.locations:
        km = seam.distance_km(travel, first, seam.place_of(travel, location))
        onward_km = max(onward_km, km + location["reserve_km"])
    for vehicle in range(len(mask)):
        free, assigned = _after_rides(world, vehicles, rows, scratch.requests[0], serve, vehicle)
        job = codes.DROPPED_OFF if assigned else jobs[vehicle]
        if job == codes.SERVING:
            mask[vehicle, 1:] = False
            continue
        most_km = seam.most_km_via(travel, seam.distance_km(travel, free.place, first), onward_km)
        kwh_per_km = world.specs[vehicle]["kwh_per_km"]
        somewhere = can_spare(kwh_per_km, free.energy_kwh, most_km)
        if not somewhere:
            columns = scratch.location_columns
            somewhere = _flag_locations(travel, columns, kwh_per_km, free, mask[vehicle, 1:])
        must_move = job == codes.DROPPED_OFF and not world.parameters[0]["kerbside"]
        mask[vehicle, 0] = not (must_move and somewhere)


@kernel
def _flag_locations(
    travel: Travel, columns: np.ndarray, kwh_per_km: float, free: Free, allowed: np.ndarray
) -> bool:
    """Flag where a vehicle may go, in vectorised loops. Returns whether it may go anywhere."""
    reserve_km, km, count = columns[3], columns[4], 0
    seam.fill_distances_km(travel, free.place, columns, km)
    for location in range(len(allowed)):
        can_go = may_move(kwh_per_km, free.energy_kwh, km[location], reserve_km[location])
        allowed[location] = can_go
        count += can_go
    return count > 0
