"""The Gymnasium environment."""

from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from openhail_core.controllers.registry import dispatcher_autopilot
from openhail_core.engine import snapshot
from openhail_core.engine.episode import Episode
from openhail_core.env import codes, masks, records, spaces
from openhail_core.env.actions import parse_action
from openhail_core.env.packing import Observation
from openhail_core.env.reading import ObservationReader
from openhail_core.env.seeding import check_seed, episode_seed
from openhail_core.env.summary import Summary
from openhail_core.rendering.frame import Frame, frame_of
from openhail_core.rendering.modes import METADATA, Renderer
from openhail_core.rendering.stage import Stage, stage_of
from openhail_core.scenario.loading import ScenarioSource, load_scenario


class OpenhailEnv(gymnasium.Env[Observation, Any]):
    """An electric ride-hailing fleet, stepped from one decision to the next.

    With `dispatcher`, the engine assigns requests by that controller's rule, and the agent is
    asked only at clock epochs and at times that it asks for.
    """

    metadata = METADATA

    def __init__(
        self,
        scenario: ScenarioSource = "manhattan-100",
        dispatcher: str | None = None,
        render_mode: str | None = None,
    ) -> None:
        self._renderer = Renderer(render_mode)
        self.scenario = load_scenario(scenario)
        self.dispatcher = dispatcher
        self.render_mode = render_mode
        self.observation_space = spaces.observation_space(self.scenario)
        self.action_space = spaces.action_space(self.scenario)
        self._sizes = self.scenario.sizes
        self._attach_episode()

    def _attach_episode(self) -> None:
        self._episode = Episode(self.scenario, dispatcher_autopilot(self.dispatcher))
        self._current = self._episode.format.unpack(self._episode.block)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=None if seed is None else check_seed(seed))
        mean_soc = self._episode.reset(episode_seed(seed, self.np_random))
        self._renderer.follow(self)
        return self._episode.observation(), self._info(
            codes.AT_RESET, 0.0, 0.0, 0.0, 0, 0, 0, mean_soc
        )

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        reward, terminated, info = self.advance(action)
        return self._episode.observation(), reward, terminated, False, info

    def advance(self, action: Any) -> tuple[float, bool, dict[str, Any]]:
        """Take a step without copying its observation, which `packed_observation` holds."""
        episode = self._episode
        before_s = episode.now_s
        _, epoch, now_s, service, reposition, added, served, rejected, mean_soc = episode.step(
            *parse_action(action, *self._sizes)
        )
        info = self._info(
            epoch, now_s - before_s, service, reposition, added, served, rejected, mean_soc
        )
        if self.render_mode == "human":
            self._renderer.follow(self, now_s - before_s)
        return service + reposition, epoch == codes.AT_HORIZON, info

    def check_action(self, action: Any) -> None:
        """Raise what `step` would raise for this action, without taking it."""
        self._episode.step(*parse_action(action, *self._sizes), only_check=True)

    @property
    def packed_observation(self) -> np.ndarray:
        """The engine's own observation as one record. Read it only, and before the next call."""
        return self._episode.block

    def assignment_mask(self) -> np.ndarray:
        """Return (M, N + 1) flags: which vehicle may serve which row. The last column is "none"."""
        return masks.read_assignment_mask(self._reader, self._current_observation())

    def reposition_mask(self, serve: Any = None) -> np.ndarray:
        """Return (N, 1 + D) flags: stay, or go to each location; after `serve`, if given."""
        return masks.read_reposition_mask(self._reader, self._current_observation(), serve)

    def summary(self) -> Summary:
        return records.summary_of(self._episode)

    def scene(self) -> records.Scene:
        return records.scene_of(self._episode)

    def stage(self) -> Stage:
        return stage_of(self.scenario)

    def frame(self) -> Frame:
        return frame_of(self._episode)

    def render(self) -> Any:
        return self._renderer.render(self)

    def close(self) -> None:
        self._renderer.close()

    def start_log(self) -> None:
        """From now on keep every vehicle's stretches for `log`. A reset or restore empties it."""
        self._episode.start_log()

    def log(self) -> records.Log:
        return records.log_of(self._episode)

    def check_state(self) -> None:
        """Test the engine's invariants without advancing; raise AssertionError if one is broken."""
        if rule := self._episode.first_broken_rule():
            raise AssertionError(f"At {self._episode.now_s:g} s it does not hold that {rule}.")

    def snapshot(self) -> bytes:
        """Return the whole episode, future requests included, for `restore`."""
        return self._episode.save()

    def restore(self, saved: bytes, redraw_seed: int | None = None) -> Observation:
        """Continue from a snapshot of the same scenario, and return its observation.

        With `redraw_seed`, the requests still to come are drawn anew, so that a look-ahead does
        not see the episode's real future.
        """
        self._episode.restore(saved, None if redraw_seed is None else check_seed(redraw_seed))
        return self._episode.observation()

    def state_checksum(self) -> int:
        """Return a 64-bit hash of the state, by which two runs can be compared."""
        return snapshot.checksum(snapshot.stored_part(self._episode.state))

    def __getstate__(self) -> dict[str, Any]:
        # Views into shared memory would come apart in a copy, so the episode goes as a snapshot.
        rebuilt = ("_episode", "_current", "_reader")
        state = {name: value for name, value in vars(self).items() if name not in rebuilt}
        return state | {"_saved": self.snapshot() if self._episode.has_begun else None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        saved = state.pop("_saved")
        vars(self).update(state)
        self._attach_episode()
        if saved:
            self._episode.restore(saved, None)

    @cached_property
    def _reader(self) -> ObservationReader:
        return ObservationReader(self.scenario)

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
        return {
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
