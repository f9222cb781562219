"""Train RLlib's PPO on the choice env, on a Ray cluster that is already running.

pip install "ray[rllib]" torch
python examples/rllib_choice.py --address HOST:PORT

RLlib's default policy knows no masks, so a masked answer counts as that of `nearest`.
"""

import argparse

import gymnasium
import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.tune.registry import register_env


def main(arguments=None):
    parser = argparse.ArgumentParser(description="Train RLlib's PPO on OpenhailChoice-v0.")
    parser.add_argument("--address", required=True, help="the head node, as HOST:PORT")
    parser.add_argument("--scenario", default="manhattan-100")
    parser.add_argument("--iterations", type=int, default=50)
    parser.add_argument("--batch", type=int, default=8000, help="decisions in an iteration")
    parser.add_argument("--runners", type=int, default=1, help="processes that play episodes")
    options = parser.parse_args(arguments)
    # Given "local" or nothing, Ray and RLlib would start a cluster of their own.
    if not options.address.rpartition(":")[2].isdigit():
        parser.error(f"--address is {options.address!r}, but it should be a cluster's HOST:PORT.")
    ray.init(address=options.address)

    register_env("choice", lambda keys: gymnasium.make("openhail_core:OpenhailChoice-v0", **keys))
    scenario = {"extends": options.scenario, "decisions": {"kerbside": True}}
    config = (
        PPOConfig()
        .environment("choice", env_config={"scenario": scenario})
        .env_runners(num_env_runners=options.runners, sample_timeout_s=600)
        .training(gamma=0.95, num_epochs=2, train_batch_size_per_learner=options.batch)
    )
    algorithm = config.build_algo()
    for iteration in range(1, options.iterations + 1):
        sampled = algorithm.train()["env_runners"]
        print(
            f"Iteration {iteration}: {sampled['num_env_steps_sampled_lifetime']:.0f} decisions, "
            f"mean reward {sampled.get('episode_return_mean', float('nan')):.2f}."
        )
    algorithm.stop()


if __name__ == "__main__":
    main()
