"""Remote results are the local ones, bit for bit, alone and in a batch."""

import copy

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from openhail_client import RemoteOpenhailEnv, RemoteOpenhailVectorEnv, ServerUnreachableError
from openhail_core import (
    InfeasibleActionError,
    MalformedActionError,
    OpenhailEnv,
    OpenhailError,
    ResetNeededError,
)
from openhail_core.env.vector import OpenhailVectorEnv
from tests.service.helpers import SMALL, assert_same, nothing, play_beside_local, small
from tests.service.relay import Relay

EVERY_OPTION = small(
    fleet={"types": [{"share": 1, "battery_kwh": 5}, {"share": 2, "charge_kw": 50}]},
    infrastructure={"locations": 200, "power_kw": 11},
    charging={"target_soc": 0.9, "taper_from_soc": 0.6},
    travel={"grid_angle_deg": 29, "speed_kmh_by_time": {"00:00": 20, "09:00": 9}},
    prices={"cost_per_kwh_by_time": {"00:00": 0.1, "12:00": 0.4}},
    decisions={"request_slots": 5, "keep_requests": True, "on_charge_end": True},
)
SHORT = small(horizon={"end_s": 21_600})


@pytest.mark.parametrize("dispatcher", [None, "nearest", "random"])
@pytest.mark.parametrize("scenario", [SMALL, EVERY_OPTION], ids=["plain", "every option"])
def test_whole_episodes_are_equal(server, scenario, dispatcher):
    with RemoteOpenhailEnv(server.url, scenario, dispatcher=dispatcher) as env:
        local = OpenhailEnv(scenario)
        assert env.observation_space == local.observation_space
        assert env.action_space == local.action_space
        for seed, controller in enumerate(["nearest", "random"]):
            assert play_beside_local(env, seed, controller) >= 36


def test_a_client_can_ask_for_only_some_fields(server):
    fields = ["epoch_type", "V.time", "V.type", "request"]
    local = OpenhailEnv(SMALL)
    with RemoteOpenhailEnv(server.url, SMALL, fields=fields) as env:
        env.reset(seed=1), local.reset(seed=1)
        local.action_space.seed(0)
        for _ in range(30):
            action = local.action_space.sample()
            (found, *rest), (whole, *expected) = env.step(action), local.step(action)
            assert_same(rest, expected)
            fleet = {"time": whole["V"]["time"], "type": whole["V"]["type"]}
            assert_same(
                found, {"V": fleet} | {key: whole[key] for key in ("epoch_type", "request")}
            )
            assert found in env.observation_space
    with pytest.raises(OpenhailError, match="Did you mean request"):
        RemoteOpenhailEnv(server.url, SMALL, fields=["requests"])


def test_masks_that_ride_along_cost_no_message(server):
    with Relay(server.port) as relay, RemoteOpenhailEnv(relay.url, SMALL, masks=True) as env:
        env.reset(seed=1)
        before = relay.call_messages
        env.step(nothing(env)), env.assignment_mask(), env.reposition_mask()
        assert relay.call_messages == before + 1


@pytest.mark.parametrize("dispatcher", [None, "nearest"])
@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_a_batch_equals_the_local_vector_env(server, mode, dispatcher):
    options = {"num_envs": 3, "scenario": SHORT, "autoreset_mode": mode, "dispatcher": dispatcher}
    remote = gymnasium.make_vec("openhail_client:RemoteOpenhail-v0", url=server.url, **options)
    local = gymnasium.make_vec("openhail_core:Openhail-v0", **options)
    assert remote.metadata["autoreset_mode"] == mode
    assert remote.observation_space == local.observation_space
    assert_same(remote.reset(seed=3), local.reset(seed=3))
    local.action_space.seed(0)
    episodes = 0
    while episodes < 7:
        action = local.action_space.sample()
        expected = local.step(action)
        assert_same(remote.step(action), expected)
        episodes += (ended := expected[2]).sum()
        if mode == AutoresetMode.DISABLED and ended.any():
            with pytest.raises(ResetNeededError, match="autoreset is disabled"):
                remote.step(action)
            partial = {"reset_mask": ended}
            assert_same(remote.reset(options=partial), local.reset(options=partial))
    assert remote.summary() == local.summary()
    assert_same(remote.assignment_mask(), local.assignment_mask())
    assert_same(remote.reposition_mask([[1]] * 3), local.reposition_mask([[1]] * 3))
    remote.close()


def stay(members):
    return np.full((members, 1), 12), np.zeros((members, 12), int), np.full(members, -1.0)


def test_a_batch_is_one_message_and_can_be_copied(server):
    with Relay(server.port) as relay:
        remote = RemoteOpenhailVectorEnv(relay.url, SMALL, num_envs=16)
        remote.reset(seed=0)
        before = relay.call_messages
        remote.step(stay(16))
        assert relay.call_messages == before + 1
        twin = copy.deepcopy(remote)
        assert_same(twin.step(stay(16)), remote.step(stay(16)))
        remote.close(), twin.close()


@pytest.mark.parametrize(
    ("vehicle", "kind"), [(0, InfeasibleActionError), (13, MalformedActionError)]
)
def test_a_refused_batch_changes_no_member(server, vehicle, kind):
    strict = small(decisions={"strict": True})
    remote = RemoteOpenhailVectorEnv(server.url, strict, num_envs=2)
    local = OpenhailVectorEnv(2, strict)
    with pytest.raises(ResetNeededError):
        remote.step(stay(2))
    remote.reset(seed=1), local.reset(seed=1)
    with pytest.raises(kind):
        remote.step(([[12], [vehicle]], *stay(2)[1:]))
    assert_same(remote.step(stay(2)), local.step(stay(2)))
    remote.close()


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_any_batch_that_was_given_up_on_can_be_repeated(server, mode):
    options = {"num_envs": 2, "autoreset_mode": mode, "dispatcher": "nearest"}
    local = OpenhailVectorEnv(scenario=SHORT, **options)
    with Relay(server.port) as relay:
        remote = RemoteOpenhailVectorEnv(relay.url, SHORT, retry_s=0, **options)
        remote.reset(seed=1), local.reset(seed=1)
        for _ in range(10):
            relay.fault = ("reply", 0, "cut")
            with pytest.raises(ServerUnreachableError):
                remote.step(stay(2))
            assert_same(remote.step(stay(2)), local.step(stay(2)))
        remote.close()
