"""The remote environment for asyncio. The blocking one runs these same coroutines."""

import datetime
from collections.abc import Collection, Sequence
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from openhail_client.reads import AsyncReads
from openhail_client.session import (
    DEFAULT_URL,
    RETRY_S,
    TIMEOUT_S,
    RemoteSession,
    reset_call,
    seed_for_wire,
)
from openhail_client.tcp import AsyncioStream, Stream
from openhail_core.errors import SnapshotError
from openhail_core.scenario.loading import ScenarioSource
from openhail_core.scenario.replaying import day_in_options, follow_days, marked
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.observation_layout import Observation
from openhail_core.schema.seeding import check_seed, episode_seed

Info = dict[str, Any]


class AsyncRemoteOpenhailEnv(AsyncReads):
    """`RemoteOpenhailEnv` with methods to await. Use it in `async with`, which closes it."""

    _stream: type[Stream] = AsyncioStream
    replay_day: datetime.date | None = None  # that the last reset named

    def __init__(
        self,
        url: str = DEFAULT_URL,
        scenario: ScenarioSource = "manhattan-100",
        token: str | None = None,
        *,
        dispatcher: str | None = None,
        fields: Sequence[str] | None = None,
        masks: bool = False,
        extra_info: Collection[str] = (),
        timeout_s: float = TIMEOUT_S,
        retry_s: float = RETRY_S,
    ) -> None:
        self.dispatcher = dispatcher
        self.np_random = np.random.default_rng()
        self._session = RemoteSession(
            *(self._stream, url, scenario, token, dispatcher, fields, masks, timeout_s, retry_s),
            extra_info=extra_info,
        )

    async def __aenter__(self) -> Self:
        await self._session.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def scenario(self) -> Scenario:
        """Where only the server has the city, this is known once the session is open."""
        return self._session.scenario

    @property
    def observation_space(self) -> spaces.Dict:
        return self._session.observation_space

    @property
    def action_space(self) -> spaces.Tuple:
        return self._session.action_space

    @property
    def session_id(self) -> str | None:
        """The secret with which another client could drive this session."""
        return (self._session.caller.session or {}).get("id")

    @property
    def watch_id(self) -> str | None:
        """The session's public name, in the server's logs and pages."""
        return self._session.watch_id

    async def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        day = day_in_options(options)
        if seed is not None:
            self.np_random = np.random.default_rng(check_seed(seed))
        result = await self._session.change(reset_call(episode_seed(seed, self.np_random), day))
        self.replay_day = day
        follow_days(self.scenario, [day])
        return marked(result["observation"], day), result["info"]

    async def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        session = self._session
        if not session.is_open:
            await session.open()
        result = await session.change(session.step_call(action))
        observation = marked(result["observation"], self.replay_day)
        return observation, result["reward"], result["terminated"], False, result["info"]

    async def restore(self, saved: bytes, redraw_seed: int | None = None) -> Observation:
        if not isinstance(saved, bytes | bytearray | memoryview):
            raise SnapshotError(
                f"A snapshot is bytes, not {type(saved).__name__}. Pass what snapshot() returned."
            )
        call: dict[str, Any] = {"op": "restore", "snapshot": saved}
        if redraw_seed is not None:
            call["redraw_seed"] = seed_for_wire(redraw_seed)
        return marked((await self._session.change(call))["observation"], self.replay_day)

    async def close(self) -> None:
        """End the session on the server. A later reset opens another."""
        await self._session.close()
