"""A copy made in the middle of an episode continues as the original does, under any options."""

import copy

import pytest

from openhail_core import OpenhailEnv
from tests.model.compare import assert_identical
from tests.model.generate import ErraticPolicy, mixed_scenario, seeds
from tests.model.slow.world import World


@pytest.mark.parametrize("seed", seeds(30))
def test_snapshots_and_deep_copies_continue_identically(seed):
    scenario = mixed_scenario(seed, strict=False)
    dispatcher = [None, None, "nearest", "random"][seed % 4]
    env, policy = (
        OpenhailEnv(scenario, dispatcher),
        ErraticPolicy(World(scenario), seed, not dispatcher),
    )
    observations, saved, actions, steps = [env.reset(seed=0)[0]], [], [], []
    while not (steps and steps[-1][2]):
        saved.append((env.snapshot(), copy.deepcopy(env)))
        actions.append(policy(observations[-1]))
        steps.append(env.step(actions[-1]))
        observations.append(steps[-1][0])
    summary = env.summary()

    for first in {0, len(steps) // 3, len(steps) * 2 // 3, len(steps) - 1}:
        (snapshot, twin), fresh = saved[first], OpenhailEnv(scenario, dispatcher)
        for restored in (env, fresh):
            assert_identical(restored.restore(snapshot), observations[first])
        for other in (env, fresh, twin):
            for action, step in zip(actions[first:], steps[first:], strict=True):
                assert_identical(other.step(action), step, f"from step {first}")
            assert other.summary() == summary


@pytest.mark.parametrize("seed", seeds(10))
def test_a_reset_leaves_nothing_of_the_last_episode(seed):
    scenario = mixed_scenario(seed, strict=False)
    used, fresh = OpenhailEnv(scenario), OpenhailEnv(scenario)
    policy = ErraticPolicy(World(scenario), seed)
    observation, terminated = used.reset(seed=0)[0], False
    while not terminated and observation["time"] < scenario.horizon.end_s - 400:
        observation, _, terminated, _, _ = used.step(policy(observation))

    step = used.reset(seed=0)

    assert_identical(step, fresh.reset(seed=0))
    while step[0]["epoch_type"] != 6:
        action = policy(step[0])
        assert_identical(step := used.step(action), fresh.step(action))
    assert used.summary() == fresh.summary()
