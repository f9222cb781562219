"""Records an episode: of a controller, or of any env that a user's own loop steps."""

import copy
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from xxhash import xxh3_64_hexdigest

from openhail_core.controllers.registry import Controller
from openhail_core.engine.autopilot import dispatcher_autopilot
from openhail_core.engine.episode import Episode
from openhail_core.errors import OpenhailError
from openhail_core.recording import market, tables
from openhail_core.recording.format import Recording
from openhail_core.recording.tracks import track_columns
from openhail_core.rendering.basemap import stage_of
from openhail_core.rendering.frame import frame_of
from openhail_core.sampling.requests import draw_requests
from openhail_core.scenario.city import POINT_FIELDS
from openhail_core.scenario.loading import ScenarioSource
from openhail_core.scenario.lost_unseen import warn_of_lost_unseen
from openhail_core.scenario.replaying import day_in_options, on_day
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import ledger
from openhail_core.schema.seeding import episode_seed
from openhail_core.simulation import Progress, run_episode


def _demand_digest(episode: Episode, source: Scenario, seed: int) -> str:
    """Without distances, which follow from a scenario's streets and not from its demand."""
    requests = episode.state.requests
    if source.demand.has_willingness:  # The episode has forgotten those who were priced out.
        requests = draw_requests(source, seed)
    return xxh3_64_hexdigest(np.array([requests[k] for k in ("time_s", *POINT_FIELDS)]).tobytes())


def _recording_of(
    episode: Episode, source: Scenario, seed: int, title: str, controller: str
) -> Recording:
    """`source` is the episode's scenario, on the day that it plays."""
    scenario, log, summary = episode.scenario, episode.log(), episode.summary()
    stage = stage_of(scenario)
    rows, tracks = track_columns(scenario, stage, log, frame_of(episode))
    keys = scenario.to_mapping()
    # A recording is passed around: it names a city, but not the folder that held it.
    keys["city"] = scenario.city and Path(scenario.city).name
    keys["demand"]["requests"] = None
    return Recording(
        title=title,
        controller=controller,
        seed=str(seed),
        demand_digest=_demand_digest(episode, source, seed),
        scenario=keys,
        summary=summary.to_dict(),
        end_s=episode.now_s,
        end_reward=log.ledger["amount"][log.ledger["kind"] == ledger.ENERGY_LEFT].sum(),
        stage=stage,
        requests=tables.request_columns(scenario, log),
        earnings=tables.earnings_columns(log),
        plans=tables.plan_columns(log) if scenario.has_stops else None,
        odometer=tables.odometer_columns(scenario, log),
        fare_factors=market.fare_factor_columns(scenario, log),
        reassignments=market.reassignment_columns(scenario, log),
        bookings=market.booking_columns(episode),
        key_figures=market.shown_figures(scenario, log.key_figures()),
        track_rows=rows,
        tracks=tracks,
        capacity_changes=tables.capacity_columns(log),
    )


def record(
    scenario: ScenarioSource,
    controller: str | Controller = "nearest",
    seed: int = 0,
    progress: Progress | None = None,
    title: str | None = None,
) -> Recording:
    """Run the episode that `simulate` would, and return its recording."""
    episode = run_episode(scenario, controller, seed, progress=progress, keeps_log=True)
    warn_of_lost_unseen(episode.scenario, episode.summary().requests_lost_unseen)
    if title is None:
        title = Path(scenario).name if isinstance(scenario, str | Path) else "scenario"
    name = getattr(controller, "__name__", type(controller).__name__)
    return _recording_of(
        episode, episode.scenario, seed, title, controller if isinstance(controller, str) else name
    )


class RecordEpisode(gymnasium.Wrapper):
    """Records the latest episode of a local or remote env, by repeating its actions in process.

    So the env is left as it is, and a server does no more work; but its city must be here too.
    """

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        scenario = env.get_wrapper_attr("scenario")
        autopilot = dispatcher_autopilot(env.get_wrapper_attr("dispatcher"), scenario)
        self._copy = Episode(scenario, autopilot)
        self._copy.start_log()
        self._source, self._seed = scenario, 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        # Without a seed, the env is about to draw the same one from its own stream.
        self._seed = episode_seed(seed, copy.deepcopy(self.np_random))
        self._source = on_day(self._copy.scenario, day_in_options(options))
        self._copy.reset(self._seed, self._source)
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self._copy.act(action)
        return result

    def recording(self, title: str = "scenario", controller: str = "agent") -> Recording:
        """Return the episode so far."""
        if self._copy.summary() != self.get_wrapper_attr("summary")():
            raise OpenhailError(
                "The env's episode is not the one recorded. Put RecordEpisode directly around the "
                "env, do not restore snapshots, and run the same release here and on a server."
            )
        return _recording_of(self._copy, self._source, self._seed, title, controller)
