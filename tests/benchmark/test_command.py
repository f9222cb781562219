"""`openhail benchmark`: its table, its stored result, and its refusals."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from openhail_core import DataError
from openhail_core.benchmark import suite, tables
from openhail_core.benchmark.checking import verdicts
from openhail_core.benchmark.comparison import compare
from openhail_core.benchmark.results import Entry, Score, baselines_path, read_result
from openhail_core.benchmark.running import run_benchmark
from openhail_core.benchmark.suite import SEEDS
from openhail_core.experiments.config import Entrant

TASK = "bench-rebalance-v1"
MINE = """
from openhail_core import ScenarioError, make_controller

def Mine(scenario, kerbside):
    if scenario.pools:
        raise ScenarioError("Mine does not pool.")
    if scenario.horizon.end_s > 86400:
        return lambda observation: 1 / 0
    return make_controller("nearest", scenario, kerbside=kerbside)
"""


def benchmark(folder, *arguments):
    command = [Path(sys.executable).with_name("openhail"), "benchmark", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def result_of(**rewards_by_label):
    entries = [
        Entry(
            task=TASK,
            label=label,
            controller=label,
            scores=[
                Score(
                    seed=seed,
                    reward=reward,
                    service_rate=0.5,
                    mean_wait_s=100,
                    decisions=1000,
                    controller_s=2,
                )
                for seed, reward in enumerate(rewards)
            ],
        )
        for label, rewards in rewards_by_label.items()
    ]
    return read_result(baselines_path()).model_copy(update={"entries": entries, "upper_bounds": {}})


def test_a_users_controller_is_played_stored_and_set_beside_the_baselines(tmp_path):
    (tmp_path / "my_module.py").write_text(MINE)
    tasks = ["--task", TASK, "--task", "bench-charge-v1", "--task", "bench-pool-v1"]
    mine = ["--controller", "my_module:Mine", "--option", "kerbside=true"]

    done = benchmark(tmp_path, *mine, *tasks, "--json", "--workers", "1")

    assert done.returncode == 0, done.stderr
    lines = json.loads(done.stdout)
    played, failed, refused = (line for line in lines if line["kind"] == "result")
    twin = next(line for line in lines if line["label"] == "nearest at the kerb")
    for key in ("reward", "reward_margin", "difference", "service_rate", "mean_wait_s"):
        assert played[key] == pytest.approx(twin[key], rel=1e-6)
    assert played["decision_ms"] > 0
    assert (refused["reward"], refused["reason"]) == (None, "Mine does not pool.")
    assert failed["reward"] is None
    assert "10 of 10 seeds, first on 20000. ZeroDivisionError" in failed["reason"]
    stored = read_result(tmp_path / "benchmark-my_module-Mine.json")
    assert {"openhail", "numpy", "python"} <= stored.versions.keys()
    assert [line.model_dump() for line in compare([stored], tasks=tasks[1::2])] == lines


ASKING = """
from openhail_core import make_controller

def Asking(scenario, form):
    rule = make_controller("nearest", scenario)

    def decide(observation):
        action = *rule(observation)[:2], observation["time"] + 20
        return action if form == "tuple" else dict(zip(["serve", "reposition", "epoch"], action))

    return decide
