"""Measurements in process. Each is taken after a first call, so none holds compile time."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from statistics import median

import gymnasium
import numpy as np

from benchmarks.units import Measured
from openhail_core import OpenhailEnv, Scenario, make_controller, simulate
from openhail_core.simulation import play

_RESIDENT_MB = """
import re, sys, numpy, openhail_core
def resident_mb():
    return int(re.search(r"VmRSS:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6
def played(seed):
    env = openhail_core.OpenhailEnv(sys.argv[1], dispatcher="nearest")
    env.reset(seed=seed)
    while not env.step(([0], numpy.zeros(2000, int), -1))[2]:
        env.reposition_mask()
    return env
further = int(sys.argv[2])
envs = [played(seed) for seed in range(further // 4)]
before_mb = resident_mb()
envs += [played(100 + seed) for seed in range(further)]
print((resident_mb() - before_mb) / further)
"""
_BUILD_TABLES_S = """
import pathlib, sys, tempfile, time, openhail_core
from openhail_core import routing
streets = openhail_core.load_scenario(sys.argv[1]).layout.streets
with tempfile.TemporaryDirectory() as empty:
    routing.disk_cache.folder = lambda: pathlib.Path(empty)
    started_s = time.process_time()
    routing.fastest_paths_of(streets)
    print(time.process_time() - started_s)
"""


def median_s(
    work: Callable[[], object], repeats: int, clock: Callable[[], float] = time.process_time
) -> float:
    work()
    times_s = []
    for _ in range(repeats):
        started_s = clock()
        work()
        times_s.append(clock() - started_s)
    return median(times_s)


def timed(work: Callable[[], Measured]) -> tuple[Measured, float]:
    """Return what one call gives, and its CPU time."""
    started_s = time.process_time()
    return work(), time.process_time() - started_s


def simulate_s(scenario: Scenario, controller: str = "nearest", repeats: int = 15) -> float:
    seeds = iter(range(repeats + 1))
    return median_s(lambda: simulate(scenario, controller, next(seeds)), repeats)


def growth(small: Scenario, large: Scenario) -> tuple[float, float]:
    """The time of `simulate` on the large scenario, and over that on the small, in turns."""
    pairs = [(simulate_s(small, repeats=5), simulate_s(large, repeats=1)) for _ in range(7)]
    return median(b for _, b in pairs), median(b / a for a, b in pairs)


def stepped_day_s(scenario: Scenario, repeats: int = 3) -> float:
    env = OpenhailEnv(scenario)
    return median_s(lambda: play(env, "nearest", seed=1), repeats)


def env_at_noon(scenario: Scenario) -> OpenhailEnv:
    """An env showing a request, halfway through its day."""
    env, controller = OpenhailEnv(scenario), make_controller("nearest", scenario)
    observation, _ = env.reset(seed=1)
    while observation["time"] < 43200 or observation["epoch_type"] != 3:
        observation = env.step(controller(observation))[0]
    return env


def thread_speedup(scenario: Scenario, members: int = 16) -> float:
    """Wall time of a day on one thread over that on two, in alternating runs."""
    slots, vehicles, _ = scenario.sizes
    actions = np.zeros((members, slots), int), np.zeros((members, vehicles), int), -np.ones(members)

    def day_s(envs: gymnasium.vector.VectorEnv) -> float:
        started_s = time.perf_counter()
        envs.reset(seed=1)
        while not envs.step(actions)[2].all():
            pass
        return time.perf_counter() - started_s

    one, two = (
        gymnasium.make_vec(
            "openhail_core:Openhail-v0",
            num_envs=members,
            scenario=scenario,
            dispatcher="nearest",
            num_threads=threads,
        )
        for threads in (1, 2)
    )
    return median([day_s(one) / day_s(two) for _ in range(7)])


def memory_per_env_mb(name: str, further: int) -> float:
    """Resident memory for each further env of 2,000 vehicles after its day, in a new process."""
    return float(subprocess.check_output([sys.executable, "-c", _RESIDENT_MB, name, str(further)]))


def build_tables_s(name: str) -> float:
    """CPU time of building a scenario's fastest paths, in a new process with none in its cache."""
    return float(subprocess.check_output([sys.executable, "-c", _BUILD_TABLES_S, name]))


def command_s(cold: bool, scenario: str = "manhattan-100") -> float:
    """Wall time of `openhail run` from start to exit, with or without a cache."""
    command = [sys.executable, "-c", "from openhail_cli.main import main; main()"]
    with tempfile.TemporaryDirectory() as empty:
        variables = os.environ | ({"NUMBA_CACHE_DIR": empty} if cold else {})
        started_s = time.perf_counter()
        subprocess.run([*command, "run", scenario], env=variables, check=True, capture_output=True)
        return time.perf_counter() - started_s
