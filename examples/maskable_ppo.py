"""Train sb3-contrib's MaskablePPO on a batch of choice envs, with kerbside waiting.

pip install sb3-contrib
python examples/maskable_ppo.py                                # in this process
python examples/maskable_ppo.py --url http://127.0.0.1:8000    # through `openhail serve`
"""

import argparse

import gymnasium
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize

from openhail_core.setups.sb3 import Sb3VecEnv

STEPS = 655_360


def make_envs(scenario, count, url=None, **options):
    if url:
        name, options = "openhail_client:RemoteOpenhailChoice-v0", options | {"url": url}
    else:
        name, options = "openhail_core:OpenhailChoice-v0", options | {"num_threads": 1}
    # A vehicle that stays would be asked again at its drop-off. The trainer discounts by the
    # step, so that further question would count against staying.
    scenario = {"extends": scenario, "decisions": {"on_drop_off": False}}
    return gymnasium.make_vec(name, count, scenario=scenario, k=1, asks="after_ride", **options)


def make_model(scenario, steps, url=None):
    envs = Sb3VecEnv(make_envs(scenario, 128, url, autoreset_mode="SameStep"))
    envs = VecNormalize(envs, norm_obs=False, gamma=0.98)
    n_steps = min(max(steps // 128, 2), 256)
    options = {"gamma": 0.98, "gae_lambda": 0.95, "learning_rate": 1e-3, "n_epochs": 1, "seed": 0}
    return MaskablePPO("MlpPolicy", envs, n_steps=n_steps, batch_size=8 * n_steps, **options)


def play(model, scenario, seeds, url=None):
    """Return the summary of each seed's day, with the policy's likeliest answers."""
    envs, summaries = make_envs(scenario, len(seeds), url), {}
    observations, _ = envs.reset(seed=list(seeds))
    while len(summaries) < len(seeds):
        masks = envs.action_masks()
        actions, _ = model.predict(observations, action_masks=masks, deterministic=True)
        observations, _, ended, _, _ = envs.step(actions)
        for member in np.flatnonzero(ended):
            summaries.setdefault(member, envs.envs[member].summary())
    envs.close()
    return [summaries[member] for member in range(len(seeds))]


def main(arguments=None):
    parser = argparse.ArgumentParser(description="Train MaskablePPO, then play one unseen day.")
    parser.add_argument("--url", help="a server's address; by default the envs run here")
    parser.add_argument("--scenario", default="manhattan-100")
    parser.add_argument("--steps", type=int, default=STEPS)
    options = parser.parse_args(arguments)
    torch.set_num_threads(1)  # the network is too small to gain from more
    scenario, masked = {"extends": options.scenario, "decisions": {"kerbside": True}}, []

    def count_masked(rollout, _):
        masked.append(sum(info["masked"] for info in rollout["infos"]))
        return True

    model = make_model(scenario, options.steps, options.url)
    model.learn(options.steps, callback=count_masked)
    model.env.close()
    [summary] = play(model, scenario, [1000], options.url)
    print(f"Reward {summary.reward:.2f}, {summary.service_rate:.1%} of requests served.")
    print(
        f"{sum(masked)} masked actions in {model.num_timesteps}, "
        f"{summary.rejected} orders rejected."
    )


if __name__ == "__main__":
    main()
