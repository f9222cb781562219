"""The locations near a place, from tables that list them for each block of a coarse grid."""

import math

import numpy as np

from openhail_core.compiling import entry, inlined, kernel
from openhail_core.engine.support.rows import Row
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.travel.seam import Travel, distance_km, place_of
from openhail_core.engine.travel.terms import Place
from openhail_core.scenario.layout import Layout
from openhail_core.schema.codes import NONE
from openhail_core.schema.records import record

# No point of the block is closer to the location than `line_km`, in a straight line.
NEAR = record(f4="line_km", i4="location")
FLOAT32_ERROR = 1e-6  # relative, with room to spare
# Distances that differ by less than this are a tie, whatever rounding made of them.
_TIE_KM = 1e-9
_MOST_BLOCKS = 2048
_MOST_NEAR_ROWS = 200_000
_MOST_SQUARES_ACROSS = 1000


def square_side_km(size_km: np.ndarray, count: float) -> float:
    """The side of the squares of a grid that covers an area with about `count` of them."""
    across = min(max(count, 1), _MOST_SQUARES_ACROSS)
    return max(math.sqrt(size_km.prod() / count), size_km.max() / across, 0.01)


def rounded_down(km: np.ndarray) -> np.ndarray:
    """Keep a lower bound one, through float32 and the rounding of what it is compared with."""
    return km * (1 - FLOAT32_ERROR) - 1e-6


def build_near_tables(travel: Travel, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """Lay the grid out in `travel`. Returns the tables of all locations, and of the sites."""
    constants, count = travel.constants[0], len(layout.posts)
    size_km = np.ptp(layout.bounds_km, axis=0)
    side_km = square_side_km(size_km, min(_MOST_BLOCKS, 50 * count, _MOST_NEAR_ROWS / count))
    constants["west_km"], constants["south_km"] = layout.bounds_km[0]
    constants["blocks_per_km"] = 1 / side_km
    constants["block_columns"], constants["block_rows"] = size_km // side_km + 1
    return (
        _near_table(constants, layout.location_km, np.arange(count)),
        _near_table(constants, layout.location_km, np.flatnonzero(layout.posts)),
    )


def _near_table(constants: Row, location_km: np.ndarray, locations: np.ndarray) -> np.ndarray:
    side_km = 1 / constants["blocks_per_km"]

    def gaps_km(axis: int, edge_km: float, blocks: int) -> np.ndarray:
        middles_km = edge_km + (np.arange(blocks) + 0.5) * side_km
        apart_km = np.abs(middles_km[:, None] - location_km[locations, axis])
        return np.maximum(apart_km - side_km / 2, 0)

    across = gaps_km(0, constants["west_km"], constants["block_columns"])
    along = gaps_km(1, constants["south_km"], constants["block_rows"])
    line_km = np.sqrt(along[:, None] ** 2 + across[None, :] ** 2)
    line_km = line_km.reshape(len(along) * len(across), len(locations))
    order = np.argsort(line_km, axis=1, kind="stable")
    table = np.empty(order.shape, NEAR)
    table["location"] = locations[order]
    table["line_km"] = rounded_down(np.take_along_axis(line_km, order, axis=1))
    return table


@inlined
def grid_index(offset_km: float, per_km: float, count: int) -> int:
    """The column or row of a grid that holds an offset; the nearest one, if it lies outside."""
    scaled = offset_km * per_km
    return int(min(scaled, count - 1.0)) if scaled > 0.0 else 0


@inlined
def block_of(travel: Travel, place: Place) -> int:
    grid = travel.constants[0]
    column = grid_index(place.x_km - grid["west_km"], grid["blocks_per_km"], grid["block_columns"])
    row = grid_index(place.y_km - grid["south_km"], grid["blocks_per_km"], grid["block_rows"])
    return row * grid["block_columns"] + column


@kernel
def closest_post(
    travel: Travel, near_sites: np.ndarray, locations: np.ndarray, place: Place
) -> tuple[int, float]:
    """The closest location with a post in service, and its distance; NONE and 0 if none has."""
    block, best, best_km = block_of(travel, place), NONE, math.inf
    for rank in range(near_sites.shape[1]):
        near = near_sites[block, rank]
        if is_beyond(travel, near, best_km):
            break
        site = as_int(near["location"])
        km = distance_km(travel, place, place_of(travel, locations[site]))
        if locations[site]["capacity"] > 0 and is_closer(km, site, best_km, best):
            best, best_km = site, km
    return best, 0.0 if best == NONE else best_km


@inlined
def is_beyond(travel: Travel, near: Row, km: float) -> bool:
    """Whether this row of a table, and so every later one, is a longer drive than `km`."""
    return near["line_km"] * travel.constants[0]["km_per_line_km"] > km + _TIE_KM


@inlined
def is_closer(km: float, location: int, best_km: float, best: int) -> bool:
    return km < best_km - _TIE_KM or (km <= best_km + _TIE_KM and location < best)


@entry
def measure_reserves(travel: Travel, near_sites: np.ndarray, locations: np.ndarray) -> None:
    """Set each location's distance to the nearest post in service."""
    for index in range(len(locations)):
        place = place_of(travel, locations[index])
        locations[index]["reserve_km"] = closest_post(travel, near_sites, locations, place)[1]
