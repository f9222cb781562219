"""Follows a vehicle through the rides that it has been given and not yet finished."""

import math

import numpy as np

from openhail_core.compiling import inlined
from openhail_core.engine.model.vehicles import activity_of
from openhail_core.engine.support.rows import VehicleRow
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.travel.seam import Travel, edge_end_s
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.schema import codes
from openhail_core.schema.codes import NONE


@inlined
def activity_now(
    travel: Travel, rides: np.ndarray, car: VehicleRow, now_s: float
) -> tuple[int, float, int]:
    """What a vehicle is doing, until when if its job has yet to start, and for which request."""
    until_s = now_s + INSTANT_S
    if car["start_s"] <= until_s:
        return activity_of(car["job"]), math.inf, NONE
    if edge_end_s(travel, car) > until_s:
        return codes.IS_MOVING, edge_end_s(travel, car), NONE
    request = car["last_ride"]
    while True:
        previous = as_int(rides[request]["previous"])
        if previous == NONE or rides[previous]["drop_off_s"] <= until_s:
            break
        request = previous
    if rides[request]["pickup_s"] > until_s:
        return codes.IS_PICKING_UP, rides[request]["pickup_s"], request
    return codes.IS_CARRYING, rides[request]["drop_off_s"], request
