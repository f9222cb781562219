"""A controller made of a user's scoring functions, which the engine calls itself."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from openhail_core.candidates.kernels import scoring
from openhail_core.candidates.kernels.scoring import FUNCTIONS, Scoring
from openhail_core.candidates.listing import seen_through, workspace_for
from openhail_core.candidates.observed import RebuiltState
from openhail_core.controllers.user_functions import Parcel, check_data, compile_loop, name_of
from openhail_core.engine.autopilot import LOW_SOC, READY_SOC, REBALANCE_WAIT_SHARE, Autopilot
from openhail_core.engine.state.derived import (
    ASK_AS_DISPATCHER,
    ASK_AT_CLOCK,
    ASK_NEVER,
    INSERTION_RULE,
    NEAREST_RULE,
)
from openhail_core.engine.support.pointers import address_of
from openhail_core.engine.support.rows import Row
from openhail_core.errors import ScenarioError, ScoringError
from openhail_core.scenario.loading import ScenarioSource, load_scenario
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes
from openhail_core.schema.actions import Action
from openhail_core.schema.candidates import MOVE_CANDIDATE, RIDE_CANDIDATE, TAKEN

Function = Callable[..., Any]
_RECORDS = {"ride": RIDE_CANDIDATE, "move": MOVE_CANDIDATE, "taken": TAKEN}
_NO_TIME = -1.0
_ADDRESSES: dict[Any, int] = {}


@dataclass(frozen=True)
class _Hooked(Autopilot):
    """An autopilot with all that its addresses point to."""

    parcel: Any = field(default=None, repr=False)  # of the Scoring
    controller: Any = field(default=None, repr=False)
    forgets: bool = True  # whether being written to a state means that an episode begins

    def write_to(self, row: Row) -> None:
        super().write_to(row)
        if self.forgets:
            _forget(self.parcel[0])

    def explain(self, error: Exception) -> Exception:
        memory: Scoring = self.parcel[0]
        calls = memory.calls[0]
        if calls["calling"] < 0:
            return error
        role, calls["calling"] = FUNCTIONS[calls["calling"]], -1
        name, position = name_of(role, getattr(self.controller, role)), int(calls["unscored"])
        if position < 0:
            return ScoringError(f"{name} raised {type(error).__name__}: {error}")
        calls["unscored"] = -1
        candidate = (memory.rides if role == "ride" else memory.moves)[position]
        fields = ", ".join(f"{key}={candidate[key]:g}" for key in candidate.dtype.names)
        return ScoringError(
            f"{name} returned {memory.scores[position]}, but a score should be a number; minus "
            f"infinity rules a candidate out. The candidate had {fields}."
        )


def _forget(memory: Scoring) -> None:
    memory.doing[:], memory.calls["left"], memory.calls["reviewed_s"] = scoring.UNSEEN, 0, -np.inf


def _remembered(memory: Scoring) -> tuple[np.ndarray, ...]:
    calls = memory.calls
    return memory.doing, memory.left, memory.left_keys, calls["left"], calls["reviewed_s"]


class Scored:
    """Matches rides for the greatest total score, and gives each vehicle its best move.

    It remembers a little from one epoch to the next, so give each env one of its own.

    Args:
        ride, move: Functions of (candidate, data) that return a score. Numba compiles them. The
            part that is None is done by `nearest`, or under pooling by `insertion`.
        taken: A function of (candidate, score, data), which hears of each choice and each loss.
        data: An array, or a tuple of arrays and numbers. The functions may write to the arrays.
        review_s: Of the clock's ticks, only the first in each such period asks every free vehicle.
        fare_factors: A Python function of (observation, data), for the reset and each tick.
    """

    def __init__(
        self,
        scenario: ScenarioSource,
        ride: Function | None = None,
        move: Function | None = None,
        taken: Function | None = None,
        data: Any = None,
        review_s: float = 0.0,
        fare_factors: Function | None = None,
    ) -> None:
        if not isinstance(review_s, Real) or not 0 <= float(review_s) < np.inf:
            raise ScenarioError(f"review_s is {review_s!r}, but it should be 0 or more seconds.")
        self.scenario: Scenario = load_scenario(scenario)
        self.review_s: float = review_s
        self.fare_factors: Function | None = fare_factors
        self.ride: Function | None = ride
        self.move: Function | None = move
        self.taken: Function | None = taken
        self._last_s: float = -np.inf
        self.data = data

    @property
    def data(self) -> Any:
        """The functions see what is written to its arrays. It can be replaced between episodes."""
        return self._data[0][0]

    @data.setter
    def data(self, data: Any) -> None:
        check_data(data)
        self._loops = {
            role: compile_loop(role, function, _RECORDS[role], data)
            for role in FUNCTIONS
            if (function := getattr(self, role)) is not None
        }
        self._data = Parcel((data,), is_users=True)
        vars(self).pop("autopilot", None)
        vars(self).pop("_observing", None)

    @cached_property
    def autopilot(self) -> _Hooked:
        """With it the engine acts for this controller, from the second epoch on."""
        return self._new_autopilot(ASK_AT_CLOCK if self.fare_factors else ASK_NEVER)

    def autopilot_for(self, scenario: Scenario) -> Autopilot | None:
        """None for a subclass that acts otherwise, and so has to be called."""
        self.check_scenario(scenario)
        return self.autopilot if type(self).__call__ is Scored.__call__ else None

    def as_dispatcher(self, scenario: Scenario) -> Autopilot:
        self.check_scenario(scenario)
        return self._new_autopilot(ASK_AS_DISPATCHER)

    def check_scenario(self, scenario: Scenario) -> None:
        if scenario.layout is not self.scenario.layout and _keys(scenario) != _keys(self.scenario):
            raise ScenarioError(
                "This Scored controller was made for another scenario. Make one for this, which "
                "compiles nothing again."
            )

    def reset(self, seed: int = 0) -> None:
        """Forget the episode, but not the data."""
        _forget(self.autopilot.parcel[0])
        self._last_s = -np.inf

    def __call__(self, observation: Mapping[str, Any]) -> Action | dict[str, Any]:
        state, autopilot = self._rebuilt, self._observing
        if isinstance(observation, Mapping) and np.ndim(now_s := observation.get("time", ())) == 0:
            # A new episode, or a restored one.
            if now_s < self._last_s or np.all(observation.get("epoch_type") == codes.AT_RESET):
                self.reset()
            self._last_s = float(now_s)
        try:
            serve, reposition = state.decide(observation, autopilot)
        except Exception as error:
            if (told := autopilot.explain(error)) is error:
                raise
            raise told from error
        if self.fare_factors and observation["epoch_type"] in (codes.AT_RESET, codes.AT_CLOCK):
            factors = self.fare_factors(observation, self.data)
            return {"serve": serve, "reposition": reposition, "fare_factors": factors}
        return serve, reposition, np.array(_NO_TIME)

    def __getstate__(self) -> dict[str, Any]:
        made = ("autopilot", "_observing", "_rebuilt", "_loops", "_data")
        state = {name: value for name, value in vars(self).items() if name not in made}
        left = _remembered(self.autopilot.parcel[0])
        return state | {"data": self.data, "_remembered": copy.deepcopy(left)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        data, left = state.pop("data"), state.pop("_remembered")
        vars(self).update(state)
        self.data = data
        for own, saved in zip(_remembered(self.autopilot.parcel[0]), left, strict=True):
            own[:] = saved

    @cached_property
    def _rebuilt(self) -> RebuiltState:
        return RebuiltState(self.scenario)

    @cached_property
    def _observing(self) -> _Hooked:
        """The same autopilot, with the same memory, for a state that is rebuilt at each call."""
        memory = self.autopilot.parcel[0]
        parcel = Parcel(memory._replace(space=seen_through(memory.space, self._rebuilt)))
        return replace(self.autopilot, parcel=parcel, hook_data=parcel.address, forgets=False)

    def _new_autopilot(self, asks: int) -> _Hooked:
        scenario = self.scenario
        memory = scoring.new_scoring(workspace_for(scenario), *scenario.sizes[:2])
        for role, (address, _) in self._loops.items():
            memory.calls[role] = address
        memory.calls["data"], memory.calls["review_s"] = self._data.address, self.review_s
        memory.calls["calling"] = memory.calls["unscored"] = -1
        _forget(memory)
        parcel, rebalances = Parcel(memory), scenario.pools and asks != ASK_AS_DISPATCHER
        parcel.append((self._loops, self._data))
        return _Hooked(
            INSERTION_RULE if scenario.pools else NEAREST_RULE,
            asks,
            low_soc=-1.0 if self.move else LOW_SOC,
            parks=not scenario.decisions.kerbside,
            ready_soc=READY_SOC if scenario.pools else -1.0,
            rebalance_wait_share=REBALANCE_WAIT_SHARE if rebalances else np.inf,
            ride_hook=_address_of(scoring.choose_rides, scenario) if self.ride else 0,
            move_hook=_address_of(scoring.choose_moves, scenario) if self.move or self.taken else 0,
            hook_data=parcel.address,
            orders_moves=not self.move,
            parcel=parcel,
            controller=self,
        )


def _address_of(hook: Function, scenario: Scenario) -> int:
    if (key := (hook, scenario.engine_kind)) not in _ADDRESSES:
        world, state, matching = RebuiltState(scenario).examples()
        arguments = (world, state, matching) if hook is scoring.choose_rides else (world, state)
        _ADDRESSES[key] = address_of(hook, *arguments)
    return _ADDRESSES[key]


def compile_hooks(scenario: Scenario) -> None:
    """Compile or load all that `Scored` needs for a scenario, but for the user's functions."""
    _address_of(scoring.choose_rides, scenario)
    _address_of(scoring.choose_moves, scenario)


def _keys(scenario: Scenario) -> dict[str, Any]:
    """All that candidates depend on. The requests that are drawn make no difference to them."""
    drawn = {"requests_per_day", "replay_day", "weekday", "volume_noise", "surges", "random_surges"}
    return scenario.model_dump(exclude={"description": True, "demand": drawn})
