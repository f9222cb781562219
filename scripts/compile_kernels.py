"""Compiles each kind of engine, two at a time, or every worker of the tests would compile all."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from openhail_core import OpenhailEnv, make_controller

SMALL = {"demand": {"requests_per_day": 20}, "fleet": {"vehicles": 2}}
STREETS = {"travel": {"streets": True}}
POOLED = {"demand": {"max_delay_s": 600}, "fleet": {"seats": 2}}
# The slowest first, each with the controllers that have kernels of their own for it.
KINDS = [
    (STREETS | POOLED, ["random"]),
    (POOLED, ["random"]),
    (STREETS, ["random", "planner"]),
    ({}, ["random", "planner"]),
]


def compile_kind(keys: dict, controllers: list[str]) -> None:
    env = OpenhailEnv({"extends": SMALL, **keys})
    observation, _ = env.reset(seed=0)
    for name in controllers:
        env.step(make_controller(name, env.scenario)(observation))
    for call in (env.assignment_mask, env.reposition_mask, env.scene, env.log, env.check_state):
        call()


if __name__ == "__main__":
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(compile_kind, *zip(*KINDS, strict=True)))
