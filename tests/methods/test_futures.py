"""Futures follow the scenario's distribution, and give nothing of the true one away."""

import copy

import numpy as np
import pytest

from openhail_core import (
    OpenhailEnv,
    OpenhailError,
    ResetNeededError,
    Scored,
    load_scenario,
    make_controller,
    simulate,
)
from openhail_core.simulation import play
from tests.core.test_geography import replay
from tests.methods.helper import lenient_scenario, no_orders, restless, stepped
from tests.model.compare import assert_identical
from tests.model.generate import seeds
from tests.model.test_market import MARKET

pytestmark = pytest.mark.filterwarnings("ignore::openhail_core.errors.LostUnseenWarning")
NOON_S = 32_400


def env_at(scenario, time_s=NOON_S, seed=1, **options):
    env = OpenhailEnv(scenario, **options)
    observation, nearest = env.reset(seed=seed)[0], make_controller("nearest", env.scenario)
    while observation["time"] < time_s:
        observation = env.step(nearest(observation))[0]
    return env, observation


def coming(env):
    state = env.episode.state
    return state.requests[state.tally[0]["issued"] :]


@pytest.fixture(scope="module")
def noon():
    return env_at("manhattan-100")


@pytest.mark.parametrize("name", ["manhattan-100", "bench-shock-v1", "bench-pool-v1", MARKET])
def test_a_sample_has_the_same_present_and_does_not_depend_on_the_true_future(name):
    env, observation = env_at(name, 20_000)
    other, checksum = copy.deepcopy(env), env.state_checksum(with_requests=True)
    other.restore(env.snapshot(), redraw_seed=99)

    # 1 is the episode's own seed.
    sample, seen = env.futures.sample(seed=1)

    assert_identical(seen, observation)
    sample.check_state()
    assert sample.snapshot() == other.futures.sample(seed=1)[0].snapshot()
    assert not np.isin(coming(sample)["time_s"], coming(env)["time_s"]).any()
    assert sample.snapshot() != env.futures.sample(seed=2)[0].snapshot()
    assert env.state_checksum(with_requests=True) == checksum


@pytest.mark.parametrize(
    "demand",
    [
        {},
        {"uniform_times": 0.5, "uniform_origins": 0.4},
        {"surges": [{"start_s": 83_000, "end_s": 99_000, "zones": ["161", "236"], "factor": 9}]},
    ],
)
def test_only_the_span_is_drawn_and_it_has_the_expected_trips(demand):
    keys = {"demand": demand | {"requests_per_day": 20_000, "weekday": 4}}
    env = OpenhailEnv(keys | {"horizon": {"start_s": 80_123, "end_s": 200_000}})
    env.reset(seed=0)
    geography = env.scenario.geography

    drawn = np.concatenate([coming(env.futures.sample(duration_s=23_000)[0]) for _ in range(30)])

    expected = 30 * geography.expected_trips(80_123, 103_123).sum(axis=1)
    zones = geography.nearest_zone_of(np.column_stack([drawn["origin_x_km"], drawn["origin_y_km"]]))
    assert 80_123 <= drawn["time_s"].min() < drawn["time_s"].max() <= 103_123
    assert len(drawn) == pytest.approx(expected.sum(), rel=0.02)
    assert abs(np.bincount(zones, minlength=len(expected)) - expected).sum() < 0.05 * len(drawn)


def test_a_future_has_as_many_bookings_and_priced_out_riders_as_the_day():
    env, _ = env_at(MARKET | {"demand": MARKET["demand"] | {"weekday": 2}})

    def rest_of(day, observation):
        before, nearest = day.summary(), make_controller("nearest", day.scenario)
        while observation["time"] < 2 * NOON_S:
            observation = day.step(nearest(observation))[0]
        names = ("requests_total", "requests_booked", "requests_priced_out")
        return [getattr(day.summary(), name) - getattr(before, name) for name in names]

    sampled = rest_of(*env.futures.sample(seed=0, duration_s=NOON_S + 900))

    assert sampled == pytest.approx(rest_of(env, env.episode.observation()), rel=0.2)


def test_a_busy_morning_makes_for_busy_futures():
    scenario, ratios = load_scenario({"demand": {"volume_noise": 0.5, "weekday": 2}}), []
    for seed in range(6):
        env, _ = env_at(scenario, seed=seed)
        ratios.append(len(coming(env.futures.sample(seed=0)[0])) / len(coming(env)))

    assert ratios == pytest.approx([1] * 6, abs=0.25)


@pytest.mark.parametrize(("days", "origin"), [({4: 4, 5: 236, 6: 4}, "4"), ({5: 236}, "236")])
def test_on_a_replayed_day_futures_come_from_the_other_days_or_the_last_hour(
    tmp_path, days, origin
):
    env, _ = env_at(replay(tmp_path, days))
    geography = env.scenario.geography

    drawn = np.concatenate([coming(env.futures.sample(duration_s=36_000)[0]) for _ in range(10)])

    zones = geography.nearest_zone_of(np.column_stack([drawn["origin_x_km"], drawn["origin_y_km"]]))
    assert set(geography.zone_ids[zones]) == {origin}
    assert len(drawn) == pytest.approx(600, rel=0.25)
    assert not np.isin(drawn["time_s"], coming(env)["time_s"]).any()


