"""No forecast is made from the day that is played."""

import copy
import pickle
from datetime import datetime, timedelta
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from openhail_client import RemoteOpenhailEnv
from openhail_core import OpenhailEnv, load_scenario, make_controller, simulate
from openhail_core.controllers.mpc.forecast import Forecast
from openhail_core.controllers.planning.forecast import forecast_of
from tests.importing.helper import csv_text, run_import
from tests.servers import Server

FIFTH = {"replay_day": "2019-03-05"}


def city_keys(folder, origin_by_day):
    trips = [
        (datetime(2019, 3, day) + timedelta(minutes=minute), 9, 5.0, origin, 161)
        for day, origin in origin_by_day.items()
        for minute in range(0, 1440, 10)
    ]
    return {
        "city": str(run_import(folder, csv_text(trips=trips))[1].folder),
        "infrastructure": {"locations": 3, "charging_sites": 1},
        "fleet": {"vehicles": 4},
        "demand": {"requests_per_day": 144},
        "horizon": {"end_s": 10_800},
    }


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """Only on the fifth do trips start in the last zone."""
    return city_keys(tmp_path_factory.mktemp("days"), {4: 4, 5: 236, 6: 4, 7: 4})


@pytest.fixture(scope="module")
def one_day(tmp_path_factory):
    keys = city_keys(tmp_path_factory.mktemp("day"), {5: 236})
    return load_scenario({"extends": keys, "demand": FIFTH})


def played(env, controller, **options):
    observation, done = env.reset(seed=1, options=options)[0], False
    while not done:
        observation, _, done, _, _ = env.step(controller(observation))
    return env.summary()


@pytest.mark.parametrize("name", ["planner", "ppo", "mpc"])
def test_a_day_that_reset_names_is_played_as_if_the_scenario_named_it(days, name):
    expected = simulate({"extends": days, "demand": FIFTH}, name, seed=1)
    env = OpenhailEnv(days)
    for controller in (make_controller(name, env.scenario), make_controller(name, days)):
        assert played(env, controller, **FIFTH) == expected
        assert played(env, controller) == simulate(days, name, seed=1)
        assert simulate(days, controller, seed=1) == simulate(days, name, seed=1)


def test_the_same_holds_where_only_the_server_has_the_city(days):
    expected, folder = (
        simulate({"extends": days, "demand": FIFTH}, "planner", 1),
        Path(days["city"]),
    )
    with (
        Server(cities=folder.parent) as server,
        RemoteOpenhailEnv(server.url, days | {"city": folder.name}) as env,
    ):
        assert not env.scenario.is_city_here
        assert played(env, make_controller("planner", env.scenario), **FIFTH) == expected
        assert from_last_zone(env.scenario.geography) == 0


def from_last_zone(geography):
    return geography.expected_trips(0, 10_800)[-1].sum()


@pytest.mark.parametrize("kind", ["Openhail-v0", "OpenhailChoice-v0", "OpenhailZones-v0"])
def test_an_envs_geography_follows_its_resets_and_no_other_envs(days, kind):
    scenario = load_scenario(days)
    env, other = (gymnasium.make(kind, scenario=scenario).unwrapped for _ in range(2))
    geography = env.scenario.geography
    env.reset(options=FIFTH)
    assert from_last_zone(geography) == 0
    assert from_last_zone(other.scenario.geography) == from_last_zone(scenario.geography) > 0
    env.reset()
    assert from_last_zone(geography) > 0


def test_a_copy_of_an_env_keeps_its_own_day(days):
    env = OpenhailEnv(days)
    env.reset(options=FIFTH)
    twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    env.reset()
    assert [from_last_zone(twin.scenario.geography) for twin in twins] == [0, 0]


def test_a_vector_envs_geography_leaves_out_what_any_member_plays(days):
    envs = gymnasium.make_vec("Openhail-v0", 2, scenario=days)
    envs.reset(options=FIFTH)
    envs.reset(options={"reset_mask": np.array([True, False])})
    assert from_last_zone(envs.scenario.geography) == 0
    envs.reset(options={"reset_mask": np.array([False, True])})
    assert from_last_zone(envs.scenario.geography) > 0


def test_a_city_of_one_day_has_no_forecast(one_day):
    assert not one_day.geography.has_forecast
    assert forecast_of(one_day).is_blank
    for name in ("planner", "ppo", "mpc"):
        assert simulate(one_day, name).requests_served > 0


def test_without_another_day_mpc_expects_what_it_has_seen(one_day):
    forecast = Forecast(one_day, one_day.geography, regions=3)
    assert forecast.pickups_per_s(0).sum() == 0
    for now_s in range(600, 60_000, 600):
        forecast.update(np.tile(forecast.centres_km[[2, 1]], (6, 1, 1)), now_s)
    assert forecast.pickups_per_s(9_000) == pytest.approx([0, 0, 6 / 600], rel=0.01)


def test_without_another_day_zones_expect_what_they_have_seen(one_day):
    env = gymnasium.make("OpenhailZones-v0", scenario=one_day)
    assert not env.reset(seed=1)[0]["forecast"].any()
    for _ in range(8):
        observation = env.step(np.zeros(6))[0]
    # A trip every ten minutes, and a tick every fifteen.
    assert observation["forecast"][:, 0] == pytest.approx([0, 0, 1.5], abs=0.15)
