"""Train Stable-Baselines3's PPO to spread idle vehicles over zones, with kerbside waiting.

pip install stable-baselines3
python examples/zones_ppo.py
"""

import argparse

import gymnasium
import torch
from gymnasium.wrappers import FlattenObservation, RescaleAction
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from openhail_core import load_scenario

STEPS = 368_640
MEAN_NET_FARE = 19.0


class LostFares(gymnasium.Wrapper):
    """Rewards what the agent can change. Fares rise and fall with demand, which drowns that."""

    def step(self, action):
        observation, _, terminated, truncated, info = self.env.step(action)
        lost = MEAN_NET_FARE * float(observation["requests_lost"].sum())
        reward = info["reward_components"]["reposition"] - lost
        return observation, reward, terminated, truncated, info


def make_env(scenario):
    env = gymnasium.make("openhail_core:OpenhailZones-v0", scenario=scenario, zones=12)
    return RescaleAction(FlattenObservation(LostFares(env)), -1, 1)


def make_model(scenario, steps):
    scenario = load_scenario(scenario)
    envs = VecNormalize(DummyVecEnv([lambda: make_env(scenario)] * 16), gamma=0.9)
    n_steps = min(max(steps // 16, 4), 96)
    options = {"gamma": 0.9, "gae_lambda": 0.8, "learning_rate": 1e-3, "n_epochs": 4, "seed": 0}
    options |= {"policy_kwargs": {"log_std_init": -1}}
    return PPO("MlpPolicy", envs, n_steps=n_steps, batch_size=4 * n_steps, **options)


def play(model, scenario, seeds):
    """Return the summary of each seed's day, with the policy's mean actions."""
    env, summaries = make_env(scenario), []
    for seed in seeds:
        (observation, _), done = env.reset(seed=seed), False
        while not done:
            action, _ = model.predict(model.env.normalize_obs(observation), deterministic=True)
            observation, _, done, _, _ = env.step(action)
        summaries.append(env.unwrapped.summary())
    return summaries


def main(arguments=None):
    parser = argparse.ArgumentParser(description="Train PPO on zones, then play one unseen day.")
    parser.add_argument("--scenario", default="manhattan-100")
    parser.add_argument("--steps", type=int, default=STEPS)
    options = parser.parse_args(arguments)
    torch.set_num_threads(1)  # the network is too small to gain from more
    scenario = {"extends": options.scenario, "decisions": {"kerbside": True}}
    model = make_model(scenario, options.steps).learn(options.steps)
    [summary] = play(model, scenario, [1000])
    print(f"Reward {summary.reward:.2f}, {summary.service_rate:.1%} of requests served.")
    print(f"Trained for {model.num_timesteps} steps; {summary.rejected} orders rejected.")


if __name__ == "__main__":
    main()
