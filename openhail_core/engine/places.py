"""The closest locations to a point, and the orders that built-in controllers give."""

import math

import numpy as np

from openhail_core.compiling import entry, inlined, kernel
from openhail_core.engine.vehicle import Free, can_spare, km_to_site
from openhail_core.engine.world import Record
from openhail_core.env.codes import NONE

# Distances that differ by less than this are a tie, whatever rounding made of them.
_TIE_KM = 1e-9


@inlined
def grid_index(offset_km: float, per_km: float, count: int) -> int:
    """The column or row of a grid that holds an offset; the nearest one, if it lies outside."""
    scaled = offset_km * per_km
    return int(min(scaled, count - 1.0)) if scaled > 0.0 else 0


@inlined
def block_of(rules: Record, x_km: float, y_km: float) -> int:
    column = grid_index(x_km - rules["west_km"], rules["blocks_per_km"], rules["block_columns"])
    row = grid_index(y_km - rules["south_km"], rules["blocks_per_km"], rules["block_rows"])
    return row * rules["block_columns"] + column


@inlined
def _is_closer(km: float, location: int, best_km: float, best: int) -> bool:
    return km < best_km - _TIE_KM or (km <= best_km + _TIE_KM and location < best)


@kernel
def closest_post(
    rules: Record, near_sites: np.ndarray, sites: np.ndarray, x_km: float, y_km: float
) -> tuple[int, float]:
    """The closest location with a post in service, and its distance; NONE and 0 if none has."""
    block, best, best_km = block_of(rules, x_km, y_km), NONE, math.inf
    for rank in range(near_sites.shape[1]):
        near = near_sites[block, rank]
        if near["least_km"] > best_km:
            break
        site = sites[near["location"]]
        km = km_to_site(rules, x_km, y_km, site)
        if site["capacity"] > 0 and _is_closer(km, near["location"], best_km, best):
            best, best_km = near["location"], km
    return best, 0.0 if best == NONE else best_km


@kernel
def parking_order(
    rules: Record, near_locations: np.ndarray, sites: np.ndarray, spec: Record, free: Free
) -> int:
    """The code that sends a vehicle to the closest location that the mask allows, or 0."""
    block, best, best_km = block_of(rules, free.x_km, free.y_km), NONE, math.inf
    for rank in range(near_locations.shape[1]):
        near = near_locations[block, rank]
        if near["least_km"] > best_km:
            break
        site = sites[near["location"]]
        km = km_to_site(rules, free.x_km, free.y_km, site)
        if _is_closer(km, near["location"], best_km, best) and can_spare(
            spec, free.energy_kwh, km + site["reserve_km"]
        ):
            best, best_km = near["location"], km
    return 0 if best == NONE else 2 * best + 1


@inlined
def charging_order(
    rules: Record, near_sites: np.ndarray, sites: np.ndarray, spec: Record, free: Free
) -> int:
    """The code that sends a vehicle to charge at the closest site that the mask allows, or 0."""
    site, km = closest_post(rules, near_sites, sites, free.x_km, free.y_km)
    return charging_code(spec, free, site, km)


@inlined
def charging_code(spec: Record, free: Free, site: int, km: float) -> int:
    return 2 * site + 2 if site != NONE and can_spare(spec, free.energy_kwh, km) else 0


@entry
def measure_reserves(rules: np.ndarray, near_sites: np.ndarray, sites: np.ndarray) -> None:
    """Set each location's distance to the nearest post in service."""
    for location in range(len(sites)):
        site = sites[location]
        _, site["reserve_km"] = closest_post(
            rules[0], near_sites, sites, site["x_km"], site["y_km"]
        )
