"""What all of the vector envs share, local and remote. It needs only NumPy."""

import datetime
from collections.abc import Collection, Iterable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from openhail_core.errors import MalformedActionError, ResetNeededError, ScenarioError
from openhail_core.rendering.modes import METADATA
from openhail_core.scenario.lost_unseen import warn_of_lost_unseen
from openhail_core.scenario.replaying import follow_days, for_env
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import batching
from openhail_core.schema.candidates import MOVE_CANDIDATE, RIDE_CANDIDATE, Candidates, join_members
from openhail_core.schema.seeding import episode_seed
from openhail_core.schema.summary import Summary


class SeedStream:
    """The seeds of one member's episodes: those that a single env would take."""

    def __init__(self, seed: int | None = None) -> None:
        self.random, self.seed = seeding.np_random(seed)
        # Drawn ahead, so that a call that was interrupted can be repeated unchanged.
        self.next = episode_seed(seed, self.random)

    def move_on(self) -> None:
        self.next = episode_seed(None, self.random)


class BaseVectorEnv(VectorEnv):
    """Keeps the members' seeds, and which of their episodes have begun and ended."""

    envs: list[Any]
    scenario: Scenario

    def __init__(
        self,
        num_envs: int,
        autoreset_mode: AutoresetMode | str,
        max_episode_steps: int | None,
        render_mode: str | None,
    ) -> None:
        self.num_envs = count = batching.check_count("num_envs", num_envs)
        self.autoreset_mode = batching.parse_autoreset_mode(autoreset_mode)
        self.metadata = METADATA | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = render_mode
        if max_episode_steps is not None:
            max_episode_steps = batching.check_count("max_episode_steps", max_episode_steps)
        self.max_episode_steps = max_episode_steps
        self._seeds = [SeedStream() for _ in range(count)]
        self._begun, self._ended = np.zeros(count, bool), np.zeros(count, bool)
        self._steps = np.zeros(count, np.int64)
        self._days: dict[int, datetime.date] = {}  # that members' last resets named
        self._moved_on: set[int] = set()
        self._has_warned = False

    def _set_spaces(self, observations: gymnasium.Space, actions: gymnasium.Space) -> None:
        self.single_observation_space, self.single_action_space = observations, actions
        self.observation_space = batch_space(observations, self.num_envs)
        self.action_space = batch_space(actions, self.num_envs)

    @property
    def np_random_seed(self) -> tuple[int, ...]:  # type: ignore[override]
        """The seed that each member was last given, or else took at random."""
        return tuple(stream.seed for stream in self._seeds)

    @property  # type: ignore[misc]
    def np_random(self) -> tuple[np.random.Generator, ...]:  # type: ignore[override]
        return tuple(stream.random for stream in self._seeds)

    @property
    def has_begun(self) -> bool:
        return bool(self._begun.all())

    def _plan_reset(self, seed: Any, options: dict[str, Any] | None) -> dict[int, int]:
        """Return the episode's seed for each member that `reset` is to begin anew."""
        seeds = batching.member_seeds(seed, self.num_envs)
        chosen = batching.members_to_reset(options, self.num_envs)
        _require_all(self._begun | chosen, "has not been reset yet")
        for member in np.flatnonzero(chosen).tolist():
            if seeds[member] is not None:
                self._seeds[member] = SeedStream(seeds[member])
        return self._next_seeds(chosen)

    def _plan_step(self) -> dict[int, int]:
        """Return the episode's seed for each member that is reset in place of this step."""
        _require_all(self._begun, "has not been reset yet")
        if self.autoreset_mode == AutoresetMode.DISABLED:
            _require_all(~self._ended, "has ended, and autoreset is disabled")
        return self._next_seeds(self._ended)

    def _next_seeds(self, chosen: np.ndarray) -> dict[int, int]:
        return {member: self._seeds[member].next for member in chosen.nonzero()[0].tolist()}

    def _note_resets(self, members: Collection[int], day: datetime.date | None = None) -> None:
        if members and (day or self._days):
            self._days = {m: own for m, own in self._days.items() if m not in members}
            self._days |= dict.fromkeys(members, day) if day else {}
            follow_days(self.scenario, map(self._days.get, range(self.num_envs)))
        for member in members:
            self._seeds[member].move_on()
            self._moved_on.add(member)
            self._begun[member], self._ended[member], self._steps[member] = True, False, 0

    def _note_step(self, terminated: np.ndarray, reset: Collection[int]) -> np.ndarray:
        """Count a step in which some members were reset instead. Returns which are truncated."""
        self._steps += 1
        self._note_resets(reset)
        if self.max_episode_steps is None:
            self._ended = terminated.copy()
            return np.zeros(self.num_envs, bool)
        truncated = self._steps >= self.max_episode_steps
        self._ended = terminated | truncated
        return truncated

    def _newly_due_seeds(self, being_reset: Collection[int] = ()) -> dict[int, int]:
        """Return the seeds of the autoresets to come, of members reset since the last call."""
        members, self._moved_on = self._moved_on, set()
        if self.autoreset_mode == AutoresetMode.DISABLED:
            return {}
        return {member: self._seeds[member].next for member in members.difference(being_reset)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # A copy's resets must not change the geography of the original.
        self.scenario = for_env(self.scenario)
        follow_days(self.scenario, map(self._days.get, range(self.num_envs)))

    def _warn_of_lost_unseen(self, terminated: np.ndarray) -> None:
        """For local members, once."""
        for member in () if self._has_warned else terminated.nonzero()[0].tolist():
            if lost := int(self.envs[member].episode.state.tally[0]["lost_unseen"]):
                self._has_warned = True
                warn_of_lost_unseen(self.scenario, lost, f" in env {member}")
                return

    def _same_step_seeds(self) -> dict[int, int]:
        is_due = self.autoreset_mode == AutoresetMode.SAME_STEP
        return self._next_seeds(self._ended) if is_due else {}

    def member_attr(self, member: int, name: str) -> Any:
        """Return an attribute or a method of one member, as a single env would have it."""
        stream = self._seeds[member]
        own = {"np_random": stream.random, "np_random_seed": stream.seed}
        return own[name] if name in own else getattr(self.envs[member], name)

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call a method of every member, or read an attribute, as Gymnasium's vector envs do."""
        found = [self.member_attr(member, name) for member in range(self.num_envs)]
        return tuple(each(*args, **kwargs) if callable(each) else each for each in found)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set an attribute of every member: to one value, or to those of a list or tuple."""
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        if len(values) != self.num_envs:
            raise ScenarioError(
                f"values has {len(values)} entries, but there are {self.num_envs} envs."
            )
        for env, value in zip(self.envs, values, strict=True):
            setattr(env, name, value)

    def summary(self) -> tuple[Summary, ...]:
        return self.call("summary")

    def render(self) -> tuple[Any, ...]:
        return self.call("render")


class FleetVectorEnv(BaseVectorEnv):
    """Of members that take the whole action."""

    def assignment_mask(self) -> np.ndarray:
        return np.stack(self.call("assignment_mask"))

    def reposition_mask(self, serve: Iterable[Any] | None = None) -> np.ndarray:
        rows = [None] * self.num_envs if serve is None else serve
        return np.stack(
            [env.reposition_mask(row) for env, row in zip(self.envs, rows, strict=True)]
        )

    def insertion_costs(self) -> np.ndarray:
        return np.stack(self.call("insertion_costs"))

    def ride_candidates(self, reassign: bool = False) -> Candidates:
        """Return those of all members in one array, whose field `env` names the member."""
        return join_members(self.call("ride_candidates", reassign), RIDE_CANDIDATE)

    def move_candidates(self, serve: Any = None, vehicles: Any = None) -> Candidates:
        """Likewise. `serve` and `vehicles` have an entry for each member."""
        for name, given in (("serve", serve), ("vehicles", vehicles)):
            if given is not None and (not hasattr(given, "__len__") or len(given) != self.num_envs):
                raise MalformedActionError(
                    f"{name} should have an entry for each of the {self.num_envs} envs."
                )
        members = [
            env.move_candidates(*(None if each is None else each[at] for each in (serve, vehicles)))
            for at, env in enumerate(self.envs)
        ]
        return join_members(members, MOVE_CANDIDATE)


def _require_all(ready: np.ndarray, why_not: str) -> None:
    if np.count_nonzero(ready) < len(ready):  # several times quicker than `all`
        raise ResetNeededError(f"Env {int(ready.argmin())} {why_not}. Call reset() first.")
