"""A scenario as the kernels see it: constants and look-up tables that no episode changes."""

import math
import weakref
from typing import Any, NamedTuple

import numpy as np

from openhail_core.scenario.clock import HOUR_S
from openhail_core.scenario.layout import Layout
from openhail_core.scenario.settings import Scenario

# One row of a structured array. Kernels pass it by reference, as a single pointer.
Record = Any

# Columns of a daily schedule; see clock.SCHEDULE.
FROM_S, VALUE, INTEGRAL = range(3)
_SCHEDULE_SHAPE = (290, 3)

RULES = np.dtype(
    [
        *[(name, "f8") for name in ("start_s", "end_s", "max_wait_s", "clock_s", "max_gap_s")],
        *[(name, "f8") for name in ("base_fare", "fare_per_km", "cost_per_km")],
        *[(name, "f8") for name in ("target_soc", "taper_from_soc", "taper_end_share")],
        *[(name, "f8") for name in ("detour_factor", "grid_cos", "grid_sin")],
        *[(name, "f8") for name in ("km_per_s", "s_per_km")],  # where speed is constant
        *[(name, "f8") for name in ("west_km", "south_km", "middle_x_km", "middle_y_km")],
        # The fine grid of the pickup index, and the coarse one of the tables of near locations.
        *[
            (name, "f8")
            for name in ("cell_km", "cells_per_km", "slack_km", "blur_km", "blocks_per_km")
        ],
        *[(name, "i8") for name in ("cell_columns", "cell_rows", "block_columns", "block_rows")],
        *[
            (name, "i8")
            for name in ("first_cell", "cell_stride", "cells", "speed_steps", "price_steps")
        ],
        *[(name, "?") for name in ("on_request", "on_drop_off", "on_charge_end")],
        *[(name, "?") for name in ("keep_requests", "strict", "street_grid")],
        ("speeds", "f8", _SCHEDULE_SHAPE),  # km per second
        ("prices", "f8", _SCHEDULE_SHAPE),
    ],
    align=True,
)
SPEC = np.dtype([("battery_kwh", "f8"), ("kwh_per_km", "f8"), ("charge_kw", "f8")])
# No point of the block is closer to the location than `least_km`.
NEAR = np.dtype([("least_km", "f4"), ("location", "i4")])
# A cell by its offset from another, and the least drive from there to a vehicle filed in it.
RING = np.dtype([("least_km", "f4"), ("offset", "i4")])

# Measured best on Manhattan, at 2,000 and 20,000 vehicles. Cells grow fewer than vehicles, since
# pickups come no nearer in a larger fleet that has as much more demand.
_CELLS_PER_ROOT_OF_VEHICLES = 20
_SLACK_CELLS = 0.5
FLOAT32_ERROR = 1e-6  # relative, with room to spare
_MOST_BLOCKS = 2048
_MOST_NEAR_ROWS = 200_000
_MOST_CELLS_ACROSS = 1000


class World(NamedTuple):
    rules: np.ndarray  # (1,) RULES
    specs: np.ndarray  # (N,) SPEC
    near_locations: np.ndarray  # (blocks, D) NEAR, nearest first
    near_sites: np.ndarray  # the same for the locations that have posts installed
    rings: np.ndarray  # RING, nearest first, as far as any pickup can reach
    capacity_changes: np.ndarray


_WORLDS: weakref.WeakKeyDictionary[Layout, World] = weakref.WeakKeyDictionary()


def world_of(scenario: Scenario) -> World:
    """Return the scenario's world, which all of its episodes share."""
    layout = scenario.layout
    if layout not in _WORLDS:
        _WORLDS[layout] = _build_world(scenario)
    return _WORLDS[layout]


def _build_world(scenario: Scenario) -> World:
    layout = scenario.layout
    rules = _build_rules(scenario)
    specs = np.empty(scenario.fleet.vehicles, SPEC)
    specs["battery_kwh"] = layout.battery_kwh
    specs["kwh_per_km"] = layout.consumption_kwh_per_km
    specs["charge_kw"] = layout.charge_kw
    locations = np.arange(len(layout.posts))
    reach_km = scenario.demand.max_wait_s * layout.speed_kmh["value"].max() / HOUR_S
    return World(
        rules=rules,
        specs=specs,
        near_locations=_near_table(rules[0], layout.location_km, locations),
        near_sites=_near_table(rules[0], layout.location_km, locations[layout.posts > 0]),
        rings=_lay_out_rings(rules[0], reach_km),
        capacity_changes=layout.capacity_changes.copy(),
    )