def played_by_hand(env, action, controller, until_s):
    sample, observation = env.futures.sample(seed=5, duration_s=until_s - env.episode.now_s)
    reward, terminated = 0.0, False
    while observation["time"] < until_s - 1e-8 and not terminated:
        action = controller(observation) if action is None else action
        observation, gained, terminated, _, _ = sample.step((*action[:2], until_s))
        reward, action = reward + gained, None
    return reward, observation


@pytest.mark.parametrize("seed", seeds(12))
def test_evaluate_equals_stepping_a_sample_and_teaches_the_controller_nothing(seed):
    scenario = lenient_scenario(seed)
    env, _ = env_at(scenario, scenario.horizon.start_s + 300)
    scored, until_s = restless(scenario, moves=False), env.episode.now_s + 640
    for action in (None, (*no_orders(scenario), -1)):
        for controller in ("nearest", scored):
            rewards = env.futures.evaluate([action] * 2, 1, 640, controller, seed=5)

            own = make_controller(copy.deepcopy(controller), scenario)
            expected, _ = played_by_hand(env, action, own, until_s)
            assert rewards == pytest.approx(np.full((2, 1), expected), abs=1e-6)
    assert not scored.data.any()


@pytest.mark.parametrize("controller", ["nearest", "random", "planner"])
def test_every_action_meets_the_same_futures_which_differ_from_each_other(noon, controller):
    env, _ = noon
    serve, stay = no_orders(env.scenario)
    actions = [(serve, stay, -1), (serve, stay + 1, -1), (serve, stay, -1)]

    rewards = env.futures.evaluate(actions, count=4, controller=controller, seed=3)

    assert rewards.shape == (3, 4) and len(set(rewards[0])) == 4
    assert (rewards[0] == rewards[2]).all() and (rewards[0] != rewards[1]).all()
    assert (env.futures.evaluate(actions[:1], 4, controller=controller, seed=3) == rewards[0]).all()
    assert env.futures.evaluate([None], 1) != env.futures.evaluate([None], 1)


def test_the_end_value_is_added_where_a_future_stops(noon):
    env, until_s = noon[0], noon[0].episode.now_s + 3600
    reward, last = played_by_hand(env, None, make_controller("nearest", env.scenario), until_s)

    for end_value in (0.3, lambda observation: 0.3 * observation["V"]["Q"].sum()):
        found = env.futures.evaluate([None], 1, seed=5, end_value=end_value)
        assert found[0, 0] == pytest.approx(reward + 0.3 * last["V"]["Q"].sum())


def test_under_a_dispatcher_a_future_has_the_dispatcher():
    env, _ = env_at("manhattan-100", dispatcher="nearest")
    action = (*no_orders(env.scenario), -1)

    expected, _ = played_by_hand(env, action, lambda _: action, env.episode.now_s + 3600)

    assert env.futures.evaluate([action], 1, 3600, lambda _: action, 5) == pytest.approx(expected)
    assert expected > 100


class Lookahead:
    def __init__(self, scenario, futures):
        self.futures, self.nearest = futures, Scored(scenario)
        self.decline = (*no_orders(scenario), -1)

    def __call__(self, observation):
        actions = [self.nearest(observation), self.decline]
        return actions[self.futures.evaluate(actions, 1, 300).sum(axis=1).argmax()]


def test_a_controller_that_asks_gets_the_futures_of_whichever_episode_it_plays():
    scenario = load_scenario({"horizon": {"start_s": 20_000, "end_s": 21_500}})
    made, env = make_controller(Lookahead, scenario), OpenhailEnv(scenario)

    summary = simulate(scenario, made, seed=4)

    assert summary == play(OpenhailEnv(scenario), made, seed=4).summary and summary.requests_served
    assert summary == stepped(env, Lookahead(scenario, env.futures), seed=4)
    with pytest.raises(OpenhailError, match=r"futures=env\.futures"):
        stepped(env, made)


def test_wrong_arguments_are_named(noon):
    futures = noon[0].futures
    for wrong, words in (
        (lambda: futures.evaluate((*no_orders(noon[0].scenario), -1)), "list of actions"),
        (lambda: futures.evaluate([None], count=0), "count is 0"),
        (lambda: futures.evaluate([None], duration_s=0), "duration_s is 0"),
        (lambda: futures.evaluate([None], end_value="x"), "end_value is 'x'"),
        (lambda: futures.evaluate([None], controller="nerest"), "Did you mean nearest"),
        (lambda: futures.evaluate([(1, 2)]), "tuple of three"),
    ):
        with pytest.raises(OpenhailError, match=words):
            wrong()
    with pytest.raises(ResetNeededError):
        OpenhailEnv("manhattan-100").futures.sample()
