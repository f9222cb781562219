"""`Sb3VecEnv`, side by side with Stable-Baselines3's own `DummyVecEnv`."""

import functools

import gymnasium
import numpy as np
import pytest

from openhail_core import ScenarioError, load_scenario
from tests.setups.helper import REPLAYING, SMALL, allowed, assert_same, choice_envs

vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
pytestmark = pytest.mark.filterwarnings("ignore:demand.replay_day")
SHARED_KEYS = ("question", "about", "masked", "TimeLimit.truncated", "terminal_observation")


def both(scenario=SMALL, **options):
    from openhail_core.setups.sb3 import Sb3VecEnv

    def make():
        return gymnasium.make("OpenhailChoice-v0", scenario=load_scenario(scenario), **options)

    pair = (
        Sb3VecEnv(choice_envs(scenario, autoreset_mode="SameStep", **options)),
        vec_env.DummyVecEnv([make] * 3),
    )
    for envs in pair:
        envs.seed(4)
    return pair


def shared(infos):
    """A single env's info also has the keys of the fleet's."""
    return [{key: info[key] for key in SHARED_KEYS if key in info} for info in infos]


def test_steps_and_the_infos_of_resets_are_the_same():
    ours, theirs = both(max_episode_steps=62)
    assert_same(ours.reset(), theirs.reset())
    random, cut_short = np.random.default_rng(0), set()
    for _ in range(200):
        assert shared(ours.reset_infos) == shared(theirs.reset_infos) != [{}] * 3
        assert_same(ours.env_method("action_masks"), theirs.env_method("action_masks"))
        actions = allowed(random, np.array(ours.env_method("action_masks")))
        found, expected = ours.step(actions), theirs.step(actions)
        assert_same(found[:3], expected[:3])
        assert_same(shared(found[3]), shared(expected[3]))
        cut_short |= {found[3][member]["TimeLimit.truncated"] for member in found[2].nonzero()[0]}
    assert cut_short == {False, True}


def test_each_env_replays_the_day_that_its_options_name():
    ours, theirs = both(REPLAYING)
    for days in (
        ("2019-03-05", "2019-03-06", None),
        (None, "2019-03-05", "2019-03-06"),
        [None] * 3,
    ):
        for envs in (ours, theirs):
            envs.set_options([{"replay_day": day} if day else {} for day in days])
        assert_same(ours.reset(), theirs.reset())
        assert shared(ours.reset_infos) == shared(theirs.reset_infos)
    ours.set_options([{}, {"replay": "2019-03-06"}, {}])
    with pytest.raises(ScenarioError, match="replay_day"):
        ours.reset()


def test_methods_and_attributes_reach_only_the_envs_that_are_named():
    for envs in both():
        envs.reset()
        called = []
        for member in range(3):
            envs.set_attr("note", functools.partial(called.append, member), indices=member)
        envs.env_method("note", indices=[2, 0])
        assert called == [2, 0]
        (method,) = envs.get_attr("summary", indices=1)
        assert method() == envs.env_method("summary")[1]
        assert envs.get_attr("action_space") == [envs.action_space] * 3
        assert envs.get_attr("np_random_seed") == [4, 5, 6]
        assert envs.has_attr("action_masks") and not envs.has_attr("missing")


def test_the_pictures_are_the_same():
    ours, theirs = both(render_mode="rgb_array")
    ours.reset(), theirs.reset()
    assert_same(ours.render(), theirs.render())
