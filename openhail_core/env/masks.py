"""Which orders are safe: feasible, and leaving the energy to reach a post afterwards."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from openhail_core.engine import observed_masks
from openhail_core.env.actions import check_range, parse_codes
from openhail_core.env.reading import ObservationReader
from openhail_core.scenario.loading import ScenarioSource, load_scenario


def assignment_mask(observation: Mapping[str, Any], scenario: ScenarioSource) -> np.ndarray:
    """Return (M, N + 1) flags: which vehicle may serve which row. The last column is "none"."""
    return read_assignment_mask(ObservationReader(load_scenario(scenario)), observation)


def reposition_mask(
    observation: Mapping[str, Any], scenario: ScenarioSource, serve: Any = None
) -> np.ndarray:
    """Return (N, 1 + D) flags: whether a vehicle may stay, and to which locations it may go.

    With `serve`, the vehicles that it assigns are judged from their drop-offs.
    """
    return read_reposition_mask(ObservationReader(load_scenario(scenario)), observation, serve)


def read_assignment_mask(reader: ObservationReader, observation: Mapping[str, Any]) -> np.ndarray:
    mask = np.zeros((reader.slots, reader.vehicles + 1), bool)
    observed_masks.fill_assignment_mask(
        reader.world, reader.scratch, *reader.read(observation), mask
    )
    return mask


def read_reposition_mask(
    reader: ObservationReader, observation: Mapping[str, Any], serve: Any = None
) -> np.ndarray:
    if serve is None:
        serve = np.empty(0, np.int64)
    else:
        serve = parse_codes("serve", serve, reader.slots, reader.vehicles)
        check_range("serve", serve, reader.vehicles)
    _, vehicles, rows = reader.read(observation)
    mask = np.ones((reader.vehicles, 1 + reader.locations), bool)
    observed_masks.fill_reposition_mask(reader.world, reader.scratch, vehicles, rows, serve, mask)
    return mask
