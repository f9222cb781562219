"""The compiled questions, against those worked out from the observation; and their batch."""

import copy
import pickle

import gymnasium
import numba
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from openhail_core import OpenhailEnv, load_scenario, make_controller, simulate
from openhail_core.env.choices.batch import ChoiceBatch
from openhail_core.env.choices.format import NO_ANSWER, choice_settings, half_width_km
from openhail_core.env.extra_info import EXTRA_INFO
from openhail_core.env.wrappers import OneChoice
from openhail_core.errors import (
    InfeasibleActionError,
    LostUnseenWarning,
    MalformedActionError,
    ResetNeededError,
    ScenarioError,
)
from openhail_core.setups.choice import OpenhailChoiceEnv
from tests.model.by_hand import town
from tests.model.generate import mixed_scenario, random_scenario, seeds
from tests.setups.helper import (
    EVERYTHING,
    HOUR,
    SMALL,
    allowed,
    assert_same,
    choice_envs,
    kinds_of_engine,
)


def assert_three_ways_agree(scenario, seed, dispatcher=None, **options):
    """Returns the kinds of question that were asked."""
    # Any wrapper of the user's makes OneChoice work from the observation.
    observed = OneChoice(gymnasium.Wrapper(OpenhailEnv(scenario, dispatcher)), **options)
    single = OpenhailChoiceEnv(scenario, dispatcher=dispatcher, **options)
    batch = choice_envs(scenario, 1, dispatcher=dispatcher, **options)
    random, kinds, done = np.random.default_rng(seed), set(), False
    expected, own, batched = (env.reset(seed=seed) for env in (observed, single, batch))
    while True:
        np.testing.assert_allclose(own[0], expected[0], atol=1e-6)
        assert_same(own[1:], expected[1:])
        assert_same(batched[0][0], own[0])
        assert [part[0] for part in batched[1:-1]] == list(own[1:-1])
        assert all(batched[-1][key][0] == own[-1][key] for key in ("question", "about", "masked"))
        mask = observed.action_masks()
        assert mask.tolist() == single.action_masks().tolist() == batch.action_masks()[0].tolist()
        kinds.add(own[-1]["question"])
        if done:
            assert batch.summary()[0] == single.summary() == observed.unwrapped.summary()
            assert dispatcher or single.summary().rejected == 0
            return kinds
        is_careless = random.random() < 0.1 and not single.scenario.decisions.strict
        action = allowed(random, mask | is_careless)
        expected, own, batched = observed.step(action), single.step(action), batch.step([action])
        done = own[2]


def test_all_ways_ask_the_same_in_random_scenarios():
    generate = mixed_scenario if numba.config.DISABLE_JIT else random_scenario
    kinds = set()
    for seed in seeds(30):
        asks = EVERYTHING if seed % 3 else EVERYTHING[seed % 2]
        kinds |= assert_three_ways_agree(generate(seed), seed, k=1 + seed % 3, asks=asks)
    assert kinds >= {"request", "after_ride", "none"}


@pytest.mark.parametrize("kind", kinds_of_engine())
def test_all_ways_ask_the_same_in_manhattan(kind):
    scenario = load_scenario(kinds_of_engine()[kind])
    assert assert_three_ways_agree(scenario, 1, asks=EVERYTHING) == {*EVERYTHING, "none"}
    dispatcher = "insertion" if scenario.pools else "nearest"
    assert assert_three_ways_agree(scenario, 1, dispatcher) == {"idle", "none"}


def test_staying_at_the_kerb_is_an_answer_and_gives_nearests_kerbside_rule():
    scenario = load_scenario({"extends": HOUR, "decisions": {"kerbside": True}})
    env, done = OpenhailChoiceEnv(scenario, asks="after_ride"), False
    env.reset(seed=1)
    while not done:
        assert env.action_masks()[0]
        done = env.step(0)[2]
    staying = simulate(scenario, make_controller("nearest", scenario, kerbside=True), seed=1)
    assert env.summary().reward == pytest.approx(staying.reward)
    assert env.summary().distance_km["moving"] == 0


def test_gymnasiums_checker_passes():
    env = gymnasium.make("openhail_core:OpenhailChoice-v0", scenario=SMALL)
    check_env(env.unwrapped, skip_render_check=True)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_batch_on_threads_equals_gymnasiums_own_vector_env(mode):
    options = {"scenario": load_scenario(SMALL), "max_episode_steps": 62}
    native = choice_envs(num_envs=5, num_threads=2, autoreset_mode=mode, **options)
    synced = gymnasium.make_vec(
        "OpenhailChoice-v0", 5, "sync", vector_kwargs={"autoreset_mode": mode}, **options
    )
    assert_same(native.reset(seed=3)[0], synced.reset(seed=3)[0])
    assert native.np_random_seed == synced.np_random_seed == (3, 4, 5, 6, 7)
    random, ends = np.random.default_rng(0), np.zeros(2, int)
    for _ in range(200):
        actions = allowed(random, native.action_masks())
        found, expected = native.step(actions), synced.step(actions)
        assert_same(found[:4], expected[:4])
        assert_same(found[4].get("final_obs"), expected[4].get("final_obs"))
        ends += found[2].sum(), found[3].sum()
    assert ends.all()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_as_the_original_from_the_middle_of_an_epoch(clone):
    wrapped = OneChoice(gymnasium.Wrapper(OpenhailEnv(SMALL)), asks=EVERYTHING)
    for env in (choice_envs(asks=EVERYTHING), OpenhailChoiceEnv(SMALL, asks=EVERYTHING), wrapped):
        random = np.random.default_rng(0)
        env.reset(seed=1)
        for _ in range(12):
            twin = clone(env)
            for _ in range(3):
                actions = allowed(random, env.action_masks())
                assert_same(twin.step(actions), env.step(actions))


