"""Many remote environments in one session, stepped in one message."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from openhail_client.link import Message
from openhail_client.session import RETRY_S, TIMEOUT_S, RemoteSession, seed_for_wire
from openhail_client.streams import BlockingStream, finish
from openhail_core.env import batching
from openhail_core.env.packing import Observation
from openhail_core.env.seeding import episode_seed
from openhail_core.env.summary import Summary
from openhail_core.errors import ResetNeededError
from openhail_core.scenario.loading import ScenarioSource


class RemoteOpenhailVectorEnv(VectorEnv):
    """`OpenhailVectorEnv` on a server. It takes the options of `RemoteOpenhailEnv`.

    With same-step autoreset, a step in which episodes end takes a second message to reset them.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        scenario: ScenarioSource = "manhattan-100",
        token: str | None = None,
        *,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        dispatcher: str | None = None,
        fields: Sequence[str] | None = None,
        masks: bool = False,
        timeout_s: float = TIMEOUT_S,
        retry_s: float = RETRY_S,
    ) -> None:
        self.num_envs = count = batching.check_count("num_envs", num_envs)
        self.autoreset_mode = batching.parse_autoreset_mode(autoreset_mode)
        self.metadata = {"render_modes": [], "autoreset_mode": self.autoreset_mode}
        session = self._session = RemoteSession(
            BlockingStream,
            url,
            scenario,
            token,
            dispatcher,
            fields,
            masks,
            timeout_s,
            retry_s,
            count,
        )
        finish(session.open())
        self.scenario = session.scenario
        self.single_observation_space = session.observation_space
        self.single_action_space = session.action_space
        self.observation_space = batch_space(session.observation_space, count)
        self.action_space = batch_space(session.action_space, count)
        self._randoms = [np.random.default_rng() for _ in range(count)]
        # Drawn ahead, so that a step that was interrupted can be repeated unchanged.
        self._next_seeds = [episode_seed(None, random) for random in self._randoms]
        self._ended = np.zeros(count, bool)
        self._half_done: list[Message] | None = None  # a step whose same-step resets are owed

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        seeds = batching.member_seeds(seed, self.num_envs)
        chosen = np.flatnonzero(batching.members_to_reset(options, self.num_envs)).tolist()
        self._require_started(besides=chosen)
        for member in chosen:
            if (given := seeds[member]) is not None:
                self._randoms[member], self._next_seeds[member] = (
                    np.random.default_rng(given),
                    given,
                )
        results = self._change({member: self._reset_call(member) for member in chosen})
        self._half_done = None
        infos = [results[m]["info"] if m in results else None for m in range(self.num_envs)]
        return self._session.observations(), batching.stack_infos(infos)

    def step(
        self, actions: Any
    ) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        results = self._half_done or self._step_members(actions)
        rewards = np.array([result.get("reward", 0.0) for result in results])
        terminated = np.array([result.get("terminated", False) for result in results])
        infos = [result["info"] for result in results]
        finals: list[Any] = [None] * self.num_envs
        if self.autoreset_mode == AutoresetMode.SAME_STEP and terminated.any():
            self._half_done, ended = results, np.flatnonzero(terminated).tolist()
            for member in ended:
                finals[member] = self._session.observation(member), infos[member]
            for member, result in self._change({m: self._reset_call(m) for m in ended}).items():
                infos[member] = result["info"]
            self._half_done = None
        info = batching.stack_infos(infos) | batching.final_infos(finals)
        return self._session.observations(), rewards, terminated, np.zeros_like(terminated), info

    def _step_members(self, actions: Any) -> list[Message]:
        self._require_started()
        if self.autoreset_mode == AutoresetMode.DISABLED and self._ended.any():
            raise ResetNeededError(
                f"Env {self._ended.argmax()} has ended, and autoreset is disabled. "
                "Call reset() first."
            )
        parsed = batching.split_actions(actions, self.num_envs, *self.scenario.sizes)
        calls = {
            member: self._reset_call(member) if ended else self._session.step_call(action)
            for member, (action, ended) in enumerate(zip(parsed, self._ended, strict=True))
        }
        return list(self._change(calls).values())

    def _reset_call(self, member: int) -> Message:
        return {"op": "reset", "seed": seed_for_wire(self._next_seeds[member])}

    def _change(self, calls: dict[int, Message]) -> dict[int, Message]:
        batch = [call | {"member": member} for member, call in calls.items()]
        results = dict(zip(calls, finish(self._session.change_members(batch)), strict=True))
        for member, result in results.items():
            self._ended[member] = result.get("terminated", False)
            if calls[member]["op"] == "reset":
                self._next_seeds[member] = episode_seed(None, self._randoms[member])
        return results

    def _require_started(self, besides: Iterable[int] = ()) -> None:
        if waiting := set(range(self.num_envs)) - self._session.started - set(besides):
            raise ResetNeededError(
                f"Env {min(waiting)} has not been reset yet. Call reset() first."
            )

    def assignment_mask(self) -> np.ndarray:
        return np.stack([finish(self._session.mask("assignment", m)) for m in range(self.num_envs)])

    def reposition_mask(self, serve: Iterable[Any] | None = None) -> np.ndarray:
        rows = [None] * self.num_envs if serve is None else serve
        members = zip(range(self.num_envs), rows, strict=True)
        return np.stack([finish(self._session.mask("reposition", m, row)) for m, row in members])

    def summary(self) -> tuple[Summary, ...]:
        replies = (finish(self._session.read("summary", m)) for m in range(self.num_envs))
        return tuple(map(Summary.from_dict, replies))

    def close_extras(self, **_: Any) -> None:
        finish(self._session.close())
