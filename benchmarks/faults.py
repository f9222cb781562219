"""Many sessions through cut connections and killed servers. `benchmarks.load` runs it; Linux only.

An episode is played in one more part than there are kills, and all sessions begin each part
together, so that every one of them is under way at every kill.
"""

import asyncio
import multiprocessing
import random
import re
import resource
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from xxhash import xxh3_64

from benchmarks.street_city import build_city
from openhail_client import AsyncRemoteOpenhailEnv
from openhail_core import OpenhailEnv, Scenario, load_scenario, make_controller
from openhail_server.launch import start_server, stop_server

ADDRESS_SPACE_BYTES = 6 * 2**30
MAX_MEMORY_BYTES = 2 * 2**30
STREET_NODES = 2_000
HEALTH_EVERY_S = 0.05
LONGEST_RUN_S = 1_800
PLANE = {
    "horizon": {"start_s": 18_000, "end_s": 25_200},
    "demand": {"requests_per_day": 300},
    "fleet": {"vehicles": 10, "battery_kwh": 8},
    "infrastructure": {"locations": 6, "charging_sites": 2},
}


@dataclass(frozen=True)
class Twin:
    """An episode played in this process: what was done, and a digest of all that came of it."""

    kind: str
    scenario: Scenario
    seed: int
    actions: list[Any]
    digest: str


def absorb(digest: Any, observation: dict[str, Any], reward: float) -> None:
    """Every field is a view of one block, so hashing that covers them all."""
    digest.update(observation["time"].base.tobytes())
    digest.update(reward.hex().encode())


def mix_of_scenarios(city: Path) -> dict[str, tuple[Scenario, str]]:
    """Return each kind's scenario and controller."""
    streets = PLANE | {"city": str(city), "travel": {"streets": True}}
    pooling = {"extends": PLANE, "fleet": {"seats": 4}, "demand": {"max_delay_s": 600}}
    return {
        "plane": (load_scenario(PLANE), "nearest"),
        "streets": (load_scenario(streets), "nearest"),
        "pooling": (load_scenario(pooling), "insertion"),
    }


def play_twin(kind: str, scenario: Scenario, controller: str, seed: int) -> Twin:
    env, digest, actions = OpenhailEnv(scenario), xxh3_64(), []
    decide = make_controller(controller, scenario, seed=0)
    observation, terminated = env.reset(seed=seed)[0], False
    while not terminated:
        actions.append(tuple(np.copy(part) for part in decide(observation)))
        observation, reward, terminated, _, _ = env.step(actions[-1])
        absorb(digest, observation, reward)
    return Twin(kind, scenario, seed, actions, digest.hexdigest())


class KilledServer:
    """A server under a cap on its address space, which comes back on the same port."""

    def __init__(self, folder: Path, sessions: int) -> None:
        self.settings = {"state_dir": folder / "state", "cities": folder, "max_sessions": sessions}
        self.peak_bytes = 0
        self._start()

    def _start(self) -> None:
        self.process, self.url = start_server(max_memory_bytes=MAX_MEMORY_BYTES, **self.settings)
        resource.prlimit(self.process.pid, resource.RLIMIT_AS, (ADDRESS_SPACE_BYTES,) * 2)
        self.settings["port"] = httpx.URL(self.url).port

    def kill(self) -> None:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        self.peak_bytes = max(self.peak_bytes, 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1]))
        self.process.kill()
        stop_server(self.process)

    def restart(self) -> None:
        self.kill()
        self._start()


def probe_health(port: int, line: Any) -> None:
    """Time /health on new connections, from a process that the clients do not keep busy.

    The wait for a server that is still starting is left out, as its first answer ends it.
    """
    waits_s, was_up = [], True
    while not line.poll(HEALTH_EVERY_S):
        sent_s, is_up = time.perf_counter(), False
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)) as server:
            server.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
            is_up = server.recv(4096).startswith(b"HTTP/1.1 200")
        if is_up and was_up:
            waits_s.append(time.perf_counter() - sent_s)
        was_up = is_up
    line.send(waits_s)