def _build_rules(scenario: Scenario) -> np.ndarray:
    layout, decisions = scenario.layout, scenario.decisions
    table = np.zeros(1, RULES)
    rules = table[0]
    for section in (scenario.horizon, scenario.prices, scenario.charging, decisions):
        for name, value in section:
            if name in RULES.names:  # type: ignore[operator]
                rules[name] = math.inf if value is None else value
    rules["max_wait_s"] = scenario.demand.max_wait_s
    rules["detour_factor"] = layout.detour_factor
    if (angle_deg := scenario.travel.grid_angle_deg) is not None:
        rules["street_grid"] = True
        rules["grid_cos"] = math.cos(math.radians(angle_deg))
        rules["grid_sin"] = math.sin(math.radians(angle_deg))

    for name, schedule in (("speed", layout.speed_kmh), ("price", layout.cost_per_kwh)):
        rules[f"{name}_steps"] = len(schedule) - 1
        rules[f"{name}s"][: len(schedule)] = schedule.tolist()
    rules["speeds"][:, VALUE:] /= HOUR_S
    rules["km_per_s"] = rules["speeds"][0, VALUE]
    rules["s_per_km"] = HOUR_S / layout.speed_kmh["value"][0]

    rules["west_km"], rules["south_km"] = layout.bounds_km[0]
    rules["middle_x_km"], rules["middle_y_km"] = layout.midpoint_km
    size_km = np.ptp(layout.bounds_km, axis=0)
    for grid, count in [
        ("cell", math.sqrt(scenario.fleet.vehicles) * _CELLS_PER_ROOT_OF_VEHICLES),
        ("block", min(_MOST_BLOCKS, 50 * len(layout.posts), _MOST_NEAR_ROWS / len(layout.posts))),
    ]:
        across = min(max(count, 1), _MOST_CELLS_ACROSS)
        side_km = max(math.sqrt(size_km.prod() / count), size_km.max() / across, 0.01)
        rules[f"{grid}s_per_km"] = 1 / side_km
        rules[f"{grid}_columns"], rules[f"{grid}_rows"] = size_km // side_km + 1
    rules["cell_km"] = 1 / rules["cells_per_km"]
    rules["slack_km"] = rules["cell_km"] * _SLACK_CELLS
    rules["blur_km"] = size_km.sum() * FLOAT32_ERROR  # of a position worked out from a node
    return table


def _near_table(rules: Record, location_km: np.ndarray, locations: np.ndarray) -> np.ndarray:
    side_km = 1 / rules["blocks_per_km"]

    def gaps_km(axis: int, edge_km: float, blocks: int) -> np.ndarray:
        middles_km = edge_km + (np.arange(blocks) + 0.5) * side_km
        apart_km = np.abs(middles_km[:, None] - location_km[locations, axis])
        return np.maximum(apart_km - side_km / 2, 0)

    across = gaps_km(0, rules["west_km"], rules["block_columns"])
    along = gaps_km(1, rules["south_km"], rules["block_rows"])
    least_km = np.sqrt(along[:, None] ** 2 + across[None, :] ** 2) * rules["detour_factor"]
    least_km = least_km.reshape(len(along) * len(across), len(locations))
    order = np.argsort(least_km, axis=1, kind="stable")
    table = np.empty(order.shape, NEAR)
    table["location"] = locations[order]
    table["least_km"] = _rounded_down(np.take_along_axis(least_km, order, axis=1))
    return table


def _lay_out_rings(rules: Record, reach_km: float) -> np.ndarray:
    """Return the rings, and set how the cells are numbered in `rules`."""
    reach = int((reach_km + rules["slack_km"]) * rules["cells_per_km"]) + 2
    columns, rows = (min(reach, rules[name] - 1) for name in ("cell_columns", "cell_rows"))
    column, row = np.mgrid[-columns : columns + 1, -rows : rows + 1].reshape(2, -1)
    # A border of empty cells spares the search any test for the grid's edge.
    stride = rules["cell_stride"] = rules["cell_columns"] + columns
    rules["first_cell"] = rows * stride + columns
    rules["cells"] = (rules["cell_rows"] + 2 * rows) * stride + columns
    apart_km = np.hypot(*np.maximum(np.abs([column, row]) - 1, 0)) * rules["cell_km"]
    least_km = np.maximum(apart_km - rules["slack_km"], 0) * rules["detour_factor"]
    order = np.lexsort((np.hypot(column, row), least_km))
    rings = np.empty(len(order), RING)
    rings["offset"] = (row * stride + column)[order]
    rings["least_km"] = _rounded_down(least_km[order])
    return rings


def _rounded_down(km: np.ndarray) -> np.ndarray:
    """Keep a lower bound one, through float32 and the rounding of what it is compared with."""
    return km * (1 - FLOAT32_ERROR) - 1e-6
