"""Tune `planner` or `mpc` for the benchmark's tasks with CMA-ES, on training seeds.

python -m scripts.tune_baselines CONTROLLER [--task TASK]... [--generations N]

It carries on from the options in baseline_options.json, and replaces them if the new ones earn more
on further training seeds. Then play the baselines again, with scripts/benchmark_baselines.py.
"""

import argparse
import contextlib
import dataclasses
import json
from pathlib import Path

import cma
import numpy as np

from openhail_core import load_scenario
from openhail_core.benchmark.comparison import mean_and_margin
from openhail_core.benchmark.suite import ALL_TASKS, SEEDS, choose_tasks
from openhail_core.controllers.mpc.planning import Settings
from openhail_core.controllers.planning.planner import Weights
from openhail_core.cores import usable_cores
from openhail_core.experiments.config import Entrant
from openhail_core.experiments.local_pool import LocalPool
from openhail_core.experiments.tasks import Task

Options = dict[str, float]

OPTIONS_PATH = Path(__file__).with_name("baseline_options.json")  # by controller, and then task
_DEFAULTS = {"planner": dataclasses.asdict(Weights()), "mpc": dataclasses.asdict(Settings())}
# The generations and the judging seeds. An episode of mpc takes twenty times as long.
_EFFORT = {"planner": (80, 20), "mpc": (10, 6)}
# These set the size of mpc's programme, and so stay near their defaults.
_SIZES = ("regions", "neighbours", "steps", "step_s", "later_hours")
_WIDEST_FACTOR, _WIDEST_SIZE_FACTOR = 30, 2
_JUDGING_SEEDS = SEEDS["training"][10**6 :]


def stored_options() -> dict[str, dict[str, Options]]:
    return json.loads(OPTIONS_PATH.read_text("utf-8"))


def options_at(controller: str, logarithms: np.ndarray) -> Options:
    options = {}
    for (name, usual), value in zip(_DEFAULTS[controller].items(), np.exp(logarithms), strict=True):
        widest = _WIDEST_SIZE_FACTOR if name in _SIZES else _WIDEST_FACTOR
        value = np.clip(value, usual / widest, usual * widest)
        if controller == "mpc" and name.endswith(("_share", "_soc")) and name != "value_share":
            value = min(value, 1)
        options[name] = round(value) if isinstance(usual, int) else float(f"{value:.3g}")
    return options


def tune(pool: LocalPool, controller: str, task: str, generations: int) -> Options:
    """Return the better of the stored options and those that the search ends at."""
    scenario = json.dumps(load_scenario(task).to_mapping())

    def rewards(cases: list[tuple[Options, int]]) -> np.ndarray:
        tasks = [Task(scenario, s, Entrant(name=controller, options=o)) for o, s in cases]
        outcomes = {each.key: outcome for each, outcome in pool.run(tasks)}
        if errors := [outcome["error"] for outcome in outcomes.values() if "error" in outcome]:
            raise SystemExit(f"{task}: {errors[0]}")
        return np.array([outcomes[each.key]["summary"]["reward"] for each in tasks])

    before = stored_options()[controller].get(task, {})
    start, means = np.log([*(_DEFAULTS[controller] | before).values()]), []
    search = cma.CMAEvolutionStrategy(start, 0.4, {"seed": 1, "verbose": -9})
    for seed in SEEDS["training"][:generations]:
        # A generation shares its day, so that luck does not rank it.
        tried = search.ask()
        search.tell(tried, [*-rewards([(options_at(controller, each), seed) for each in tried])])
        means.append(search.mean.copy())
    # Noise keeps the mean wandering about the best, so its last places are averaged.
    after = options_at(controller, np.mean(means[-(generations // 4 + 1) :], axis=0))
    seeds = _JUDGING_SEEDS[: _EFFORT[controller][1]]
    old, new = (rewards([(options, seed) for seed in seeds]) for options in (before, after))
    gain, margin = mean_and_margin(((new - old) / old.mean()).tolist())
    print(f"{controller} on {task}: {gain:+.1%} ± {margin:.1%}, to {new.mean():,.0f}", flush=True)
    return after if new.mean() > old.mean() else before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("controller", choices=_DEFAULTS)
    parser.add_argument("--task", action="append", default=[], choices=ALL_TASKS)
    parser.add_argument("--generations", type=int)
    parser.add_argument("--workers", type=int, default=usable_cores())
    asked = parser.parse_args()
    generations = asked.generations or _EFFORT[asked.controller][0]
    with contextlib.closing(LocalPool(asked.workers)) as pool:
        for task in choose_tasks(asked.task):
            if not load_scenario(task).pools:
                options = tune(pool, asked.controller, task, generations)
                stored = stored_options()
                stored[asked.controller][task] = options
                OPTIONS_PATH.write_text(json.dumps(stored, indent=2) + "\n", "utf-8")


if __name__ == "__main__":
    main()
