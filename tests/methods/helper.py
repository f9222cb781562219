"""States that a sensible controller would seldom reach, and a method with many branches."""

import numpy as np

from openhail_core import OpenhailEnv, Scored
from tests.model.generate import ErraticPolicy, mixed_scenario
from tests.model.slow.world import World


def lenient_scenario(seed, **options):
    return mixed_scenario(seed, market=seed % 3 > 0, strict=False, **options)


def erratic_states(scenario, seed):
    """Yield an env and its observation at each epoch of an erratic episode."""
    env, policy = OpenhailEnv(scenario), ErraticPolicy(World(scenario), seed)
    observation, terminated = env.reset(seed=0)[0], False
    while not terminated:
        yield env, observation
        observation, _, terminated, _, _ = env.step(policy(observation))


def no_orders(scenario):
    slots, vehicles, _ = scenario.sizes
    return np.full(slots, vehicles), np.zeros(vehicles, int)


def stepped(env, controller, seed=0):
    observation, terminated = env.reset(seed=seed)[0], False
    while not terminated:
        observation, _, terminated, _, _ = env.step(controller(observation))
    return env.summary()


def wobble(candidate):
    """Depends on several fields, but not on their last digits."""
    return (candidate.vehicle * 7 + candidate.activity * 3 + int(candidate.now_s / 64 + 0.3)) % 5


def ride(candidate, heard):
    return 3.0 + wobble(candidate) * 1.37 - candidate.row * 0.11 - heard[0] % 7


def move(candidate, heard):
    crowd = candidate.bound_there - candidate.usable_posts
    return (candidate.code * 5 + wobble(candidate) + heard[1]) % 11 - crowd


def taken(candidate, score, heard):
    heard[candidate.kind] += 1


def restless(scenario, rides=True, moves=True):
    """A controller whose scores change with all that it has heard."""
    return Scored(scenario, ride if rides else None, move if moves else None, taken, np.zeros(3))
