"""Which orders are safe: feasible, and leaving the energy to reach a post afterwards."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from openhail_core.compiling import direct
from openhail_core.engine.autopilot import require_pooling
from openhail_core.engine.observation_reader import ObservationReader
from openhail_core.engine.observed_state import ObservedState
from openhail_core.engine.policy import masks
from openhail_core.scenario.loading import ScenarioSource, load_scenario
from openhail_core.schema.actions import check_range, parse_codes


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


def insertion_costs(observation: Mapping[str, Any], scenario: ScenarioSource) -> np.ndarray:
    """Return (M, N) seconds: the driving that each row would add to each vehicle's stops.

    It is infinite where the assignment mask is false.
    """
    scenario = load_scenario(scenario)
    require_pooling("insertion_costs", scenario)
    return ObservedState(scenario).insertion_costs(observation)[0]


def mask_of_costs(costs_s: np.ndarray) -> np.ndarray:
    return np.column_stack([costs_s < np.inf, np.ones(len(costs_s), bool)])


def read_assignment_mask(reader: ObservationReader, observation: Mapping[str, Any]) -> np.ndarray:
    if reader.observed_state:
        return mask_of_costs(reader.observed_state.insertion_costs(observation)[0])
    mask = np.zeros((reader.slots, reader.vehicles + 1), bool)
    arguments = reader.world, reader.scratch, *reader.read(observation), mask
    direct(masks.fill_assignment_mask, *arguments, kind=reader.kind)(*arguments)
    return mask


def read_reposition_mask(
    reader: ObservationReader, observation: Mapping[str, Any], serve: Any = None
) -> np.ndarray:
    if serve is None:
        serve = np.empty(0, np.int64)
    else:
        serve = parse_codes("serve", serve, reader.slots, reader.vehicles)
        check_range("serve", serve, reader.vehicles)
        if reader.observed_state:
            observation, serve = reader.observed_state.after_rides(observation, serve), serve[:0]
    _, vehicles, rows = reader.read(observation)
    mask = np.ones((reader.vehicles, 1 + reader.locations), bool)
    arguments = reader.world, reader.scratch, vehicles, rows, serve, mask
    direct(masks.fill_reposition_mask, *arguments, kind=reader.kind)(*arguments)
    return mask
