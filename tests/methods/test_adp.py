"""`adp` finds its values, plays alike by every route, and learns."""

import ast
import json
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import openhail_core
from openhail_cli.main import app
from openhail_core import (
    DataError,
    OpenhailEnv,
    ScenarioError,
    load_scenario,
    make_controller,
    simulate,
)
from openhail_core.controllers import adp
from openhail_core.controllers.adp.controller import SHIPPED
from tests.methods.helper import stepped
from tests.model.compare import assert_matches

MORNING = {"extends": "bench-rebalance-v1", "horizon": {"start_s": 14_400, "end_s": 28_800}}


def test_it_imports_only_the_public_names():
    for path in Path(adp.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and "openhail" in (node.module or ""):
                assert node.module == "openhail_core"
                assert {name.name for name in node.names} <= set(openhail_core.__all__)


@pytest.mark.parametrize("task", [path.stem for path in sorted(SHIPPED.glob("*.npz"))])
def test_it_finds_a_tasks_values_by_the_scenarios_keys(task):
    controller = make_controller("adp", load_scenario(task).pinned().to_mapping())

    with np.load(SHIPPED / f"{task}.npz") as file:
        assert (controller.data.values.zone == file["zone"]).all() and file["zone"].any()


def test_numpys_last_bit_changes_no_episode(monkeypatch):
    usual, exp = [simulate("bench-shock-v1", "adp", seed).reward for seed in range(4)], np.exp
    with monkeypatch.context() as patch:
        patch.setattr(np, "exp", lambda values: np.nextafter(exp(values), 0))
        controller = make_controller("adp", "bench-shock-v1")

    assert [simulate("bench-shock-v1", controller, seed).reward for seed in range(4)] == usual


@pytest.mark.parametrize(("task", "rule"), [("rebalance", "nearest"), ("pool", "insertion")])
def test_it_beats_the_simple_rule_and_breaks_no_limit(task, rule):
    own, plain = (simulate(f"bench-{task}-v1", each, seed=1) for each in ("adp", rule))

    assert own.reward > 1.03 * plain.reward and own.rejected == 0


def test_on_another_scenario_it_says_how_to_train():
    with pytest.raises(ScenarioError, match="openhail train SCENARIO --method adp"):
        make_controller("adp", MORNING)


def test_a_file_that_does_not_suit_is_refused(tmp_path):
    (text := tmp_path / "values.npz").write_text("1, 2, 3")

    for path in (text, tmp_path / "missing.npz", SHIPPED.parent / "ppo/benchmark.npz"):
        with pytest.raises(DataError, match="--method adp"):
            make_controller("adp", MORNING, values=path)
    with pytest.raises(ScenarioError, match="another horizon"):
        make_controller("adp", MORNING, values=SHIPPED / "bench-rebalance-v1.npz")


@pytest.mark.parametrize(("version", "per_busy_min"), [(1, 0), (2, 0.01)])
def test_stored_values_play_alike_in_simulate_and_when_stepped(version, per_busy_min):
    stored = Path(__file__).with_name(f"adp-version-{version}.npz")
    controller = make_controller("adp", MORNING, values=stored)

    summary = simulate(MORNING, controller, seed=1)

    assert controller.data.weights.per_busy_min == per_busy_min
    assert_matches(stepped(OpenhailEnv(MORNING), controller, seed=1).to_dict(), summary.to_dict())
    assert summary.reward > simulate(MORNING, "nearest", seed=1).reward


def test_the_command_trains_values_that_beat_nearest_and_draws_its_curve(tmp_path):
    (path := tmp_path / "morning.json").write_text(json.dumps(MORNING))
    command = ["train", str(path), "--method", "adp", "--iterations", "2", "--out"]

    done = CliRunner().invoke(app, [*command, str(out := tmp_path / "values.npz")])

    assert done.exit_code == 0 and "Iteration 2 of 2" in done.output, done.output
    assert (tmp_path / "values-curve.png").exists()
    trained = make_controller("adp", MORNING, values=out)
    at_the_kerb = make_controller("nearest", MORNING, kerbside=True)
    own, plain = (
        sum(simulate(MORNING, each, day).reward for day in range(3))
        for each in (trained, at_the_kerb)
    )
    assert own > 1.05 * plain
    assert CliRunner().invoke(app, [*command, str(out)]).exit_code != 0  # and it is not overwritten


def test_with_prices_the_command_trains_half_as_long(tmp_path):
    brief = {"extends": "bench-market-v1", "horizon": {"start_s": 10_800, "end_s": 11_100}}
    (path := tmp_path / "market.json").write_text(json.dumps(brief))

    done = CliRunner().invoke(
        app, ["train", str(path), "--method", "adp", "--out", str(tmp_path / "values.npz")]
    )

    assert done.exit_code == 0 and "Iteration 4 of 4" in done.output, done.output
