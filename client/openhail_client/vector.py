"""Many remote environments in one session, stepped in one message."""

import datetime
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from openhail_client.credentials import ConcealedSpec
from openhail_client.reads import RemoteMember
from openhail_client.session import DEFAULT_URL, RETRY_S, TIMEOUT_S, RemoteSession, Stepped
from openhail_client.tcp import BlockingStream, run_sync
from openhail_core.env.vector_base import BaseVectorEnv, FleetVectorEnv
from openhail_core.scenario.loading import ScenarioSource
from openhail_core.scenario.replaying import day_in_options
from openhail_core.schema import batching
from openhail_core.schema.observation_layout import Observation
from openhail_core.schema.summary import Summary
from openhail_core.wire.arrays import unpack_array


class RemoteBatch(ConcealedSpec, BaseVectorEnv):
    """A vector env whose members are those of one remote session."""

    def _open(self, session: RemoteSession, dispatcher: str | None) -> None:
        self._session = session
        run_sync(session.open())
        self.scenario = session.scenario
        self.envs = [
            RemoteMember(session, member, dispatcher, self.render_mode)
            for member in range(self.num_envs)
        ]

    @property
    def watch_id(self) -> str | None:
        """The session's public name, in the server's logs and pages."""
        return self._session.watch_id

    def summary(self) -> tuple[Summary, ...]:
        return tuple(map(Summary.from_dict, run_sync(self._session.read_all("summary"))))

    def close_extras(self, **_: Any) -> None:
        self.call("close")
        self._begun[:] = False
        run_sync(self._session.close())


class RemoteOpenhailVectorEnv(RemoteBatch, FleetVectorEnv):
    """`OpenhailVectorEnv` on a server. It takes the options of `RemoteOpenhailEnv`.

    With same-step autoreset, a step in which episodes end takes a second message to reset them.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        scenario: ScenarioSource = "manhattan-100",
        token: str | None = None,
        *,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        dispatcher: str | None = None,
        fields: Sequence[str] | None = None,
        masks: bool = False,
        extra_info: Collection[str] = (),
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        timeout_s: float = TIMEOUT_S,
        retry_s: float = RETRY_S,
    ) -> None:
        super().__init__(num_envs, autoreset_mode, max_episode_steps, render_mode)
        session = RemoteSession(
            BlockingStream,
            url,
            scenario,
            token,
            dispatcher,
            fields,
            masks,
            timeout_s,
            retry_s,
            self.num_envs,
            extra_info,
        )
        self._open(session, dispatcher)
        self._set_spaces(session.observation_space, session.action_space)
        # A step whose same-step resets are owed, and which members it truncated.
        self._half_done: tuple[Stepped, np.ndarray] | None = None

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        day = day_in_options(options, "reset_mask")
        info = self._reset_members(self._plan_reset(seed, options), day)
        return self._session.observations(), info

    def step(
        self, actions: Any
    ) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        stepped, truncated = self._half_done or self._step_members(actions)
        info = batching.only_of(stepped.infos, self._begun)
        if seeds := self._same_step_seeds():
            self._half_done = stepped, truncated
            ended, finals = self._ended.copy(), np.full(self.num_envs, None, object)
            for member in seeds:
                finals[member] = self._session.observation(member)
            info = batching.with_restarts(info, self._reset_members(seeds), finals, ended)
        return self._session.observations(), stepped.rewards, stepped.terminated, truncated, info

    def _step_members(self, actions: Any) -> tuple[Stepped, np.ndarray]:
        seeds = self._plan_step()
        parsed = batching.parse_batch(actions, self.num_envs, self.scenario)
        stepped = run_sync(self._session.step_all(parsed, seeds))
        return stepped, self._note_step(stepped.terminated, seeds)

    def _reset_members(
        self, seeds: Mapping[int, int], day: datetime.date | None = None
    ) -> dict[str, Any]:
        stepped = run_sync(self._session.step_all(None, seeds, day))
        self._note_resets(seeds, day)
        self._half_done, chosen = None, np.zeros(self.num_envs, bool)
        chosen[list(seeds)] = True
        return batching.only_of(stepped.infos, chosen)

    def assignment_mask(self) -> np.ndarray:
        return run_sync(self._session.masks_of_all("assignment"))

    def reposition_mask(self, serve: Iterable[Any] | None = None) -> np.ndarray:
        return run_sync(self._session.masks_of_all("reposition", serve))

    def insertion_costs(self) -> np.ndarray:
        results = run_sync(self._session.read_all("insertion_costs"))
        return np.stack([unpack_array(result["costs_s"]) for result in results])
