import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from openhail_core import make_controller, simulate
from openhail_core.controllers.rules import NearestController
from tests.servers import shared_server

OWN_CONTROLLERS = """
from openhail_core import make_controller

def idle(observation):
    return [100], [0] * 100, -1

def thrifty(scenario, seed):
    return make_controller("nearest", scenario, seed, low_soc=0.5)
"""


def openhail(*arguments, **options):
    command = [Path(sys.executable).with_name("openhail"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_the_demo_drives_a_day_through_a_server():
    done = openhail("demo")

    assert done.returncode == 0, done.stderr
    assert f"{simulate('manhattan-100', seed=0).reward:,.2f}" in done.stdout
    assert "2,096 remote steps" in done.stdout


@pytest.mark.parametrize("remote", [False, True])
def test_run_prints_the_summary_as_json(remote):
    url = ["--url", shared_server().url] if remote else []
    done = openhail("run", "manhattan-100", "--controller", "random", "--seed", "3", "--json", *url)

    assert json.loads(done.stdout) == simulate("manhattan-100", "random", 3).to_dict()


def test_run_takes_a_controller_from_a_module_beside_the_user(tmp_path):
    (tmp_path / "mine.py").write_text(OWN_CONTROLLERS)

    def summary(name):
        done = openhail("run", "manhattan-100", "--controller", name, "--json", cwd=tmp_path)
        return json.loads(done.stdout)

    thrifty = make_controller("nearest", "manhattan-100", low_soc=0.5)
    assert summary("mine:idle")["requests_lost"] == 2000
    assert summary("mine:thrifty") == simulate("manhattan-100", thrifty).to_dict()


def test_simulate_calls_a_subclass_of_a_built_in_controller_at_every_epoch():
    class Declining(NearestController):
        def __call__(self, observation):
            return [100], *super().__call__(observation)[1:]

    assert simulate("manhattan-100", Declining).requests_served == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bad.yaml"], "fleet.vehicles is 0, but it should be greater than or equal to 1. Change"),
        (["manhattan-100", "--controller", "neerest"], "Did you mean nearest?"),
        (["manhattan-100", "--controller", "no_such:thing"], "cannot be imported"),
        (["manhattan-100", "--seed", "-1"], "seed is -1"),
    ],
)
def test_a_mistake_gets_one_message_and_no_traceback(tmp_path, arguments, message):
    (tmp_path / "bad.yaml").write_text("fleet: {vehicles: 0}\n")
    done = openhail("run", *arguments, cwd=tmp_path)

    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_the_first_run_says_that_it_compiles(tmp_path):
    command = [Path(sys.executable).with_name("openhail"), "run", "manhattan-100"]
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=variables) as process:
        first_line = process.stderr.readline()
        process.kill()

    assert first_line.startswith("Compiling the engine")


def test_the_client_imports_nothing_heavy():
    code = "import sys, openhail_client; print({'numba', 'fastapi', 'torch'} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
