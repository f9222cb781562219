"""The client inside training loops: worker processes, threads and asyncio."""

import asyncio
import functools
import gc
import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import msgpack
import pytest
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from openhail_client import AsyncRemoteOpenhailEnv, RemoteOpenhailEnv, SessionLostError
from openhail_core import OpenhailEnv, make_controller
from tests.service.helpers import (
    SMALL,
    assert_same,
    nothing,
    play_beside_local,
    raw_socket,
    small,
    wait_until,
)
from tests.service.relay import Relay


def test_importing_the_client_loads_no_heavy_library(server):
    script = (
        "import sys, openhail_client as c\n"
        f"env = c.RemoteOpenhailEnv({server.url!r}, 'manhattan-100')\n"
        "env.reset(seed=1); env.step(env.action_space.sample()); env.reposition_mask()\n"
        "print({'numba', 'fastapi', 'torch'} & set(sys.modules), env.session_id)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    heavy, session_id = done.stdout.split()
    assert (heavy, done.stderr) == ("set()", "")
    # The script never closed its env.
    assert server.http.get(f"/v1/sessions/{session_id}").status_code == 404


@pytest.mark.parametrize("context", ["fork", "forkserver", "spawn"])
def test_it_works_in_worker_processes(server, context):
    make = functools.partial(
        gymnasium.make, "openhail_client:RemoteOpenhail-v0", url=server.url, scenario=SMALL
    )
    remote = AsyncVectorEnv([make] * 2, context=context)
    local = SyncVectorEnv([lambda: OpenhailEnv(SMALL)] * 2)
    assert_same(remote.reset(seed=5)[0], local.reset(seed=5)[0])
    local.action_space.seed(1)
    for _ in range(10):
        action = local.action_space.sample()
        assert_same(remote.step(action)[:4], local.step(action)[:4])
    remote.close()


def test_a_forked_child_leaves_its_parents_episode_alone(server):
    env, local = RemoteOpenhailEnv(server.url, SMALL), OpenhailEnv(SMALL)
    env.reset(seed=1), local.reset(seed=1)

    def child():
        with pytest.raises(SessionLostError, match="forked"):
            env.step(nothing(env))
        play_beside_local(env, seed=2, steps=5)
        env.close()

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0
    assert_same(env.step(nothing(env)), local.step(nothing(env)))


def test_an_env_that_is_dropped_frees_its_session(server):
    session_id = RemoteOpenhailEnv(server.url, SMALL).session_id
    gc.collect()
    assert server.http.get(f"/v1/sessions/{session_id}").status_code == 404


def test_threads_sharing_one_env_take_turns(server):
    local = OpenhailEnv(SMALL)
    with RemoteOpenhailEnv(server.url, SMALL) as env, ThreadPoolExecutor(4) as pool:
        env.reset(seed=1), local.reset(seed=1)
        results = list(pool.map(env.step, [nothing(env)] * 60))
    for result in sorted(results, key=lambda result: result[0]["time"]):
        assert_same(result, local.step(nothing(local)))


async def test_asyncio_envs_play_side_by_side_through_cuts(server):
    async def play(seed, url, relay=None):
        local = OpenhailEnv(SMALL)
        decide = make_controller("nearest", local.scenario, seed=0)
        async with AsyncRemoteOpenhailEnv(url, SMALL) as env:
            expected = local.reset(seed=seed)
            assert_same(await env.reset(seed=seed), expected)
            for step in range(60):
                if relay and step % 10 == 0:
                    relay.fault = ("reply", 0.5, "cut")
                action = decide(expected[0])
                expected = local.step(action)
                assert_same(await env.step(action), expected)
            assert_same(await env.reposition_mask(), local.reposition_mask())
            assert await env.summary() == local.summary()
            assert_same(await env.reset(), local.reset())

    with Relay(server.port) as relay:
        await asyncio.gather(play(9, relay.url, relay), *(play(s, server.url) for s in range(4)))
    assert relay.faults == 6


async def test_a_cancelled_step_can_be_repeated(server):
    local = OpenhailEnv(SMALL)
    local.reset(seed=1)
    with Relay(server.port) as relay:
        async with AsyncRemoteOpenhailEnv(relay.url, SMALL) as env:
            await env.reset(seed=1)
            relay.fault = ("reply", 0.5, "stall")
            step = asyncio.create_task(env.step(nothing(local)))
            await asyncio.to_thread(wait_until, lambda: relay.faults)
            step.cancel()
            for _ in range(2):
                assert_same(await env.step(nothing(local)), local.step(nothing(local)))


def test_an_asyncio_env_outlasts_its_event_loop(server):
    env, local = AsyncRemoteOpenhailEnv(server.url, SMALL), OpenhailEnv(SMALL)
    assert_same(asyncio.run(env.reset(seed=1)), local.reset(seed=1))
    assert_same(asyncio.run(env.step(nothing(local))), local.step(nothing(local)))
    asyncio.run(env.close())


def answers_during_one_step(server, requests, most):
    """Start a step that is a whole day, and count the others' answers before it returns."""
    day = small(
        fleet={"vehicles": 20_000},
        demand={"requests_per_day": requests},
        horizon={"start_s": 0, "end_s": 86_400},
        decisions={"clock_s": None},
    )
    with RemoteOpenhailEnv(server.url, SMALL) as env, raw_socket(server) as socket:
        env.reset(seed=1)
        socket.call("open", scenario=day, dispatcher="nearest")
        socket.call("reset", seed=1, fields=["time"])
        socket.connection.send(msgpack.packb({"op": "step", "action": {}, "fields": ["time"]}))
        with ThreadPoolExecutor(1) as pool:
            long_step, answers = pool.submit(socket.receive), 0
            while answers < most and not long_step.done():
                env.step(nothing(env))
                assert server.http.get("/health").status_code == 200
                answers += 1
        assert long_step.result()["result"]["terminated"]
        socket.call("close")
    return answers


def test_a_long_step_stalls_neither_other_sessions_nor_health(server):
    # How large a day takes long enough depends on the machine; with a stall, none would do.
    sizes = (100_000, 400_000, 1_400_000)
    assert any(answers_during_one_step(server, requests, 20) == 20 for requests in sizes)
