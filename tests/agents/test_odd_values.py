"""No value in any place of a message makes the server fail."""

import json

import pytest

from tests.agents.helpers import FLEET, MORNING, socket_to, tool

ODD = [None, True, -1, 0, 2**70, 1.5, float("nan"), "", "٣/٣", "x" * 300, [], [[]], {}, {"": {}}]
PLAN = [{"train": "1", "to": "HDG", "hold": {"GK": "08:36"}}]
ORDERS = [{"vehicles": [1], "to": 2, "charge": False}, {"count": 1, "from_location": 1, "to": 2}]
RPC = {"id": 1, "method": "tools/call", "params": {"name": "get_situation", "arguments": {}}}
MESSAGES = {
    "": [
        ("reset", {"task_id": None, "split": "eval", "index": None, "seed": 1, "episode_id": "a"}),
        ("step", tool("check_plan", plan=PLAN)),
        ("mcp", RPC),
    ],
    FLEET: [
        ("reset", {"task_id": None, "split": "eval", "index": None, "seed": 1, "dispatcher": None}),
        ("step", tool("give_orders", orders=ORDERS)),
        ("step", tool("list_vehicles", activity="idle", location=1, limit=2, offset=0)),
        ("step", tool("advance", epochs=1)),
    ],
}


def with_one_odd_value(value):
    yield from ODD
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for odd in with_one_odd_value(value[key]):
                changed = value.copy()
                changed[key] = odd
                yield changed


@pytest.mark.parametrize("base", MESSAGES)
def test_odd_values_are_answered_or_refused(server, base):
    with socket_to(server, f"{base}/ws") as send:
        send("reset", {"scenario": MORNING} if base else {})
        for kind, data in MESSAGES[base]:
            for message in with_one_odd_value({"type": kind, "data": data}):
                reply = send(None, raw=json.dumps(message))
                assert "The server failed" not in str(reply), (message, server.log()[-2000:])


def test_odd_values_over_http_are_answered_or_refused(server):
    server.http.post("/reset")
    start = {"name": "start_episode", "arguments": {"seed": 1}}
    bodies = {
        "/step": {"episode_id": None, "action": tool("get_situation")},
        "/mcp": {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": start},
        "/rail_ops/task_range": {"split": "eval", "start": 0, "stop": 1},
        "/api/rail/replay": {
            "task": server.http.post("/reset").json()["metadata"]["task_id"],
            "plan": [],
        },
    }
    for path, body in bodies.items():
        for message in with_one_odd_value(body):
            headers = {"Content-Type": "application/json"}
            reply = server.http.post(path, content=json.dumps(message), headers=headers)
            assert reply.status_code < 500 and "The server failed" not in reply.text, message
