"""Prices, bookings, re-assignment and traffic through a server."""

import copy

import numpy as np
import pytest

from openhail_client import RemoteOpenhailEnv
from openhail_core import MalformedActionError, OpenhailEnv, make_controller
from tests.agents.helpers import FLEET, Episode
from tests.model.test_market import MARKET
from tests.servers import Server
from tests.service.helpers import SMALL, assert_same, error_of, open_session

MORNING = MARKET | {"horizon": {"start_s": 18_000, "end_s": 21_600}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(state_dir=tmp_path_factory.mktemp("state"), snapshot_every=25) as server:
        yield server


def test_a_remote_env_equals_the_local_one_through_a_crash_and_in_a_copy(server):
    remote, local = RemoteOpenhailEnv(server.url, MORNING), OpenhailEnv(MORNING)
    decide, random = make_controller("insertion", MORNING), np.random.default_rng(1)
    remote.start_log(), local.start_log()
    assert_same(remote.reset(seed=1), expected := local.reset(seed=1))
    for step in range(90):
        observation = expected[0]
        action = dict(zip(("serve", "reposition"), decide(observation), strict=False))
        waiting = observation["stops"]["request"][observation["stops"]["change"] > 0]
        action["reassign"] = {rider: random.integers(60) for rider in waiting[:6]}
        if step % 7 == 0:
            action["fare_factors"] = random.uniform(0.5, 2, len(observation["fare_factors"]))
        assert_same(remote.step(action), expected := local.step(action))
        if step == 40:
            server.restart()
        elif step == 60:
            remote = copy.deepcopy(remote)
    summary = remote.summary()
    assert summary == local.summary() and summary.reassignments and summary.requests_priced_out
    assert_same(remote.log().tables(), local.log().tables())
    assert remote.log().fare_factors.tolist() == local.log().fare_factors.tolist() != []
    with pytest.raises(MalformedActionError, match=r"from 0\.5 to 3"):
        remote.step({"fare_factors": 4})
    remote.close()


def test_json_sets_prices_only_where_the_scenario_has_them(server):
    step = {"action": {"fare_factors": 2}, "fields": ["fare_factors"]}
    priced, plain = open_session(server, MORNING), open_session(server, SMALL)
    for path in (priced, plain):
        server.http.post(f"{path}/reset")
    reply = server.http.post(f"{priced}/step", json=step).json()
    assert set(reply["observation"]["fare_factors"]) == {2}
    reply = server.http.post(f"{plain}/step", json={"action": step["action"]})
    assert "lacks decisions.fare_factors" in error_of(reply, 422)["message"]


def test_an_agent_sets_one_price_for_the_city(server):
    agent = Episode(server, FLEET, scenario=MORNING, seed=1)
    assert "from 0.5 to 3" in str(agent.error("advance", fare_factor=9))
    dear = agent.data("advance", fare_factor=3)
    assert dear["fare_factor"] == agent.data("advance")["fare_factor"] == 3
    assert dear["requests_priced_out"] > dear["requests_served"]
    agent.close()
