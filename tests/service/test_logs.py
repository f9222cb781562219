"""A remote env's log stays whole, whatever happens to its session."""

import copy
import resource

import pytest

from openhail_client import (
    RemoteOpenhailEnv,
    RemoteOpenhailVectorEnv,
    SessionLostError,
    StorageError,
)
from openhail_core import OpenhailEnv, SnapshotError, make_controller
from tests.servers import Server
from tests.service.helpers import SMALL, assert_same, nothing, raw_socket


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(state_dir=tmp_path_factory.mktemp("state"), snapshot_every=40) as server:
        yield server


class Twins:
    """A remote env and a local one, which log the same episode."""

    def __init__(self, server):
        self.remote, self.local = RemoteOpenhailEnv(server.url, SMALL), OpenhailEnv(SMALL)
        self.remote.start_log(), self.local.start_log()
        self.decide = make_controller("nearest", SMALL)
        self.begin()

    def begin(self):
        self.remote.reset(seed=1)
        self.observation = self.local.reset(seed=1)[0]
        self.play()

    def play(self, steps=50):
        for _ in range(steps):
            action = self.decide(self.observation)
            self.remote.step(action)
            self.observation = self.local.step(action)[0]
        assert len(self.local.log().stretches) > 50
        assert_same(self.remote.log().tables(), self.local.log().tables())
        assert self.remote.log().ledger.tolist() == self.local.log().ledger.tolist()


@pytest.fixture
def twins(server):
    twins = Twins(server)
    yield twins
    twins.remote.close()


def test_through_a_crash_and_a_clean_restart(server, twins):
    server.restart()
    twins.play()
    server.process.terminate()
    server.process.wait(60)
    server.restart()
    twins.play()


def test_through_a_full_disk(server, twins):
    usual = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (10, usual[1]))
    try:
        with pytest.raises(StorageError):
            twins.remote.step(nothing(twins.remote))
    finally:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, usual)
    twins.play()


def test_in_a_copy(twins):
    with twins.remote as original:
        twins.remote = copy.deepcopy(original)
    twins.play()


def test_in_the_session_that_replaces_a_lost_one(server, twins):
    server.http.delete(f"/v1/sessions/{twins.remote.session_id}")
    with pytest.raises(SessionLostError):
        twins.play()
    twins.begin()


def test_through_a_refused_batch(server):
    envs = RemoteOpenhailVectorEnv(server.url, SMALL, num_envs=3, dispatcher="nearest")
    envs.call("start_log")
    envs.reset(seed=1)
    for _ in range(9):
        envs.step([[part] * 3 for part in nothing(envs)])
    before = [log.tables() for log in envs.call("log")]
    calls = [
        {"op": "step", "member": 0, "action": {}},
        {"op": "restore", "member": 1, "snapshot": envs.call("snapshot")[0]},
        {"op": "restore", "member": 2, "snapshot": b"none"},
    ]
    with raw_socket(server, f"/v1/sessions/{envs._session.caller.session['id']}/ws") as socket:
        assert socket.call("batch", calls=calls)["error"]["code"] == SnapshotError.code
    assert_same([log.tables() for log in envs.call("log")], before)
    assert len(before[1]["activities"]["km"]) > 50
    envs.close()


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda log: log.pop("ledger"), "do not fit"),
        (lambda log: log["stretches"]["km"].update(data=b"short"), "do not fit"),
        (lambda log: log["stretches"].update(activity=log["stretches"]["request"]), "out of range"),
    ],
)
def test_a_damaged_log_is_refused_and_changes_nothing(server, twins, damage, reason):
    with raw_socket(server, f"/v1/sessions/{twins.remote.session_id}/ws") as socket:
        saved = socket.call("snapshot", log=True)["result"]
        damage(saved["log"])
        assert reason in socket.call("restore", **saved)["error"]["message"]
    twins.play(1)
