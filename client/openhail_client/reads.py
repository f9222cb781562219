"""What can be asked of one environment of a remote session without changing its episode."""

from typing import Any

import numpy as np

from openhail_client.session import RemoteSession
from openhail_client.tcp import run_sync
from openhail_core.rendering.basemap import Stage
from openhail_core.rendering.frame import Frame
from openhail_core.rendering.modes import Renderer
from openhail_core.schema.candidates import (
    MOVE_CANDIDATE,
    RIDE_CANDIDATE,
    Candidates,
    wanted_vehicles,
)
from openhail_core.schema.records import Log, Scene
from openhail_core.schema.summary import Summary
from openhail_core.wire.arrays import pack_array, unpack_array
from openhail_core.wire.candidates import unpack_candidates
from openhail_core.wire.logs import unpack_log, unpack_scene


class AsyncReads:
    _session: RemoteSession
    _member = 0

    async def _read(self, op: str, **more: Any) -> dict[str, Any]:
        return await self._session.read(op, self._member, **more)

    async def assignment_mask(self) -> np.ndarray:
        return await self._session.mask("assignment", self._member)

    async def reposition_mask(self, serve: Any = None) -> np.ndarray:
        return await self._session.mask("reposition", self._member, serve)

    async def insertion_costs(self) -> np.ndarray:
        return unpack_array((await self._read("insertion_costs"))["costs_s"])

    async def ride_candidates(self, reassign: bool = False) -> Candidates:
        reply = await self._read("ride_candidates", **({"reassign": True} if reassign else {}))
        return unpack_candidates(reply, RIDE_CANDIDATE)

    async def move_candidates(self, serve: Any = None, vehicles: Any = None) -> Candidates:
        await self._session.open()
        wanted = wanted_vehicles(serve, vehicles, *self._session.scenario.sizes[:2])[:-1]
        reply = await self._read("move_candidates", vehicles=pack_array(np.flatnonzero(wanted)))
        return unpack_candidates(reply, MOVE_CANDIDATE)

    async def check_action(self, action: Any) -> None:
        await self._session.open()
        await self._read("check_action", action=self._session.step_call(action)["action"])

    async def summary(self) -> Summary:
        return Summary.from_dict(await self._read("summary"))

    async def scene(self) -> Scene:
        return unpack_scene(await self._read("scene"))

    async def start_log(self, stretches: bool = True) -> None:
        await self._session.start_log(self._member, bool(stretches))

    async def log(self) -> Log:
        return unpack_log(await self._read("log"), self._session.scenario)

    async def stage(self) -> Stage:
        return Stage.model_validate((await self._read("stage"))["stage"])

    async def frame(self) -> Frame:
        return Frame.from_wire(await self._read("frame"))

    async def check_state(self) -> None:
        await self._read("check")

    async def state_checksum(self) -> int:
        return int((await self._read("check"))["checksum"], 16)

    async def snapshot(self) -> bytes:
        return (await self._read("snapshot"))["snapshot"]


class BlockingReads:
    """The same with nothing to await. `OpenhailEnv` describes each."""

    _async_env: AsyncReads
    _renderer: Renderer

    def assignment_mask(self) -> np.ndarray:
        return run_sync(self._async_env.assignment_mask())

    def reposition_mask(self, serve: Any = None) -> np.ndarray:
        return run_sync(self._async_env.reposition_mask(serve))

    def insertion_costs(self) -> np.ndarray:
        return run_sync(self._async_env.insertion_costs())

    def ride_candidates(self, reassign: bool = False) -> Candidates:
        return run_sync(self._async_env.ride_candidates(reassign))

    def move_candidates(self, serve: Any = None, vehicles: Any = None) -> Candidates:
        return run_sync(self._async_env.move_candidates(serve, vehicles))

    def check_action(self, action: Any) -> None:
        run_sync(self._async_env.check_action(action))

    def summary(self) -> Summary:
        return run_sync(self._async_env.summary())

    def scene(self) -> Scene:
        return run_sync(self._async_env.scene())

    def start_log(self, stretches: bool = True) -> None:
        run_sync(self._async_env.start_log(stretches))

    def log(self) -> Log:
        return run_sync(self._async_env.log())

    def stage(self) -> Stage:
        return run_sync(self._async_env.stage())

    def frame(self) -> Frame:
        return run_sync(self._async_env.frame())

    def render(self) -> Any:
        return self._renderer.render(self)

    def check_state(self) -> None:
        run_sync(self._async_env.check_state())

    def state_checksum(self) -> int:
        return run_sync(self._async_env.state_checksum())

    def snapshot(self) -> bytes:
        return run_sync(self._async_env.snapshot())


class RemoteMember(BlockingReads):
    """One of a remote vector env's members, as `call`, `get_attr` and `set_attr` reach it."""

    def __init__(
        self, session: RemoteSession, member: int, dispatcher: str | None, render_mode: str | None
    ) -> None:
        self._async_env, self._renderer = AsyncReads(), Renderer(render_mode)
        self._async_env._session, self._async_env._member = session, member
        self.scenario, self.dispatcher, self.render_mode = session.scenario, dispatcher, render_mode
        self.observation_space = session.observation_space
        self.action_space = session.action_space

    def close(self) -> None:
        self._renderer.close()
