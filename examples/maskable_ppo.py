"""Train sb3-contrib's MaskablePPO on one small masked choice a step.

pip install sb3-contrib
python examples/maskable_ppo.py                                # in this process
python examples/maskable_ppo.py --url http://127.0.0.1:8000    # through `openhail serve`
"""

import argparse

import torch
from sb3_contrib import MaskablePPO

from openhail_client import RemoteOpenhailEnv
from openhail_core import OpenhailEnv
from openhail_core.env.wrappers import OneChoice


def main(arguments=None):
    parser = argparse.ArgumentParser(description="Train MaskablePPO, then play one unseen day.")
    parser.add_argument("--url", help="a server's address; by default the env runs here")
    parser.add_argument("--scenario", default="manhattan-100")
    parser.add_argument("--steps", type=int, default=50_000)
    options = parser.parse_args(arguments)
    torch.set_num_threads(1)  # the network is too small to gain from more

    if options.url:
        fleet = RemoteOpenhailEnv(options.url, options.scenario)
    else:
        fleet = OpenhailEnv(options.scenario)
    with OneChoice(fleet, k=4) as env:
        masked = []

        def note_masked(rollout, _):
            masked.extend(info["masked"] for info in rollout["infos"])
            return True

        model = MaskablePPO("MlpPolicy", env, n_steps=min(options.steps, 2048), seed=0)
        model.learn(options.steps, callback=note_masked)

        observation, _ = env.reset(seed=1000)
        done = False
        while not done:
            action, _ = model.predict(
                observation, action_masks=env.action_masks(), deterministic=True
            )
            observation, _, done, _, info = env.step(action)
            masked.append(info["masked"])
        summary = fleet.summary()
    print(f"Reward {summary.reward:.2f}, {summary.service_rate:.1%} of requests served.")
    print(f"{sum(masked)} masked actions in {len(masked)}, {summary.rejected} orders rejected.")


if __name__ == "__main__":
    main()
