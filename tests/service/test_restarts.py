"""With --state-dir, an episode outlasts its server."""

import random
import resource
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from openhail_client import NumberError, RemoteOpenhailEnv, SessionLostError, StorageError
from openhail_core import OpenhailEnv, OpenhailError
from openhail_server.sessions.journal import Journal
from tests.servers import Server
from tests.service.helpers import (
    SMALL,
    assert_same,
    error_of,
    nothing,
    open_session,
    play_beside_local,
    small,
    wait_until,
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(state_dir=tmp_path_factory.mktemp("state"), snapshot_every=300) as server:
        yield server


def journal_of(server, session_id):
    return server.settings["state_dir"] / "a" / f"{session_id.rpartition('/')[2]}.journal"


def test_five_kills_at_random_points_change_nothing(server):
    chance = random.Random(5)
    kill_steps = {start + chance.randrange(200) for start in range(0, 2000, 400)}
    restarts = []

    def kill_soon(killed):
        time.sleep(chance.uniform(0, 0.003))
        server.kill()
        killed.set()
        server.start()

    def before_step(step):
        if step in kill_steps:
            killed = threading.Event()
            restarts.append((killed, pool.submit(kill_soon, killed)))
        elif step - 100 in kill_steps:
            restarts[-1][0].wait()

    with (
        ThreadPoolExecutor(1) as pool,
        RemoteOpenhailEnv(server.url, "manhattan-100", retry_s=300) as env,
    ):
        play_beside_local(env, before_step=before_step)
        path = journal_of(server, env.session_id)
        assert path.exists()

    assert [done.result() for _, done in restarts] == [None] * 5
    assert server.log().count("Recovered session") == 5
    assert not path.exists()


def test_a_full_disk_gives_an_error_and_the_episode_goes_on_afterwards(server):
    local = OpenhailEnv(SMALL)
    with RemoteOpenhailEnv(server.url, SMALL) as env:
        env.reset(seed=3), local.reset(seed=3)
        usual = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        room = journal_of(server, env.session_id).stat().st_size + 10
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, usual[1]))
        try:
            for _ in range(2):
                with pytest.raises(StorageError, match="not applied"):
                    env.step(nothing(env))
            assert env.state_checksum() == local.state_checksum()
            with pytest.raises(StorageError):
                RemoteOpenhailEnv(server.url, SMALL | {"description": "long " * 2000})
        finally:
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, usual)
        for _ in range(5):
            assert_same(env.step(nothing(env)), local.step(nothing(env)))
    assert not list(server.settings["state_dir"].glob("*/*.draft"))


def test_a_second_server_cannot_take_the_same_folder(server):
    with pytest.raises(OpenhailError) as refusal:
        Server(state_dir=server.settings["state_dir"])
    assert "Another server is using" in refusal.value.__notes__[0]


@pytest.fixture(scope="module")
def sessions(server):
    """One crash and start, between which each session's journal suffers in its own way."""
    sessions = {}
    names = "torn", "diverged", "unseen", "damaged", "mended", "foreign", "later", "shortened"
    for name in names:
        env = sessions[name] = RemoteOpenhailEnv(server.url, SMALL)
        env.reset(seed=1)
        for _ in range(3):
            env.step(nothing(env))
    http = sessions["http"] = open_session(server, dispatcher="random", num_envs=2)
    server.http.post(f"{http}/reset", json={"seed": 2**64 - 1})
    saved = server.http.get(f"{http}/snapshot").json()
    server.http.post(f"{http}/restore", json={"member": 1, "redraw_seed": 4, **saved})
    server.http.post(f"{http}/reset")
    sessions["reply"] = server.http.post(f"{http}/step", json={"number": 4, "action": {}})
    sessions["fresh"] = open_session(server)

    server.kill()

    def rewrite(name, change):
        journal = Journal(journal_of(server, sessions[name].session_id))
        records = list(journal.read())
        change(records)
        journal.start_over(*records)
        journal.close()

    def edit(name, change):
        path = journal_of(server, sessions[name].session_id)
        path.write_bytes(change(path.read_bytes()))

    rewrite("diverged", lambda records: records[3][0][0]["action"].update(epoch=18_000.0))
    # Another seed shows in neither the reset's reward nor its time, only in the checksum.
    rewrite("unseen", lambda records: records[2][0][0].update(seed=2))
    rewrite("shortened", list.pop)
    edit("torn", lambda data: data + data[19:60])
    edit("damaged", lambda data: data.replace(b"reposition", b"repositioN", 1))
    edit("foreign", lambda data: data.replace(b"journal 2", b"journal 9"))
    rewrite("later", lambda records: records[0].update(rules_version=99))
    sessions["whole"] = journal_of(server, sessions["mended"].session_id).read_bytes()
    edit("mended", lambda data: data.replace(b"reposition", b"repositioN", 1))
    server.start()
    return sessions


