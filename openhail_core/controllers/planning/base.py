"""What `planner` and `ppo` share in Python: their arrays, and the calls into their kernels."""

import copy
import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from openhail_core.compiling import direct
from openhail_core.controllers.planning.forecast import forecast_of, shortage_table
from openhail_core.controllers.planning.kernels import deciding
from openhail_core.controllers.planning.kernels import state as records
from openhail_core.controllers.planning.kernels.state import (
    Demand,
    ObservationArrays,
    PlannerState,
    PolicyNetwork,
)
from openhail_core.controllers.rules import check_flag
from openhail_core.engine.autopilot import Autopilot
from openhail_core.engine.episode import Episode
from openhail_core.engine.observation_reader import ObservationReader
from openhail_core.engine.support.matching import new_matching
from openhail_core.engine.support.rows import copy_rows
from openhail_core.engine.world import World
from openhail_core.errors import OpenhailError, ScenarioError
from openhail_core.scenario.clock import QUARTER_S
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.actions import Action
from openhail_core.schema.codes import NONE


@dataclasses.dataclass(frozen=True)
class Outlook:
    """How far ahead a controller looks when it counts supply against demand."""

    review_s: float  # between two reviews of the whole fleet
    recount_s: float  # between two counts of the vehicles at the posts
    window_s: float  # the requests of this long compete for the vehicles now in place...
    patience_s: float  # ...or of this much longer, where they are rare
    drain_s: float  # how long an excess of pickups over drop-offs has to be provided for
    ride_s: float  # a vehicle that is on a ride for this much longer counts as half


def new_policy(
    network: np.ndarray, uniforms: np.ndarray | None = None, rides: int = 0
) -> PolicyNetwork:
    """With `uniforms`, the policy draws that many choices and records them, and `rides` rides."""
    uniforms = np.empty(0) if uniforms is None else uniforms
    return PolicyNetwork(
        network=network,
        layers=np.zeros(1, records.LAYERS),
        decisions=np.empty(len(uniforms) + 1, records.DECISION),
        rides=np.empty(rides, records.RIDE),
        uniforms=uniforms,
    )


