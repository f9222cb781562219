"""How good are the designs that `openhail design` finds? docs/guides/design.md has the results.

python -m benchmarks.design small [SEARCHES]    against every design of a small study
python -m benchmarks.design example [OUT]       the example's time, and its design on unseen weeks
python -m benchmarks.design optuna [SEARCHES]   the example searched by Optuna, if you install that
python -m benchmarks.design real-day TRIPS OUT  the example's question, asked of a real day's trips
"""

import contextlib
import json
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks.import_trips import COMMAND, run_import
from openhail_core import Scenario, load_scenario, simulate
from openhail_core.cores import usable_cores
from openhail_core.design.config import load_config
from openhail_core.design.judging import Judge
from openhail_core.design.runner import run_design
from openhail_core.design.space import Design, Space
from openhail_core.experiments.config_files import ConfigSource
from openhail_core.experiments.local_pool import LocalPool
from openhail_core.experiments.statistics import mean_interval
from openhail_core.experiments.tasks import Outcome, Task
from openhail_core.learning.settings import FIRST_TRAINING_SEED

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
REAL_DAY_RANGES = {
    "fleet.vehicles": {"low": 2500, "high": 7000, "step": 25},
    "fleet.battery_kwh": [20, 40, 60],
    "posts": {"low": 150, "high": 600, "step": 10},
}
UNSEEN_SEEDS = range(500, 510)
_OPTUNA_EPISODES = 650  # with its last race, about as many as the example's own search plays


@contextlib.contextmanager
def judging(study: ConfigSource, first_seed: int) -> Iterator[Judge]:
    config, folder = load_config(study, {})
    with contextlib.closing(LocalPool(usable_cores())) as pool:

        def perform(tasks: list[Task]) -> list[Outcome]:
            outcomes = {task.key: outcome for task, outcome in pool.run(tasks)}
            return [outcomes[task.key] for task in tasks]

        yield Judge(config, Space(config, folder), (), perform, first_seed)


def small(searches: int = 5) -> None:
    with judging(SMALL, UNSEEN_SEEDS.start) as judge:
        space = judge.space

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
        play_unseen_weeks(load_scenario(folder / "best.yaml"), study.burn_in_days)


def real_day(trips: str, out: str) -> None:
    """Import a day's trips into `out`, and time the command on days that are drawn from them."""
    folder = Path(out)
    report, *_ = run_import("import-trips", trips, "--out", folder / "day", "--replace")
    study = load_config("manhattan-fleet", {})[0].model_dump(mode="json", exclude_unset=True)
    study["scenario"]["city"] = "day"
    study["scenario"]["demand"]["requests_per_day"] = round(report["rows_kept"], -3)
    study |= {"name": "A real day", "description": "", "choose": REAL_DAY_RANGES}
    (path := folder / "study.json").write_text(json.dumps(study), "utf-8")
    started_s = time.perf_counter()
    subprocess.run([*COMMAND, "design", path, "--out", folder / "result"], check=True)
    print(f"{(time.perf_counter() - started_s) / 60:.1f} min")


def with_optuna(searches: int = 1) -> None:
    """Optuna's default sampler gets the example's episodes, and the same places for its posts."""
    for seed in range(searches):
        with judging("manhattan-fleet", FIRST_TRAINING_SEED + 1000 * seed) as judge:
            design = _best_by_optuna(judge, seed)
            print(f"{judge.episodes} episodes:", judge.space.values(design), sum(design.posts))
            play_unseen_weeks(judge.space.scenario(design), 2 * judge.trials[design].burn_in_days)


def _best_by_optuna(judge: Judge, seed: int) -> Design:
    import optuna

    space, trials = judge.space, judge.trials

    def shortfall(design: Design) -> float:
        return 0.95 - trials[design].mean("service_rate") if trials[design].is_steady else 1.0

    def cost(asked: optuna.Trial) -> float:
        indices = tuple(asked.suggest_int(a.key, 0, len(a.values) - 1) for a in space.axes)
        posts, share = asked.suggest_int("posts", 1, 12), asked.suggest_float("sites", 0, 1)
        design = Design(indices, space.placer.spread(posts, math.ceil(share * posts)))
        # A design that is asked for again gets a further seed.
        judge.play([design], len(trials[design].episodes) + 1 if design in trials else 1)
        asked.set_user_attr("shortfall", [shortfall(design)])
        return trials[design].mean("cost_per_trip")

    def best(designs: Iterable[Design]) -> list[Design]:
        return sorted(
            designs, key=lambda d: (max(shortfall(d), 0), trials[d].mean("cost_per_trip"))
        )

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    shortfalls = lambda asked: asked.user_attrs["shortfall"]  # noqa: E731
    sampler = optuna.samplers.TPESampler(seed=seed, constraints_func=shortfalls)
    study = optuna.create_study(sampler=sampler)
    while judge.episodes < _OPTUNA_EPISODES:
        study.optimize(cost, 1)
    judge.play(finalists := best(trials)[:10], 12)
    return best(finalists)[0]


def play_unseen_weeks(design: Scenario, burn_in_days: int) -> None:
    """The cost is worked out afresh here, from `simulate` and the example's prices."""
    week = {"start_s": 0, "burn_in_s": burn_in_days * 86400, "end_s": (burn_in_days + 7) * 86400}
    scenario = load_scenario({"extends": design, "horizon": week})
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
    modes = {"small": small, "example": example, "optuna": with_optuna, "real-day": real_day}
    if sys.argv[1:2] and sys.argv[1] in modes:
        modes[sys.argv[1]](*(int(each) if each.isdigit() else each for each in sys.argv[2:]))
    else:
        sys.exit(__doc__)
