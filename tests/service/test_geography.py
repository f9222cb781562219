"""A client that lacks the city gets its zones, demand and streets from the server."""

import pickle
import shutil

import numpy as np
import pytest

from openhail_client import AsyncRemoteOpenhailEnv, RemoteOpenhailEnv, RemoteOpenhailVectorEnv
from openhail_core import OpenhailError, assignment_mask, load_scenario, reposition_mask, simulate
from openhail_core.env.vector import OpenhailVectorEnv
from openhail_core.scenario.city import bundled_cities
from openhail_core.simulation import play
from tests.servers import Server

PLANE = {"horizon": {"start_s": 18_000, "end_s": 21_600}}
STREETS = PLANE | {"travel": {"streets": True}}
ELSEWHERE = {"city": "gotham"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cities")
    shutil.copytree(bundled_cities()["manhattan-2018"], folder / "gotham")
    with Server(cities=folder) as server:
        yield server


def assert_same(geography, keys):
    answers = []
    for each in (geography, load_scenario(keys).geography):
        centres_km = each.zone_centres_km
        times_s = each.travel_s(centres_km[:, None], centres_km, 19_000)
        answers.append([each.zone_ids, centres_km, times_s, each.expected_trips(0, 20_000)])
    assert all(map(np.array_equal, *answers))


@pytest.mark.parametrize("keys", [PLANE, STREETS])
def test_the_geography_the_masks_and_the_scores_are_those_with_the_city_here(server, keys):
    with RemoteOpenhailEnv(server.url, keys | ELSEWHERE) as env:
        assert_same(env.scenario.geography, keys)
        for name in ("planner", "ppo", "random"):
            assert play(env, name, seed=2).summary == simulate(keys, name, seed=2)
        env.reset(seed=1)
        observation = env.step(([100], np.zeros(100, int), -1))[0]
        assert np.array_equal(assignment_mask(observation, env.scenario), env.assignment_mask())
        assert np.array_equal(reposition_mask(observation, env.scenario), env.reposition_mask())


async def test_an_async_env_has_it_too_and_so_has_a_copy_once_the_env_is_closed(server):
    async with AsyncRemoteOpenhailEnv(server.url, STREETS | ELSEWHERE) as env:
        copied = pickle.dumps(env.scenario)
        await env.reset(seed=1)
        assert_same(env.scenario.geography, STREETS)
        assert (await env.summary()).elapsed_s == 0
    assert_same(pickle.loads(copied).geography, STREETS)


def test_vector_envs_on_streets_agree_here_and_there(server):
    options = {"num_envs": 2, "dispatcher": "nearest"}
    rewards = []
    for envs in (
        OpenhailVectorEnv(scenario=STREETS, **options),
        RemoteOpenhailVectorEnv(server.url, STREETS | ELSEWHERE, **options),
    ):
        envs.reset(seed=[1, 2])
        nothing = np.full((2, 1), 100), np.zeros((2, 100), int), np.full(2, -1.0)
        rewards.append(sum(envs.step(nothing)[1] for _ in range(4)).tolist())
        envs.close()
    assert rewards[0] == rewards[1]
    assert rewards[0][0] == pytest.approx(simulate(STREETS, "nearest", 1).reward)


@pytest.mark.parametrize(
    ("points", "times", "message"),
    [
        ([0.0], [0.0], "an x and a y"),
        ([np.nan, 0], [0.0], "holds nan"),
        ([], [0.0] * 20_001, "Split"),
    ],
)
def test_a_malformed_travel_call_is_refused(server, points, times, message):
    call = {"from_km": np.array(points), "to_km": np.array(points), "at_s": np.array(times)}
    with RemoteOpenhailEnv(server.url, PLANE) as env, pytest.raises(OpenhailError, match=message):
        env._async_env._session.caller.call_blocking({"op": "travel", **call})
