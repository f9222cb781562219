"""A rollout controller: every quarter-hour it tries a few ways to move idle vehicles on futures.

python examples/rollout.py
"""

import argparse

import numpy as np

from openhail_core import Scored, choose_moves, load_scenario, move_candidates, simulate

PERIOD_S = 900
PULLS = (1.0, 3.0, 9.0)  # how strongly demand draws a vehicle, against the cost of the drive


class Rollout:
    def __init__(self, scenario, futures, count=16):
        self.scenario, self.futures, self.count = scenario, futures, count
        # It makes the usual decisions, in the episode and in its futures.
        self.base = Scored(scenario)

    def __call__(self, observation):
        action, now_s = self.base(observation), float(observation["time"])
        if now_s % PERIOD_S:
            return action
        serve, orders, _ = action
        idle = (observation["V"]["activity"] == 0) & (orders == 0)
        moves = move_candidates(observation, self.scenario, serve, idle)
        moves = moves[~moves.charges]
        pickups = self.scenario.geography.expected_trips(now_s, now_s + 1800).sum(axis=1)
        # The noise keeps the vehicles from all going to one place.
        noise = np.random.default_rng(int(now_s)).gumbel(size=len(moves)) * (moves.code > 0)
        need = np.log1p(pickups[moves.end_zone]) + 0.3 * noise - 1.5 * (moves.code > 0)
        actions = [action] + [
            (serve, orders + choose_moves(moves, moves.reward + pull * need, self.scenario), -1)
            for pull in PULLS
        ]
        rewards = self.futures.evaluate(actions, self.count, 3600, self.base)
        return actions[rewards.mean(axis=1).argmax()]


def main(arguments=None):
    parser = argparse.ArgumentParser(description="Play some days with rollouts, and without.")
    parser.add_argument("--scenario", default="bench-rebalance-v1")
    parser.add_argument("--days", type=int, default=5)
    options = parser.parse_args(arguments)
    scenario, seeds = load_scenario(options.scenario), range(1, 1 + options.days)
    own = np.mean([simulate(scenario, Rollout, seed).reward for seed in seeds])
    plain = np.mean([simulate(scenario, Scored(scenario), seed).reward for seed in seeds])
    print(f"Reward {own:.0f}, {own / plain - 1:+.1%} over nearest")


if __name__ == "__main__":
    main()
