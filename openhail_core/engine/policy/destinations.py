"""Where the built-in rules send a vehicle: to the closest location, or the closest site."""

import math

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine.model.codes import move_code
from openhail_core.engine.model.vehicles import Free, can_spare, may_move
from openhail_core.engine.support.rows import SpecRow
from openhail_core.engine.support.scalars import FALSE, TRUE, as_int
from openhail_core.engine.travel import nearby, seam
from openhail_core.engine.travel.seam import Travel
from openhail_core.schema.codes import CARRY_ON, NONE


@kernel
def parking_order(
    travel: Travel, near_locations: np.ndarray, locations: np.ndarray, spec: SpecRow, free: Free
) -> int:
    """The code that sends a vehicle to the closest location that the mask allows, if any."""
    block, best, best_km = nearby.block_of(travel, free.place), as_int(NONE), math.inf
    for rank in range(near_locations.shape[1]):
        near = near_locations[block, rank]
        if nearby.is_beyond(travel, near, best_km):
            break
        location = as_int(near["location"])
        km = seam.distance_km(travel, free.place, seam.place_of(travel, locations[location]))
        if nearby.is_closer(km, location, best_km, best) and may_move(
            spec["kwh_per_km"], free.energy_kwh, km, locations[location]["reserve_km"]
        ):
            best, best_km = location, km
    return CARRY_ON if best == NONE else move_code(best, FALSE)


@inlined
def charging_order(spec: SpecRow, free: Free, site: int, km: float) -> int:
    """The code that sends a vehicle to the closest post, `km` away, if the mask allows it."""
    allowed = site != NONE and can_spare(spec["kwh_per_km"], free.energy_kwh, km)
    return move_code(site, TRUE) if allowed else CARRY_ON
