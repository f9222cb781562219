"""The remote environment as a plain, blocking Gymnasium environment."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from openhail_client.async_env import AsyncRemoteOpenhailEnv, Info
from openhail_client.session import RETRY_S, TIMEOUT_S
from openhail_client.streams import BlockingStream, finish
from openhail_core.env.packing import Observation
from openhail_core.env.seeding import check_seed, episode_seed
from openhail_core.env.summary import Summary
from openhail_core.rendering.frame import Frame
from openhail_core.rendering.modes import METADATA, Renderer
from openhail_core.rendering.stage import Stage
from openhail_core.scenario.loading import ScenarioSource


class _NeverSuspending(AsyncRemoteOpenhailEnv):
    _stream = BlockingStream


class RemoteOpenhailEnv(gymnasium.Env[Observation, Any]):
    """`OpenhailEnv` on a server: the same observations, rewards, infos and errors, bit for bit.

    Args:
        url: The server's address.
        scenario: What `load_scenario` takes. Files are read here, not by the server.
        token: The server's token; by default the variable OPENHAIL_TOKEN.
        dispatcher: As for `OpenhailEnv`.
        render_mode: As for `OpenhailEnv`. The server sends the scene, and it is drawn here.
        fields: Observe only these fields or groups, such as ["time", "request", "V.loc"].
        masks: Have both masks come with each step, so that asking for them costs no round trip.
        timeout_s: How long to wait for a reply before reconnecting and asking again.
        retry_s: How long to keep reconnecting before raising `ServerUnreachableError`.
    """

    metadata = METADATA

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        scenario: ScenarioSource = "manhattan-100",
        token: str | None = None,
        *,
        dispatcher: str | None = None,
        render_mode: str | None = None,
        fields: Sequence[str] | None = None,
        masks: bool = False,
        timeout_s: float = TIMEOUT_S,
        retry_s: float = RETRY_S,
    ) -> None:
        self.render_mode, self._renderer = render_mode, Renderer(render_mode)
        twin = self._twin = _NeverSuspending(
            url,
            scenario,
            token,
            dispatcher=dispatcher,
            fields=fields,
            masks=masks,
            timeout_s=timeout_s,
            retry_s=retry_s,
        )
        finish(twin.__aenter__())
        self.scenario, self.dispatcher = twin.scenario, dispatcher
        self.observation_space, self.action_space = twin.observation_space, twin.action_space

    @property
    def session_id(self) -> str | None:
        return self._twin.session_id

    @property
    def watch_id(self) -> str | None:
        return self._twin.watch_id

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        super().reset(seed=None if seed is None else check_seed(seed))
        result = finish(self._twin.reset(seed=episode_seed(seed, self.np_random)))
        self._renderer.follow(self)
        return result

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        result = finish(self._twin.step(action))
        if self.render_mode == "human":
            self._renderer.follow(self, result[4]["delta_time"])
        return result

    def assignment_mask(self) -> np.ndarray:
        return finish(self._twin.assignment_mask())

    def reposition_mask(self, serve: Any = None) -> np.ndarray:
        return finish(self._twin.reposition_mask(serve))

    def summary(self) -> Summary:
        return finish(self._twin.summary())

    def stage(self) -> Stage:
        return finish(self._twin.stage())

    def frame(self) -> Frame:
        return finish(self._twin.frame())

    def render(self) -> Any:
        return self._renderer.render(self)

    def check_state(self) -> None:
        finish(self._twin.check_state())

    def state_checksum(self) -> int:
        return finish(self._twin.state_checksum())

    def snapshot(self) -> bytes:
        return finish(self._twin.snapshot())

    def restore(self, saved: bytes, redraw_seed: int | None = None) -> Observation:
        return finish(self._twin.restore(saved, redraw_seed))

    def close(self) -> None:
        self._renderer.close()
        finish(self._twin.close())
