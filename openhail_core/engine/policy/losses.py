"""Says why a request on show went without a vehicle."""

import math

from openhail_core.compiling import merged
from openhail_core.engine.model.vehicles import Free, allowed_pickup_s, free_state, latest_pickup_s
from openhail_core.engine.policy.observed import reserve_after_km
from openhail_core.engine.state.derived import State
from openhail_core.engine.world import World
from openhail_core.schema import codes


@merged
def reason_for_loss(world: World, state: State, row: int) -> int:
    travel, request, reason = world.travel, state.requests[state.slots[row]], codes.OUT_OF_REACH
    reserve_km = reserve_after_km(world, state.locations, request)
    limit_s = latest_pickup_s(world.parameters[0], request)
    for vehicle in range(len(state.fleet)):
        car, spec = state.fleet[vehicle], world.specs[vehicle]
        if car["start_s"] > limit_s:
            continue
        free = free_state(world, vehicle, car, state.tally[0]["now_s"])
        full = Free(free.place, free.time_s, math.inf)
        if allowed_pickup_s(travel, spec, full, request, reserve_km, limit_s) <= limit_s:
            if allowed_pickup_s(travel, spec, free, request, reserve_km, limit_s) <= limit_s:
                return codes.DECLINED
            reason = codes.OUT_OF_CHARGE
    return reason
