"""Runs a controller through a whole episode."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from openhail_core.controllers.preparing import is_built_in, prepare_controller
from openhail_core.controllers.registry import Controller
from openhail_core.controllers.running import offering
from openhail_core.engine.autopilot import Autopilot
from openhail_core.engine.episode import Episode
from openhail_core.env.single import OpenhailEnv
from openhail_core.scenario.loading import ScenarioSource, load_scenario
from openhail_core.scenario.lost_unseen import warn_of_lost_unseen
from openhail_core.schema.records import Log
from openhail_core.schema.seeding import check_seed
from openhail_core.schema.summary import Summary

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
    take_log: Callable[[Log], object] | None = None,
) -> Summary:
    """Return the summary that stepping an env with this controller would give.

    The engine acts for the built-in rules and `Scored` without returning to Python at each epoch.
    Unless `controller_seed` is given, a user's controller gets a seed derived from `seed`.
    With `take_log`, the episode is logged, and that function gets the log at its end.
    """
    episode = run_episode(scenario, controller, seed, controller_seed, progress, bool(take_log))
    if take_log:
        take_log(episode.log())
    summary = episode.summary()
    warn_of_lost_unseen(episode.scenario, summary.requests_lost_unseen)
    return summary


def run_episode(
    scenario: ScenarioSource,
    controller: str | Controller,
    seed: int,
    controller_seed: int | None = None,
    progress: Progress | None = None,
    keeps_log: bool = False,
) -> Episode:
    scenario, seed = load_scenario(scenario), check_seed(seed)
    controller = prepare_controller(controller, scenario, seed, controller_seed)
    # A user's subclass inherits `autopilot`, but may act otherwise than it says.
    built_in = is_built_in(controller)
    autopilot = getattr(controller, "autopilot", None) if built_in else None
    if hasattr(controller, "autopilot_for"):
        autopilot = controller.autopilot_for(scenario)
    episode = Episode(scenario, autopilot or Autopilot())
    if keeps_log:
        episode.start_log()
    episode.reset(seed)
    episode.progress = progress
    if built_in and hasattr(controller, "drive"):
        controller.drive(episode, progress)
    with offering(episode):
        while episode.running:
            episode.act(controller(episode.observation()))
            if progress:
                progress(episode.now_s)
    return episode


def play(
    env: Any,
    controller: str | Controller,
    seed: int,
    controller_seed: int | None = None,
    progress: Progress | None = None,
) -> Played:
    """Step a local or remote env through an episode, timing the two sides apart."""
    controller = prepare_controller(controller, env.unwrapped.scenario, seed, controller_seed)
    started_s, agent_s, done = time.perf_counter(), 0.0, False
    observation, _ = env.reset(seed=seed)
    with offering(env.unwrapped):
        while not done:
            asked_s = time.perf_counter()
            action = controller(observation)
            agent_s += time.perf_counter() - asked_s
            observation, _, terminated, truncated, _ = env.step(action)
            done = terminated or truncated
            if progress:
                progress(float(observation["time"]))
    env_s = time.perf_counter() - started_s - agent_s
    summary = env.unwrapped.summary()
    if not isinstance(env.unwrapped, OpenhailEnv):  # which warns by itself
        warn_of_lost_unseen(env.unwrapped.scenario, summary.requests_lost_unseen)
    return Played(summary, agent_s, env_s)
