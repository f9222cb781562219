"""The arrays of the grid index, and how its cells are laid out."""

import math
import weakref
from typing import NamedTuple

import numpy as np

from openhail_core.engine.support.rows import Row
from openhail_core.engine.travel.nearby import FLOAT32_ERROR, rounded_down, square_side_km
from openhail_core.scenario.clock import HOUR_S
from openhail_core.scenario.layout import Layout
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.records import record

# Times are kept as `reach_km`, the straight line that a vehicle could have covered by then, so
# that adding a distance to one is right whatever the speed at that time of day.

GRID = record(
    f8="west_km south_km cell_km cells_per_km slack_km blur_km",
    i8="columns rows first_cell stride cells",
)
# A vehicle, or the head of a cell's circular list. From `ready_reach_km` on, the vehicle leaves
# (x, y), taken from the grid's corner, by (east, north) for each km of reach. Of a group at one
# point only the lowest is in the list; each names the one `beside` it, and is its `previous`.
ENTRY = record(
    f8="ready_reach_km next_ready_reach_km",
    f4="x_km y_km east north range_km",
    i4="next previous beside",
)
# A copy of what a head says of the first in its list, kept small for the search to run through.
CELL = record(f8="next_ready_reach_km", i8="next")
# A cell by its offset from another, and the least straight line from there to a vehicle in it.
RING = record(f4="line_km", i4="offset")
# The location at which a vehicle stands, if any, and its position in that location's arrays.
PARKING = record(i4="location position")
# A vehicle that the search has yet to judge, and a lower bound: of its drive, or of its pickup.
PENDING = record(f8="km", i8="vehicle")

# Measured best on Manhattan, at 2,000 and 20,000 vehicles. Cells grow fewer than vehicles, since
# pickups come no nearer in a larger fleet that has as much more demand.
_CELLS_PER_ROOT_OF_VEHICLES = 20
_SLACK_CELLS = 0.5


class GridIndex(NamedTuple):
    grid: np.ndarray  # (1,) GRID
    rings: np.ndarray  # RING, nearest first, as far as any pickup can reach
    entries: np.ndarray  # (N + cells,) ENTRY
    cells: np.ndarray  # CELL
    parking: np.ndarray  # (N,) PARKING
    parked: np.ndarray  # (D, N + 1) the vehicles that stand at each location; last, their number
    parked_range: np.ndarray  # (D, 2, N) at least their range: km at time zero, km gained a second
    pending: np.ndarray  # (2, N + 1) PENDING


_LAID_OUT: weakref.WeakKeyDictionary[Layout, tuple[np.ndarray, np.ndarray]] = (
    weakref.WeakKeyDictionary()
)


def new_grid_index(scenario: Scenario) -> GridIndex:
    """Its contents are set by `clear`."""
    layout, (_, vehicles, locations) = scenario.layout, scenario.sizes
    if layout not in _LAID_OUT:
        _LAID_OUT[layout] = _lay_out(scenario)
    grid, rings = _LAID_OUT[layout]
    return GridIndex(
        grid=grid,
        rings=rings,
        entries=np.empty(vehicles + grid[0]["cells"], ENTRY),
        cells=np.empty(grid[0]["cells"], CELL),
        parking=np.empty(vehicles, PARKING),
        parked=np.empty((locations, vehicles + 1), np.int32),
        parked_range=np.empty((locations, 2, vehicles), np.float32),
        pending=np.empty((2, vehicles + 1), PENDING),
    )


def _lay_out(scenario: Scenario) -> tuple[np.ndarray, np.ndarray]:
    layout, table = scenario.layout, np.zeros(1, GRID)
    grid, size_km = table[0], np.ptp(layout.bounds_km, axis=0)
    count = math.sqrt(scenario.fleet.vehicles) * _CELLS_PER_ROOT_OF_VEHICLES
    side_km = square_side_km(size_km, count)
    grid["west_km"], grid["south_km"] = layout.bounds_km[0]
    grid["cell_km"], grid["cells_per_km"] = side_km, 1 / side_km
    grid["columns"], grid["rows"] = size_km // side_km + 1
    grid["slack_km"] = side_km * _SLACK_CELLS
    grid["blur_km"] = size_km.sum() * FLOAT32_ERROR  # of a position worked out from an entry
    reach_km = scenario.demand.max_wait_s * layout.speed_kmh["value"].max() / HOUR_S
    return table, _lay_out_rings(grid, reach_km)


def _lay_out_rings(grid: Row, reach_km: float) -> np.ndarray:
    """Return the rings, and set how the cells are numbered in `grid`."""
    reach = int((reach_km + grid["slack_km"]) * grid["cells_per_km"]) + 2
    columns, rows = (min(reach, grid[name] - 1) for name in ("columns", "rows"))
    column, row = np.mgrid[-columns : columns + 1, -rows : rows + 1].reshape(2, -1)
    # A border of empty cells spares the search any test for the grid's edge.
    stride = grid["stride"] = grid["columns"] + columns
    grid["first_cell"] = rows * stride + columns
    grid["cells"] = (grid["rows"] + 2 * rows) * stride + columns
    apart_km = np.hypot(*np.maximum(np.abs([column, row]) - 1, 0)) * grid["cell_km"]
    line_km = np.maximum(apart_km - grid["slack_km"], 0)
    order = np.lexsort((np.hypot(column, row), line_km))
    rings = np.empty(len(order), RING)
    rings["offset"] = (row * stride + column)[order]
    rings["line_km"] = rounded_down(line_km[order])
    return rings
