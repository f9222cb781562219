import csv
import json
import math

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from openhail_cli.main import app
from openhail_core import load_scenario, make_controller, simulate
from openhail_core.controllers.planning.base import new_policy
from openhail_core.controllers.planning.checkpoint import read_checkpoint, shipped_checkpoint
from openhail_core.controllers.planning.kernels.state import DECISION, RIDE
from openhail_core.controllers.planning.ppo import NetworkController
from openhail_core.engine.autopilot import Autopilot
from openhail_core.engine.episode import Episode
from openhail_core.errors import DataError, ScenarioError
from openhail_core.learning import settings as seeds
from openhail_core.learning.credit import credit_rides, fill_advantages
from openhail_core.learning.model import Model
from openhail_core.learning.rollout import Rollouts
from openhail_core.learning.settings import Settings
from openhail_core.learning.training import Training, choose_device
from openhail_core.learning.validation import Validation
from tests.model.generate import random_scenario

SMALL = {
    "extends": "manhattan-100",
    "horizon": {"start_s": 14_400, "end_s": 28_800},
    "demand": {"requests_per_day": 600},
    "fleet": {"vehicles": 30},
}
QUICK = Settings(iterations=4, validate_every=2, vehicles_per_batch=60, validation_seeds=1)


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


def test_a_ride_earns_its_fare_only_as_far_as_the_fleet_would_have_lost_one():
    rides, decisions = np.zeros(3, RIDE), np.zeros(3, DECISION)
    rides["time_s"], rides["net_fare"], rides["saving"] = [0, 100, 200], [10, 20, 30], [1, 0, 2]
    rides["vehicle"] = rides["decision"] = [0, 1, 2]
    # Vehicle 0 spares vehicle 1, which then takes a ride that nobody else could. Vehicle 2 spares
    # vehicle 3, which is never needed.
    rides["backup"] = [1, -1, 3]
    credit_rides(rides, decisions, 100 / math.log(2), np.zeros((4, 2)))
    assert decisions["reward"] == pytest.approx([0.5 * 10 + 0.5 * 1, 20, 2])


def test_advantages_follow_each_vehicles_own_decisions():
    decisions, advantages = np.zeros(3, DECISION), np.empty(3, np.float32)
    decisions["time_s"], decisions["reward"] = [0, 0, 100], [1, 5, 8]
    decisions["next"] = [2, -1, -1]
    halving_s = 100 / math.log(2)
    fill_advantages(decisions, np.float32([2, 3, 4]), halving_s, halving_s, advantages)
    assert advantages == pytest.approx([1 - 2 + 0.5 * (4 + 0.5 * (8 - 4)), 5 - 3, 8 - 4])


def test_the_compiled_policy_is_the_one_that_pytorch_trains():
    torch.manual_seed(0)
    model = Model()
    for layer in model.policy.values():
        torch.nn.init.normal_(layer, std=0.3)
    rollouts = Rollouts(load_scenario(SMALL), QUICK)
    decisions = np.concatenate(rollouts.play(model.weights(), np.random.default_rng(0)))
    seen = (torch.tensor(decisions[name].copy()) for name in ("context", "features", "options"))
    logs = model.log_probabilities(*seen).detach().numpy()
    chosen = logs[np.arange(len(logs)), decisions["chosen"]]
    assert chosen == pytest.approx(decisions["log_probability"], abs=1e-4)
    # Choices are drawn by those probabilities: their mean surprise is the entropy.
    assert chosen.mean() == pytest.approx((np.exp(logs) * logs).sum(axis=1).mean(), abs=0.1)
    assert chosen.std() > 0.3


def test_the_vehicles_bills_and_fares_add_up_to_the_fleets_reward():
    # Up to the last review: what is driven after a vehicle's last decision is not billed.
    scenario = load_scenario(SMALL | {"prices": {"cost_per_kwh": 0.3}})
    controller = NetworkController(scenario, Model().weights(), kerbside=True)
    uniforms = np.random.default_rng(0).random(5000)
    controller.policy = policy = new_policy(controller.policy.network, uniforms, 1000)
    episode = Episode(scenario, Autopilot())
    episode.reset(0)
    serve, reposition = np.empty(1, np.int64), np.empty(30, np.int64)
    decide = controller.watch(episode.format.unpack(episode.block), serve, reposition)
    while episode.now_s < 27_900:
        episode.step(serve, reposition, decide(episode.now_s))
    decide(episode.now_s)
    scalars, summary = controller.state.scalars[0], episode.summary()
    bills = policy.decisions[: scalars["decisions"]]["reward"].sum()
    assert bills == pytest.approx(summary.reposition_reward, rel=1e-4)
    assert summary.electricity_cost > 1
    assert policy.rides[: scalars["rides"]]["net_fare"].sum() == pytest.approx(
        summary.service_reward
    )


