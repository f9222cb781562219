"""Prices, bookings, re-assignment and traffic in the set-ups, batches, tables and planners."""

import gymnasium
import numba
import numpy as np
import pandas as pd
import pytest

import openhail_core
from openhail_core import OpenhailEnv, load_scenario, make_controller, simulate
from openhail_core.errors import MalformedActionError
from tests.learning.test_controllers import checked_episode
from tests.model.generate import mixed_scenario, seeds
from tests.servers import shared_server
from tests.setups.helper import EVERYTHING, SMALL, assert_same
from tests.setups.test_choice import assert_three_ways_agree

PRICED = {
    "extends": SMALL,
    "demand": {"willingness": {"median": 1.3, "spread": 0.4}},
    "decisions": {"fare_factors": {"low": 0.5, "high": 2.5}},
}
BOOKED = {"demand": {"bookings": {"share": 0.4, "lead_s": {"low": 600, "high": 1800}}}}
WITH_ALL = {"extends": PRICED, **BOOKED, "travel": {"noise": 0.3}, "decisions": {"reassign": True}}
uncompiled = pytest.mark.skipif(
    not numba.config.DISABLE_JIT, reason="each kind of engine would compile; it runs uncompiled"
)


@uncompiled
def test_all_ways_ask_the_same_in_random_scenarios():
    for seed in seeds(20):
        assert_three_ways_agree(mixed_scenario(seed, market=True), seed, asks=EVERYTHING)


@uncompiled
@pytest.mark.parametrize("name", ["planner", "ppo"])
def test_planners_obey_the_masks_in_random_scenarios(name, monkeypatch):
    monkeypatch.setattr("openhail_core.controllers.planning.forecast._MOST_CELLS", 30)
    booked = 0
    for seed in seeds(20):
        scenario = mixed_scenario(seed, streets=False, rides="in_turn", market=True, strict=True)
        summary = checked_episode(scenario, make_controller(name, scenario), kerbside=False)
        booked += summary.requests_booked - summary.bookings_lost
    assert booked > 5


def test_the_planner_keeps_more_bookings_than_nearest_and_earns_more():
    keys = {"fleet": {"battery_kwh": 60}, "prices": {"per_lost_booking": 30}}
    scenario = load_scenario({"extends": WITH_ALL, "horizon": {"end_s": 36_000}, **keys})
    ours = checked_episode(scenario, make_controller("planner", scenario), kerbside=False)
    theirs = simulate(scenario, make_controller("nearest", scenario, kerbside=True))
    assert ours.bookings_lost < theirs.bookings_lost and ours.reward > theirs.reward


def test_zones_set_prices_and_see_who_was_priced_out_and_who_booked():
    env = gymnasium.make("OpenhailZones-v0", scenario=WITH_ALL, zones=2).unwrapped
    env.start_log()
    observation, done, priced_out, booked = env.reset(seed=1)[0], False, np.zeros(2), 0
    assert observation["fare_factor"].tolist() == [1, 1]
    priced_out += observation["requests_priced_out"]
    while not done:
        observation, _, done, _, _ = env.step([0, 0, 0, 0, 0, 1])
        assert env.observation_space.contains(observation)
        priced_out += observation["requests_priced_out"]
        booked += observation["bookings"].sum()
    assert observation["fare_factor"].tolist() == [0.5, 2.5]
    assert priced_out[1] > 5 * priced_out[0] and booked > 0
    with pytest.raises(MalformedActionError, match=r"6 finite numbers.*price"):
        env.step([0, 0, 0, 0])

    rows, summary = pd.DataFrame(env.log().tables()["requests"]), env.summary()
    assert set(rows.fare_factor[~rows.booked]) <= {0.5, 2.5}
    assert rows.booked.sum() == summary.requests_booked > 0
    assert (rows.wanted_s > rows.time_s).tolist() == rows.booked.tolist()
    assert rows.wait_s.mean() == pytest.approx(summary.mean_wait_s)
    assert (rows.late_s > 0).sum() == summary.requests_late


def test_vehicles_own_rewards_add_up_with_all_options_on():
    pytest.importorskip("pettingzoo")
    env, total = openhail_core.parallel_env(WITH_ALL), 0.0
    env.reset(seed=1)
    while env.agents:
        total += sum(env.step({})[1].values())
    assert total == pytest.approx(env.summary().reward) and env.summary().requests_booked


def test_a_batch_takes_a_mapping_of_rows_or_a_mapping_for_each_member():
    batches = [
        gymnasium.make_vec("Openhail-v0", 3, scenario=PRICED, dispatcher="nearest") for _ in "ab"
    ]
    singles = [OpenhailEnv(PRICED, "nearest") for _ in range(3)]
    for envs in batches:
        envs.reset(seed=0)
        envs.envs[2].start_log(stretches=False)
    for seed, env in enumerate(singles):
        env.reset(seed=seed)
    for factors in np.random.default_rng(0).uniform(0.5, 2.5, (4, 3, 61)):
        each = [{"fare_factors": row} for row in factors]
        found = batches[0].step({"fare_factors": factors})
        assert_same(batches[1].step(each), found)
        assert found[1].tolist() == [
            env.step(own)[1] for env, own in zip(singles, each, strict=True)
        ]
    assert len(batches[0].envs[2].log().fare_factors) >= 4 * 61
    for wrong in ({"fare_factors": [1, 1, 9]}, {"fare_factors": 1.5}, {"fares": [1, 1, 1]}):
        with pytest.raises(MalformedActionError, match="fare"):
            batches[0].step(wrong)
    assert batches[0].summary() == tuple(env.summary() for env in singles)


def test_zones_set_prices_through_a_server_as_they_do_here():
    here = gymnasium.make("OpenhailZones-v0", scenario=PRICED, zones=3)
    url = shared_server().url
    with gymnasium.make(
        "openhail_client:RemoteOpenhailZones-v0", url=url, scenario=PRICED, zones=3
    ) as far:
        assert_same(far.reset(seed=1)[0], here.reset(seed=1)[0])
        for action in np.random.default_rng(0).random((4, 9)):
            assert_same(far.step(action)[:2], here.step(action)[:2])
        assert far.unwrapped.summary().requests_priced_out > 0
