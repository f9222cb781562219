"""`step_all`, by which a remote vector env steps its members."""

import copy

import numpy as np
import pytest

from openhail_client import RemoteOpenhailChoiceVectorEnv, RemoteOpenhailVectorEnv
from openhail_core.env.extra_info import EXTRA_INFO
from openhail_core.env.vector import OpenhailVectorEnv
from openhail_core.setups.choice import OpenhailChoiceVectorEnv
from openhail_core.wire.arrays import pack_array
from tests.servers import Server
from tests.service.helpers import SMALL, assert_same, raw_socket

MEMBERS = 5


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(state_dir=tmp_path_factory.mktemp("state"), snapshot_every=9) as server:
        yield server


def test_it_equals_the_local_batch_through_autoresets_copies_and_a_crash(server):
    options = {"scenario": SMALL, "num_envs": MEMBERS, "max_episode_steps": 7}
    options |= {"extra_info": EXTRA_INFO, "autoreset_mode": "SameStep"}
    remote, local = RemoteOpenhailVectorEnv(server.url, **options), OpenhailVectorEnv(**options)
    assert_same(remote.reset(seed=1), local.reset(seed=1))
    local.action_space.seed(2)
    for step in range(30):
        action = local.action_space.sample()
        assert_same(remote.step(action), local.step(action))
        assert_same(remote.reposition_mask(action[0]), local.reposition_mask(action[0]))
        if step == 3:
            some = {"reset_mask": np.arange(MEMBERS) % 2 == 1}
            assert_same(remote.reset(options=some), local.reset(options=some))
        elif step == 10:
            remote = copy.deepcopy(remote)
        elif step == 20:
            server.restart()
    assert remote.summary() == local.summary()
    remote.close()


def test_choice_envs_give_their_extra_info(server):
    options = {"scenario": SMALL, "num_envs": 2, "extra_info": EXTRA_INFO, "max_episode_steps": 9}
    remote = RemoteOpenhailChoiceVectorEnv(server.url, **options)
    local = OpenhailChoiceVectorEnv(**options)
    assert_same(remote.reset(seed=1), local.reset(seed=1))
    for _ in range(25):
        assert_same(remote.step(np.ones(2, int)), local.step(np.ones(2, int)))
    remote.close()


def test_a_refused_call_changes_no_member_and_a_repeat_gets_the_same_reply(server):
    def orders(last_code=0, members=2):
        arrays = np.full(members, 12), np.append(np.zeros(23, int), last_code), np.full(2, -1.0)
        return dict(zip(("serve", "reposition", "epoch"), map(pack_array, arrays), strict=True))

    resets = [{"op": "reset", "member": member, "seed": member} for member in range(2)]
    with raw_socket(server) as socket:
        socket.call("open", scenario=SMALL, num_envs=2)
        assert socket.call("step_all", resets=resets[:1])["error"]["code"] == "reset_needed"
        socket.call("step_all", resets=resets)
        before = socket.call("check")
        bad_action = [{"member": 1, "action": {"serve": [99]}}]
        for call in (
            {"orders": orders(last_code=99)},
            {"orders": orders(members=3)},
            {"orders": orders(), "actions": bad_action},
        ):
            assert socket.call("step_all", **call)["error"]["code"] == "malformed_action"
            assert socket.call("check") == before
        reply = socket.call("step_all", orders=orders(), number=2)
        assert socket.call("check") != before
        session_id = socket.call("describe")["result"]["id"]
    server.process.terminate()
    server.process.wait(60)
    server.restart()
    with raw_socket(server, f"/v1/sessions/{session_id}/ws") as socket:
        assert socket.call("step_all", orders=orders(), number=2) == reply
