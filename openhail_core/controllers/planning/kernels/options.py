"""The short list of orders from which one vehicle chooses. The masks allow every one."""

import math

from openhail_core.compiling import inlined, kernel
from openhail_core.controllers.planning.kernels import cover
from openhail_core.controllers.planning.kernels import state as sizes
from openhail_core.controllers.planning.kernels.state import PlannerState
from openhail_core.engine.model.codes import move_code, wants_post
from openhail_core.engine.model.vehicles import Free, may_move
from openhail_core.engine.support.rows import ParameterRow, SpecRow
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.seam import Travel
from openhail_core.schema import codes
from openhail_core.schema.codes import NONE

NEVER_S = 1e9
# Closer than this share of a battery to the target, a visit to a post is not offered.
_NEARLY_FULL = 0.05


@inlined
def _wait_for_post_s(state: PlannerState, location: int, ahead: float, km: float) -> float:
    """The expected wait on arrival, behind `ahead` vehicles that hold or want the site's posts."""
    scalars, posts = state.scalars[0], state.locations[location]["capacity"]
    if posts <= 0:
        return NEVER_S
    wait_s = (ahead - posts + 1.0) / posts * scalars["charge_duration_s"]
    return max(wait_s - 0.5 * km / scalars["km_per_s"], 0.0)


@kernel
def _offer(
    state: PlannerState, free: Free, code: int, spot: int, charges: bool, wait_s: float
) -> None:
    scalars = state.scalars[0]
    option = scalars["offers"][scalars["options"]]
    scalars["options"] += 1
    option["code"], option["spot"], option["charges"] = code, spot, charges
    option["wait_s"], option["km"] = wait_s, 0.0
    option["gain"] = option["path_gain"] = cover.measure_gain(state, spot)
    if spot < len(state.locations) and state.spots[spot]["km"] > 0.0:
        site, path_gain = state.locations[spot], 0.0
        for share in (1 / 6, 3 / 6, 5 / 6):
            x_km = free.place.x_km + share * (site["x_km"] - free.place.x_km)
            y_km = free.place.y_km + share * (site["y_km"] - free.place.y_km)
            path_gain += state.spots[cover.spot_at(state, x_km, y_km)]["gain"] / 3
        option["km"], option["path_gain"] = state.spots[spot]["km"], path_gain


@kernel
def _offer_best(state: PlannerState, free: Free, count: int, charges: bool) -> None:
    """Offer the `count` locations of the lowest rank, and strike them off."""
    for _ in range(count):
        best, best_rank = NONE, math.inf
        for location in range(len(state.locations)):
            if state.spots[location]["rank"] < best_rank:
                best, best_rank = location, state.spots[location]["rank"]
        if best == NONE:
            return
        spot = state.spots[best]
        spot["rank"] = math.inf
        wait_s = _wait_for_post_s(state, best, spot["claims"], spot["km"]) if charges else 0.0
        _offer(state, free, move_code(best, charges), best, charges, wait_s)


@kernel
def list_options(
    travel: Travel,
    parameters: ParameterRow,
    spec: SpecRow,
    state: PlannerState,
    free: Free,
    job: int,
    spot: int,
) -> None:
    """Fill the offers for a vehicle, left out of supply and claims, that is bound for `spot`.

    Where it may stay as it is, that is the first option.
    """
    scalars, locations, spots = state.scalars[0], state.locations, state.spots
    scalars["options"], charges, somewhere = 0, wants_post(job) and spot < len(locations), False
    for location in range(len(locations)):
        km = seam.distance_km(travel, free.place, seam.place_of(travel, locations[location]))
        allowed = may_move(
            spec["kwh_per_km"], free.energy_kwh, km, locations[location]["reserve_km"]
        )
        is_new = location != spot or charges
        spots[location]["km"], spots[location]["rank"] = km, km if allowed and is_new else math.inf
        somewhere |= allowed
    if job != codes.DROPPED_OFF or scalars["kerbside"] or not somewhere:
        wait_s = 0.0
        if charges and job != codes.CHARGING:
            # The observation does not tell its place in the queue; it is at worst the last.
            posts, others = locations[spot]["capacity"], spots[spot]["claims"]
            wait_s = _wait_for_post_s(state, spot, min(others, 0.5 * (others + posts)), 0.0)
        _offer(state, free, codes.CARRY_ON, spot, charges, wait_s)

    _offer_best(state, free, sizes.NEAR_OPTIONS, False)
    for location in range(len(locations)):
        place = spots[location]
        if place["rank"] < math.inf:
            place["rank"] = -(place["gain"] + 1e-6) / (place["km"] + 2.0 * scalars["reach_km"])
    _offer_best(state, free, sizes.NEEDY_OPTIONS, False)

    if free.energy_kwh < (parameters["target_soc"] - _NEARLY_FULL) * spec["battery_kwh"]:
        for location in range(len(locations)):
            place, site = spots[location], locations[location]
            place["rank"] = math.inf
            if site["capacity"] > 0 and not (charges and location == spot):
                km = place["km"]
                if may_move(spec["kwh_per_km"], free.energy_kwh, km, site["reserve_km"]):
                    wait_s = _wait_for_post_s(state, location, place["claims"], km)
                    place["rank"] = km + 0.25 * wait_s * scalars["km_per_s"]
        _offer_best(state, free, sizes.CHARGE_OPTIONS, True)
