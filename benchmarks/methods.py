"""The speed of a user's own method: `Scored`, candidates from Python, and futures."""

import numpy as np

from benchmarks.local import median_s
from benchmarks.tables import Tables, duration
from openhail_core import (
    OpenhailEnv,
    Scenario,
    Scored,
    choose_moves,
    load_scenario,
    make_controller,
    match,
    simulate,
)

NOON_S = 9 * 3600


def gain(candidate, values):
    return candidate.reward + values[candidate.end_zone] - values[candidate.start_zone]


def table_for(scenario: Scenario) -> np.ndarray:
    return np.random.default_rng(0).uniform(0, 3, len(scenario.geography.zone_ids))


def scored_day_s(scenario: Scenario, moves: bool = False, repeats: int = 5) -> float:
    controller = Scored(scenario, gain, gain if moves else None, data=table_for(scenario))
    return median_s(lambda: simulate(scenario, controller, seed=1), repeats)


def python_day(env: OpenhailEnv, values: np.ndarray) -> float:
    """Play the very day that `Scored` plays with `gain` for rides and moves."""
    scenario, vehicles = env.scenario, env.scenario.fleet.vehicles
    (observation, info), done = env.reset(seed=1), False
    busy, stay = np.zeros(vehicles + 1, bool), np.zeros(vehicles, int)
    while not done:
        rides, jobs = env.ride_candidates(), observation["V"]["type"]
        serve, reposition = match(rides, gain(rides, values), scenario), stay
        due = None if info["epoch_type"] in (-1, 4) else busy[:-1] & (jobs <= 0)
        if due is None or np.count_nonzero(due):
            moves = env.move_candidates(serve, due)
            reposition = choose_moves(moves, gain(moves, values), scenario)
            busy[:-1] = np.where(reposition, reposition & 1 == 0, (jobs > 0) & (jobs != 4))
        busy[serve] = True
        observation, _, done, _, info = env.step((serve, reposition, -1.0))
    return env.summary().reward


def future_s(scenario: Scenario, count: int = 100) -> float:
    env, nearest = OpenhailEnv(scenario), make_controller("nearest", scenario)
    observation, _ = env.reset(seed=1)
    while observation["time"] < NOON_S:
        observation = env.step(nearest(observation))[0]
    action = nearest(observation)
    return median_s(lambda: env.futures.evaluate([action], count, 3600), 3) / count


def add_rows(tables: Tables) -> None:
    def units(path: str, measure_s, *goals: str) -> None:
        seconds, unit_s = tables.beside_unit(measure_s)
        tables.add("units", path, duration(seconds), f"{seconds / unit_s:.2g}", *goals)

    small, streets, pooled = map(
        load_scenario, ("bench-rebalance-v1", "manhattan-streets", "bench-pool-v1")
    )
    env, values = OpenhailEnv(small, copy=False), table_for(small)
    inside = simulate(small, Scored(small, gain, gain, data=values), seed=1)
    assert abs(python_day(env, values) - inside.reward) < 1e-6, "The two should be one method."
    units("bench-rebalance-v1, Scored", lambda: scored_day_s(small, True), "0.1", "0.04")
    from_python = "The same from Python, on candidates"
    units(from_python, lambda: median_s(lambda: python_day(env, values), 3), "0.5", "0.25")
    units(
        "manhattan-streets, Scored for rides", lambda: scored_day_s(streets, repeats=3), "1", "0.5"
    )
    units("An hour's future of bench-rebalance-v1", lambda: future_s(small), "0.002", "0.0007")
    ratio = scored_day_s(pooled) / median_s(lambda: simulate(pooled, "insertion", seed=1), 5)
    tables.ratio("Time of Scored for rides over insertion's, bench-pool-v1", ratio, "2 ×", "1.3 ×")
    trips_s = median_s(lambda: small.geography.expected_trips(NOON_S, NOON_S + 3600), 100)
    tables.time("expected_trips() for an hour", trips_s, "0.65 ms")
