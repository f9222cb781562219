"""A server lists the candidates that a local env does."""

import copy

import numpy as np
import pytest

from openhail_client import LimitError, RemoteOpenhailEnv, RemoteOpenhailVectorEnv
from openhail_core import OpenhailEnv, ScenarioError, Scored
from openhail_core.env.vector import OpenhailVectorEnv
from tests.service.helpers import SMALL, assert_same, nothing, small


def columns(candidates):
    return {name: candidates[name] for name in candidates.dtype.names}


def test_single_and_vector_envs_and_json_give_the_local_candidates(server):
    local, rides = OpenhailEnv(SMALL), 0
    with RemoteOpenhailEnv(server.url, SMALL) as env:
        env.reset(seed=1), local.reset(seed=1)
        for _ in range(12):
            env.step(nothing(env)), local.step(nothing(env))
            assert_same(columns(env.ride_candidates()), columns(local.ride_candidates()))
            for given in ((), ([3], [2, 3, 4]), (None, [])):
                found, expected = env.move_candidates(*given), local.move_candidates(*given)
                assert_same(columns(found), columns(expected))
            rides += len(local.ride_candidates())
        path = f"/v1/sessions/{env.session_id}/move_candidates"
        listed = server.http.get(path, params={"vehicles": [2, 3], "serve": [3]}).json()
        assert listed["code"] == local.move_candidates([3], [2, 3]).code.tolist() != []
    assert rides
    batches = RemoteOpenhailVectorEnv(server.url, SMALL, num_envs=2), OpenhailVectorEnv(2, SMALL)
    for envs in batches:
        envs.reset(seed=1)
    assert_same(*(columns(envs.move_candidates()) for envs in batches))
    batches[0].close()


def test_too_many_moves_are_refused_and_fewer_vehicles_are_not(server):
    keys = small(fleet={"vehicles": 20_000}, infrastructure={"locations": 120})
    with RemoteOpenhailEnv(server.url, keys) as env:
        env.reset(seed=1)
        with pytest.raises(LimitError, match="fewer in `vehicles`"):
            env.move_candidates()
        assert set(env.move_candidates(vehicles=[7]).vehicle) == {7}


def test_a_remote_env_has_the_local_futures(server):
    local = OpenhailEnv(SMALL)
    with RemoteOpenhailEnv(server.url, SMALL) as env:
        env.reset(seed=1), local.reset(seed=1)
        expected = local.futures.evaluate([None], count=2, seed=1)
        assert_same(env.futures.evaluate([None], count=2, seed=1), expected)
        with copy.deepcopy(env) as twin:
            env.step(nothing(env))
            assert_same(twin.futures.evaluate([None], count=2, seed=1), expected)
    assert np.all(expected != 0)


def test_a_dispatcher_of_ones_own_is_refused(server):
    with pytest.raises(ScenarioError, match="never runs a client's code"):
        RemoteOpenhailEnv(server.url, SMALL, dispatcher=Scored(SMALL))
