"""The WebSocket, through the websockets library's own client."""

import msgpack
import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed

from openhail_client import RemoteOpenhailEnv
from openhail_core import OpenhailEnv, make_controller
from tests.service.helpers import SMALL, dense, nothing, play_beside_local, raw_socket
from tests.service.relay import Relay


def test_plain_observations_stay_available(server):
    local = OpenhailEnv(SMALL)
    local.reset(seed=1)
    with raw_socket(server) as socket:
        assert socket.greeting["protocol"] == 1
        assert socket.call("open", scenario=SMALL)["result"]["vehicles"] == 12
        socket.call("reset", seed=1)
        reply = socket.call("step", id=77, action={})
        expected = local.step(nothing(local))[0]
        assert reply["id"] == 77
        assert reply["result"]["observation"]["time"] == expected["time"]
        assert reply["result"]["observation"]["V"]["type"] == {
            "dtype": "int32",
            "shape": [12],
            "data": expected["V"]["type"].tobytes(),
        }
        assert socket.call("close")["result"] == {}
        with pytest.raises(ConnectionClosed):
            socket.receive()


@pytest.mark.parametrize("fields", [None, ["V.t_dest", "epoch_type", "chargers.queue"]])
def test_deltas_decode_as_the_protocol_page_says(server, fields):
    local = OpenhailEnv(SMALL)
    decide = make_controller("random", local.scenario, seed=0)
    expected, _ = local.reset(seed=1)
    view = {"delta": True, "fields": fields}
    with raw_socket(server) as socket:
        socket.call("open", scenario=SMALL)
        first = socket.call("reset", seed=1, **view)["result"]["delta"]
        block = bytearray(first["block"])
        seen = {
            field["path"]: np.ndarray(field["shape"], field["dtype"], block, field["offset"])
            for field in first["layout"]
        }
        assert fields is None or sorted(seen) == sorted(fields)
        for _ in range(100):
            action = decide(expected)
            expected = local.step(action)[0]
            delta = socket.call("step", action=dense(action), **view)["result"]["delta"]
            for path in {"V.time", "V.t_dest"} & set(seen):
                seen[path][seen[path] < delta["clock"]] = delta["clock"]
            words = np.frombuffer(block, "<u8")
            words[np.frombuffer(delta["index"], "<u4")] = np.frombuffer(delta["value"], "<u8")
            for path, values in seen.items():
                group, _, name = path.rpartition(".")
                assert values.tobytes() == (expected[group] if group else expected)[name].tobytes()
        socket.call("close")


def test_a_step_sends_a_small_part_of_the_observation(server):
    with Relay(server.port) as relay, RemoteOpenhailEnv(relay.url, "manhattan-2000") as env:
        steps = play_beside_local(env, steps=1000)
    assert relay.reply_bytes / steps < 2000 * 88 / 5


def test_another_protocol_version_is_refused_by_name(server):
    with raw_socket(server, subprotocols=["openhail.v2"]) as socket:
        assert socket.greeting["error"]["code"] == "unsupported_protocol"
        assert "openhail.v1" in socket.greeting["error"]["message"]


def test_an_unknown_session_is_refused_in_the_greeting(server):
    with raw_socket(server, "/v1/sessions/a-00/ws") as socket:
        assert socket.greeting["error"]["code"] == "unknown_session"


def test_errors_leave_the_connection_usable(server):
    packed = {"dtype": "uint8", "shape": [12], "data": b"short"}
    with raw_socket(server) as socket:
        replies = [socket.call("step", action={})]
        socket.call("open", scenario=SMALL)
        replies += [
            socket.call("step", action={}),
            socket.call("open", scenario=SMALL),
            socket.call("fly"),
            socket.send_raw("{}"),
            socket.send_raw(b"\xc1"),
            socket.send_raw(b"\x91" * 5000 + b"\x00"),
        ]
        assert socket.call("reset", seed=1)["result"]["number"] == 1
        replies.append(socket.call("step", action={"reposition": packed}))
        assert socket.call("step", action={})["result"]["number"] == 2
        socket.call("close")
    assert [reply["error"]["code"] for reply in replies] == [
        "unknown_session",
        "reset_needed",
        "invalid_request",
        "invalid_request",
        "unreadable_message",
        "unreadable_message",
        "limit_exceeded",
        "malformed_action",
    ]


def test_calls_sent_ahead_are_answered_in_order(server):
    with raw_socket(server) as socket:
        socket.call("open", scenario=SMALL)
        socket.call("reset", seed=1)
        for call_id in range(50):
            socket.connection.send(msgpack.packb({"op": "step", "id": call_id, "action": {}}))
        replies = [socket.receive() for _ in range(50)]
        socket.call("close")
    assert [(reply["id"], reply["result"]["number"]) for reply in replies] == [
        (call_id, call_id + 2) for call_id in range(50)
    ]


def test_a_message_in_fragments_is_answered_like_a_whole_one(server):
    data = msgpack.packb({"op": "step", "action": {}})
    with raw_socket(server) as socket:
        socket.call("open", scenario=SMALL)
        socket.call("reset", seed=1)
        # The first fragment is a valid call by itself, and the whole is not.
        assert socket.send_raw([data, b"\x00"])["error"]["code"] == "unreadable_message"
        assert socket.send_raw([data[:5], data[5:]])["result"]["number"] == 2
        socket.call("close")
