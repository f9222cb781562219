"""The remote paths on loopback, against a real server: `python -m benchmarks.remote`."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
import numpy as np

from benchmarks.units import BASELINE_UNITS, measure_unit_s
from openhail_client import RemoteOpenhailEnv
from openhail_client.tcp import run_sync
from openhail_core import make_controller
from openhail_server.launch import local_server

SCENARIO = "manhattan-2000"
TURNS, STEPS_A_TURN = 200, 200


@dataclass(frozen=True)
class Timing:
    """Each end's CPU time includes its polling, unless OPENHAIL_POLL=0."""

    wall_s: float
    client_cpu_s: float
    server_cpu_s: float
    calls: int


def read_metric(url: str, name: str) -> float:
    lines = httpx.get(f"{url}/metrics", trust_env=False, timeout=60).text.splitlines()
    return next(float(line.split()[-1]) for line in lines if line.startswith(f"{name} "))


def timed(url: str, work: Callable[[], int]) -> Timing:
    """Time `work`, which returns its number of calls. The server's CPU time has 10 ms ticks."""
    server_s = read_metric(url, "process_cpu_seconds_total")
    wall_s, client_s = time.perf_counter(), time.process_time()
    calls = work()
    wall_s, client_s = time.perf_counter() - wall_s, time.process_time() - client_s
    return Timing(wall_s, client_s, read_metric(url, "process_cpu_seconds_total") - server_s, calls)


@contextmanager
def stepping(url: str, scenario: str = SCENARIO, **options: object) -> Iterator[Callable[..., int]]:
    """Yield a function that plays on with `nearest`, to the day's end or for some steps."""
    with RemoteOpenhailEnv(url, scenario, **options) as env:
        nearest = make_controller("nearest", env.scenario, seed=0)
        nearest(env.reset(seed=0)[0])
        observation = None

        def play(most_steps: int | None = None) -> int:
            nonlocal observation
            if observation is None:
                observation = env.reset(seed=1)[0]
            steps = 0
            while observation is not None and steps != most_steps:
                observation, _, terminated, _, _ = env.step(nearest(observation))
                observation, steps = None if terminated else observation, steps + 1
            return steps

        yield play


def time_stepped_day(url: str, scenario: str = SCENARIO, **options: object) -> Timing:
    """A day with `nearest` called at every step on full observations, reset included."""
    with stepping(url, scenario, **options) as play:
        return timed(url, play)


def time_dispatched_day(url: str, scenario: str = SCENARIO, days: int = 10) -> Timing:
    """The mean of some days with `dispatcher="nearest"` and no orders, resets included."""
    with RemoteOpenhailEnv(url, scenario, dispatcher="nearest") as env:
        slots, vehicles, _ = env.scenario.sizes
        no_orders = np.full(slots, vehicles), np.zeros(vehicles, np.int64), -1.0

        def play(seeds: range) -> int:
            for seed in seeds:
                env.reset(seed=seed)
                steps = 1
                while not env.step(no_orders)[2]:
                    steps += 1
            return steps

        play(range(1))
        total = timed(url, lambda: play(range(1, days + 1)))
    return Timing(
        total.wall_s / days, total.client_cpu_s / days, total.server_cpu_s / days, total.calls
    )


def time_empty_round_trips(url: str, calls: int = 10_000) -> Timing:
    """`ping` through the same client, socket and server as a step."""
    with RemoteOpenhailEnv(url, "manhattan-100") as env:
        caller = env._async_env._session.caller
        return timed(
            url, lambda: len([run_sync(caller.call({"op": "ping"})) for _ in range(calls)])
        )


def slowdown(scenario: str, **settings: object) -> float:
    """The share of the step rate that some settings cost, resets and snapshots included.

    Two new servers are warmed up alike, and alternate in short turns, so that a busy moment slows
    both. With no settings, the result shows the method's own error.
    """
    with (
        local_server() as plain_url,
        local_server(**settings) as other_url,
        stepping(plain_url, scenario) as plain,
        stepping(other_url, scenario) as other,
    ):
        seconds = {plain: 0.0, other: 0.0}
        for play in seconds:
            play(STEPS_A_TURN)
        for turn in range(TURNS):
            for play in (plain, other) if turn % 2 else (other, plain):
                started_s = time.perf_counter()
                play(STEPS_A_TURN)
                seconds[play] += time.perf_counter() - started_s
    return 1 - seconds[plain] / seconds[other]


def main() -> None:
    baseline_s = BASELINE_UNITS * measure_unit_s()
    print(f"baseline {baseline_s:.1f} s, stated for a transcription of the paper's implementation")
    print("microseconds are for one call")
    with local_server() as url:
        for name, measure in [
            ("every step", time_stepped_day),
            ("dispatcher", time_dispatched_day),
            ("empty round trip", time_empty_round_trips),
        ]:
            timing = measure(url)
            us = 1e6 / timing.calls
            print(
                f"{name:17} {timing.calls:6} calls  wall {timing.wall_s * us:6.0f}  "
                f"client {timing.client_cpu_s * us:5.0f}  server {timing.server_cpu_s * us:5.0f}",
                ""
                if measure is time_empty_round_trips
                else f" {baseline_s / timing.wall_s:.1f} × the baseline",
            )
    for scenario in (SCENARIO, "manhattan-100"):
        with tempfile.TemporaryDirectory() as folder:
            cost, error = slowdown(scenario, state_dir=folder), slowdown(scenario)
        print(f"{scenario}: the journal costs {cost:.1%} of the step rate; a twin, {error:.1%}")


if __name__ == "__main__":
    main()
