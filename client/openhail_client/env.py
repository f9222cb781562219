"""The remote environment as a plain, blocking Gymnasium environment."""

import datetime
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import gymnasium

import openhail_core
from openhail_client.async_env import AsyncRemoteOpenhailEnv, Info
from openhail_client.credentials import ConcealedSpec
from openhail_client.reads import BlockingReads
from openhail_client.session import DEFAULT_URL, RETRY_S, TIMEOUT_S
from openhail_client.tcp import BlockingStream, run_sync
from openhail_core.rendering.modes import METADATA, Renderer
from openhail_core.scenario.loading import ScenarioSource
from openhail_core.scenario.replaying import day_in_options
from openhail_core.schema.observation_layout import Observation
from openhail_core.schema.seeding import check_seed, episode_seed


class _BlockingEnv(AsyncRemoteOpenhailEnv):
    _stream = BlockingStream


class RemoteOpenhailEnv(ConcealedSpec, BlockingReads, gymnasium.Env[Observation, Any]):
    """`OpenhailEnv` on a server: the same observations, rewards, infos and errors, bit for bit.

    Args:
        url: The server's address.
        scenario: What `load_scenario` takes. Files are read here, not by the server.
        token: The server's token; by default the variable OPENHAIL_TOKEN.
        dispatcher: As for `OpenhailEnv`.
        render_mode: As for `OpenhailEnv`. The server sends the scene, and it is drawn here.
        fields: Observe only these fields or groups, such as ["time", "request", "V.loc"].
        masks: Have both masks come with each step, so that asking for them costs no round trip.
        extra_info: As for `OpenhailEnv`.
        timeout_s: How long to wait for a reply before reconnecting and asking again.
        retry_s: How long to keep reconnecting before raising `ServerUnreachableError`.
    """

    metadata = METADATA
    _async_env: _BlockingEnv

    def __init__(
        self,
        url: str = DEFAULT_URL,
        scenario: ScenarioSource = "manhattan-100",
        token: str | None = None,
        *,
        dispatcher: str | None = None,
        render_mode: str | None = None,
        fields: Sequence[str] | None = None,
        masks: bool = False,
        extra_info: Collection[str] = (),
        timeout_s: float = TIMEOUT_S,
        retry_s: float = RETRY_S,
    ) -> None:
        self.render_mode, self._renderer = render_mode, Renderer(render_mode)
        async_env = self._async_env = _BlockingEnv(
            url,
            scenario,
            token,
            dispatcher=dispatcher,
            fields=fields,
            masks=masks,
            extra_info=extra_info,
            timeout_s=timeout_s,
            retry_s=retry_s,
        )
        run_sync(async_env.__aenter__())
        self.scenario, self.dispatcher = async_env.scenario, dispatcher
        self.observation_space, self.action_space = (
            async_env.observation_space,
            async_env.action_space,
        )

    @property
    def session_id(self) -> str | None:
        return self._async_env.session_id

    @property
    def watch_id(self) -> str | None:
        return self._async_env.watch_id

    @property
    def replay_day(self) -> datetime.date | None:
        """The day that the last reset named."""
        return self._async_env.replay_day

    @cached_property
    def futures(self) -> "openhail_core.Futures":
        """As a local env's. They are played here, from a snapshot, so they need the engine."""
        return openhail_core.Futures(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "futures"}

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        options = {"replay_day": day_in_options(options)}
        super().reset(seed=None if seed is None else check_seed(seed))
        seed = episode_seed(seed, self.np_random)
        result = run_sync(self._async_env.reset(seed=seed, options=options))
        self._renderer.follow(self)
        return result

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        result = run_sync(self._async_env.step(action))
        if self.render_mode == "human":
            self._renderer.follow(self, result[4]["delta_time"])
        return result

    def restore(self, saved: bytes, redraw_seed: int | None = None) -> Observation:
        return run_sync(self._async_env.restore(saved, redraw_seed))

    def close(self) -> None:
        self._renderer.close()
        run_sync(self._async_env.close())
