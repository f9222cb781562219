"""The examples play a whole episode, and earn what the same rule earns in Python."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from openhail_core import OpenhailEnv
from tests.programs import require_program, unavailable
from tests.servers import Server
from tests.service.helpers import small

EXAMPLES = Path(__file__).parents[2] / "examples"
SCENARIO = small(fleet={"battery_kwh": 12})
TOKEN = "an/example+token"


@pytest.fixture(scope="module")
def server():
    with Server(token=TOKEN) as server:
        yield server


def run_example(server, program, script):
    command = [program, EXAMPLES / script, server.url, json.dumps(SCENARIO), "3"]
    variables = os.environ | {"OPENHAIL_TOKEN": TOKEN, "no_proxy": "127.0.0.1"}
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert server.metric("openhail_sessions") == 0
    return float(done.stdout)


def closest(points, here, allowed):
    return int(np.where(allowed, ((points - here) ** 2).sum(axis=1), np.inf).argmin())


def play(dispatcher):
    env = OpenhailEnv(SCENARIO, dispatcher=dispatcher)
    observation, rewards, terminated = env.reset(seed=3)[0], [], False
    while not terminated:
        fleet, chargers = observation["V"], observation["chargers"]
        allowed, chosen = env.assignment_mask()[0, :-1], 12
        if allowed.any() and not dispatcher:
            chosen = closest(fleet["loc"], observation["request"]["orig"][0], allowed)
        orders = np.zeros(12, int)
        for vehicle in set(np.flatnonzero((fleet["type"] == 0) & (fleet["Q"] < 8))) - {chosen}:
            site = closest(chargers["loc"], fleet["loc"][vehicle], chargers["capacity"] > 0)
            orders[vehicle] = 2 * site + 2
        observation, reward, terminated, _, _ = env.step(([chosen], orders, -1))
        rewards.append(reward)
    assert env.summary().charges > 3 and env.summary().requests_served > 10
    return env.summary().reward, float(np.cumsum(rewards)[-1])


def test_the_curl_controller(server):
    require_program("curl"), require_program("jq")
    assert run_example(server, "sh", "controller.sh") == play("nearest")[0]


def test_the_javascript_controller(server):
    node = require_program("node")
    if not (EXAMPLES / "node_modules").exists():
        unavailable("the examples' packages are not installed (npm install --prefix examples)")
    assert run_example(server, node, "controller.mjs") == play(None)[1]
