"""Compiles the kernels and builds the tables that scenarios need, ahead of their first use."""

import os
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numba
import xxhash
from numba.core.registry import cpu_target

from openhail_core.candidates.choosing import choose_moves, match
from openhail_core.candidates.listing import ride_candidates
from openhail_core.controllers.registry import make_controller
from openhail_core.controllers.scored import compile_hooks
from openhail_core.cores import usable_cores
from openhail_core.engine.world import world_of
from openhail_core.env.single import OpenhailEnv
from openhail_core.env.vector import OpenhailVectorEnv
from openhail_core.errors import OpenhailError
from openhail_core.kernel_cache import cache_folder, cache_root
from openhail_core.scenario.keys import EngineKind
from openhail_core.scenario.loading import ScenarioSource, load_scenario
from openhail_core.scenario.settings import Scenario
from openhail_core.setups.choice import OpenhailChoiceVectorEnv
from openhail_core.wire import diffing

# Told how many of how many jobs are done.
Progress = Callable[[int, int], object]
Job = tuple[str, EngineKind]
# Slowest first, so that no core is left alone with a long job at the end.
KINDS = tuple(EngineKind(nodes, stops) for stops in (True, False) for nodes in (True, False))
_MOST_PROCESSES = 8  # Each takes up to 1.5 GB.


def _engine(env: OpenhailEnv) -> None:
    slots, vehicles, _ = env.scenario.sizes
    env.reset(seed=0)
    env.step(([vehicles] * slots, [0] * vehicles, -1.0))


def _readers(env: OpenhailEnv) -> None:
    observation, _ = env.reset(seed=0)
    env.restore(env.snapshot())
    for call in (env.assignment_mask, env.reposition_mask, env.frame, env.log, env.check_state):
        call()
    make_controller("random", env.scenario, every_epoch=True)(observation)
    diffing.warm_up()


def _planner(env: OpenhailEnv) -> None:
    make_controller("planner", env.scenario)(env.reset(seed=0)[0])


def _batches(env: OpenhailEnv) -> None:
    with closing(OpenhailVectorEnv(2, env.scenario, num_threads=2)) as envs:
        envs.reset(seed=0)


def _choices(env: OpenhailEnv) -> None:
    with closing(OpenhailChoiceVectorEnv(2, env.scenario, num_threads=2)) as envs:
        envs.reset(seed=0)


def _candidates(env: OpenhailEnv) -> None:
    observation, _ = env.reset(seed=0)
    rides, moves = ride_candidates(observation, env.scenario), env.move_candidates()
    match(rides, rides.reward, env.scenario)
    choose_moves(moves, moves.reward, env.scenario)


def _scored(env: OpenhailEnv) -> None:
    compile_hooks(env.scenario)


# What can be compiled apart: a function that uses its kernels, and the folder that holds them.
PARTS: dict[str, tuple[Callable[[OpenhailEnv], None], str]] = {
    "engine": (_engine, "engine"),
    "readers": (_readers, "controllers"),  # masks, totals, the log, deltas, simple rules
    "planner": (_planner, "controllers/planning/kernels"),  # and `ppo`
    "choices": (_choices, "env/choices/kernels"),
    "batches": (_batches, "env/kernels"),
    "candidates": (_candidates, "candidates/kernels"),
    "scored": (_scored, "candidates/kernels"),
}
CORE = ("engine", "readers")


def warm_up(
    scenario: ScenarioSource | None = None,
    *,
    parts: Iterable[str] = PARTS,
    progress: Progress | None = None,
) -> None:
    """Compile or load all that a scenario needs, so that no later call waits for that.

    Without a scenario it prepares those on the plane that have no stops.
    """
    loaded = load_scenario("manhattan-100" if scenario is None else scenario)
    jobs = jobs_of(loaded, parts)
    compile_jobs(jobs, progress)
    world_of(loaded)
    for job in jobs:
        _run(job)


def jobs_of(scenario: Scenario, parts: Iterable[str] = PARTS) -> list[Job]:
    return [
        (part, scenario.engine_kind) for part in parts if part != "planner" or not scenario.pools
    ]


def compile_jobs(jobs: Iterable[Job], progress: Progress | None = None) -> None:
    """Fill the cache on disk, in a process for each core. What fails here fails again in use."""
    config: Any = numba.config
    missing = [job for job in dict.fromkeys(jobs) if not is_compiled(job)]
    if config.DISABLE_JIT or not missing or not _can_write_cache():
        return
    done = 0

    def compile_apart(job: Job) -> None:
        nonlocal done
        command = [sys.executable, "-P", "-m", __name__, job[0], str(KINDS.index(job[1]))]
        variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        quiet: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.run(command, env=variables, check=False, **quiet)
        done += 1
        if progress:
            progress(done, len(missing))

    if progress:
        progress(0, len(missing))
    missing.sort(key=lambda job: ([*PARTS].index(job[0]), KINDS.index(job[1])))
    with ThreadPoolExecutor(min(usable_cores(), _MOST_PROCESSES)) as pool:
        list(pool.map(compile_apart, missing))


def require_compiled(jobs: Iterable[Job]) -> None:
    """Raise the reason if `compile_jobs` has left any of these out of the cache."""
    if not _can_write_cache():
        raise OpenhailError(
            f"{cache_root()} cannot be written. Set NUMBA_CACHE_DIR to a folder that can."
        )
    for job in jobs:
        if not is_compiled(job):
            _run(job)


def is_compiled(job: Job) -> bool:
    """Whether the cache holds a job's kernels for this processor."""
    return _mark_of(job).exists()


def _can_write_cache() -> bool:
    with suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
    return os.access(cache_folder(), os.W_OK)


def _mark_of(job: Job) -> Path:
    """A file beside a job's kernels, which says that they are there without loading them."""
    part, kind = job
    processor = repr(cpu_target.target_context.codegen().magic_tuple()).encode()
    folder = cache_folder(Path(__file__).parent / PARTS[part][1])
    return folder / f"{part}-{KINDS.index(kind)}-{xxhash.xxh3_64_hexdigest(processor)}.done"


def _run(job: Job) -> None:
    part, kind = job
    tiny = {
        "horizon": {"end_s": 3_600},
        "demand": {"requests_per_day": 50, "uniform_origins": 0.5},
        "fleet": {"vehicles": 2, "boarding_s": 10 if kind.has_stops else 0},
        "infrastructure": {"locations": 2, "charging_sites": 1},
        "travel": {"streets": kind.has_nodes},
    }
    with warnings.catch_warnings(action="ignore"):
        PARTS[part][0](OpenhailEnv(tiny))


if __name__ == "__main__":
    _job = sys.argv[1], KINDS[int(sys.argv[2])]
    _run(_job)
    _mark_of(_job).touch()
