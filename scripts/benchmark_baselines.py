"""Play the benchmark's baselines, store them, and rewrite their tables in the README and the docs.

python -m scripts.benchmark_baselines             all baselines on all tasks
python -m scripts.benchmark_baselines --bounds    the upper bounds, which take far longer

With --task or --controller, only those are played again, and the others stay as they are.
"""

import argparse
import contextlib
import json
import re
from pathlib import Path

from openhail_core import load_scenario
from openhail_core.benchmark import tables
from openhail_core.benchmark.comparison import Line, compare
from openhail_core.benchmark.results import Result, baselines_path, read_result
from openhail_core.benchmark.running import run_benchmark
from openhail_core.benchmark.suite import ALL_TASKS, TASKS, choose_tasks, seeds_of
from openhail_core.cores import usable_cores
from openhail_core.experiments.config import Entrant
from openhail_core.experiments.local_pool import run_locally
from openhail_core.experiments.tasks import Task
from scripts.tune_baselines import stored_options

ROOT = Path(__file__).parents[1]
BASELINES = [
    Entrant(name="nearest"),
    Entrant(name="nearest", label="nearest at the kerb", options={"kerbside": True}),
    Entrant(name="mpc"),
    Entrant(name="planner"),
    Entrant(name="ppo", label="ppo", options={"checkpoint": "benchmark"}),
    Entrant(name="insertion"),
    Entrant(name="insertion", label="insertion in batches", options={"batch": True}),
    # Chosen on training seeds of the market task, the only one with prices.
    Entrant(
        name="surge",
        label="surge",
        options={"reassign": True, "batch": True, "sensitivity": 0.25, "least_factor": 1.05}
        | {"rebalance_wait_share": 0.5, "low_soc": 0.12, "ready_soc": 0.4},
    ),
    Entrant(name="adp"),
]
_TABLE = re.compile(r"(?<=<!-- baselines -->\n).*?(?=<!-- end of baselines -->)", re.DOTALL)


def entrants_for(task: str, names: list[str] | None) -> list[Entrant]:
    """The baselines, or those that are named, with the options that were tuned for the task."""
    tuned = {name: by_task.get(task, {}) for name, by_task in stored_options().items()}
    return [
        Entrant(name=e.name, label=e.shown, options=e.options | tuned.get(e.name, {}))
        for e in BASELINES
        if not names or e.name in names
    ]


def play(tasks: list[str], names: list[str] | None, workers: int) -> Result:
    results = [run_benchmark(entrants_for(task, names), [task], workers=workers) for task in tasks]
    played = results[0].model_copy(update={"entries": [e for r in results for e in r.entries]})
    if not baselines_path().exists():
        return played
    earlier, labels = read_result(baselines_path()), [each.shown for each in BASELINES]
    entries = {(entry.task, entry.label): entry for entry in earlier.entries + played.entries}
    order = [(task, label) for task in ALL_TASKS for label in labels if (task, label) in entries]
    played.entries = [entries[key] for key in order]
    # Bounds under other rules are those of other episodes.
    played.upper_bounds = (
        earlier.upper_bounds if earlier.rules_version == played.rules_version else {}
    )
    return played


def add_bounds(tasks: list[str], workers: int) -> Result:
    bounds = {}
    for name in tasks:
        scenario, outcomes = json.dumps(load_scenario(name).to_mapping()), {}
        pending = [Task(scenario, seed, None) for seed in seeds_of(name, "test")]
        with contextlib.closing(run_locally(pending, workers)) as finished:
            for task, outcome in finished:
                if "error" in outcome:
                    print(f"{name} has no bound: {outcome['error']}")
                    break
                outcomes[task.seed] = outcome["upper_bound"]
            else:
                bounds[name] = dict(sorted(outcomes.items()))
    baselines = read_result(baselines_path())
    baselines.upper_bounds |= bounds
    return baselines


def rewards_table(lines: list[Line]) -> str:
    """A row for each task: `nearest`, the best baseline, and the bound if any is stored."""
    rows = [["Task", "Best baseline", "Its reward", "`nearest`", "Upper bound"]]
    for task in TASKS:
        own = {line.label: line for line in lines if line.task == task}
        best = next(label for label, line in own.items() if line.is_best)
        shown = [own.get(label) for label in (best, "nearest", "upper bound")]
        cells = [tables.spell(line.reward, line.reward_margin) if line else "" for line in shown]
        rows.append([f"`{task}`", f"`{best}`", *cells])
    has_bounds = any(line.kind == "bound" for line in lines)
    return tables.markdown_rows([row if has_bounds else row[:-1] for row in rows], 2)


def pages_with_tables() -> dict[Path, str]:
    """Return what the two pages should hold, given the stored baselines."""
    lines = compare([])
    played = [line for line in lines if not line.reason]
    own = {
        "README.md": rewards_table(lines),
        "docs/guides/benchmark.md": tables.as_markdown(played),
    }
    return {
        ROOT / name: _TABLE.sub(
            lambda _, table=table: f"\n{table}\n\n", (ROOT / name).read_text("utf-8")
        )
        for name, table in own.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--task", action="append", default=[], choices=ALL_TASKS)
    parser.add_argument("--controller", action="append", choices={e.name for e in BASELINES})
    parser.add_argument("--bounds", action="store_true")
    parser.add_argument("--workers", type=int, default=usable_cores())
    asked = parser.parse_args()
    tasks = choose_tasks(asked.task)
    if asked.bounds:
        add_bounds(tasks, asked.workers).save(baselines_path())
    else:
        play(tasks, asked.controller, asked.workers).save(baselines_path())
    for path, text in pages_with_tables().items():
        path.write_text(text, "utf-8")
    print(tables.as_text(compare([])))


if __name__ == "__main__":
    main()
