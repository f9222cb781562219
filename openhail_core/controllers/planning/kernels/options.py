"""The short list of orders from which one vehicle chooses. The masks allow every one."""

import math

from openhail_core.compiling import inlined, kernel
from openhail_core.controllers.planning.kernels import cover
from openhail_core.controllers.planning.kernels import desk as sizes
from openhail_core.controllers.planning.kernels.desk import Desk
from openhail_core.engine.vehicle import Free, can_spare, km_to_site
from openhail_core.engine.world import Record
from openhail_core.env import codes
from openhail_core.env.codes import NONE

NEVER_S = 1e9
# Closer than this share of a battery to the target, a visit to a post is not offered.
_NEARLY_FULL = 0.05


@inlined
def wants_post(job: int) -> bool:
    return codes.CHARGING <= job <= codes.GOING_TO_CHARGE


@inlined
def _wait_for_post_s(desk: Desk, location: int, ahead: float, km: float) -> float:
    """The expected wait on arrival, behind `ahead` vehicles that hold or want the site's posts."""
    head, posts = desk.head[0], desk.sites[location]["capacity"]
    if posts <= 0:
        return NEVER_S
    wait_s = (ahead - posts + 1.0) / posts * head["charge_duration_s"]
    return max(wait_s - 0.5 * km / head["km_per_s"], 0.0)


@kernel
def _offer(desk: Desk, free: Free, code: int, spot: int, charges: bool, wait_s: float) -> None:
    head = desk.head[0]
    option = head["offers"][head["options"]]
    head["options"] += 1
    option["code"], option["spot"], option["charges"] = code, spot, charges
    option["wait_s"], option["km"] = wait_s, 0.0
    option["gain"] = option["path_gain"] = cover.measure_gain(desk, spot)
    if spot < len(desk.sites) and desk.spots[spot]["km"] > 0.0:
        site, path_gain = desk.sites[spot], 0.0
        for share in (1 / 6, 3 / 6, 5 / 6):
            x_km = free.x_km + share * (site["x_km"] - free.x_km)
            y_km = free.y_km + share * (site["y_km"] - free.y_km)
            path_gain += desk.spots[cover.spot_at(desk, x_km, y_km)]["gain"] / 3
        option["km"], option["path_gain"] = desk.spots[spot]["km"], path_gain


@kernel
def _offer_best(desk: Desk, free: Free, count: int, charges: bool) -> None:
    """Offer the `count` locations of the lowest rank, and strike them off."""
    for _ in range(count):
        best, best_rank = NONE, math.inf
        for location in range(len(desk.sites)):
            if desk.spots[location]["rank"] < best_rank:
                best, best_rank = location, desk.spots[location]["rank"]
        if best == NONE:
            return
        spot = desk.spots[best]
        spot["rank"] = math.inf
        wait_s = _wait_for_post_s(desk, best, spot["claims"], spot["km"]) if charges else 0.0
        _offer(desk, free, 2 * best + 1 + charges, best, charges, wait_s)


@kernel
def list_options(rules: Record, spec: Record, desk: Desk, free: Free, job: int, spot: int) -> None:
    """Fill the offers for a vehicle, left out of supply and claims, that is bound for `spot`.

    Where it may stay as it is, that is the first option.
    """
    head, sites, spots = desk.head[0], desk.sites, desk.spots
    head["options"], charges, somewhere = 0, wants_post(job) and spot < len(sites), False
    for location in range(len(sites)):
        km = km_to_site(rules, free.x_km, free.y_km, sites[location])
        allowed = can_spare(spec, free.energy_kwh, km + sites[location]["reserve_km"])
        is_new = location != spot or charges
        spots[location]["km"], spots[location]["rank"] = km, km if allowed and is_new else math.inf
        somewhere |= allowed
    if job != codes.DROPPED_OFF or head["kerbside"] or not somewhere:
        wait_s = 0.0
        if charges and job != codes.CHARGING:
            # The observation does not tell its place in the queue; it is at worst the last.
            posts, others = sites[spot]["capacity"], spots[spot]["claims"]
            wait_s = _wait_for_post_s(desk, spot, min(others, 0.5 * (others + posts)), 0.0)
        _offer(desk, free, 0, spot, charges, wait_s)

    _offer_best(desk, free, sizes.NEAR_OPTIONS, False)
    for location in range(len(sites)):
        place = spots[location]
        if place["rank"] < math.inf:
            place["rank"] = -(place["gain"] + 1e-6) / (place["km"] + 2.0 * head["reach_km"])
    _offer_best(desk, free, sizes.NEEDY_OPTIONS, False)

    if free.energy_kwh < (rules["target_soc"] - _NEARLY_FULL) * spec["battery_kwh"]:
        for location in range(len(sites)):
            place, site = spots[location], sites[location]
            place["rank"] = math.inf
            if site["capacity"] > 0 and not (charges and location == spot):
                km = place["km"]
                if can_spare(spec, free.energy_kwh, km + site["reserve_km"]):
                    wait_s = _wait_for_post_s(desk, location, place["claims"], km)
                    place["rank"] = km + 0.25 * wait_s * head["km_per_s"]
        _offer_best(desk, free, sizes.CHARGE_OPTIONS, True)
