"""The same config gives the same rows on a Ray cluster as on local cores."""

import subprocess
import sys

import pytest

from openhail_core.errors import MissingExtraError
from openhail_core.experiments.results import read_results
from openhail_core.experiments.runner import run_experiment
from tests.experiments import controllers, ray_cluster
from tests.experiments.helper import REPOSITORY, SMALL, command, without_times


def test_two_nodes_give_the_rows_of_a_local_run(tmp_path):
    (nodes := tmp_path / "nodes").mkdir()
    config = {
        "scenario": SMALL,
        "controllers": [
            *("nearest", "random", controllers.name_of(controllers.raises_on_seed_2)),
            controllers.name_of(controllers.scored),
        ],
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

    with ray_cluster.running() as (address, environment):
        run = command(tmp_path, config, "--ray", address)
        subprocess.run(run, check=True, env=environment, cwd=REPOSITORY)

    rows = [row for row in read_results(tmp_path / "out").rows if row["controller"] != "witness"]
    assert without_times(rows) == without_times(local.rows)
    assert [row["status"] for row in rows].count("ok") == 14
    assert len(list(nodes.iterdir())) == 2


def test_without_ray_the_message_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "ray", None)

    with pytest.raises(MissingExtraError, match="cluster"):
        run_experiment({"scenario": SMALL, "controllers": "nearest"}, tmp_path, ray_address="auto")
