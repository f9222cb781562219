"""Learning curves of the stock trainers: `python -m benchmarks.trainers maskable_ppo zones_ppo`.

Each example trains with its own settings. Its figure goes to docs/images/NAME.png.
"""

import runpy
import sys
import time
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy import stats

from openhail_core import load_scenario, make_controller, simulate

REPOSITORY = Path(__file__).parents[1]
SCENARIO = {"extends": "manhattan-100", "decisions": {"kerbside": True}}
SEEDS = range(1000, 1030)  # Training takes the seeds from 0 to 127, and those that they lead to.
POINTS = 5


def interval(values: np.ndarray) -> float:
    """Half of the 95% interval of the mean."""
    return stats.sem(values) * stats.t.ppf(0.975, len(values) - 1)


def rewards_of(summaries: list) -> np.ndarray:
    return np.array([summary.reward for summary in summaries])


def train(name: str) -> tuple[list[int], np.ndarray, float]:
    """Return the steps at each point of the curve, each seed's reward there, and the CPU time."""
    example = runpy.run_path(str(REPOSITORY / "examples" / f"{name}.py"))
    model, steps, rewards, training_s = example["make_model"](SCENARIO, example["STEPS"]), [], [], 0
    for point in range(POINTS + 1):
        started_s = time.process_time()
        if wanted := max(point * example["STEPS"] // POINTS - model.num_timesteps, 0):
            model.learn(wanted, reset_num_timesteps=False)
        training_s += time.process_time() - started_s
        steps.append(model.num_timesteps)
        rewards.append(rewards_of(example["play"](model, SCENARIO, SEEDS)))
        print(f"{steps[-1]:,} steps, {training_s:.0f} s: {rewards[-1].mean():,.0f}", flush=True)
    return steps, np.array(rewards), training_s


def main(names: list[str]) -> None:
    torch.set_num_threads(1)
    scenario = load_scenario(SCENARIO)
    rules = {
        label: rewards_of([simulate(scenario, controller, seed) for seed in SEEDS])
        for label, controller in (
            ("nearest", "nearest"),
            ("nearest(kerbside=True)", make_controller("nearest", scenario, kerbside=True)),
        )
    }
    for name in names:
        steps, rewards, training_s = train(name)
        print(f"{name}: {rewards[-1].mean():,.0f} after {training_s:.0f} s of CPU time")
        for label, other in ({"untrained": rewards[0]} | rules).items():
            gain = rewards[-1] - other
            print(
                f"  {label}: {other.mean():,.0f}; gain {gain.mean():+,.0f} ± {interval(gain):,.0f}"
            )
        figure = Figure(figsize=(6, 3.2), layout="constrained")
        axes = figure.subplots()
        axes.errorbar(steps, rewards.mean(axis=1), [interval(row) for row in rewards], label=name)
        for (label, other), style in zip(rules.items(), (":", "--"), strict=True):
            axes.axhline(other.mean(), color="grey", linestyle=style, label=label)
        axes.set(xlabel="Steps of training", ylabel="Mean reward of a day")
        axes.legend(loc="lower right")
        figure.savefig(REPOSITORY / "docs" / "images" / f"{name}.png", dpi=110)


if __name__ == "__main__":
    main(sys.argv[1:])
