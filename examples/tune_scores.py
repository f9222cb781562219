"""Tune the five weights of two scoring functions with CMA-ES.

python examples/tune_scores.py
"""

import argparse
import math

import cma
import numpy as np

from openhail_core import Scored, load_scenario, simulate

TRAINING_SEED, TEST_SEEDS = 2**32, range(1, 6)


def ride(candidate, data):
    weights, busy = data
    minutes = (candidate.end_s - candidate.depart_s) / 60
    place = busy[candidate.end_zone] - busy[candidate.start_zone]
    return candidate.reward - 0.1 * weights[0] * minutes + weights[1] * place


def move(candidate, data):
    weights, busy = data
    if candidate.charges:
        is_low = candidate.depart_kwh < 0.15 * candidate.battery_kwh
        return 1e6 - candidate.end_s - 600 * candidate.bound_there if is_low else -math.inf
    place = weights[2] * busy[candidate.end_zone] - weights[3] * candidate.bound_there
    return candidate.reward + place - weights[4] * (candidate.code > 0)


def main(arguments=None):
    parser = argparse.ArgumentParser(description="Tune weights, then play five unseen days.")
    parser.add_argument("--scenario", default="bench-rebalance-v1")
    parser.add_argument("--generations", type=int, default=25)
    options = parser.parse_args(arguments)
    scenario, weights = load_scenario(options.scenario), np.zeros(5)
    pickups = scenario.geography.expected_trips(0, scenario.horizon.end_s).sum(axis=1)
    controller = Scored(scenario, ride, move, data=(weights, np.log1p(pickups)))

    def reward(tried, seed):
        weights[:] = tried  # The functions see the change, and nothing is compiled again.
        return simulate(scenario, controller, seed).reward

    search = cma.CMAEvolutionStrategy(np.ones(5), 1.0, {"seed": 1, "verbose": -9})
    for generation in range(options.generations):
        # A generation shares its day, so that luck does not rank it.
        tried = search.ask()
        search.tell(tried, [-reward(each, TRAINING_SEED + generation) for each in tried])

    tuned = np.mean([reward(search.mean, seed) for seed in TEST_SEEDS])
    plain = np.mean([simulate(scenario, Scored(scenario), seed).reward for seed in TEST_SEEDS])
    print(f"Reward {tuned:.0f}, {tuned / plain - 1:+.1%} over nearest; weights {weights.round(2)}")


if __name__ == "__main__":
    main()
