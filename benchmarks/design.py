"""How good are the designs that `openhail design` finds? docs/guides/design.md has the results.

python benchmarks/design.py small [SEARCHES]   against every design of a small study
python benchmarks/design.py example            the example's time, and its design on unseen weeks
"""

import contextlib
import json
import math
import sys
import tempfile
import time
from pathlib import Path

from openhail_core import load_scenario, simulate
from openhail_core.cores import usable_cores
from openhail_core.design.config import load_config
from openhail_core.design.judging import Judge
from openhail_core.design.runner import run_design
from openhail_core.design.space import Design, Space
from openhail_core.experiments.local_pool import LocalPool
from openhail_core.experiments.statistics import mean_interval
from openhail_core.experiments.tasks import Outcome, Task

SMALL = {
    "scenario": {
        "demand": {"requests_per_day": 1000, "max_wait_s": 900},
        "fleet": {"charge_kw": 22, "consumption_kwh_per_km": 0.25},
        "infrastructure": {"locations": 4, "charging_sites": 1},
        "prices": {"cost_per_km": 0.2, "cost_per_kwh": 0.25},
        "decisions": {"kerbside": True},
    },
    "choose": {
        "fleet.vehicles": {"low": 18, "high": 30},
        "fleet.battery_kwh": [15, 40],
        "posts": {"low": 2, "high": 4},
    },
    "costs_per_day": {"vehicle": 40, "battery_kwh": 0.06, "post": 25},
    "require": {"service_rate": {"at_least": 0.9}},
}
UNSEEN_SEEDS = range(500, 510)


def small(searches: int = 5) -> None:
    config, folder = load_config(SMALL, {})
    space = Space(config, folder)
    with contextlib.closing(LocalPool(usable_cores())) as pool:

        def perform(tasks: list[Task]) -> list[Outcome]:
            outcomes = {task.key: outcome for task, outcome in pool.run(tasks)}
            return [outcomes[task.key] for task in tasks]

        judge = Judge(config, space, (), perform, UNSEEN_SEEDS.start)

        def cost(design: Design, leeway: float = 0.0) -> float:
            trial = judge.trials[design]
            meets = trial.is_steady and trial.mean("service_rate") >= 0.9 - leeway
            return trial.mean("cost_per_trip") if meets else math.inf

        designs = list(space.all_designs())
        # A design is dropped only if it is several standard errors out of the running.
        for seeds, leeway in ((1, 0.02), (6, 0.008), (40, 0.0)):
            judge.play(designs, seeds)
            least = min(cost(design, -leeway) for design in designs)
            designs = [each for each in designs if cost(each, leeway) <= least * (1 + leeway)]
        print(
            f"The best of {space.size:,}: {space.values(designs[0])} {designs[0].posts} {least:.4f}"
        )
        for seed in range(searches):
            with tempfile.TemporaryDirectory() as out:
                study = run_design(SMALL, out, changes={"seed": seed})
            indices = tuple(axis.values.index(study.choices[axis.key]) for axis in space.axes)
            found = Design(indices, tuple(study.scenario["infrastructure"]["posts"]))
            judge.play([found], 40)
            print(
                f"Search {seed}: {space.values(found)} {found.posts}, "
                f"{cost(found) / least - 1:+.2%} in {study.episodes} episodes",
                flush=True,
            )


def example(out: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, started_s = Path(out or scratch), time.perf_counter()
        study = run_design("manhattan-fleet", folder)
        print(
            f"{time.perf_counter() - started_s:.0f} s, {study.episodes} episodes: {study.verdict}"
        )
        print(json.dumps(study.choices))
        week = {"end_s": (study.burn_in_days + 7) * 86400}
        scenario = load_scenario({"extends": folder / "best.yaml", "horizon": week})
    # Worked out here afresh, from `simulate` and the study's prices.
    layout, weeks = scenario.layout, [simulate(scenario, "planner", seed) for seed in UNSEEN_SEEDS]
    fixed = 7 * (
        40 * scenario.fleet.vehicles + 0.06 * layout.battery_kwh.sum() + 25 * layout.posts.sum()
    )
    costs = [(fixed + w.driving_cost + 0.25 * w.energy_used_kwh) / w.requests_served for w in weeks]
    print("Cost a trip on unseen weeks: {:.3f} ({:.3f} to {:.3f})".format(*mean_interval(costs)))
    print(
        "Served: {:.2%} ({:.2%} to {:.2%})".format(*mean_interval([w.service_rate for w in weeks]))
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["example"]:
        example(*sys.argv[2:])
    else:
        small(*map(int, sys.argv[2:]))
