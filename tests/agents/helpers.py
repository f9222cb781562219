"""Plain HTTP and WebSocket callers for the OpenEnv routes."""

import json
from contextlib import contextmanager

import numpy as np
from websockets.sync.client import connect

from openhail_core import OpenhailEnv

FLEET = "/openhail"
MORNING = {"extends": "manhattan-100", "horizon": {"start_s": 14400, "end_s": 21600}}
STAY_OFFLINE = {
    "GRADIO_ANALYTICS_ENABLED": "False",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
}


def tool(name, **arguments):
    return {"type": "call_tool", "tool_name": name, "arguments": arguments}


class Episode:
    """One episode over HTTP, which names itself in every call."""

    def __init__(self, server, base="", **options):
        self.server, self.base = server, base
        reply = server.http.post(f"{base}/reset", json=options)
        assert reply.status_code == 200, reply.text
        self.metadata = reply.json()["metadata"]
        self.id = self.metadata["episode_id"]

    def post(self, name, **arguments):
        step = {"episode_id": self.id, "action": tool(name, **arguments)}
        return self.server.http.post(f"{self.base}/step", json=step)

    def step(self, name, **arguments):
        reply = self.post(name, **arguments)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def data(self, name, **arguments):
        observation = self.step(name, **arguments)["observation"]
        assert observation["error"] is None
        return observation["result"]["data"]

    def error(self, name, **arguments):
        reply = self.step(name, **arguments)
        assert reply["reward"] == 0 and reply["observation"]["result"]["is_error"]
        return reply["observation"]["error"]

    def close(self):
        closed = self.server.http.post(f"{self.base}/close", json={"episode_id": self.id})
        assert closed.status_code == 204


@contextmanager
def socket_to(server, path="/ws"):
    """Yield `send(type, data)`, which returns the reply; text as the type is sent as it is."""
    with connect(f"ws://127.0.0.1:{server.port}{path}", proxy=None) as socket:

        def send(kind, data=None, raw=None):
            socket.send(raw or json.dumps({"type": kind, "data": data}))
            return json.loads(socket.recv(120))

        yield send


def rows(table):
    return [dict(zip(table["columns"], row, strict=True)) for row in table["rows"]]


def local_reward(scenario, seed, first_orders):
    """Play an episode in process, with `{vehicle: code}` at the first epoch and then no orders."""
    env = OpenhailEnv(scenario, dispatcher="nearest")
    env.reset(seed=seed)
    slots, vehicles, _ = env.scenario.sizes
    orders, done = np.zeros(vehicles, int), False
    orders[list(first_orders)] = list(first_orders.values())
    while not done:
        done = env.step((np.full(slots, vehicles), orders, -1.0))[2]
        orders[:] = 0
    return env.summary().reward
