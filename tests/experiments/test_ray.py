"""The same config gives the same rows on a Ray cluster as on local cores."""

import importlib.util
import os
import subprocess
import sys
import tempfile

import pytest

from openhail_core.errors import MissingExtraError
from openhail_core.experiments.results import read_results
from openhail_core.experiments.runner import run_experiment
from tests.experiments import controllers, ray_cluster
from tests.experiments.helper import REPOSITORY, SMALL, command, without_times


@pytest.fixture
def environment():
    # Not tmp_path: the paths of Ray's Unix sockets start with this, and must be short.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        yield os.environ | ray_cluster.ENVIRONMENT | {"RAY_TMPDIR": folder}


@pytest.fixture
def address(environment):
    if not importlib.util.find_spec("ray") and os.environ.get("CI") != "true":
        pytest.skip("needs the cluster extra")
    start = [sys.executable, "-m", ray_cluster.__name__]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(start, **pipes, text=True, env=environment, cwd=REPOSITORY) as cluster:
        address = cluster.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        yield address


def test_two_nodes_give_the_rows_of_a_local_run(address, environment, tmp_path):
    (nodes := tmp_path / "nodes").mkdir()
    config = {
        "scenario": SMALL,
        "controllers": ["nearest", "random", controllers.name_of(controllers.raises_on_seed_2)],
        "seeds": [1, 2],
        "vary": {"fleet.vehicles": [4, 8]},
        "bound": True,
    }
    local = run_experiment(config, tmp_path / "local", workers=1)
    witness = {
        "name": controllers.name_of(controllers.needs_two_nodes),
        "label": "witness",
        "options": {"folder": str(nodes)},
    }
    config["controllers"].append(witness)

    run = command(tmp_path, config, "--ray", address)
    subprocess.run(run, check=True, env=environment, cwd=REPOSITORY)

    rows = [row for row in read_results(tmp_path / "out").rows if row["controller"] != "witness"]
    assert without_times(rows) == without_times(local.rows)
    assert [row["status"] for row in rows].count("ok") == 10
    assert len(list(nodes.iterdir())) == 2


def test_without_ray_the_message_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "ray", None)

    with pytest.raises(MissingExtraError, match="cluster"):
        run_experiment({"scenario": SMALL, "controllers": "nearest"}, tmp_path, ray_address="auto")