"""


def test_a_task_in_batches_grants_no_epochs_between_them_and_another_does(tmp_path, monkeypatch):
    (tmp_path / "asking.py").write_text(ASKING)
    monkeypatch.chdir(tmp_path)
    askers = [Entrant(name="asking:Asking", label=f, options={"form": f}) for f in ("tuple", "map")]
    seeds = {TASK: [1], "bench-pool-v1": [1]}

    result = run_benchmark([Entrant(name="nearest"), *askers], [*seeds], workers=1, seeds=seeds)

    plain, *asking = (entry.scores[0].decisions for entry in result.entries[:3])
    assert asking[0] == asking[1] > plain
    assert {(e.scores[0].decisions, e.scores[0].reward) for e in result.entries[3:]} == {
        (2880, result.entries[3].scores[0].reward)
    }


def test_a_difference_is_paired_with_the_best_baseline():
    baselines = result_of(weak=[0, 0, 0], strong=[100, 200, 300])

    mine, weak, strong = compare([result_of(mine=[109, 210, 311])], baselines, [TASK])

    # The differences are 9, 10 and 11, so the margin is t(2) = 4.303 times 1 / sqrt(3).
    assert (mine.best_baseline, mine.difference, mine.decision_ms) == ("strong", 10, 2)
    assert mine.difference_margin == pytest.approx(2.484, abs=1e-3)
    assert (weak.difference, strong.difference) == (-200, None)


def on_seeds(result, split, seeds):
    for entry in result.entries:
        for score, seed in zip(entry.scores, seeds, strict=False):
            score.seed = seed
    return result.model_copy(update={"split": split})


def test_on_validation_any_two_entries_get_their_paired_difference():
    days = [100 * day for day in range(10)]
    rewards = {"a": days, "b": [r + 5 for r in days], "c": [r - 2 for r in days]}

    lines = compare([on_seeds(result_of(**rewards), "validation", SEEDS["validation"])])

    assert [(line.label, line.difference) for line in lines] == [("a", -5), ("b", None), ("c", -7)]
    assert [(pair.label, pair.difference) for pair in lines[0].pairs] == [("b", -5), ("c", 2)]
    assert f"a less c on {TASK}, seed by seed: +2 ± 0" in tables.as_text(lines)


@pytest.mark.parametrize(
    ("rewards", "seeds", "changes", "why"),
    [
        ([900] * 3, [0, 1, 2], {"rules_version": 2}, "version 2 of the simulation's rules"),
        ([900] * 2, [0, 1], {}, "2 of the task's 3 seeds"),
        ([900] * 3, [1, 1, 1], {}, "1 of the task's 3 seeds"),
        ([900] * 3, [0, 1, 7], {}, "not the task's test seeds"),
        ([900] * 3, [0, 1, 7], {"split": "sealed"}, "3 of the task's 10 seeds"),
    ],
)
def test_a_result_that_does_not_compare_is_set_apart(rewards, seeds, changes, why):
    mine = on_seeds(result_of(mine=rewards), "test", seeds).model_copy(update=changes)

    lines = compare([mine, result_of(fair=[2, 3, 4])], result_of(base=[1, 2, 3]), [TASK])

    assert [(line.label, line.difference) for line in lines] == [
        ("fair", 1),
        ("base", None),
        ("mine", None),
    ]
    assert (lines[-1].reward, lines[-1].pairs) == (900, [])
    assert why in lines[-1].apart
    assert why in tables.as_text(lines)


def test_a_sealed_run_has_fresh_seeds_and_the_best_baseline_and_can_be_checked(
    tmp_path, monkeypatch
):
    monkeypatch.setitem(suite._TEST_SEEDS, TASK, 2)
    mine = [Entrant(name="nearest")]

    run_benchmark(mine, [TASK], "sealed", workers=1).save(tmp_path / "sealed.json")

    stored = read_result(tmp_path / "sealed.json")
    own, rival = stored.entries
    line, _ = compare([stored], tasks=[TASK])
    assert own.rewards.keys() == rival.rewards.keys()
    assert all(seed > 2**32 for seed in own.rewards)
    assert not own.rewards.keys() & set(suite.seeds_of(TASK, "sealed"))
    assert line.best_baseline == rival.label == read_result(baselines_path()).best(TASK).label
    assert line.difference == pytest.approx(line.reward - sum(rival.rewards.values()) / 2)
    assert verdicts(stored, stored.model_copy(update={"entries": [own]}))[0][0]

    own.scores[1].reward += 1
    stored.save(tmp_path / "edited.json")
    done = benchmark(
        tmp_path, "--controller", "nearest", "--check", "edited.json", "--workers", "1"
    )

    assert done.returncode == 1
    assert f"differs on 1 of 2 seeds. On seed {own.scores[1].seed}" in done.stdout


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_an_old_result_is_shown_on_a_windows_pipe(tmp_path, form):
    result, old = read_result(Path(__file__).with_name("result-version-1.json")), tmp_path / "old"
    result.entries[0].label = "插"
    result.save(old)
    command = [Path(sys.executable).with_name("openhail"), "benchmark", "--show", old]
    windows = os.environ | {"PYTHONIOENCODING": "cp1252"}

    table = subprocess.check_output([*command, "--format", form], env=windows, encoding="cp1252")

    assert re.search(r" -[\d,]+ ± \d", table)
    assert "u63d2 (set apart)" in table


def test_a_label_stays_text_in_markdown_and_latex():
    lines = compare([result_of(**{"a_b|c\n&%": [990, 1010]})], result_of(base=[1090, 1110]), [TASK])

    assert (
        rf"| {TASK} | a\_b\|c \&% | 1,000 ± 127 | -100 ± 0 | 50.0% | 100 | 2.000 |"
        in tables.as_markdown(lines)
    )
    assert r"a\_b\textbar{}c \&\% & 1,000 $\pm$ 127 & $-$100" in tables.as_latex(lines)


def test_a_result_of_version_1_opens():
    result = read_result(Path(__file__).with_name("result-version-1.json"))

    assert [len(entry.scores) for entry in result.entries] == [10, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": "openhail-benchmark", "version": 2}', "version 2.*Upgrade"),
        ('{"format": "openhail-benchmark", "vers', "not a result"),
    ],
)
def test_a_file_that_is_no_result_gets_a_message(tmp_path, text, message):
    (tmp_path / "result.json").write_text(text)

    with pytest.raises(DataError, match=message):
        read_result(tmp_path / "result.json")


def test_an_unknown_task_is_refused_before_anything_is_played(tmp_path):
    done = benchmark(tmp_path, "--controller", "nearest", "--task", "bench-pool")

    assert done.returncode == 1
    assert "bench-pool-v1" in done.stderr
    assert not list(tmp_path.iterdir())
