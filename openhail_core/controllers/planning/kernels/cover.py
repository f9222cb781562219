"""What one more vehicle at a spot is worth: the fares that would be lost there without it."""

import math

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.controllers.planning.kernels import desk as sizes
from openhail_core.controllers.planning.kernels.desk import Desk
from openhail_core.engine.places import grid_index
from openhail_core.engine.world import Record


@inlined
def cell_at(head: Record, x_km: float, y_km: float) -> int:
    column = grid_index(x_km - head["west_km"], head["cells_per_km"], head["columns"])
    row = grid_index(y_km - head["south_km"], head["cells_per_km"], head["rows"])
    return row * head["columns"] + column


@inlined
def spot_at(desk: Desk, x_km: float, y_km: float) -> int:
    return len(desk.sites) + cell_at(desk.head[0], x_km, y_km)


@inlined
def range_km(spec: Record, energy_kwh: float) -> float:
    return energy_kwh / max(spec["kwh_per_km"], 1e-6)


@inlined
def readiness(head: Record, spare_km: float, busy_s: float) -> float:
    """How much of a vehicle to count: less if it is short of energy, or still on a ride."""
    able = min(max(spare_km / (2.5 * head["trip_km"]), 0.0), 1.0)
    return able / (1.0 + busy_s / head["ride_s"])


@inlined
def _marginal(head: Record, cell: Record, supply: float) -> float:
    column = supply * cell["scale"] + cell["offset"]
    # Written so that a NaN in an observation cannot lead outside the table.
    column = min(column, sizes.SURPLUSES - 1.0) if column > 0.0 else 0.0
    return cell["worth"] * head["tails"][np.uint32(cell["row"]), np.uint32(column)]


@inlined
def set_load(cell: Record, load: float) -> None:
    """Note how many requests will compete for the vehicles that cover a cell."""
    row = (math.log(max(load, 1e-9)) - sizes.LEAST_LOG_LOAD) * sizes.LOADS_PER_LOG
    cell["row"] = int(min(row + 0.5, sizes.LOADS - 1.0)) if row > 0.0 else 0
    scale = sizes.SURPLUSES_PER_DEVIATION / math.sqrt(load + 1.0)
    cell["scale"] = scale
    cell["offset"] = 0.5 - sizes.LEAST_SURPLUS * sizes.SURPLUSES_PER_DEVIATION - load * scale


@inlined
def set_supply(head: Record, cell: Record, supply: float) -> None:
    cell["supply"], cell["marginal"] = supply, _marginal(head, cell, supply)


@kernel
def add_supply(desk: Desk, spot: int, weight: float) -> None:
    place = desk.spots[spot]
    place["supply"] += weight
    for entry in range(place["first"], place["last"]):
        cell = desk.cells[desk.reach[entry]["cell"]]
        set_supply(desk.head[0], cell, cell["supply"] + weight)


@kernel
def measure_gain(desk: Desk, spot: int) -> float:
    """The gain from one more vehicle at a spot, which the spot also remembers."""
    place, gain = desk.spots[spot], 0.0
    for entry in range(place["first"], place["last"]):
        gain += desk.cells[desk.reach[entry]["cell"]]["marginal"]
    place["gain"] = gain
    return gain


@kernel
def measure_loss(desk: Desk, spot: int) -> float:
    """The loss from one vehicle fewer at a spot, measured once an epoch."""
    place, stamp = desk.spots[spot], desk.head[0]["stamp"]
    if place["stamp"] != stamp:
        loss = 0.0
        for entry in range(place["first"], place["last"]):
            cell = desk.cells[desk.reach[entry]["cell"]]
            loss += _marginal(desk.head[0], cell, max(cell["supply"] - 1.0, 0.0))
        place["loss"], place["stamp"] = loss, stamp
    return place["loss"]
