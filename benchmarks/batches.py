"""The speed of batches of envs, and of the log's tables. Alone: `make bench BENCH=batches`.

The rows that compare numbers of threads need an idle machine.
"""

import time
import tracemalloc
from statistics import median

import gymnasium
import numpy as np

from benchmarks.setups import DAY_OF_100, batch, choices_per_s
from benchmarks.tables import Tables
from openhail_core import load_scenario, simulate
from openhail_core.cores import usable_cores
from openhail_core.engine.allocation import Records
from openhail_core.engine.starting import sampled_start
from openhail_core.env import starts
from openhail_core.scenario.loading import with_overrides


class Stopwatch:
    """Adds up the CPU time of a function's calls."""

    def __init__(self, function):
        self.function, self.cpu_s, self.calls = function, 0.0, 0

    def __call__(self, *arguments):
        started_s = time.thread_time()
        result = self.function(*arguments)
        self.cpu_s += time.thread_time() - started_s
        self.calls += 1
        return result


def fixed_sampling_s() -> float:
    """Sampling a day of one request. The part that grows with the requests releases the GIL."""
    scenario = with_overrides(load_scenario("manhattan-100"), {"demand": {"requests_per_day": 1}})
    watch, records = Stopwatch(sampled_start), Records(scenario)
    sampled_start(scenario, records, 0)
    for seed in range(500):
        watch(scenario, records, seed)
    return watch.cpu_s / watch.calls


def serial_shares(count: int = 512) -> tuple[float, float]:
    """Of the CPU time in `step` over a day and its autoresets, what more threads cannot shorten.

    That is all but the compiled rounds and the part of the sampling that releases the GIL. The
    second share leaves all sampling out, since with threads it runs beside the rounds.
    """
    envs, actions = batch("manhattan-100", count), np.ones(count, np.int64)
    envs.reset(seed=0)
    workers = envs.unwrapped._batch._crew._workers
    step, rounds = Stopwatch(envs.step), Stopwatch(workers.lead)
    workers.lead, starts.sampled_start = rounds, (sampling := Stopwatch(sampled_start))
    try:
        while sampling.calls < count:
            step(actions)
    finally:
        starts.sampled_start = sampled_start
    callers_s = step.cpu_s - rounds.cpu_s - sampling.cpu_s
    return (callers_s + sampling.calls * fixed_sampling_s()) / step.cpu_s, callers_s / step.cpu_s


def speedups(count: int, repeats: int) -> dict[int | None, float]:
    """Wall speed over one thread's: on two threads, on all cores, and by default.

    It takes a whole day, since threads also sample the next day's episodes.
    """
    batches = {n: batch("manhattan-100", count, n) for n in (1, 2, usable_cores(), None)}
    runs = [
        {n: choices_per_s(envs, DAY_OF_100, time.perf_counter) for n, envs in batches.items()}
        for _ in range(repeats)
    ]
    return {n: median(run[n] / run[1] for run in runs) for n in batches}


def decision_s(count: int) -> float:
    envs, actions = batch("manhattan-100", count), np.ones(count, np.int64)
    envs.reset(seed=0)
    started_s = time.process_time()
    for _ in range(steps := 1000):
        envs.step(actions)
    return (time.process_time() - started_s) / (steps * count)


def fleet_steps_per_s(count: int = 256, steps: int = 500) -> float:
    """Fleet envs without a dispatcher, whose steps are short, on one thread."""
    envs = gymnasium.make_vec("Openhail-v0", count, scenario="manhattan-100", num_threads=1)
    envs.reset(seed=0)
    actions = np.full((count, 1), 100), np.zeros((count, 100), int), np.full(count, -1.0)
    started_s = time.process_time()
    for _ in range(steps):
        envs.step(actions)
    return steps * count / (time.process_time() - started_s)


def tables_cost(vehicles: int) -> tuple[float, float]:
    """The CPU time and the peak bytes of `tables()`, for a day with 20 requests a vehicle."""
    keys = {
        "fleet": {"vehicles": vehicles},
        "demand": {"requests_per_day": 20 * vehicles},
        "infrastructure": {"posts_per_site": vehicles // 50},
    }
    logs = []
    simulate({"extends": "manhattan-2000", **keys}, take_log=logs.append)
    tracemalloc.start()
    logs[0].tables()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    watch = Stopwatch(logs[0].tables)
    for _ in range(3):
        watch()
    return watch.cpu_s / watch.calls, peak_bytes


def add_rows(tables: Tables) -> None:
    def rate(path, per_s, *goals):
        steps_per_s, unit_s = tables.beside_unit(per_s)
        tables.add("rate", path, f"{round(steps_per_s * unit_s, -3):,.0f}", *goals)

    envs, cpu = batch("manhattan-100", 512), time.process_time
    one = "Choice, 512 envs of manhattan-100 on one thread"
    rate(one, lambda: choices_per_s(envs, DAY_OF_100, cpu), "250,000", "400,000")
    rate("Fleet, 256 envs of manhattan-100 on one thread", fleet_steps_per_s)
    serial = "Of 512 choice envs' time, what holds the GIL or runs on one thread"
    shares = serial_shares()
    tables.add("ratio", serial, f"{shares[0]:.1%}", "3%", "1%")
    tables.add("ratio", "The same less sampling, which runs beside the steps", f"{shares[1]:.1%}")
    tables.ratio(
        "Time of a decision in 1,024 choice envs over 100", decision_s(1024) / decision_s(100)
    )
    (small_s, small_bytes), (large_s, large_bytes) = tables_cost(2000), tables_cost(20_000)
    tables.ratio("Time of tables(), 20,000 vehicles over 2,000", large_s / small_s, "15 ×")
    tables.ratio(
        "Memory of tables(), 20,000 vehicles over 2,000", large_bytes / small_bytes, "12 ×"
    )
    for count, repeats in ((16, 3), (256, 3), (2048, 1)):
        for threads, ratio in speedups(count, repeats).items():
            goals = ("1.7 ×", "1.9 ×") if threads == 2 and count > 16 else ()
            if threads != 1:
                on = f"{threads} threads" if threads else "the default threads"
                tables.ratio(f"Speed of {count:,} choice envs on {on} over one", ratio, *goals)
