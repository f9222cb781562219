"""Measure what makes each benchmark task worth playing. docs/guides/benchmark.md has the result.

python -m scripts.check_benchmark [TASK...]

It plays the ablations on the test seeds, and takes the rest from the shipped baselines. It ends
with status 1 if a condition fails.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from openhail_core import Scenario, load_scenario, make_controller
from openhail_core.benchmark.comparison import mean_and_margin
from openhail_core.benchmark.results import Entry, baselines_path, read_result
from openhail_core.benchmark.suite import choose_tasks, seeds_of
from openhail_core.cores import usable_cores
from openhail_core.experiments.config import Entrant
from openhail_core.experiments.local_pool import run_locally
from openhail_core.experiments.tasks import Task
from openhail_core.schema import codes

# A condition's text, its measured value, and whether it holds.
Finding = tuple[str, str, bool]


def planner_without_moves(scenario: Scenario) -> Any:
    """Idle vehicles stay at the kerb. Orders to charge, and to leave a post, stand."""
    planner = make_controller("planner", scenario)

    def decide(observation: Any) -> Any:
        serve, reposition, epoch = planner(observation)
        leaves_post = codes.wants_post(observation["V"]["type"])
        leaves_post[serve[serve < len(reposition)]] = False
        return serve, np.where(codes.orders_charge(reposition) | leaves_post, reposition, 0), epoch

    return decide


def planner_taking_every_rider(scenario: Scenario) -> Any:
    """Every rider gets the vehicle that can be there first."""
    planner: Any = make_controller("planner", scenario)
    # At these prices of a loss and a wait, nothing else counts in the choice of a vehicle.
    planner.state.scalars["per_lost_request"], planner.state.scalars["per_wait_s"] = 1e12, 1e6
    return lambda observation: planner(observation)  # hides `reset`, which would undo that


def planner_charging_when_low(scenario: Scenario) -> Any:
    """A vehicle that is low goes to the closest site, and stays until it is full or has a ride."""
    planner = make_controller("planner", scenario)
    nearest = make_controller("nearest", scenario, kerbside=True)

    def decide(observation: Any) -> Any:
        serve, reposition, epoch = planner(observation)
        jobs, (other_serve, simple, _) = observation["V"]["type"], nearest(observation)
        concerns_post = codes.wants_post(jobs) | codes.orders_charge(reposition)
        charges = (simple > 0) & codes.orders_charge(simple)
        # A vehicle to which either gives a ride is judged at a later epoch.
        charges[[each for each in (*serve, *other_serve) if each < len(jobs)]] = False
        return serve, np.where(charges, simple, np.where(concerns_post, 0, reposition)), epoch

    return decide


def planner_at_a_flat_price(scenario: Scenario) -> Any:
    """The planner is told that electricity always has its mean price."""
    flat = {"cost_per_kwh_by_time": None, "cost_per_kwh": 0.37}
    return make_controller("planner", {"extends": scenario, "prices": flat})


def mpc_without_reacting(scenario: Scenario) -> Any:
    """The forecast is the city's usual demand, whatever the day has shown."""
    mpc: Any = make_controller("mpc", scenario)
    mpc.forecast.update = lambda *_: None
    return mpc


# By task: the hand-written baseline whose parts are swapped, and what takes its place.
ABLATIONS = {
    "bench-rebalance-v1": ("planner", [planner_without_moves, planner_taking_every_rider]),
    "bench-charge-v1": ("planner", [planner_charging_when_low]),
    "bench-charge-v2": ("planner", [planner_charging_when_low, planner_at_a_flat_price]),
    "bench-batch-v1": ("planner", [planner_taking_every_rider]),
    "bench-market-v1": ("surge", []),
    "bench-shock-v1": ("mpc", [mpc_without_reacting]),
    "bench-pool-v1": ("insertion", []),
}


def stored_findings(task: str) -> tuple[Entry, list[Finding]]:
    """Return the baseline that is to be ablated, and the conditions that need no new episode."""
    entries = [e for e in read_result(baselines_path()).entries if e.task == task and e.scores]
    rewards = {entry.label: fmean(score.reward for score in entry.scores) for entry in entries}
    best = max(entries, key=lambda entry: rewards[entry.label])
    served = fmean(score.service_rate for score in best.scores)
    written = [entry for entry in entries if entry.controller not in ("adp", "ppo")]
    ablated = max(written, key=lambda entry: rewards[entry.label])
    findings = [
        ("The best written baseline", ablated.label, ablated.controller == ABLATIONS[task][0])
    ]
    for label in ("nearest", "nearest at the kerb"):
        share = rewards[label] / rewards[best.label]
        findings.append((f"{label} earns over 0 and at most 90%", f"{share:.1%}", 0 < share <= 0.9))
    return ablated, [*findings, ("The best serves at most 95%", f"{served:.1%}", served <= 0.95)]


def played_findings(task: str, best: Entry) -> Iterator[Finding]:
    keys, itself = (
        load_scenario(task).to_mapping(),
        Entrant(name=best.controller, options=best.options),
    )
    cases = {
        each.__name__: (keys, Entrant(name=f"scripts.check_benchmark:{each.__name__}"))
        for each in ABLATIONS[task][1]
    }
    if task == "bench-pool-v1":
        # With room for two stops, a vehicle holds one request at a time.
        cases["insertion_without_sharing"] = (
            keys | {"fleet": keys["fleet"] | {"max_stops": 2}},
            itself,
        )
    if task == "bench-market-v1":
        unpriced = {
            k: v for k, v in best.options.items() if k not in ("sensitivity", "least_factor")
        }
        cases["surge_without_prices"] = (keys, Entrant(name="insertion", options=unpriced))
    rewards = np.array([score.reward for score in best.scores])
    for name, case in cases.items():
        losses = (rewards - [summary["reward"] for summary in play(task, *case)]) / rewards.mean()
        mean, margin = mean_and_margin(losses.tolist())
        yield f"{name} loses at least 5%", f"{mean:.1%} ± {margin:.1%}", losses.mean() >= 0.05
    if task.startswith("bench-charge"):
        share = min(
            s["energy_charged_kwh"] / s["energy_used_kwh"] for s in play(task, keys, itself)
        )
        yield "On every seed it charges half of what it uses", f"{share:.1%}", share >= 0.5


def play(task: str, keys: dict[str, Any], entrant: Entrant) -> list[dict[str, Any]]:
    """Return the summaries of the test seeds."""
    root, seeds = (str(Path(__file__).parents[1]),), seeds_of(task, "test")
    tasks = [Task(json.dumps(keys), seed, entrant, import_paths=root) for seed in seeds]
    outcomes = {each.seed: outcome for each, outcome in run_locally(tasks, usable_cores())}
    if errors := [outcome["error"] for outcome in outcomes.values() if "error" in outcome]:
        sys.exit(f"{entrant.name} failed: {errors[0]}")
    return [outcomes[seed]["summary"] for seed in seeds]


def main(names: list[str]) -> int:
    failed = False
    for task in choose_tasks(names):
        best, findings = stored_findings(task)
        for text, value, holds in [*findings, *played_findings(task, best)]:
            print(f"{task}  {text}: {value}{'' if holds else '  FAILS'}", flush=True)
            failed |= not holds
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
