"""A server under load: `python -m benchmarks.load [sessions] [memory] [faults]`.

It exits with 1 on a miss.
"""

import argparse
import asyncio
import sys
import tempfile
import time
from pathlib import Path

import msgpack
import numpy as np
import uvloop
from websockets.sync.client import connect
from xxhash import xxh3_64

from benchmarks.faults import absorb, survive_faults
from benchmarks.remote import read_metric
from openhail_client import AsyncRemoteOpenhailEnv
from openhail_core import OpenhailEnv, make_controller
from openhail_server.launch import local_server

SCENARIO = "manhattan-100"
SESSIONS = 256
ABANDONED = 2_000
WAVE = 100


def play_locally(seed: int) -> str:
    """Return a digest of all that `nearest` saw and earned."""
    env, digest = OpenhailEnv(SCENARIO), xxh3_64()
    nearest = make_controller("nearest", env.scenario, seed=0)
    observation, terminated = env.reset(seed=seed)[0], False
    while not terminated:
        observation, reward, terminated, _, _ = env.step(nearest(observation))
        absorb(digest, observation, reward)
    return digest.hexdigest()


async def play_remotely(url: str, seed: int, start: asyncio.Barrier, waits_s: list[float]) -> str:
    async with AsyncRemoteOpenhailEnv(url, SCENARIO) as env:
        nearest, digest = make_controller("nearest", env.scenario, seed=0), xxh3_64()
        observation, terminated = (await env.reset(seed=seed))[0], False
        await start.wait()
        while not terminated:
            action, sent_s = nearest(observation), time.perf_counter()
            observation, reward, terminated, _, _ = await env.step(action)
            waits_s.append(time.perf_counter() - sent_s)
            absorb(digest, observation, reward)
    return digest.hexdigest()


async def step_many_sessions(url: str) -> bool:
    twins = [play_locally(seed) for seed in range(SESSIONS)]
    start, waits_s = asyncio.Barrier(SESSIONS + 1), []
    async with asyncio.TaskGroup() as group:
        plays = [group.create_task(play_remotely(url, s, start, waits_s)) for s in range(SESSIONS)]
        await start.wait()
        started_s = time.perf_counter()
    seconds = time.perf_counter() - started_s
    equal = sum(play.result() == twin for play, twin in zip(plays, twins, strict=True))
    median_ms, p99_ms = 1000 * np.percentile(waits_s, [50, 99])
    print(
        f"{SESSIONS} sessions of {SCENARIO} from one asyncio client: {len(waits_s):,} steps, "
        f"{len(waits_s) / seconds:,.0f} a second; latency {median_ms:.1f} ms median, "
        f"{p99_ms:.1f} ms p99; {equal} episodes equal to their local twins"
    )
    return equal == SESSIONS


def abandon_session(url: str, seed: int) -> None:
    with connect(f"{url.replace('http', 'ws')}/v1/ws", proxy=None) as socket:
        socket.recv()
        calls = [{"op": "open", "scenario": SCENARIO}, {"op": "reset", "seed": seed, "delta": True}]
        for call in calls + [{"op": "step", "action": {}, "delta": True}] * 5:
            socket.send(msgpack.packb(call))
            if "error" in (reply := msgpack.unpackb(socket.recv())):
                raise RuntimeError(reply["error"])


def abandon_many_sessions(url: str) -> bool:
    """Memory is read after each wave has been reaped. The first wave sets the level."""
    resident_mb = []
    for first in range(0, WAVE + ABANDONED, WAVE):
        for seed in range(first, first + WAVE):
            abandon_session(url, seed)
        while read_metric(url, "openhail_sessions"):
            time.sleep(0.1)
        resident_mb.append(read_metric(url, "process_resident_memory_bytes") / 1e6)
    growth = max(resident_mb) / resident_mb[0] - 1
    print(
        f"{ABANDONED:,} sessions opened and abandoned: {resident_mb[0]:.1f} MB before, "
        f"{resident_mb[-1]:.1f} MB after, at most {growth:+.1%}"
    )
    return growth < 0.05


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["sessions", "memory", "faults"])
    for name, default in (("sessions", 1_000), ("cuts", 200), ("kills", 10)):
        parser.add_argument(f"--{name}", type=int, default=default, help="for the part `faults`")
    given = parser.parse_args()
    parts, met = given.parts, []
    if "sessions" in parts:
        with local_server() as url:
            met.append(uvloop.run(step_many_sessions(url)))
    if "memory" in parts:
        with (
            tempfile.TemporaryDirectory() as folder,
            local_server(idle_timeout_s=0.5, state_dir=folder) as url,
        ):
            met.append(abandon_many_sessions(url))
    if "faults" in parts:
        with tempfile.TemporaryDirectory() as folder:
            counts = given.sessions, given.cuts, given.kills
            met.append(uvloop.run(survive_faults(Path(folder), *counts)))
    return bool(met) and all(met)


if __name__ == "__main__":
    sys.exit(not main())
