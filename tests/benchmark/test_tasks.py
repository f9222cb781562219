"""A released task never changes. If one of these fails, undo the change or add a new task."""

import hashlib
import json
from pathlib import Path

import pytest
import yaml

from openhail_core import load_scenario, make_controller, simulate
from openhail_core.benchmark.results import baselines_path, read_result
from openhail_core.benchmark.suite import ALL_TASKS, SEEDS, TASKS, seeds_of
from openhail_core.learning.settings import FIRST_TRAINING_SEED, FIRST_VALIDATION_SEED
from scripts.benchmark_baselines import pages_with_tables
from scripts.check_benchmark import stored_entries, stored_findings
from scripts.tune_baselines import stored_options

STREETS = "138efaaa68dfd870"
# The digest of a task's keys, and the reward of `nearest` on the first test seed.
PINNED = {
    "bench-rebalance-v1": ("bda468a600feabdc", 29923.45),
    "bench-charge-v1": ("015c980bd3f5c194", 37600.87),
    "bench-charge-v2": ("9a689d2f217ab63e", 9207.58),
    "bench-shock-v1": ("a9deccb24009c84d", 3617.48),
    "bench-batch-v1": ("6c9d56a19ed81840", 257454.43),
    "bench-pool-v1": ("3c8bd0aca2d20781", 94791.66),
    "bench-market-v1": ("067bcec7d9386d52", 67936.44),
}


@pytest.mark.parametrize("task", ALL_TASKS)
def test_a_task_is_as_it_was_released(task):
    path = Path(__file__).parents[2] / "configs/scenarios" / f"{task}.yaml"
    keys = json.dumps(yaml.safe_load(path.read_text()) | {"description": ""}, sort_keys=True)
    digest, reward = PINNED[task]
    shipped = next(entry for entry in read_result(baselines_path()).entries if entry.task == task)

    summary = simulate(task, "nearest", SEEDS["test"][0])

    assert hashlib.sha256(keys.encode()).hexdigest()[:16] == digest
    assert load_scenario(task).layout.streets.digest[:16] == STREETS
    assert summary.reward == pytest.approx(reward, abs=0.01)
    assert summary.rejected == 0
    assert (shipped.label, shipped.scores[0].reward) == ("nearest", pytest.approx(summary.reward))


def test_the_seeds_are_as_they_were_released_and_training_keeps_to_them():
    for task in ALL_TASKS:
        count = 30 if task in ("bench-charge-v2", "bench-batch-v1", "bench-market-v1") else 10
        assert seeds_of(task, "test") == range(20_000, 20_000 + count)
    assert SEEDS["validation"] == range(FIRST_VALIDATION_SEED, 1_000_010)
    assert SEEDS["training"].start == FIRST_TRAINING_SEED == 2**32


@pytest.mark.parametrize("task", ALL_TASKS)
def test_the_shipped_baselines_leave_room_to_win(task):
    assert [finding for finding in stored_findings(task) if not finding[2]] == []


@pytest.mark.parametrize(
    ("task", "label"),
    [(task, "adp") for task in TASKS]
    + [(task, "planner") for task in ("bench-rebalance-v1", "bench-shock-v1")],
)
def test_a_baseline_still_earns_what_is_stored(task, label):
    entry = stored_entries(task)[label]

    controller = make_controller(entry.controller, task, **entry.options)

    reward = simulate(task, controller, entry.scores[0].seed).reward
    assert reward == pytest.approx(entry.scores[0].reward), "Run scripts.benchmark_baselines."


@pytest.mark.parametrize("controller", ["planner", "mpc"])
def test_the_stored_baselines_have_their_tuned_options(controller):
    tasks = [task for task in TASKS if not load_scenario(task).pools]

    stored = {task: stored_entries(task)[controller].options for task in tasks}

    assert stored == stored_options()[controller]


def test_the_readme_and_the_docs_show_the_shipped_baselines():
    for path, text in pages_with_tables().items():
        assert "bench-pool-v1" in text.split("<!-- baselines -->")[1].split("<!-- end")[0]
        assert path.read_text() == text, "Run python -m scripts.benchmark_baselines."
