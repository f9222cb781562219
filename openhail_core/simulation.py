"""Runs a controller through a whole episode."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from openhail_core.controllers.registry import BUILT_IN, Controller, make_controller
from openhail_core.engine.episode import Autopilot, Episode
from openhail_core.env.actions import parse_action
from openhail_core.env.records import summary_of
from openhail_core.env.seeding import check_seed
from openhail_core.env.single import OpenhailEnv
from openhail_core.env.summary import Summary
from openhail_core.scenario.loading import ScenarioSource, load_scenario

# Told the simulated time reached, now and then.
Progress = Callable[[float], object]


@dataclass(frozen=True)
class Played:
    summary: Summary
    agent_s: float  # wall time in the controller
    env_s: float  # wall time in reset and step


def simulate(
    scenario: ScenarioSource,
    controller: str | Controller = "nearest",
    seed: int = 0,
    controller_seed: int | None = None,
    progress: Progress | None = None,
) -> Summary:
    """Return the summary that stepping an env with this controller would give.

    The engine acts for a built-in controller without returning to Python at each epoch.
    """
    scenario, seed = load_scenario(scenario), check_seed(seed)
    controller = _prepare(controller, scenario, seed, controller_seed)
    kind = type(controller)
    # A user's subclass inherits `autopilot`, but may act otherwise than it says.
    is_built_in = f"{kind.__module__}:{kind.__name__}" in BUILT_IN.values()
    episode = Episode(scenario, getattr(controller, "autopilot") if is_built_in else Autopilot())  # noqa: B009
    episode.reset(seed)
    if is_built_in and hasattr(controller, "drive"):
        controller.drive(episode, progress)
    while episode.running:
        episode.step(*parse_action(controller(episode.observation()), *scenario.sizes))
        if progress:
            progress(episode.now_s)
    return summary_of(episode)


def play(
    env: Any,
    controller: str | Controller,
    seed: int,
    controller_seed: int | None = None,
    progress: Progress | None = None,
) -> Played:
    """Step a local or remote env through an episode, timing the two sides apart."""
    controller = _prepare(controller, env.unwrapped.scenario, seed, controller_seed)
    started_s, agent_s, done = time.perf_counter(), 0.0, False
    observation, _ = env.reset(seed=seed)
    while not done:
        asked_s = time.perf_counter()
        action = controller(observation)
        agent_s += time.perf_counter() - asked_s
        observation, _, terminated, truncated, _ = env.step(action)
        done = terminated or truncated
        if progress:
            progress(float(observation["time"]))
    env_s = time.perf_counter() - started_s - agent_s
    return Played(env.unwrapped.summary(), agent_s, env_s)


def warm_up() -> None:
    """Compile the engine, or load it from the cache, so that no later call waits for that."""
    scenario = load_scenario(
        {"demand": {"requests_per_day": 2, "uniform_origins": 1}, "fleet": {"vehicles": 2}}
    )
    env = OpenhailEnv(scenario)
    play(env, "random", seed=0)
    env.assignment_mask()
    env.scene()
    env.check_state()


def _prepare(
    controller: str | Controller, scenario: Any, seed: int, controller_seed: int | None
) -> Controller:
    controller_seed = seed if controller_seed is None else check_seed(controller_seed)
    controller = make_controller(controller, scenario, controller_seed)
    if hasattr(controller, "reset"):
        controller.reset(controller_seed)
    return controller
