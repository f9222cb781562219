"""Records an episode: of a controller, or of any env that a user's own loop steps."""

import copy
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from xxhash import xxh3_64_hexdigest

from openhail_core.controllers.registry import (
    BUILT_IN,
    Controller,
    dispatcher_autopilot,
    make_controller,
)
from openhail_core.engine.episode import Autopilot, Episode
from openhail_core.env import codes, records
from openhail_core.env.actions import parse_action
from openhail_core.env.seeding import check_seed, episode_seed
from openhail_core.errors import OpenhailError
from openhail_core.recording import tables
from openhail_core.recording.format import Recording
from openhail_core.rendering.stage import stage_of
from openhail_core.scenario.city import POINT_FIELDS
from openhail_core.scenario.loading import ScenarioSource, load_scenario
from openhail_core.scenario.settings import Scenario
from openhail_core.simulation import Progress


def _decides_at_issue(scenario: Scenario) -> bool:
    return scenario.decisions.on_request and not scenario.decisions.keep_requests


class _LoggedEpisode(Episode):
    """Also notes when each request was assigned or lost, which the engine does not keep."""

    def __init__(self, scenario: Scenario, autopilot: Autopilot) -> None:
        super().__init__(scenario, autopilot)
        self.start_log()

    def reset(self, seed: int) -> float:
        mean_soc = super().reset(seed)
        self.seed = seed
        self._decided_s = np.maximum(self.state.requests["time_s"], self.now_s)
        return mean_soc

    def take(self, action: Any) -> None:
        scenario, before_s = self.scenario, self.now_s
        parsed = parse_action(action, *scenario.sizes)
        if _decides_at_issue(scenario):
            self.step(*parsed)
            return
        shown, issued = self._waiting(), self.state.tally[0]["issued"]
        self.step(*parsed)
        state, slots = self.state, len(self.state.slots)
        open_ones = np.concatenate([shown, np.arange(issued, state.tally[0]["issued"])])
        settled = state.rides["vehicle"][open_ones] != codes.NONE
        settled[: len(shown)] |= not scenario.decisions.keep_requests
        # The others are lost when their wait runs out or newer ones fill the slots. One that is
        # still waiting is written again at the next step.
        issued_s = state.requests["time_s"][open_ones[~settled]]
        lost_s = issued_s + scenario.demand.max_wait_s
        lost_s[:-slots] = np.minimum(lost_s[:-slots], issued_s[slots:])
        self._decided_s[open_ones[~settled]] = np.clip(lost_s, before_s, self.now_s)
        done = open_ones[settled]
        self._decided_s[done] = np.maximum(state.requests["time_s"][done], before_s)

    def _waiting(self) -> np.ndarray:
        return self.state.slots[: self.state.tally[0]["waiting"]].copy()

    def recording(self, title: str, controller: str) -> Recording:
        scenario, log, summary = self.scenario, records.log_of(self), records.summary_of(self)
        decided_s = self._decided_s[: len(log.requests)].copy()
        if self.running:
            decided_s[self._waiting()] = np.nan
        scene, targets = records.scene_of(self), self.state.fleet["target"]
        rows, tracks = tables.track_columns(scenario, log, scene, targets, summary.electricity_cost)
        keys = scenario.to_mapping()
        # A recording is passed around: it names a city, but not the folder that held it.
        keys["city"] = scenario.city and Path(scenario.city).name
        keys["demand"]["requests"] = None
        # Without distances, which follow from a scenario's streets and not from its demand.
        trips = np.array([self.state.requests[name] for name in ("time_s", *POINT_FIELDS)])
        return Recording(
            title=title,
            controller=controller,
            seed=str(self.seed),
            demand_digest=xxh3_64_hexdigest(trips.tobytes()),
            scenario=keys,
            summary=summary.to_dict(),
            end_s=self.now_s,
            stage=stage_of(scenario),
            requests=tables.request_columns(scenario, log, decided_s),
            track_rows=rows,
            tracks=tracks,
            capacity_changes=tables.capacity_columns(scenario, self.now_s),
        )


def record(
    scenario: ScenarioSource,
    controller: str | Controller = "nearest",
    seed: int = 0,
    progress: Progress | None = None,
    title: str | None = None,
) -> Recording:
    """Run the episode that `simulate` would, and return its recording."""
    loaded, seed = load_scenario(scenario), check_seed(seed)
    decide, autopilot = make_controller(controller, loaded, seed), Autopilot()
    if hasattr(decide, "reset"):
        decide.reset(seed)
    # Where requests wait, every epoch must be seen to know when each was decided.
    if isinstance(controller, str) and controller in BUILT_IN and _decides_at_issue(loaded):
        autopilot = getattr(decide, "autopilot", autopilot)
    episode = _LoggedEpisode(loaded, autopilot)
    episode.reset(seed)
    while episode.running:
        episode.take(decide(episode.observation()))
        if progress:
            progress(episode.now_s)
    if title is None:
        title = Path(scenario).name if isinstance(scenario, str | Path) else "scenario"
    name = getattr(controller, "__name__", type(controller).__name__)
    return episode.recording(title, controller if isinstance(controller, str) else name)


class RecordEpisode(gymnasium.Wrapper):
    """Records the latest episode of a local or remote env, by repeating its actions in process.

    So the env is left as it is, and a server does no more work; but its city must be here too.
    """

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        autopilot = dispatcher_autopilot(env.get_wrapper_attr("dispatcher"))
        self._copy = _LoggedEpisode(env.get_wrapper_attr("scenario"), autopilot)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        # Without a seed, the env is about to draw the same one from its own stream.
        drawn = episode_seed(seed, copy.deepcopy(self.np_random))
        self._copy.reset(drawn)
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self._copy.take(action)
        return result

    def recording(self, title: str = "scenario", controller: str = "agent") -> Recording:
        """Return the episode so far."""
        if records.summary_of(self._copy) != self.get_wrapper_attr("summary")():
            raise OpenhailError(
                "The env's episode is not the one recorded. Put RecordEpisode directly around the "
                "env, do not restore snapshots, and run the same release here and on a server."
            )
        return self._copy.recording(title, controller)
