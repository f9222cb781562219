"""The examples run, briefly. benchmarks/trainers.py measures what they learn."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from tests.experiments import ray_cluster
from tests.programs import unavailable
from tests.servers import shared_server
from tests.setups.helper import SMALL

ROOT = Path(__file__).parents[2]


@pytest.fixture
def scenario(tmp_path):
    (path := tmp_path / "small.json").write_text(json.dumps(SMALL))
    return str(path)


def main_of(example):
    return runpy.run_path(str(ROOT / "examples" / f"{example}.py"))["main"]


def test_maskable_ppo_trains_here_and_through_the_server_and_takes_no_masked_action(
    scenario, capsys
):
    printed = []
    for place in ([], ["--url", shared_server().url]):
        main_of("maskable_ppo")(["--scenario", scenario, "--steps", "12800", *place])
        printed.append(capsys.readouterr().out)
    assert "0 masked actions in 12800, 0 orders rejected." in printed[0].splitlines()
    assert printed[1] == printed[0]


def test_ppo_trains_on_zones(scenario, capsys):
    main_of("zones_ppo")(["--scenario", scenario, "--steps", "128"])
    assert re.match(r"Reward \d+.*\nTrained for 128 steps", capsys.readouterr().out)


def test_rllib_trains_on_the_cluster_that_it_is_given(scenario):
    if not ((overlay := ROOT / ".venv-rllib") / ".installed").exists():
        unavailable("RLlib's libraries are missing (make rllib)")
    path = os.pathsep.join(filter(None, (str(overlay), os.environ.get("PYTHONPATH"))))
    example = [sys.executable, "examples/rllib_choice.py", "--scenario", scenario, "--address"]
    with ray_cluster.running(PYTHONPATH=path) as (address, environment):
        options = {"env": environment, "cwd": ROOT, "capture_output": True, "text": True}
        brief = ["--iterations", "2", "--batch", "256", "--runners", "0"]
        run = subprocess.run([*example, address, *brief], **options)
    assert re.search(r"Iteration 2: 512 decisions, mean reward \d", run.stdout), run.stderr
