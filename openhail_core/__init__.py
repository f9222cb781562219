"""An event-driven simulation of an electric ride-hailing fleet."""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

from openhail_core.errors import (
    DataError,
    InfeasibleActionError,
    MalformedActionError,
    OpenhailError,
    ResetNeededError,
    ScenarioError,
    ScoringError,
    SnapshotError,
    require_full_install,
)
from openhail_core.scenario import geography_hook

if TYPE_CHECKING:
    from openhail_core.candidates.choosing import choose_moves, choose_reassignments, match
    from openhail_core.candidates.listing import move_candidates, ride_candidates
    from openhail_core.controllers.registry import make_controller
    from openhail_core.controllers.scored import Scored
    from openhail_core.env.masks import assignment_mask, insertion_costs, reposition_mask
    from openhail_core.env.single import OpenhailEnv
    from openhail_core.experiments.bound.solving import upper_bound
    from openhail_core.futures.futures import Futures
    from openhail_core.recording.film import export_film
    from openhail_core.recording.format import read_recording
    from openhail_core.recording.recorder import RecordEpisode, record
    from openhail_core.scenario.loading import load_scenario
    from openhail_core.scenario.settings import Scenario
    from openhail_core.schema.summary import Summary
    from openhail_core.setups.vehicles import parallel_env
    from openhail_core.simulation import simulate
    from openhail_core.warming import warm_up

# Loaded on first use, so that a remote client never pays for importing Numba.
_HOMES = {
    "Futures": "futures.futures",
    "OpenhailEnv": "env.single",
    "RecordEpisode": "recording.recorder",
    "Scenario": "scenario.settings",
    "Scored": "controllers.scored",
    "Summary": "schema.summary",
    "assignment_mask": "env.masks",
    "choose_moves": "candidates.choosing",
    "choose_reassignments": "candidates.choosing",
    "export_film": "recording.film",
    "insertion_costs": "env.masks",
    "load_scenario": "scenario.loading",
    "make_controller": "controllers.registry",
    "match": "candidates.choosing",
    "move_candidates": "candidates.listing",
    "parallel_env": "setups.vehicles",
    "read_recording": "recording.format",
    "record": "recording.recorder",
    "reposition_mask": "env.masks",
    "ride_candidates": "candidates.listing",
    "simulate": "simulation",
    "upper_bound": "experiments.bound.solving",
    "warm_up": "warming",
}

__all__ = [
    "DataError",
    "Futures",
    "InfeasibleActionError",
    "MalformedActionError",
    "OpenhailEnv",
    "OpenhailError",
    "RecordEpisode",
    "ResetNeededError",
    "Scenario",
    "ScenarioError",
    "Scored",
    "ScoringError",
    "SnapshotError",
    "Summary",
    "assignment_mask",
    "choose_moves",
    "choose_reassignments",
    "export_film",
    "insertion_costs",
    "load_scenario",
    "make_controller",
    "match",
    "move_candidates",
    "parallel_env",
    "read_recording",
    "record",
    "reposition_mask",
    "ride_candidates",
    "simulate",
    "upper_bound",
    "warm_up",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    except ModuleNotFoundError as error:
        require_full_install(name, str(error.name))
        raise


def _make_geography(scenario: "Scenario") -> Any:
    from openhail_core.geography.geography import Geography

    return Geography(scenario)


geography_hook.make_geography = _make_geography

gymnasium.register(
    "Openhail-v0",
    entry_point="openhail_core.env.single:OpenhailEnv",
    vector_entry_point="openhail_core.env.vector:OpenhailVectorEnv",
)
gymnasium.register(
    "OpenhailChoice-v0",
    entry_point="openhail_core.setups.choice:OpenhailChoiceEnv",
    vector_entry_point="openhail_core.setups.choice:OpenhailChoiceVectorEnv",
)
gymnasium.register("OpenhailZones-v0", entry_point="openhail_core.setups.zones:OpenhailZonesEnv")