def test_training_learns_that_driving_is_dear(tmp_path):
    scenarios = {"dear": load_scenario(SMALL | {"prices": {"cost_per_km": 3}})}
    settings = Settings(iterations=6, minibatch=256)
    training, judge = Training(scenarios, tmp_path / "a.npz", settings), Validation(scenarios, 6)
    before = judge.gains(training.model.weights())
    training.run()
    for label, gain in judge.gains(training.model.weights()).items():
        assert gain > before[label] + 0.1


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    scenarios = {"small": SMALL, "odd": random_scenario(4)}
    Training(scenarios, tmp_path / "whole.npz", QUICK).run()
    Training(scenarios, tmp_path / "parts.npz", QUICK).run(lambda header: header.iteration == 3)
    Training(scenarios, tmp_path / "parts.npz", QUICK, resume=True).run()
    whole, parts = (read_checkpoint(tmp_path / name) for name in ("whole.npz", "parts.npz"))
    np.testing.assert_equal(parts.arrays, whole.arrays)
    assert [p.gains for p in parts.header.curve] == [p.gains for p in whole.header.curve]

    with pytest.raises(DataError, match="--resume"):
        Training(scenarios, tmp_path / "whole.npz", QUICK)
    with pytest.raises(ScenarioError, match="other scenarios"):
        Training({"small": SMALL}, tmp_path / "whole.npz", QUICK, resume=True)


def test_the_command_writes_a_curve_and_a_checkpoint_that_ppo_runs_as_validated(tmp_path):
    scenario, out = tmp_path / "small.json", tmp_path / "new" / "policy.npz"
    scenario.write_text(json.dumps(SMALL))
    command = ["train", str(scenario), "--out", str(out), "--iterations"]
    assert CliRunner().invoke(app, [*command, "1"]).exit_code == 0
    assert CliRunner().invoke(app, [*command, "2", "--resume"]).exit_code == 0
    with (out.parent / "policy-curve.csv").open() as file:
        assert [row["iteration"] for row in csv.DictReader(file)] == ["1", "2"]
    assert (out.parent / "policy-curve.png").read_bytes().startswith(b"\x89PNG")

    ours, theirs = (
        sum(simulate(SMALL, each, seeds.FIRST_VALIDATION_SEED + n).reward for n in range(2))
        for each in (make_controller("ppo", SMALL, checkpoint=out), "nearest")
    )
    gains = read_checkpoint(out).header.best.gains
    assert ours / theirs - 1 == pytest.approx(gains[str(scenario)])


def test_bad_settings_and_devices_are_named():
    with pytest.raises(ScenarioError, match="iterations is 0"):
        seeds.make_settings(iterations=0)
    with pytest.raises(ScenarioError, match="device is 'abacus'"):
        choose_device("abacus")


def _rewritten(change):
    def write(path):
        with np.load(shipped_checkpoint()) as stored:
            np.savez(path, **dict(stored) | change)

    return write


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "cannot be read"),
        (lambda path: path.write_text("weights"), "not a checkpoint"),
        (lambda path: path.write_bytes(shipped_checkpoint().read_bytes()[:5000]), "damaged"),
        (lambda path: torch.save({"weights": torch.ones(1)}, path), "not a checkpoint"),
        (_rewritten({"best.first_bias": np.array([print], object)}), "damaged"),
        (_rewritten({"best.first_bias": np.zeros(3)}), "best.first_bias should be"),
        (_rewritten({"header": np.frombuffer(b'{"version": 2}', np.uint8)}), "version 2"),
    ],
)
def test_a_file_that_is_no_checkpoint_of_this_version_is_refused(tmp_path, write, message):
    write(tmp_path / "policy.npz")
    with pytest.raises(DataError, match=message):
        make_controller("ppo", SMALL, checkpoint=tmp_path / "policy.npz")
