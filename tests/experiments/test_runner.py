"""Experiments run as users run them, in real worker processes."""

import contextlib
import csv
import signal
import sqlite3
import subprocess
import sys
import time

import duckdb
import pytest

from openhail_core import DataError, load_scenario, make_controller, simulate, upper_bound
from openhail_core.experiments.journal import JOURNAL_FILE, Journal
from openhail_core.experiments.results import RESULTS_FILE, read_results
from openhail_core.experiments.runner import run_experiment
from tests.experiments import controllers
from tests.experiments.helper import REPOSITORY, SMALL, command

LABEL = "=1+1 <i>$x_$"
STUDY = {
    "scenario": SMALL,
    "controllers": ["random", {"name": "nearest", "label": LABEL, "options": {"low_soc": 0.6}}],
    "seeds": [4, 5],
    "vary": {"fleet.vehicles": [4, 8], "decisions.clock_s": [900, None]},
    "stepped": True,
    "bound": True,
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, counts = tmp_path_factory.mktemp("study [*]"), []
    results = run_experiment(STUDY, folder, workers=2, progress=lambda *now: counts.append(now))
    return folder, results, counts


def test_each_row_can_be_reproduced_from_its_own_columns(study):
    _, results, _ = study

    assert len(results.rows) == results.episodes_planned == 16
    for row in results.rows:
        keys = {}
        for column, value in row.items():
            if column.startswith("scenario.") and column.count(".") == 2:
                _, section, key = column.split(".")
                keys.setdefault(section, {})[key] = [] if value == "[]" else value
        scenario = load_scenario(keys)
        options = {"low_soc": 0.6} if row["controller"] == LABEL else {}
        controller = make_controller(row["controller_name"], scenario, **options)
        summary = simulate(scenario, controller, row["seed"])
        assert (row["reward"], row["epochs"]) == (summary.reward, summary.epochs)
        assert row["vehicle_time_s.idle"] == summary.vehicle_time_s["idle"]
        assert 0 < row["agent_s"] < row["agent_s"] + row["env_s"] <= row["wall_s"]
        assert row["version.python"].startswith("3.")


def test_decision_settings_share_a_bound(study):
    _, results, counts = study
    row = results.rows[-1]

    assert counts == [(finished, 0, 16 + 4) for finished in range(21)]
    assert row["upper_bound"] == upper_bound(results.variations[-1].scenario, row["seed"])
    assert row["bound_share"] == row["reward"] / row["upper_bound"]


def test_json_parquet_and_csv_hold_the_same_rows(study, tmp_path):
    folder, results, _ = study
    (copy := tmp_path / "copy.parquet").write_bytes((folder / "episodes.parquet").read_bytes())
    table = duckdb.read_parquet(str(copy))
    with (folder / "episodes.csv").open(newline="", encoding="utf-8") as file:
        lines = list(csv.DictReader(file))

    assert read_results(folder) == results
    assert [dict(zip(table.columns, row, strict=True)) for row in table.fetchall()] == results.rows
    assert list(lines[0]) == table.columns
    assert [float(line["reward"]) for line in lines] == [row["reward"] for row in results.rows]
    assert {line["controller"] for line in lines} == {"random", f"'{LABEL}"}


def test_the_report_has_every_plot_and_shows_labels_as_text(study):
    folder, results, _ = study
    page = (folder / "report.html").read_text("utf-8")
    rewards = [row["reward"] for row in results.rows[:2]]

    assert len(list((folder / "plots").glob("*.png"))) == page.count("<img") == 8
    assert (
        f"<td>{sum(rewards) / 2:,.0f} ± {12.7062 * abs(rewards[0] - rewards[1]) / 2:,.0f}<" in page
    )
    assert "=1+1 &lt;i&gt;$x_$" in page
    assert "<i>" not in page


def test_controllers_that_raise_crash_or_vanish_cost_only_their_own_episodes(tmp_path):
    names = map(controllers.name_of, (controllers.raises_on_seed_2, controllers.crashes_on_seed_2))
    config = {"scenario": SMALL, "controllers": [*names, "missing_module:policy", "nearest"]}

    run = subprocess.run(
        command(tmp_path, config, "--seeds", "3", "--workers", "1"),
        capture_output=True,
        text=True,
        cwd=REPOSITORY,
    )

    rows = read_results(tmp_path / "out").rows
    assert run.returncode == 0
    assert "".join("x" if row["error"] else "." for row in rows) == ".x..x.xxx..."
    assert [row["reward"] for row in rows[3:6]] == [rows[9]["reward"], None, rows[11]["reward"]]
    for cause in ("RuntimeError: <b>out of ideas", "crashed", "missing_module", "12 of 12"):
        assert cause in run.stderr
    assert "&lt;b&gt;out of ideas" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_a_controller_that_hangs_is_stopped_and_tried_again_by_the_next_run(tmp_path):
    config = {"scenario": SMALL, "controllers": controllers.name_of(controllers.hangs)}
    config |= {"seeds": [1], "timeout_s": 0.1}

    (row,) = run_experiment(config, tmp_path).rows

    assert "timeout_s (0.1)" in row["error"]

    def stop(finished, failed, total):
        assert (finished, total) == (0, 1)
        raise InterruptedError

    with pytest.raises(InterruptedError):
        run_experiment(config, tmp_path, progress=stop)


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
def test_a_run_carries_on_after_a_kill_and_after_ctrl_c(tmp_path):
    gated = {"name": controllers.name_of(controllers.gated), "options": {"folder": str(tmp_path)}}
    config = {"scenario": SMALL, "controllers": [gated], "seeds": [1, 2, 3, 4]}
    start, starts = command(tmp_path, config, "--workers", "1"), tmp_path / "starts"
    starts.touch()

    def started_seeds():
        return [int(line.split()[0]) for line in starts.read_text().splitlines()]

    def stop_after(count, how):
        # A shell's background job ignores Ctrl-C, and so would its children.
        with subprocess.Popen(
            start,
            cwd=REPOSITORY,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as run:
            while len(started_seeds()) < count and run.poll() is None:
                time.sleep(0.05)
            run.send_signal(how)
            # The pipe closes only once the workers have ended too.
            return run.stderr.read(), run.wait()

    stop_after(3, signal.SIGKILL)
    notices, status = stop_after(4, signal.SIGINT)

    assert status == 130
    assert "Resuming: 2 of 4" in notices
    assert "Traceback" not in notices
    assert [row["seed"] for row in read_results(tmp_path / "out").rows] == [1, 2]

    (tmp_path / "open").touch()
    rows = run_experiment(tmp_path / "study.yaml", tmp_path / "out", workers=1).rows

    assert started_seeds() == [1, 2, 3, 3, 3, 4]
    assert [row["reward"] for row in rows] == [
        simulate(SMALL, "nearest", seed).reward for seed in (1, 2, 3, 4)
    ]


@pytest.mark.parametrize(
    ("changes", "done"),
    [
        ({"seeds": [5, 6]}, (10, 20)),
        ({"controllers": [{"name": "random", "label": "renamed"}, "nearest"]}, (12, 20)),
        ({"scenario": SMALL | {"prices": {"base_fare": 1}}}, (0, 20)),
        ({"stepped": False}, (4, 20)),
    ],
)
def test_a_changed_config_reuses_just_the_tasks_that_are_the_same(study, changes, done):
    def stop(finished, failed, total):
        raise InterruptedError(finished, total)

    with pytest.raises(InterruptedError) as stopped:
        run_experiment(STUDY, study[0], changes=changes, progress=stop)

    assert stopped.value.args == done


@pytest.mark.parametrize("stepped", [False, True])
def test_key_figures_reach_the_rows_and_the_report(tmp_path, stepped):
    config = {"scenario": SMALL, "controllers": "nearest", "seeds": [1], "key_figures": True}
    logs = []
    simulate(SMALL, "nearest", 1, take_log=logs.append)
    figures = logs[0].key_figures()

    (row,) = run_experiment(config | {"stepped": stepped}, tmp_path, workers=1).rows

    assert {name: row[name] for name in figures} == pytest.approx(figures)
    assert f"<td>{figures['empty_share']:.1%}<" in (tmp_path / "report.html").read_text("utf-8")


def test_a_folder_in_use_is_refused(tmp_path):
    with contextlib.closing(Journal(tmp_path)), pytest.raises(DataError, match="Another exp"):
        run_experiment(STUDY, tmp_path)


def test_files_of_another_version_or_damaged_are_refused(study, tmp_path):
    text = (study[0] / RESULTS_FILE).read_text("utf-8")
    with contextlib.closing(sqlite3.connect(tmp_path / JOURNAL_FILE)) as database:
        database.execute("PRAGMA user_version = 2")

    with pytest.raises(DataError, match="version 2"):
        run_experiment(STUDY, tmp_path)
    with pytest.raises(DataError, match="cannot be read"):
        read_results(tmp_path)
    for changed, cause in ((text.replace(":1,", ":2,", 1), "version 2"), (text[:99], "damaged")):
        (tmp_path / RESULTS_FILE).write_text(changed, "utf-8")
        with pytest.raises(DataError, match=cause):
            read_results(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends a killed process's workers")
@pytest.mark.parametrize("how", ["SIGTERM", "SIGKILL"])
def test_a_worker_that_hangs_in_native_code_ends_with_the_command(tmp_path, how):
    name = controllers.name_of(controllers.hangs_in_native_code)
    hanging = {"name": name, "options": {"folder": str(tmp_path)}}
    start = command(tmp_path, {"scenario": SMALL, "controllers": [hanging], "seeds": [1]})
    with subprocess.Popen(start, cwd=REPOSITORY, stderr=subprocess.PIPE) as run:
        while not (tmp_path / "hanging").exists():
            assert run.poll() is None
            time.sleep(0.05)
        time.sleep(0.2)
        run.send_signal(getattr(signal, how))
        # The pipe closes only once the worker has ended too.
        assert b"Traceback" not in run.communicate(timeout=60)[1]