class PlanningController:
    """Remembers its orders between epochs, so give each env a controller of its own."""

    autopilot = Autopilot()

    def __init__(
        self,
        scenario: Scenario,
        settings: Mapping[str, Any],
        policy: PolicyNetwork,
        kerbside: bool | None,
    ) -> None:
        if scenario.pools:
            raise ScenarioError(
                "fleet.seats is given, but planner and ppo do not pool rides. Use the controller "
                "insertion, or remove seats from fleet and fleet.types."
            )
        self._scenario, self._reader = scenario, ObservationReader(scenario)
        self._geography = scenario.geography.replaying(())
        if kerbside is None:
            kerbside = scenario.decisions.kerbside
        prices = scenario.prices
        self._settings = {
            **settings,
            "kerbside": check_flag("kerbside", kerbside),
            "max_stops": scenario.max_stops,
            "per_lost_request": prices.per_lost_request,
            "per_wait_s": prices.per_wait_min / 60,
        }
        (slots, vehicles, locations), demand = scenario.sizes, scenario.demand
        self._fields = [  # the rest of ObservationArrays
            ("V", "target_charger", np.int32, vehicles),
            ("chargers", "capacity", np.int32, locations),
            ("V", "stop_count", np.int32, vehicles * scenario.has_stops),
            ("request", "wanted_time", np.float64, slots * bool(demand.booking_terms)),
            ("request", "fare_factor", np.float64, slots * demand.has_willingness),
        ]
        self._most_posts = _posts_within_limit(scenario)
        self.policy = policy
        self.reset()

    def reset(self, seed: int = 0) -> None:
        """Forget the episode. Nothing is drawn, so the seed makes no difference."""
        reader, forecast = self._reader, forecast_of(self._scenario, self._geography)
        scalars = np.zeros(1, records.SCALARS)
        for name, value in self._settings.items():
            scalars[name] = value
        scalars["west_km"], scalars["south_km"] = forecast.corner_km
        scalars["columns"], scalars["rows"] = forecast.shape
        scalars["cells_per_km"], scalars["learns_demand"] = 1 / forecast.cell_km, forecast.is_blank
        scalars["fare"], scalars["trip_km"] = forecast.fare, forecast.trip_km
        scalars["due_s"] = scalars["newest_s"] = -math.inf
        scalars["forecast_s"], scalars["watched_s"] = -QUARTER_S, QUARTER_S
        cells = np.zeros(len(forecast.fares), records.CELL)
        spots = np.zeros(len(forecast.first), records.SPOT)
        plans = np.zeros(reader.vehicles, records.PLAN)
        cells["fare"], spots["first"], plans["decision"] = forecast.fares, forecast.first, NONE
        spots["most_posts"][: reader.locations] = self._most_posts
        scalars["totals"], scalars["tails"] = forecast.flows[:, 0].sum(axis=1), shortage_table()
        self.state = PlannerState(
            scalars, cells, spots, forecast.reach, reader.scratch.locations, plans
        )
        self._demand = Demand(
            flows=forecast.flows.copy() if forecast.is_blank else forecast.flows,
            requests=np.zeros(reader.slots, reader.scratch.requests.dtype),
            flags=reader.scratch.flags,
            listed=reader.scratch.listed,
            # One slot more, for the vehicle that training credits as a ride's backup.
            matching=new_matching(reader.slots + 1, reader.vehicles),
        )
        self._last_s = -math.inf

    def __call__(self, observation: Mapping[str, Any]) -> Action:
        now_s, observed = self._read(observation)
        geography = self._scenario.geography.for_episode(observation)
        # Time goes back in a new episode, or a restored one.
        if now_s < self._last_s or geography.replay_days != self._geography.replay_days:
            self._geography = geography
            self.reset()
        self._last_s = now_s
        serve, reposition = self._new_orders()
        asked_s = deciding.decide(*self._arguments(observed), serve, reposition, now_s)
        return serve, reposition, np.array(asked_s)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Share the tables that never change, and copy records as bytes, not field by field."""
        state, demand, reader = self.state, self._demand, self._reader
        shared = [reader.world, state.reach]
        shared += [] if state.scalars[0]["learns_demand"] else [demand.flows]
        memo |= {id(part): part for part in shared}
        for part in (*state, *demand, *demand.matching, *self.policy, *reader.scratch):
            if isinstance(part, np.ndarray) and part.dtype.names and id(part) not in memo:
                memo[id(part)] = copy_rows(part.reshape(-1)).reshape(part.shape)
        memo[id(reader.observed_state)] = None  # which these controllers do not use
        twin = memo[id(self)] = copy.copy(self)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def watch(
        self, observation: Mapping[str, Any], serve: np.ndarray, reposition: np.ndarray
    ) -> Callable[[float], float]:
        """Bind to an engine's own observation, for one episode, to decide without any copy.

        The result takes the time, fills the two int64 arrays, and returns the time to ask for.
        """
        _, observed = self._read(observation)
        arguments = *self._arguments(observed), serve, reposition
        return functools.partial(
            direct(deciding.decide, *arguments, 0.0, kind=self._reader.kind), *arguments
        )

    def drive(self, episode: Episode, progress: Callable[[float], object] | None) -> None:
        """Play the rest of an episode, just as stepping would."""
        if self._geography.replay_days != self._scenario.demand.replay_days:
            self._geography = self._geography.replaying(())
            self.reset()
        serve, reposition = self._new_orders()
        decide = self.watch(episode.format.unpack(episode.block), serve, reposition)
        while episode.running:
            until_s = episode.now_s + QUARTER_S
            while episode.running and episode.now_s < until_s:
                episode.step(serve, reposition, decide(episode.now_s))
            if progress:
                progress(episode.now_s)
        self._last_s = episode.now_s

    def _read(self, observation: Mapping[str, Any]) -> tuple[float, ObservationArrays]:
        now_s, vehicles, rows = self._reader.read(observation)
        fields = [_field(observation, *field) for field in self._fields]
        if not 0 <= now_s < math.inf:
            raise OpenhailError(f"The observation's time is {now_s}, but it should be 0 or more.")
        return now_s, ObservationArrays(vehicles, rows, *fields)

    def _arguments(
        self, observed: ObservationArrays
    ) -> tuple[World, PlannerState, Demand, PolicyNetwork, ObservationArrays]:
        return self._reader.world, self.state, self._demand, self.policy, observed

    def _new_orders(self) -> tuple[np.ndarray, np.ndarray]:
        return np.empty(self._reader.slots, np.int64), np.empty(self._reader.vehicles, np.int64)


def _posts_within_limit(scenario: Scenario) -> np.ndarray:
    """Return how many vehicles of the fleet's mean power can charge at once at each location."""
    layout, limit_kw = scenario.layout, scenario.infrastructure.site_limit_kw
    if limit_kw is None:
        return layout.posts
    rating_kw = np.minimum(layout.power_kw, min(layout.charge_kw.mean(), limit_kw))
    return np.minimum(layout.posts, limit_kw // rating_kw)


def _field(
    observation: Mapping[str, Any], group: str, name: str, dtype: type, length: int
) -> np.ndarray:
    """A length of 0 stands for a field that the scenario lacks."""
    if not length:
        return np.empty(0, dtype)
    values: np.ndarray = np.ascontiguousarray(observation.get(group, {}).get(name, ()), dtype)
    if values.shape != (length,):
        raise OpenhailError(
            f"The observation's {group}.{name} has shape {values.shape}, but the scenario gives "
            f"it {(length,)}. Pass one whole observation of this scenario."
        )
    return values
