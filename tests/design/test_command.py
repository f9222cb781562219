"""`openhail design` as users run it, on real episodes."""

import csv
import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from statistics import fmean

import pytest
import yaml

from openhail_core import load_scenario, simulate
from openhail_core.design.figures import NAMES
from openhail_core.design.report import render
from openhail_core.design.results import read_design
from openhail_core.design.runner import run_design
from tests.experiments import ray_cluster

OPENHAIL = Path(sys.executable).with_name("openhail")
STUDY = {
    "name": "<i>Town</i>",
    "scenario": {
        "demand": {"requests_per_day": 1000, "max_wait_s": 900},
        "fleet": {"battery_kwh": 60, "charge_kw": 50},
        "infrastructure": {"locations": 3, "charging_sites": 1},
        "prices": {"cost_per_kwh": 0.25},
    },
    "controller": "nearest",
    "choose": {"fleet.vehicles": {"low": 30, "high": 70, "step": 4}, "posts": [0, 3]},
    "costs_per_day": {"vehicle": 40, "post": 100},
    "require": {"service_rate": {"at_least": 0.85}},
    "episodes": 30,
}


def command(folder, out="out"):
    (folder / "study.yaml").write_text(yaml.safe_dump(STUDY, sort_keys=False))
    return [OPENHAIL, "design", folder / "study.yaml", "--out", folder / out, "--json"]


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder = tmp_path_factory.mktemp("design")
    printed = subprocess.check_output([*command(folder), "--workers", "1"])
    return folder / "out", json.loads(printed)


def test_no_design_wins_by_living_on_its_starting_charge(done):
    out, printed = done
    best = load_scenario(out / "best.yaml")
    one_day = {"extends": best, "horizon": {"burn_in_s": 0, "end_s": 86400}}

    without_posts = simulate(one_day | {"infrastructure": {"posts": [0, 0, 0]}}, "nearest", 1)

    assert without_posts.service_rate > 0.8
    assert (printed["met"], printed["choices"]["posts"]) == (True, 3)
    assert best.horizon.burn_in_s >= 2 * 2 * 86400
    assert printed["figures"]["energy_from_start_share"]["mean"] < 0.02


def test_the_best_scenario_runs_as_it_is_and_gives_the_reported_figures(done):
    out, printed = done
    figures, vehicles = printed["figures"], printed["choices"]["fleet.vehicles"]

    runs = [simulate(out / "best.yaml", "nearest", seed) for seed in range(8)]

    fixed = printed["counted_days"] * (40 * vehicles + 300)
    costs = [(fixed + r.driving_cost + 0.25 * r.energy_used_kwh) / r.requests_served for r in runs]
    assert fmean(costs) == pytest.approx(figures["cost_per_trip"]["mean"], rel=0.015)
    assert fmean(r.service_rate for r in runs) == pytest.approx(
        figures["service_rate"]["mean"], abs=0.01
    )
    assert figures["service_rate"]["low"] >= 0.85
    assert set(NAMES) <= figures.keys()


def test_the_table_and_the_report_tell_of_the_whole_search(done):
    out, _ = done
    study, page = read_design(out), (out / "report.html").read_text("utf-8")
    with (out / "designs.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))

    assert [int(row["fleet.vehicles"]) for row in rows] == [
        t.choices["fleet.vehicles"] for t in study.tried
    ]
    assert {row["meets"] for row in rows if row["posts"] == "0"} == {"False"}
    assert page == render(study)
    assert (page.count("<img"), "<i>" in page) == (3, False)
    assert "posts is 3, on the upper edge" in page
    more, less = (change.differences["service_rate"].mean for change in study.changes[:2])
    assert less < 0 < more
    assert [change.label for change in study.changes[2:]] == ["One post more", "One post less"]


def test_a_ray_cluster_finds_the_same_design(done, tmp_path):
    with ray_cluster.running() as (address, environment):
        subprocess.run([*command(tmp_path), "--ray", address], check=True, env=environment)

    assert read_design(tmp_path / "out").tried == read_design(done[0]).tried


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
def test_a_study_carries_on_after_ctrl_c_to_the_same_result(done, tmp_path):
    with subprocess.Popen(
        [*command(tmp_path), "--workers", "1"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        next(line for line in run.stderr if line.startswith("Trying one more"))
        run.send_signal(signal.SIGINT)
        assert "carries on" in run.stderr.read()
    stages = []

    def watch(stage, finished, budget):
        stages.append((stage, (tmp_path / "out" / "journal.sqlite").stat().st_size))

    study = run_design(tmp_path / "study.yaml", tmp_path / "out", workers=1, progress=watch)

    assert run.returncode == 130
    assert study == read_design(done[0])
    assert {size for stage, size in stages if not stage.startswith("Trying")} == {stages[0][1]}


def test_if_nothing_meets_the_requirements_the_closest_is_shown(done, tmp_path):
    out, notices = shutil.copytree(done[0], tmp_path / "out"), []
    changes = {"require": {"service_rate": {"at_least": 0.999}}}

    study = run_design(STUDY, out, workers=1, changes=changes, notify=notices.append)

    assert not study.met
    assert re.search(r"No design.*service rate is 9\d\.\d+%.*at least 99.9%", study.verdict)
    assert load_scenario(out / "closest.yaml").fleet.vehicles == 70
    assert not (out / "best.yaml").exists()
    assert str(out / "earlier" / "1") in notices[0]
    assert read_design(out / "earlier" / "1") == read_design(done[0])


def test_a_result_of_version_1_opens(tmp_path):
    stored = Path(__file__).with_name("design-version-1.json")
    shutil.copy(stored, tmp_path / "design.json")

    assert "One vehicle less" in render(read_design(tmp_path))
