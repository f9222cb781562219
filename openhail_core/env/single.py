"""The Gymnasium environment."""

import datetime
from collections.abc import Collection
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

import openhail_core
from openhail_core.candidates.listing import Lister
from openhail_core.engine.autopilot import dispatcher_autopilot, require_pooling
from openhail_core.engine.episode import Episode
from openhail_core.engine.observation_reader import ObservationReader
from openhail_core.engine.starting import Start, sampled_start
from openhail_core.env import masks
from openhail_core.env.extra_info import ExtraInfo, check_extra_info
from openhail_core.rendering.basemap import Stage, stage_of
from openhail_core.rendering.frame import Frame, frame_of
from openhail_core.rendering.modes import METADATA, Renderer
from openhail_core.scenario.loading import ScenarioSource, load_scenario
from openhail_core.scenario.lost_unseen import warn_of_lost_unseen
from openhail_core.scenario.replaying import day_in_options, follow_days, for_env, marked, on_day
from openhail_core.schema import codes, spaces
from openhail_core.schema.candidates import Candidates
from openhail_core.schema.observation_layout import Observation
from openhail_core.schema.records import Log, Scene
from openhail_core.schema.seeding import check_seed, episode_seed
from openhail_core.schema.summary import Summary


class OpenhailEnv(gymnasium.Env[Observation, Any]):
    """An electric ride-hailing fleet, stepped from one decision to the next.

    With `dispatcher`, the engine assigns requests by that controller's rule, and the agent is
    asked only at clock epochs and at times that it asks for. With `copy=False`, observations are
    read-only views that hold until the next step. `extra_info` names further keys for `info`.
    """

    metadata = METADATA

    def __init__(
        self,
        scenario: ScenarioSource = "manhattan-100",
        dispatcher: "str | openhail_core.Scored | None" = None,
        render_mode: str | None = None,
        copy: bool = True,
        extra_info: Collection[str] = (),
    ) -> None:
        self._renderer = Renderer(render_mode)
        self.copy, self.extra_info = copy, check_extra_info(extra_info)
        self.scenario = for_env(load_scenario(scenario))
        self.replay_day: datetime.date | None = None  # that the last reset named
        self.dispatcher = dispatcher
        self.render_mode = render_mode
        self.observation_space = spaces.observation_space(self.scenario)
        self.action_space = spaces.action_space(self.scenario)
        self._attach_episode()

    def _attach_episode(self) -> None:
        self._has_warned = False
        self._episode = Episode(self.scenario, dispatcher_autopilot(self.dispatcher, self.scenario))
        read_only = self._episode.block.view()
        read_only.flags.writeable = False
        self._views = self._episode.format.unpack(read_only)
        self._groups = [name for name, part in self._views.items() if isinstance(part, dict)]
        # The kernels are compiled for arrays that may be written.
        self._current = self._episode.format.unpack(self._episode.block)
        self._extra = ExtraInfo(self._episode, self.extra_info) if self.extra_info else None

    @property
    def episode(self) -> Episode:
        """The engine's side, for the package's own compiled set-ups."""
        return self._episode

    @property
    def extra(self) -> ExtraInfo | None:
        """What reads the keys of `extra_info`, for batches."""
        return self._extra

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """The one option is `replay_day`: a recorded day whose trips are this episode's."""
        source = on_day(self.scenario, day := day_in_options(options))
        super().reset(seed=None if seed is None else check_seed(seed))
        start = sampled_start(source, self._episode.records, episode_seed(seed, self.np_random))
        mean_soc = self.begin(start, day)
        return self._observation(), self._info(codes.AT_RESET, 0.0, 0.0, 0.0, 0, 0, 0, mean_soc)

    def begin(self, start: Start, day: datetime.date | None) -> float:
        """For batches, which sample their episodes ahead. Returns the mean charge."""
        mean_soc = self._episode.begin(*start)
        self.replay_day = day
        follow_days(self.scenario, [day])
        if self._extra:
            self._extra.begin()
        self._renderer.follow(self)
        return mean_soc

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        reward, terminated, info = self.advance(action)
        if terminated and not self._has_warned and (lost := self.summary().requests_lost_unseen):
            self._has_warned = True
            warn_of_lost_unseen(self.scenario, lost)
        return self._observation(), reward, terminated, False, info

    def advance(self, action: Any) -> tuple[float, bool, dict[str, Any]]:
        """Take a step without copying its observation, which `packed_observation` holds."""
        episode = self._episode
        before_s = episode.now_s
        _, epoch, now_s, service, reposition, added, served, rejected, mean_soc = episode.act(
            action
        )
        info = self._info(
            epoch, now_s - before_s, service, reposition, added, served, rejected, mean_soc
        )
        if self.render_mode == "human":
            self._renderer.follow(self, now_s - before_s)
        return service + reposition, epoch == codes.AT_HORIZON, info

    def check_action(self, action: Any) -> None:
        """Raise what `step` would raise for this action, without taking it."""
        self._episode.act(action, only_check=True)

    @property
    def packed_observation(self) -> np.ndarray:
        """The engine's own observation as one record. Read it only, and before the next call."""
        return self._episode.block

    def assignment_mask(self) -> np.ndarray:
        """Return (M, N + 1) flags: which vehicle may serve which row. The last column is "none"."""
        if self.scenario.has_stops:
            return masks.mask_of_costs(self._episode.insertion_costs()[0])
        return masks.read_assignment_mask(self._reader, self._current_observation())

    def insertion_costs(self) -> np.ndarray:
        """Return (M, N) seconds: the driving that each row would add to each vehicle's stops."""
        require_pooling("insertion_costs", self.scenario)
        return self._episode.insertion_costs()[0]

    def reposition_mask(self, serve: Any = None) -> np.ndarray:
        """Return (N, 1 + D) flags: stay, or go to each location; after `serve`, if given."""
        return masks.read_reposition_mask(self._reader, self._current_observation(), serve)

    def ride_candidates(self, reassign: bool = False) -> Candidates:
        """Return a record for each pair of a row and a vehicle that the assignment mask allows.

        With `reassign`, those for moving a waiting rider to another vehicle follow.
        """
        return self._lister.rides(self._episode.state, reassign)

    def move_candidates(self, serve: Any = None, vehicles: Any = None) -> Candidates:
        """Return a record for each order that the reposition mask allows a free vehicle.

        Those that `serve` assigns are left out. `vehicles`, as indices or flags, lists only those.
        """
        return self._lister.moves(self._episode.state, serve, vehicles)

    @cached_property
    def futures(self) -> "openhail_core.Futures":
        """Samples the present with all that is hidden drawn anew, and compares actions on that."""
        return openhail_core.Futures(self)

    def summary(self) -> Summary:
        return self._episode.summary()

    def scene(self) -> Scene:
        return self._episode.scene()

    def stage(self) -> Stage:
        return stage_of(self.scenario)

    def frame(self) -> Frame:
        return frame_of(self._episode)

    def render(self) -> Any:
        return self._renderer.render(self)

    def close(self) -> None:
        self._renderer.close()

    def interrupt(self) -> None:
        """From another thread, make the running step, or else the next, raise and end."""
        self._episode.interrupt()

    def start_log(self, stretches: bool = True) -> None:
        """From now on log why requests are lost and, with `stretches`, all that vehicles do.

        A reset or restore empties the log.
        """
        self._episode.start_log(stretches)

    def log(self) -> Log:
        return self._episode.log()

    def check_state(self) -> None:
        """Test the engine's invariants without advancing; raise AssertionError if one is broken."""
        if rule := self._episode.first_broken_rule():
            raise AssertionError(f"At {self._episode.now_s:g} s it does not hold that {rule}.")

    def snapshot(self) -> bytes:
        """Return the whole episode, future requests included, for `restore`."""
        return self._episode.save()

    def restore(
        self, saved: bytes, redraw_seed: int | None = None, *, log: Any = None
    ) -> Observation:
        """Continue from a snapshot of the same scenario, and return its observation.

        With `redraw_seed`, all that is still hidden is drawn anew, so that a look-ahead does
        not see the episode's real future. A server passes the `log` that it saved with it.
        """
        self._episode.restore(saved, None if redraw_seed is None else check_seed(redraw_seed), log)
        if self._extra:
            self._extra.begin()
        return self._observation()

    def begin_from(self, start: Start, replay_day: datetime.date | None) -> Observation:
        """Go on from a state that the engine has made, as `futures.sample` does."""
        self.begin(start, replay_day)
        return self._observation()

    def state_checksum(self, with_requests: bool = False) -> int:
        """Return a 64-bit hash of the state, by which two runs can be compared, across releases."""
        return self._episode.checksum(with_requests)

    def __getstate__(self) -> dict[str, Any]:
        # Views into shared memory would come apart in a copy, so the episode goes as a snapshot.
        rebuilt = ("_episode", "_current", "_views", "_extra", "_reader", "_lister", "futures")
        state = {name: value for name, value in vars(self).items() if name not in rebuilt}
        episode = self._episode
        saved = self.snapshot() if episode.has_begun else None
        return state | {"_saved": saved, "_log": (episode.logging, episode.saved_log())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        saved, (stretches, log) = state.pop("_saved"), state.pop("_log")
        vars(self).update(state)
        self.scenario = for_env(self.scenario)
        follow_days(self.scenario, [self.replay_day])
        self._attach_episode()
        if stretches is not None:
            self.start_log(stretches)
        if saved:
            self._episode.restore(saved, None, log)
            if self._extra:
                self._extra.begin()

    @cached_property
    def _reader(self) -> ObservationReader:
        return ObservationReader(self.scenario)

    @cached_property
    def _lister(self) -> Lister:
        return Lister(self.scenario)

    def _observation(self) -> Observation:
        if self.copy:
            return marked(self._episode.observation(), self.replay_day)
        # The dicts are the caller's own, since wrappers add to them.
        observation = self._views.copy()
        for group in self._groups:
            observation[group] = observation[group].copy()
        return marked(observation, self.replay_day)

    def _current_observation(self) -> Observation:
        self._episode.state  # noqa: B018 - raises before the first reset
        return self._current

    def _info(
        self,
        epoch: int,
        delta_s: float,
        service: float,
        reposition: float,
        added: int,
        served: int,
        rejected: int,
        mean_soc: float,
    ) -> dict[str, Any]:
        chargers = self._current["chargers"]
        info = {
            "epoch_type": epoch,
            "delta_time": delta_s,
            "reward_components": {"service": service, "reposition": reposition},
            "requests_added": added,
            "requests_served": served,
            "mean_soc": mean_soc,
            "charger_occupancy": chargers["occupancy"].copy(),
            "charger_queue": chargers["queue"].copy(),
            "rejected": rejected,
        }
        return info | self._extra.read() if self._extra else info