def test_a_refused_batch_changes_no_member():
    scenario = town(requests=[(10, 0, 2)], decisions={"strict": True})
    envs = choice_envs(scenario, 2)
    with pytest.raises(ResetNeededError):
        envs.step([0, 0])
    envs.reset(seed=1)
    with pytest.raises(InfeasibleActionError, match=r"actions\[1\] is 8.*from \[0, 1\]"):
        envs.step([1, 8])
    for actions in ([1, 9], [1, -1], [1], np.array([1, -2]), [1, 0.5]):
        with pytest.raises(MalformedActionError, match="actions"):
            envs.step(actions)
    assert envs.step([1, 0])[4]["question"].tolist() == ["after_ride", "none"]
    with pytest.raises(ScenarioError, match="Ask for 'idle' alone"):
        choice_envs(dispatcher="nearest", asks="request")


def test_a_member_with_no_episode_takes_no_answer():
    envs = [OpenhailEnv(town(requests=[(10, 0, 2)])) for _ in range(2)]
    batch = ChoiceBatch(envs, choice_settings(4, None, 0.2, None))
    batch.advance(np.array([NO_ANSWER, NO_ANSWER]), {0: 1})
    with pytest.raises(ResetNeededError, match="Env 1"):
        batch.advance(np.array([0, 0]), {})
    assert envs[0].summary().requests_lost == 0


@pytest.mark.parametrize("travel", [{"grid_angle_deg": 29}, {"streets": True}])
def test_the_wait_and_the_distances_on_offer_are_the_engines(travel):
    if "streets" in travel and not numba.config.DISABLE_JIT:
        pytest.skip("streets would compile the choices again; they run uncompiled")
    env = OpenhailChoiceEnv({"extends": SMALL, "travel": travel})
    half_km, checked = half_width_km(env.scenario.layout), 0
    features, info = env.reset(seed=1)
    while checked < 5:
        before, offered = env.summary(), features[13:].reshape(-1, 7)[0]
        assert info["question"] == "request"
        features, _, _, _, info = env.step(1)
        parking = features[13:].reshape(-1, 7)[0]
        assert info["question"] == "after_ride"
        point_km = features[8:10] * half_km + env.scenario.layout.midpoint_km
        drives_km = env.scenario.geography.travel_km(point_km, env.scenario.layout.location_km)
        assert parking[1] * half_km == pytest.approx(drives_km.min(), abs=1e-4)
        while info["question"] != "request":
            features, _, _, _, info = env.step(0)
        after, checked = env.summary(), checked + 1
        pickup_km = after.distance_km["to_pickup"] - before.distance_km["to_pickup"]
        waits_s = [each.mean_wait_s * each.requests_served for each in (before, after)]
        assert offered[1] * half_km == pytest.approx(pickup_km, abs=1e-4)
        assert offered[4] * env.scenario.demand.max_wait_s == pytest.approx(np.diff(waits_s)[0])


def test_further_info_adds_up_over_an_episode_alone_and_in_a_batch():
    single = OpenhailChoiceEnv(SMALL, extra_info=EXTRA_INFO)
    batch = choice_envs(num_envs=1, extra_info=EXTRA_INFO)
    infos, rewards, done = [single.reset(seed=1)[1]], [0.0], False
    batched = batch.reset(seed=1)[1]
    while True:
        for key in EXTRA_INFO:
            np.testing.assert_allclose(batched[key][0], infos[-1][key], atol=1e-9)
        if done:
            break
        _, reward, done, _, info = single.step(1)
        batched = batch.step([1])[4]
        infos.append(info)
        rewards.append(reward)
    summary = single.summary()
    assert [info["vehicle_rewards"].sum() for info in infos] == pytest.approx(rewards)
    assert sum(info["requests_issued_by_zone"].sum() for info in infos) == summary.requests_total
    assert sum(info["requests_lost_by_zone"].sum() for info in infos) == summary.requests_lost
    assert sum(info["requests_served"] for info in infos) == summary.requests_served
    assert sum(info["delta_time"] for info in infos) == pytest.approx(summary.elapsed_s)


def test_gymnasiums_wrapper_gives_tensors_with_the_questions_as_numbers():
    torch = pytest.importorskip("torch")
    pytest.importorskip("array_api_compat")
    envs = gymnasium.wrappers.vector.NumpyToTorch(choice_envs(extra_info=EXTRA_INFO))
    assert envs.reset(seed=1)[1]["question"].tolist() == [0, 0, 0]
    observations, _, _, _, info = envs.step(torch.ones(3, dtype=torch.int64))
    assert isinstance(observations, torch.Tensor)
    assert info["question"].tolist() == [1, 1, 1]


@pytest.mark.parametrize("kind", ["OpenhailChoice-v0", "Openhail-v0"])
def test_a_batch_warns_once_of_riders_whom_no_epoch_showed(kind):
    keys = {"on_request": False, "clock_s": 200, "request_slots": 1}
    envs = gymnasium.make_vec(kind, 2, scenario={"extends": SMALL, "decisions": keys})
    envs.reset(seed=0)
    with pytest.warns(LostUnseenWarning, match="in env") as warned:
        for _ in range(150):
            envs.step(envs.action_space.sample())
    assert len(warned) == 1
