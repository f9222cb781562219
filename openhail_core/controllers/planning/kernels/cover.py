"""What one more vehicle at a spot is worth: the fares that would be lost there without it."""

import math

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.controllers.planning.kernels import state as sizes
from openhail_core.controllers.planning.kernels.state import PlannerState
from openhail_core.engine.support.rows import Row, SpecRow
from openhail_core.engine.travel.nearby import grid_index


@inlined
def cell_at(scalars: Row, x_km: float, y_km: float) -> int:
    column = grid_index(x_km - scalars["west_km"], scalars["cells_per_km"], scalars["columns"])
    row = grid_index(y_km - scalars["south_km"], scalars["cells_per_km"], scalars["rows"])
    return row * scalars["columns"] + column


@inlined
def spot_at(state: PlannerState, x_km: float, y_km: float) -> int:
    return len(state.locations) + cell_at(state.scalars[0], x_km, y_km)


@inlined
def range_km(spec: SpecRow, energy_kwh: float) -> float:
    return energy_kwh / max(spec["kwh_per_km"], 1e-6)


@inlined
def readiness(scalars: Row, spare_km: float, busy_s: float) -> float:
    """How much of a vehicle to count: less if it is short of energy, or still on a ride."""
    able = min(max(spare_km / (2.5 * scalars["trip_km"]), 0.0), 1.0)
    return able / (1.0 + busy_s / scalars["ride_s"])


@inlined
def _marginal(scalars: Row, cell: Row, supply: float) -> float:
    column = supply * cell["scale"] + cell["offset"]
    # Written so that a NaN in an observation cannot lead outside the table.
    column = min(column, sizes.SURPLUSES - 1.0) if column > 0.0 else 0.0
    return cell["worth"] * scalars["tails"][np.uint32(cell["row"]), np.uint32(column)]


@inlined
def set_load(cell: Row, load: float) -> None:
    """Note how many requests will compete for the vehicles that cover a cell."""
    row = (math.log(max(load, 1e-9)) - sizes.LEAST_LOG_LOAD) * sizes.LOADS_PER_LOG
    cell["row"] = int(min(row + 0.5, sizes.LOADS - 1.0)) if row > 0.0 else 0
    scale = sizes.SURPLUSES_PER_DEVIATION / math.sqrt(load + 1.0)
    cell["scale"] = scale
    cell["offset"] = 0.5 - sizes.LEAST_SURPLUS * sizes.SURPLUSES_PER_DEVIATION - load * scale


@inlined
def set_supply(scalars: Row, cell: Row, supply: float) -> None:
    cell["supply"], cell["marginal"] = supply, _marginal(scalars, cell, supply)


@kernel
def add_supply(state: PlannerState, spot: int, weight: float) -> None:
    place = state.spots[spot]
    place["supply"] += weight
    for entry in range(place["first"], place["last"]):
        cell = state.cells[state.reach[entry]["cell"]]
        set_supply(state.scalars[0], cell, cell["supply"] + weight)


@kernel
def measure_gain(state: PlannerState, spot: int) -> float:
    """The gain from one more vehicle at a spot, which the spot also remembers."""
    place, gain = state.spots[spot], 0.0
    for entry in range(place["first"], place["last"]):
        gain += state.cells[state.reach[entry]["cell"]]["marginal"]
    place["gain"] = gain
    return gain


@kernel
def measure_loss(state: PlannerState, spot: int) -> float:
    """The loss from one vehicle fewer at a spot, measured once an epoch."""
    place, stamp = state.spots[spot], state.scalars[0]["stamp"]
    if place["stamp"] != stamp:
        loss = 0.0
        for entry in range(place["first"], place["last"]):
            cell = state.cells[state.reach[entry]["cell"]]
            loss += _marginal(state.scalars[0], cell, max(cell["supply"] - 1.0, 0.0))
        place["loss"], place["stamp"] = loss, stamp
    return place["loss"]
