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
from openhail_core.benchmark.suite import SEEDS, TASKS, choose_tasks
from openhail_core.experiments.config import Entrant
from openhail_core.experiments.local_pool import run_locally, usable_cores
from openhail_core.experiments.tasks import Task

ROOT = Path(__file__).parents[1]
BASELINES = [
    Entrant(name="nearest"),
    Entrant(name="nearest", label="nearest at the kerb", options={"kerbside": True}),
    Entrant(name="mpc"),
    Entrant(name="planner"),
    Entrant(name="ppo", label="ppo", options={"checkpoint": "benchmark"}),
    Entrant(name="insertion"),
    Entrant(name="insertion", label="insertion in batches", options={"batch": True}),
]
_TABLE = re.compile(r"(?<=<!-- baselines -->\n).*?(?=<!-- end of baselines -->)", re.DOTALL)


def play(tasks: list[str], names: list[str] | None, workers: int) -> Result:
    entrants = [each for each in BASELINES if not names or each.name in names]
    played = run_benchmark(entrants, tasks, workers=workers)
    if not baselines_path().exists():
        return played
    earlier, labels = read_result(baselines_path()), [each.shown for each in BASELINES]
    entries = {(entry.task, entry.label): entry for entry in earlier.entries + played.entries}
    order = [(task, label) for task in TASKS for label in labels if (task, label) in entries]
    played.entries, played.upper_bounds = [entries[key] for key in order], earlier.upper_bounds
    return played


def add_bounds(tasks: list[str], workers: int) -> Result:
    bounds = {}
    for name in tasks:
        scenario, outcomes = json.dumps(load_scenario(name).to_mapping()), {}
        pending = [Task(scenario, seed, None) for seed in SEEDS["test"]]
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
    """A row for each controller, and a column for each task. The best baseline is bold."""
    cells: dict[str, dict[str, str]] = {}
    for line in sorted(lines, key=lambda line: line.kind == "bound"):
        text = tables.spell(line.reward, line.reward_margin)
        is_best = line.label == line.best_baseline
        cells.setdefault(line.label, {})[line.task] = f"**{text}**" if is_best else text
    rows = [
        [label, *(own.get(task, "" if label == "upper bound" else "not run") for task in TASKS)]
        for label, own in cells.items()
    ]
    return tables.markdown_rows([["Reward", *(f"`{task}`" for task in TASKS)], *rows], 1)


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
    parser.add_argument("--task", action="append", default=[], choices=TASKS)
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
