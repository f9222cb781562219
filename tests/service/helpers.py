"""Small scenarios, exact comparison, and raw ways to talk to a server."""

import time
from contextlib import contextmanager

import msgpack
import numpy as np
from websockets.sync.client import connect

from openhail_core import OpenhailEnv, make_controller

SMALL = {
    "extends": "manhattan-100",
    "demand": {"requests_per_day": 300},
    "fleet": {"vehicles": 12, "battery_kwh": 8},
    "infrastructure": {"locations": 6, "charging_sites": 2, "posts_per_site": 1},
    "horizon": {"start_s": 18_000, "end_s": 50_400},
}


def small(**sections):
    return SMALL | {name: SMALL.get(name, {}) | keys for name, keys in sections.items()}


def assert_same(found, expected, path=""):
    """Equal in type, shape and every bit."""
    assert type(found) is type(expected), path
    if isinstance(expected, dict):
        assert list(found) == list(expected), path
        for key in expected:
            assert_same(found[key], expected[key], f"{path}/{key}")
    elif isinstance(expected, tuple | list) or getattr(expected, "dtype", None) == "O":
        for index, (one, other) in enumerate(zip(found, expected, strict=True)):
            assert_same(one, other, f"{path}/{index}")
    elif isinstance(expected, np.ndarray):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape), path
        assert found.tobytes() == expected.tobytes(), path
    else:
        assert repr(found) == repr(expected), path


def plain(value):
    """The value as JSON holds it."""
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value


def dense(action):
    return plain(dict(zip(("serve", "reposition", "epoch"), action, strict=True)))


def nothing(env):
    vehicles = env.scenario.fleet.vehicles
    return [vehicles] * env.scenario.decisions.request_slots, [0] * vehicles, -1.0


def play_beside_local(remote, seed=1, controller="nearest", before_step=None, steps=None):
    """Play an episode here and there, comparing every result, and return the number of steps."""
    local = OpenhailEnv(remote.scenario, dispatcher=remote.dispatcher)
    decide = make_controller(controller, local.scenario, seed=seed)
    expected = local.reset(seed=seed)
    assert_same(remote.reset(seed=seed), expected)
    count, terminated = 0, False
    while not terminated and count != steps:
        if before_step:
            before_step(count)
        action = decide(expected[0])
        expected = local.step(action)
        assert_same(remote.step(action), expected)
        count, terminated = count + 1, expected[2]
    assert remote.summary() == local.summary()
    assert remote.state_checksum() == local.state_checksum()
    return count


def open_session(server, scenario=SMALL, **options):
    """Return the new session's path."""
    reply = server.http.post("/v1/sessions", json={"scenario": scenario, **options})
    assert reply.status_code == 201, reply.text
    return f"/v1/sessions/{reply.json()['id']}"


def error_of(reply, status):
    assert reply.status_code == status, reply.text
    assert list(reply.json()) == ["error"]
    return reply.json()["error"]


class Socket:
    def __init__(self, connection):
        self.connection = connection
        self.greeting = self.receive()

    def receive(self):
        return msgpack.unpackb(self.connection.recv(timeout=120))

    def send_raw(self, data):
        self.connection.send(data)
        return self.receive()

    def call(self, op, **arguments):
        return self.send_raw(msgpack.packb({"op": op, **arguments}))


@contextmanager
def raw_socket(server, path="/v1/ws", **options):
    url = server.url.replace("http", "ws") + path
    with connect(url, max_size=None, proxy=None, open_timeout=120, **options) as connection:
        yield Socket(connection)


def wait_until(condition, within_s=60):
    deadline_s = time.monotonic() + within_s
    while not condition():
        assert time.monotonic() < deadline_s, "it did not happen in time"
        time.sleep(0.05)
