"""Learn what a free vehicle is worth with a PyTorch network, which scores a vector env's rides.

python examples/torch_scores.py
"""

import argparse

import gymnasium
import numpy as np
import torch

from openhail_core import Scored, load_scenario, match, simulate

STEP_S, FADE_S = 120, 3600  # between two matchings; over which later earnings fade
TRUST = 0.5  # since part of what a vehicle earns, another would earn without it


class Value(torch.nn.Module):
    def __init__(self, zones):
        super().__init__()
        self.zone, self.clock = torch.nn.Embedding(zones, 32), torch.nn.Linear(4, 32)
        self.head = torch.nn.Sequential(torch.nn.ReLU(), torch.nn.Linear(32, 1))

    def forward(self, zone, time_s):
        angles = torch.tensor(time_s[:, None] * [1, 2] * (2 * np.pi / 86_400), dtype=torch.float32)
        clock = self.clock(torch.cat([angles.sin(), angles.cos()], 1))
        return 10 * self.head(self.zone(torch.tensor(zone)) + clock)[:, 0]

    def seen_from(self, now_s, zone, time_s):
        """The value of being free later."""
        with torch.no_grad():
            return self(zone, time_s).numpy() * np.exp((now_s - time_s) / FADE_S)


def play(envs, value, seed):
    """Play a day in every env. Returns the mean reward, and what vehicles did from where."""
    scenario, (observation, _), done, steps = envs.scenario, envs.reset(seed=seed), [False], []
    stay, no_time = np.zeros_like(observation["V"]["type"]), np.full(envs.num_envs, -1.0)
    while not any(done):
        rides, now_s = envs.ride_candidates(), observation["time"][0]
        # The rides of all envs are in one array, so the network scores them together.
        later = value.seen_from(now_s, rides.end_zone, rides.end_s)
        change = later - value.seen_from(now_s, rides.start_zone, rides.start_s)
        serve = match(rides, rides.reward + TRUST * change, scenario)
        taken, idle = (
            rides[serve[rides.env, rides.row] == rides.vehicle],
            observation["V"]["type"] == 0,
        )
        idle[taken.env, taken.vehicle] = False
        zone = scenario.geography.nearest_zone_of(observation["V"]["loc"][idle])
        steps += [
            [taken.start_zone, taken.start_s, taken.reward, taken.end_zone, taken.end_s],
            np.broadcast_arrays(zone, now_s, 0.0, zone, now_s + STEP_S),
        ]
        observation, _, done, _, _ = envs.step((serve, stay, no_time))
    rewards = [summary.reward for summary in envs.summary()]
    return np.mean(rewards), [np.concatenate(column) for column in zip(*steps, strict=True)]


def learn(value, optimiser, steps, random):
    """Temporal differences: a state is worth the next reward, and the state that follows."""
    for batch in random.integers(len(steps[0]), size=(500, 512)):
        zone, time_s, reward, end_zone, end_s = (column[batch] for column in steps)
        target = torch.tensor(reward + value.seen_from(time_s, end_zone, end_s))
        optimiser.zero_grad()
        (value(zone, time_s) - target).square().mean().backward()
        optimiser.step()


def main(arguments=None):
    parser = argparse.ArgumentParser(description="Train on 8 envs, then play 8 unseen days.")
    parser.add_argument("--scenario", default="bench-rebalance-v1")
    parser.add_argument("--days", type=int, default=4)
    options = parser.parse_args(arguments)
    batches = {"on_request": False, "on_drop_off": False, "on_charge_end": False, "clock_s": STEP_S}
    batches |= {"kerbside": True, "keep_requests": True, "request_slots": 128}
    scenario = load_scenario({"extends": options.scenario, "decisions": batches})
    envs = gymnasium.make_vec("openhail_core:Openhail-v0", 8, scenario=scenario)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    value = Value(len(scenario.geography.zone_ids))
    optimiser = torch.optim.Adam(value.parameters(), 3e-3)

    before, _ = play(envs, value, seed=1)
    for day in range(options.days):
        learn(value, optimiser, play(envs, value, 2**32 + 8 * day)[1], np.random.default_rng(day))
    after, _ = play(envs, value, seed=1)
    nearest = np.mean([simulate(scenario, Scored(scenario), seed).reward for seed in range(1, 9)])
    print(f"Reward {after:.0f}, {after / nearest - 1:+.1%} over nearest; untrained {before:.0f}")


if __name__ == "__main__":
    main()
