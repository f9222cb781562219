"""Drives a server with whichever client Python finds, and prints all that it saw as JSON.

    python drive.py URL SCENARIOS_JSON

It picks its orders from the masks, so it needs no controller and compiles nothing.
"""

import asyncio
import json
import sys

import numpy as np

import openhail_client
from openhail_client import AsyncRemoteOpenhailEnv, RemoteOpenhailEnv, RemoteOpenhailVectorEnv
from openhail_core import MalformedActionError


def pick_vehicles(assignment_mask):
    return assignment_mask.argmax(axis=-1)


def pick_moves(reposition_mask):
    """Stay where that is allowed, and otherwise go to the first allowed location."""
    return np.maximum(2 * reposition_mask.argmax(axis=-1) - 1, 0)


def play(env, steps=40):
    seen = [env.reset(seed=1)]
    for _ in range(steps):
        masks = [env.assignment_mask()]
        serve = pick_vehicles(masks[0])
        masks += [env.reposition_mask(), env.reposition_mask(serve)]
        epoch = np.full(serve.shape[:-1], -1.0)
        seen.append([masks, env.step((serve, pick_moves(masks[-1]), epoch))])
    return seen


def play_single(env):
    seen = [play(env), env.summary().to_dict()]
    saved = env.snapshot()
    try:
        env.step(([0], [0], -1.0))
    except MalformedActionError as error:
        seen.append(str(error))
    env.reset(seed=2)
    seen.append(env.restore(saved))
    env.check_state()
    return seen


async def play_async(url, scenario):
    async with AsyncRemoteOpenhailEnv(url, scenario, masks=True) as env:
        seen = [await env.reset(seed=1)]
        masks = [await env.assignment_mask()]
        serve = pick_vehicles(masks[0])
        masks += [await env.reposition_mask(), await env.reposition_mask(serve)]
        return [*seen, [masks, await env.step((serve, pick_moves(masks[-1]), -1.0))]]


def drive(url, scenario):
    seen = {}
    for name, options in [("single", {}), ("with masks", {"masks": True})]:
        with RemoteOpenhailEnv(url, scenario, render_mode="ansi", **options) as env:
            seen[name] = play_single(env)
            seen["text"] = env.render()
    with RemoteOpenhailEnv(url, scenario, fields=["time", "V.loc"]) as env:
        seen["some fields"] = env.reset(seed=1)[0]
    envs = RemoteOpenhailVectorEnv(url, scenario, num_envs=2, dispatcher="nearest")
    seen["vector"] = play(envs)
    envs.close()
    seen["async"] = asyncio.run(play_async(url, scenario))
    return seen


if __name__ == "__main__":
    seen = [drive(sys.argv[1], scenario) for scenario in json.loads(sys.argv[2])]
    report = {"client": openhail_client.__file__, "modules": list(sys.modules), "seen": seen}
    print(json.dumps(report, default=lambda array: array.tolist()))
