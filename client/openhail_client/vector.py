"""Many remote environments in one session, stepped in one message."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from openhail_client.credentials import ConcealedSpec
from openhail_client.reads import RemoteMember
from openhail_client.retrying_calls import Message
from openhail_client.session import DEFAULT_URL, RETRY_S, TIMEOUT_S, RemoteSession, reset_call
from openhail_client.tcp import BlockingStream, run_sync
from openhail_core.env.vector_base import BaseVectorEnv, FleetVectorEnv
from openhail_core.scenario.loading import ScenarioSource
from openhail_core.scenario.replaying import day_in_options
from openhail_core.schema import batching
from openhail_core.schema.observation_layout import Observation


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
        # A step whose same-step resets are owed: its results, and which members it truncated.
        self._half_done: tuple[list[Message], np.ndarray] | None = None

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        day = day_in_options(options, "reset_mask")
        seeds = self._plan_reset(seed, options)
        results = self._change({member: reset_call(own, day) for member, own in seeds.items()})
        self._note_resets(seeds, day)
        self._half_done = None
        infos = [results[m]["info"] if m in results else None for m in range(self.num_envs)]
        return self._session.observations(), batching.stack_infos(infos)

    def step(
        self, actions: Any
    ) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        results, truncated = self._half_done or self._step_members(actions)
        rewards = np.array([result.get("reward", 0.0) for result in results])
        infos = [result["info"] for result in results]
        finals: list[Any] = [None] * self.num_envs
        if seeds := self._same_step_seeds():
            self._half_done = results, truncated
            for member in seeds:
                finals[member] = self._session.observation(member), infos[member]
            for member, result in self._change(
                {m: reset_call(s) for m, s in seeds.items()}
            ).items():
                infos[member] = result["info"]
            self._note_resets(seeds)
            self._half_done = None
        info = batching.stack_infos(infos) | batching.final_infos(finals)
        return self._session.observations(), rewards, _terminated(results), truncated, info

    def _step_members(self, actions: Any) -> tuple[list[Message], np.ndarray]:
        seeds, session = self._plan_step(), self._session
        calls = {
            member: reset_call(seeds[member]) if member in seeds else session.step_call(action)
            for member, action in enumerate(
                batching.split_batch(actions, self.num_envs, self.scenario)
            )
        }
        results = list(self._change(calls).values())
        return results, self._note_step(_terminated(results), seeds)

    def _change(self, calls: dict[int, Message]) -> dict[int, Message]:
        batch = [call | {"member": member} for member, call in calls.items()]
        return dict(zip(calls, run_sync(self._session.change_members(batch)), strict=True))


def _terminated(results: list[Message]) -> np.ndarray:
    return np.array([result.get("terminated", False) for result in results])
