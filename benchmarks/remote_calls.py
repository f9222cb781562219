"""Each call of a remote env beside the local one: `python -m benchmarks.remote_calls [WORD]`.

Times are CPU time, of both ends together for a remote call, so this needs Linux. With a word, only
the scenarios or batches whose titles hold it are timed.
"""

import copy
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np

from openhail_client import RemoteOpenhailEnv
from openhail_core import OpenhailEnv
from openhail_server.launch import start_server, stop_server

Calls = Iterator[tuple[str, Callable[[], object]]]
SCENARIOS = ("manhattan-100", "manhattan-full", "bench-pool-v1")
BATCHES = (16, 256)
_LEAST_S = 0.2


def no_orders(env: Any, *members: int) -> tuple[np.ndarray, ...]:
    slots, vehicles, _ = env.scenario.sizes
    serve, codes = np.full((*members, slots), vehicles), np.zeros((*members, vehicles), np.int64)
    return serve, codes, np.full(members, -1.0)


def single_calls(url: str | None, scenario: str) -> Calls:
    """The reads are of a logged day's second half."""

    def new_env(**options: Any) -> Any:
        return (
            RemoteOpenhailEnv(url, scenario, **options) if url else OpenhailEnv(scenario, **options)
        )

    yield "open and close", lambda: new_env().close()
    with new_env() as env:
        yield "reset", lambda: env.reset(seed=1)
        action = env.reset(seed=1) and no_orders(env)
        yield "step", lambda: env.step(action)[2] and env.reset(seed=1)
    with new_env(dispatcher="insertion" if env.scenario.pools else "nearest") as env:
        env.start_log()
        env.reset(seed=1)
        while env.step(action)[0]["time"] < env.scenario.horizon.end_s / 2:
            pass
        for name in ("assignment_mask", "reposition_mask", "summary", "scene", "log", "snapshot"):
            yield name, getattr(env, name)

        def copy_and_use() -> None:
            with copy.deepcopy(env) as twin:
                twin.summary()

        yield "deepcopy", copy_and_use
        saved = env.snapshot()
        yield "restore", lambda: env.restore(saved)


def batch_calls(url: str | None, members: int) -> Calls:
    def new_envs(name: str, **options: Any) -> Any:
        if url:
            name, options = f"Remote{name}", options | {"url": url}
        return gymnasium.make_vec(name, members, scenario="manhattan-100", **options)

    for name, dispatcher in (("step", None), ("dispatched step", "nearest")):
        envs = new_envs("Openhail-v0", dispatcher=dispatcher)
        action = envs.reset(seed=1) and no_orders(envs, members)
        yield name, lambda: envs.step(action)  # noqa: B023 - called before the loop goes on
        if not dispatcher:
            yield "reset", lambda: envs.reset(seed=1)  # noqa: B023
            yield "reposition_mask", envs.reposition_mask
        envs.close()
    envs = new_envs("OpenhailChoice-v0")
    envs.reset(seed=1)
    yield "choice step", lambda: envs.step(np.zeros(members, np.int64))
    envs.close()


def cpu_ms(call: Callable[[], object], clock: Callable[[], float]) -> float:
    call()
    started_s, count = clock(), 0
    while (spent_s := clock() - started_s) < _LEAST_S:
        call()
        count += 1
    return 1e3 * spent_s / count


def main(word: str = "") -> None:
    os.environ["OPENHAIL_POLL"] = "0"
    process, url = start_server()
    server_clock = ~process.pid << 3 | 2  # as clock_getcpuclockid(3) gives it

    def clock() -> float:
        return time.process_time() + time.clock_gettime(server_clock)

    cases: list[tuple[str, Callable[..., Calls], object]]
    cases = [(name, single_calls, name) for name in SCENARIOS]
    cases += [(f"{members} envs", batch_calls, members) for members in BATCHES]
    print(f"{'ms a call':36} {'local':>9} {'remote':>9}")
    try:
        for title, calls, size in (case for case in cases if word in case[0]):
            for (name, local), (_, remote) in zip(calls(None, size), calls(url, size), strict=True):
                here_ms, there_ms = cpu_ms(local, clock), cpu_ms(remote, clock)
                row = f"{title}: {name}"
                print(f"{row:36} {here_ms:9.3f} {there_ms:9.3f} {there_ms / here_ms:6.1f} ×")
    finally:
        stop_server(process)


if __name__ == "__main__":
    main(*sys.argv[1:])
