"""The speed of the learners' set-ups. Alone: `make bench BENCH=setups`."""

import importlib.util
import time
from collections.abc import Callable
from statistics import median

import gymnasium
import numpy as np

import openhail_client  # noqa: F401 - registers the remote envs
from benchmarks.local import median_s
from benchmarks.tables import Tables
from openhail_core import OpenhailEnv
from openhail_core.simulation import play
from openhail_server.launch import local_server

Clock = Callable[[], float]
# A day has about two decisions for each request.
DAY_OF_100, DAY_OF_2000 = 3_700, 80_000


def choices_per_s(envs: gymnasium.vector.VectorEnv, steps: int, clock: Clock) -> float:
    """With the masks read at each step, the first reset, and the autoresets after it."""
    random = np.random.default_rng(0)
    # Mostly the soonest vehicle or the nearest location, as a trained policy has it.
    wishes = random.choice([1, 2], (64, envs.num_envs), p=[0.8, 0.2])
    members = np.arange(envs.num_envs)
    envs.reset(seed=0)
    started_s = clock()
    envs.reset(seed=1)
    for step in range(steps):
        wish, masks = wishes[step % len(wishes)], envs.action_masks()
        envs.step(np.where(masks[members, wish], wish, 1))
    return steps * envs.num_envs / (clock() - started_s)


def batch(scenario: str, count: int, threads: int | None = 1) -> gymnasium.vector.VectorEnv:
    return gymnasium.make_vec("OpenhailChoice-v0", count, scenario=scenario, num_threads=threads)


def single_choices_per_s() -> float:
    env, steps = gymnasium.make("OpenhailChoice-v0").unwrapped, 5 * DAY_OF_100
    env.reset(seed=0)
    started_s = time.process_time()
    for _ in range(steps):
        env.action_masks()
        if env.step(1)[2]:
            env.reset()
    return steps / (time.process_time() - started_s)


def remote_choices_per_s(url: str) -> float:
    envs = gymnasium.make_vec("RemoteOpenhailChoice-v0", 256, url=url)
    try:
        return choices_per_s(envs, DAY_OF_100, time.perf_counter)
    finally:
        envs.close()


def zones_day_s() -> float:
    """Each tick asks for a spread like the forecast, and for a twentieth to charge."""
    env, times_s = gymnasium.make("OpenhailZones-v0", scenario="manhattan-2000"), []
    for seed in range(6):
        started_s, done = time.process_time(), False
        observation, _ = env.reset(seed=seed)
        while not done:
            forecast = observation["forecast"].sum(axis=1)
            action = np.append(forecast / max(forecast.max(), 1), np.full(len(forecast), 0.05))
            observation, _, done, _, _ = env.step(action)
        times_s.append(time.process_time() - started_s)
    return median(times_s[1:])


def uncopied_day_s() -> float:
    """As `local.stepped_day_s`, with `copy=False`."""
    env = OpenhailEnv("manhattan-2000", copy=False)
    return median_s(lambda: play(env, "nearest", seed=1), repeats=3)


def envpool_steps_per_s(count: int = 256, steps: int = 2000) -> float:
    """CartPole on one worker thread, in CPU time: the least that a batched env can cost."""
    import envpool

    envs = envpool.make("CartPole-v1", "gymnasium", num_envs=count, num_threads=1)
    actions = np.random.default_rng(0).integers(2, size=(64, count))
    started_s = time.process_time()
    envs.reset()
    for step in range(steps):
        envs.step(actions[step % len(actions)])
    return steps * count / (time.process_time() - started_s)


def add_rows(tables: Tables) -> None:
    def rate(path: str, per_s: Callable[[], float], *goals: str) -> None:
        steps_per_s, unit_s = tables.beside_unit(per_s)
        tables.add("rate", path, f"{round(steps_per_s * unit_s, -3):,.0f}", *goals)

    cpu, small, large = time.process_time, batch("manhattan-100", 256), batch("manhattan-2000", 32)
    of_small, of_large = "Choice, 256 envs of manhattan-100", "Choice, 32 envs of manhattan-2000"
    rate(of_small, lambda: choices_per_s(small, 2 * DAY_OF_100, cpu), "200,000", "500,000")
    rate(of_large, lambda: choices_per_s(large, DAY_OF_2000, cpu), "100,000", "400,000")
    with local_server() as url:
        rate("Choice, 256 envs on a server", lambda: remote_choices_per_s(url), "50,000", "200,000")
    rate("Choice, a single env", single_choices_per_s)
    if importlib.util.find_spec("envpool"):
        rate("EnvPool's CartPole, 256 envs", envpool_steps_per_s)
    else:
        tables.add("rate", "EnvPool's CartPole, 256 envs", "needs envpool")
    tables.speed("Zones", zones_day_s, "50 ×", "200 ×")
    tables.speed("env.step with copy=False", uncopied_day_s, "18 ×", "25 ×")
