"""Dropped connections and time-outs: each step is applied exactly once."""

import random
import secrets
import socket

import pytest
from websockets.protocol import Protocol, Side

from openhail_client import NumberError, RemoteOpenhailEnv, ServerUnreachableError, SessionLostError
from openhail_core import OpenhailEnv, OpenhailError
from tests.service.helpers import (
    SMALL,
    assert_same,
    nothing,
    open_session,
    play_beside_local,
    wait_until,
)
from tests.service.relay import Relay


@pytest.fixture
def relay(server):
    with Relay(server.port) as relay:
        yield relay


def test_fifty_cuts_at_random_points_change_nothing(server, relay):
    chance = random.Random(4)
    cut_steps = set(chance.sample(range(2000), 50))
    repeats = server.metric("openhail_repeated_calls_total")

    def cut(step):
        if step in cut_steps:
            direction = chance.choice(["call", "reply"])
            # A whole call may get through, and its reply be lost; a whole reply would be no fault.
            whole = direction == "call" and chance.random() < 0.3
            relay.fault = (direction, 1 if whole else chance.random(), "cut")

    with RemoteOpenhailEnv(relay.url, "manhattan-100") as env:
        play_beside_local(env, before_step=cut)

    assert relay.faults == 50
    assert 15 < server.metric("openhail_repeated_calls_total") - repeats < 50


@pytest.mark.parametrize("direction", ["call", "reply"])
def test_a_time_out_shifts_no_later_reply(relay, direction):
    def stall(step):
        if step == 5:
            relay.fault = (direction, 0.5, "stall")

    with RemoteOpenhailEnv(relay.url, SMALL, timeout_s=2) as env:
        play_beside_local(env, before_step=stall, steps=20)
    assert relay.faults == 1


def give_up_on_an_applied_step(relay):
    env, local = RemoteOpenhailEnv(relay.url, SMALL, retry_s=0), OpenhailEnv(SMALL)
    env.reset(seed=1), local.reset(seed=1)
    relay.fault = ("reply", 0, "cut")
    with pytest.raises(ServerUnreachableError, match="may have been applied"):
        env.step(nothing(env))
    return env, local


def test_a_step_that_was_given_up_on_can_be_repeated(relay):
    env, local = give_up_on_an_applied_step(relay)
    for _ in range(2):
        assert_same(env.step(nothing(env)), local.step(nothing(env)))


def test_another_step_cannot_take_the_place_of_one_that_was_applied(relay):
    env, local = give_up_on_an_applied_step(relay)
    with pytest.raises(NumberError, match="interrupted"):
        env.step((*nothing(env)[:2], 20_000.0))
    assert_same(env.reset(seed=2), local.reset(seed=2))


def test_a_lost_session_is_an_error_until_the_user_resets(server):
    with RemoteOpenhailEnv(server.url, SMALL) as env:
        env.reset(seed=1)
        assert server.http.delete(f"/v1/sessions/{env.session_id}").status_code == 204
        for _ in range(2):
            with pytest.raises(SessionLostError, match="cannot go on"):
                env.step(nothing(env))
        play_beside_local(env, steps=3)


def test_a_server_that_is_not_there_is_reported_at_once():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectionError, match="openhail serve"):
            RemoteOpenhailEnv(f"http://127.0.0.1:{ours.getsockname()[1]}", SMALL, retry_s=3600)


@pytest.mark.parametrize("url", ["127.0.0.1:8000", "ftp://127.0.0.1", "http://", "http://[", None])
def test_a_bad_url_is_named(url):
    with pytest.raises(OpenhailError, match="url is"):
        RemoteOpenhailEnv(url, SMALL)


def test_a_url_with_the_wrong_path_is_explained(server):
    with pytest.raises(OpenhailError, match="Check that the URL"):
        RemoteOpenhailEnv(f"{server.url}/elsewhere", SMALL)


@pytest.mark.parametrize("fault", [("call", 0.5, "cut"), ("call", 1, "cut"), ("reply", 0, "cut")])
def test_a_cut_during_open_leaves_one_session(server, relay, fault):
    opened = 'openhail_sessions_opened_total{kind="fleet"}'
    before = server.metric(opened)
    relay.fault, relay.after = fault, b"scenario"
    with RemoteOpenhailEnv(relay.url, SMALL) as env:
        play_beside_local(env, steps=2)
    assert relay.faults == 1
    assert server.metric(opened) == before + 1


def test_only_the_same_open_with_the_same_key_gives_the_same_session(server):
    key = {"idempotency_key": secrets.token_hex(16)}
    path = open_session(server, **key)
    server.http.post(f"{path}/reset")
    assert open_session(server, **key) == path
    assert server.http.get(path).json()["number"] == 1
    assert open_session(server, num_envs=2, **key) != path
    assert open_session(server, idempotency_key=secrets.token_hex(16)) != path


def test_the_client_ends_with_a_close_frame(relay):
    RemoteOpenhailEnv(relay.url, SMALL).close()
    protocol = Protocol(Side.SERVER)
    wait_until(lambda: relay.last_call[0] == 0x88)
    protocol.receive_data(relay.last_call)
    assert protocol.close_rcvd.code == 1000