class TestAfterACrash:
    def test_a_torn_last_record_is_tolerated(self, sessions):
        local = OpenhailEnv(SMALL)
        local.reset(seed=1)
        expected = [local.step(nothing(local)) for _ in range(4)][-1]
        assert_same(sessions["torn"].step(nothing(local)), expected)

    def test_a_repeated_step_still_gets_the_same_reply(self, server, sessions):
        again = server.http.post(f"{sessions['http']}/step", json={"number": 4, "action": {}})
        assert (again.status_code, again.content) == (200, sessions["reply"].content)

    def test_a_session_that_was_never_reset_is_still_there(self, server, sessions):
        reply = server.http.post(f"{sessions['fresh']}/step", json={"action": {}})
        assert error_of(reply, 409)["code"] == "reset_needed"

    @pytest.mark.parametrize(
        ("name", "reason"),
        [
            ("diverged", "call 2 gave another result"),
            ("unseen", "call 1 gave another result"),
            ("damaged", "damaged at byte"),
            ("foreign", "journal 9"),
            ("later", "version 99 of the rules"),
        ],
    )
    def test_an_untrusted_replay_fails_loudly_until_a_reset(self, server, sessions, name, reason):
        env, lost = sessions[name], sessions[name].session_id
        for _ in range(2):
            with pytest.raises(SessionLostError, match=reason):
                env.step(nothing(env))
        play_beside_local(env, steps=3)
        assert env.session_id != lost and not journal_of(server, lost).exists()

    def test_a_session_goes_on_once_the_cause_of_its_failure_is_gone(self, server, sessions):
        env, local = sessions["mended"], OpenhailEnv(SMALL)
        with pytest.raises(SessionLostError, match="damaged"):
            env.step(nothing(env))
        journal_of(server, env.session_id).write_bytes(sessions["whole"])
        local.reset(seed=1)
        expected = [local.step(nothing(local)) for _ in range(4)][-1]
        assert_same(env.step(nothing(env)), expected)

    def test_answered_calls_that_the_disk_lost_are_noticed(self, sessions):
        env = sessions["shortened"]
        with pytest.raises(NumberError, match="has lost calls"):
            env.step(nothing(env))
        play_beside_local(env, steps=3)


def test_the_journal_does_not_grow_with_the_episode(server):
    with RemoteOpenhailEnv(server.url, small(decisions={"clock_s": 30})) as env:
        assert play_beside_local(env) > 1000
        assert len(list(Journal(journal_of(server, env.session_id)).read())) <= 302


def test_a_clean_stop_leaves_nothing_to_replay(server):
    local = OpenhailEnv(SMALL)
    with RemoteOpenhailEnv(server.url, SMALL) as env:
        env.reset(seed=3), local.reset(seed=3)
        for _ in range(5):
            env.step(nothing(env)), local.step(nothing(env))
        before = len(server.log())
        server.process.terminate()
        assert server.process.wait(60) == 0
        assert "Traceback" not in server.log()[before:]
        _, state = Journal(journal_of(server, env.session_id)).read()
        assert state["number"] == 6
        server.restart()
        assert_same(env.step(nothing(env)), local.step(nothing(env)))


def test_a_restart_leaves_a_paused_client_its_longer_time_out(tmp_path):
    with Server(state_dir=tmp_path) as server, RemoteOpenhailEnv(server.url, SMALL) as env:
        env.reset(seed=1)
        over_http = open_session(server)
        server.settings["idle_timeout_s"] = 0.2
        server.restart()
        wait_until(lambda: not journal_of(server, over_http).exists())
        env.step(nothing(env))
