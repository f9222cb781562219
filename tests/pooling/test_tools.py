"""The guide and the commands under pooling."""

import re
from pathlib import Path

import yaml

from openhail_core import simulate
from openhail_core.experiments.results import read_results
from openhail_core.experiments.runner import run_experiment
from openhail_core.experiments.statistics import summarise
from tests.core.test_commands import openhail
from tests.core.test_tutorial import run_examples
from tests.pooling.helper import POOLED

GUIDE = (Path(__file__).parents[2] / "docs" / "guides/pooling.md").read_text()


def test_the_guide_runs_and_prints_what_it_shows(capsys):
    run_examples(GUIDE, capsys)


def test_run_prints_sharing_cancellations_and_a_reward_that_adds_up(tmp_path):
    (path := tmp_path / "pooled.yaml").write_text(yaml.safe_dump(POOLED))
    done = openhail("run", path, "--controller", "insertion")
    shown = dict(re.findall(r"^ *(\S.*?)  +(\S.*?) *$", done.stdout, re.MULTILINE))

    summary = simulate(POOLED, "insertion")
    assert shown["Shared rides"] == f"{summary.shared_rate:.1%}"
    assert shown["mean delay"] == f"{summary.mean_delay_s:.0f} s"
    assert shown["cancelled"] == str(summary.requests_cancelled)
    parts = [float(shown[name]) for name in ("fares", "driving", "electricity", "lost requests")]
    assert abs(sum(parts) - summary.reward) < 0.02


def test_an_experiment_reports_sharing_only_where_rides_were_shared(tmp_path):
    run_experiment(
        {"scenario": POOLED, "controllers": ["insertion"], "seeds": [0]}, tmp_path, workers=1
    )
    results = read_results(tmp_path)

    means = {line["metric"]: line["mean"] for line in summarise(results)}
    summary = simulate(POOLED, "insertion")
    for name in ("mean_delay_s", "shared_rate", "km_saved", "requests_cancelled"):
        assert means[name] == getattr(summary, name)
    assert "Delay (s)" in (tmp_path / "report.html").read_text()

    results.rows[0]["shared_rate"] = 0.0
    assert "mean_delay_s" not in {line["metric"] for line in summarise(results)}