class Run:
    def __init__(self, server: KilledServer, twins: list[Twin], cuts: int, kills: int) -> None:
        self.server, self.twins, self.parts = server, twins, kills + 1
        self.steps = self.cuts = self.kills = 0
        self._together = asyncio.Barrier(len(twins))
        self._restart: asyncio.Future[None] | None = None
        chance = random.Random(0)
        ends = np.cumsum([sum(len(self._part(t, n)) for t in twins) for n in range(self.parts)])
        self._cuts_due = sorted(chance.sample(range(int(0.95 * ends[-1])), cuts), reverse=True)
        self._kill_steps = {
            int(first + chance.uniform(0.2, 0.8) * (last - first))
            for first, last in zip([0, *ends], ends[:-1], strict=False)
        }

    def _part(self, twin: Twin, number: int) -> list[Any]:
        steps = len(twin.actions)
        return twin.actions[number * steps // self.parts : (number + 1) * steps // self.parts]

    async def _step(self, env: AsyncRemoteOpenhailEnv, action: Any) -> Any:
        self.steps += 1
        if self.steps in self._kill_steps:
            self._restart = asyncio.ensure_future(asyncio.to_thread(self.server.restart))
            self.kills += 1
        websocket = env._session.caller._websocket
        is_up = self._restart is None or self._restart.done()
        if websocket and is_up and self._cuts_due and self._cuts_due[-1] <= self.steps:
            # Once the call has been sent, and before its reply is read.
            asyncio.get_running_loop().call_soon(websocket.stream.close)
            self._cuts_due.pop()
            self.cuts += 1
        return await env.step(action)

    async def play(self, twin: Twin) -> bool:
        digest, patience = xxh3_64(), {"timeout_s": LONGEST_RUN_S, "retry_s": LONGEST_RUN_S}
        async with AsyncRemoteOpenhailEnv(self.server.url, twin.scenario, **patience) as env:
            await env.reset(seed=twin.seed)
            for number in range(self.parts):
                await self._together.wait()
                for action in self._part(twin, number):
                    absorb(digest, *(await self._step(env, action))[:2])
                if self._restart:
                    await self._restart
        return digest.hexdigest() == twin.digest


async def survive_faults(folder: Path, sessions: int, cuts: int, kills: int) -> bool:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    kinds = list(mix_of_scenarios(build_city(folder, STREET_NODES)).items())
    twins = []
    for seed in range(sessions):
        kind, (scenario, controller) = kinds[seed % len(kinds)]
        twins.append(play_twin(kind, scenario, controller, seed))

    server, context = KilledServer(folder, sessions), multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    probe = context.Process(
        target=probe_health, args=(server.settings["port"], theirs), daemon=True
    )
    probe.start()
    run, started_s = Run(server, twins, cuts, kills), time.perf_counter()
    try:
        async with asyncio.timeout(LONGEST_RUN_S), asyncio.TaskGroup() as group:
            plays = [group.create_task(run.play(twin)) for twin in twins]
        ours.send("stop")
        waits_ms = 1000 * np.array(ours.recv())
        left = len(list((folder / "state").rglob("*.journal")))
    finally:
        probe.kill()
        server.kill()
    equal = sum(play.result() for play in plays)
    mix = ", ".join(f"{sum(twin.kind == kind for twin in twins)} {kind}" for kind, _ in kinds)
    print(
        f"{sessions:,} sessions ({mix}) took {run.steps:,} steps through {run.cuts} cuts and "
        f"{run.kills} kills in {time.perf_counter() - started_s:.0f} s.\n"
        f"{equal:,} were equal to their local twins, and {left} were left open.\n"
        f"/health, asked {len(waits_ms):,} times: {np.median(waits_ms):.1f} ms median, "
        f"{waits_ms.max():,.0f} ms worst.\n"
        f"The server's peak was {server.peak_bytes / 1e6:,.0f} MB, under a cap of "
        f"{ADDRESS_SPACE_BYTES / 2**30:g} GiB on its address space."
    )
    return (equal, run.cuts, run.kills, left) == (sessions, cuts, kills, 0)
