"""A scenario as the kernels see it: constants and look-up tables that no episode changes."""

import weakref
from typing import NamedTuple

import numpy as np

from openhail_core.engine.parameters import build_parameters, build_specs
from openhail_core.engine.travel.nearby import build_near_tables
from openhail_core.engine.travel.seam import Travel, build_travel
from openhail_core.scenario.layout import Layout
from openhail_core.scenario.settings import Scenario


class World(NamedTuple):
    parameters: np.ndarray  # (1,) PARAMETERS
    specs: np.ndarray  # (N,) SPEC
    travel: Travel
    near_locations: np.ndarray  # (blocks, D) NEAR, nearest first
    near_sites: np.ndarray  # the same for the locations that have posts installed


_WORLDS: weakref.WeakKeyDictionary[Layout, World] = weakref.WeakKeyDictionary()


def world_of(scenario: Scenario) -> World:
    """Return the scenario's world, which all of its episodes share."""
    layout = scenario.layout
    if layout not in _WORLDS:
        travel = build_travel(scenario)
        near_tables = build_near_tables(travel, layout)
        _WORLDS[layout] = World(
            build_parameters(scenario, travel), build_specs(scenario), travel, *near_tables
        )
    return _WORLDS[layout]
