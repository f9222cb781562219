"""Plays whole episodes on the vector env, and returns every vehicle's credited decisions."""

import math
from collections.abc import Mapping

import numpy as np

from openhail_core.controllers.planning.base import new_policy
from openhail_core.controllers.planning.ppo import OUTLOOK, NetworkController
from openhail_core.env.vector import OpenhailVectorEnv
from openhail_core.learning.credit import credit_rides
from openhail_core.learning.settings import FIRST_TRAINING_SEED, Settings
from openhail_core.sampling.requests import draw_requests
from openhail_core.scenario.loading import with_overrides
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.observation_layout import ObservationFormat

_MOST_ENVS = 16


def kerbside_options(scenario: Scenario) -> tuple[bool, ...]:
    """What a policy is trained for. Where the rules allow the kerb, nobody would do without it."""
    return (True,) if scenario.decisions.kerbside else (False, True)


class Rollouts:
    """The envs of one scenario, whose episodes take its `kerbside_options` in turn."""

    def __init__(self, scenario: Scenario, settings: Settings) -> None:
        decisions = scenario.decisions
        if decisions.on_request and not decisions.keep_requests:
            # A vehicle gets its next order with its ride, so these epochs would only cost time.
            scenario = with_overrides(scenario, {"decisions": {"on_drop_off": False}})
        members = min(math.ceil(settings.vehicles_per_batch / scenario.fleet.vehicles), _MOST_ENVS)
        self.envs = OpenhailVectorEnv(members, scenario)
        self._settings = settings
        # The kernels read each member's observation in place, which saves slicing the batch.
        unpack = ObservationFormat(scenario).unpack
        self._observations = [unpack(env.packed_observation) for env in self.envs.envs]

    def play(
        self, weights: Mapping[str, np.ndarray], random: np.random.Generator
    ) -> list[np.ndarray]:
        """Return each episode's DECISION rows, with rewards in mean net fares."""
        envs, (slots, vehicles, _) = self.envs, self.envs.scenario.sizes
        seeds = random.integers(FIRST_TRAINING_SEED, 2**63, envs.num_envs).tolist()
        envs.reset(seed=seeds)
        first, options = int(random.integers(2)), kerbside_options(envs.scenario)
        actors = [
            self._actor(weights, seed, options[(first + member) % len(options)], random)
            for member, seed in enumerate(seeds)
        ]
        serve = np.empty((envs.num_envs, slots), np.int64)
        reposition = np.empty((envs.num_envs, vehicles), np.int64)
        asked_s, playing = np.empty(envs.num_envs), list(range(envs.num_envs))
        deciders = [
            actor.watch(self._observations[member], serve[member], reposition[member])
            for member, actor in enumerate(actors)
        ]
        while playing:
            for member in playing:
                asked_s[member] = deciders[member](float(self._observations[member]["time"]))
            terminated = envs.step((serve, reposition, asked_s))[2]
            for member in [member for member in playing if terminated[member]]:
                # It idles through a new episode until the others are done.
                playing.remove(member)
                serve[member], reposition[member], asked_s[member] = vehicles, 0, -1.0
        return [self._credited(actor) for actor in actors]

    def _actor(
        self,
        weights: Mapping[str, np.ndarray],
        seed: int,
        kerbside: bool,
        random: np.random.Generator,
    ) -> NetworkController:
        scenario = self.envs.scenario
        actor = NetworkController(scenario, weights, kerbside)
        # Only to size the records: a vehicle decides at each review and with each ride.
        rides = len(draw_requests(scenario, seed))
        reviews = int((scenario.horizon.end_s - scenario.horizon.start_s) // OUTLOOK.review_s) + 2
        uniforms = random.random(reviews * scenario.fleet.vehicles + rides)
        actor.policy = new_policy(actor.policy.network, uniforms, rides)
        return actor

    def _credited(self, actor: NetworkController) -> np.ndarray:
        scalars = actor.state.scalars[0]
        decisions, rides = (
            actor.policy.decisions[: scalars["decisions"]],
            actor.policy.rides[: scalars["rides"]],
        )
        credit_rides(
            rides, decisions, self._settings.backup_s, np.zeros((len(actor.state.plans), 2))
        )
        decisions["reward"] /= scalars["fare"]
        return decisions
