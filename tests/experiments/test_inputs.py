"""An episode is reused only while all that it depended on stays, and no result is lost."""

import json
import shutil

import pytest

from openhail_core import make_controller, simulate
from openhail_core.controllers.planning.checkpoint import find_checkpoint
from openhail_core.experiments import inputs
from openhail_core.experiments.results import read_results
from openhail_core.experiments.runner import run_experiment
from openhail_core.scenario.city import bundled_cities
from tests.experiments.helper import SMALL

FILES = {
    "first.py": "from shared_rule import make\ndef policy(scenario): return make(scenario)\n",
    "second.py": "def policy(scenario):\n import shared_rule\n return shared_rule.make(scenario)\n",
    "shared_rule.py": (
        "import json, pathlib, openhail_core, yaml\n"
        "OPTIONS = json.loads(pathlib.Path(__file__).with_name('weights.json').read_text())\n"
        "def make(scenario): return openhail_core.make_controller('nearest', scenario, **OPTIONS)\n"
    ),
    "weights.json": '{"low_soc": 0.2}',
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    shutil.copytree(bundled_cities()["manhattan-2018"], folder / "town")
    shutil.copy(find_checkpoint(None), folder / "policy.npz")
    ppo = {"name": "ppo", "options": {"checkpoint": str(folder / "policy.npz")}}
    controllers = ["first:policy", "second:policy", "nearest", ppo]
    study = {"scenario": SMALL | {"city": "town"}, "controllers": controllers, "seeds": [1]}
    (folder / "study.json").write_text(json.dumps(study))
    run_experiment(folder / "study.json", folder / "out", workers=1)
    return folder


def to_be_played(folder, tmp_path):
    """Return the number of episodes that a run would play, and what it says."""
    notices, out = [], shutil.copytree(folder / "out", tmp_path / "out")

    def stop(finished, failed, total):
        raise InterruptedError(total - finished)

    with pytest.raises(InterruptedError) as stopped:
        run_experiment(folder / "study.json", out, progress=stop, notify=notices.append)
    return stopped.value.args[0], " ".join(notices)


def test_nothing_is_played_again_while_nothing_changes(folder, tmp_path):
    assert to_be_played(folder, tmp_path) == (0, "")


@pytest.mark.parametrize(
    ("name", "episodes", "said"),
    [
        ("first.py", 1, "the module first.py has changed"),
        ("shared_rule.py", 2, "the module shared_rule.py has changed"),
        ("weights.json", 2, "weights.json has changed"),
        ("policy.npz", 1, "policy.npz has changed"),
        ("town/city.json", 4, "town has changed"),
    ],
)
def test_an_edit_has_just_its_episodes_played_again(folder, tmp_path, name, episodes, said):
    before = (folder / name).read_bytes()
    (folder / name).write_bytes(before + b"\n")
    try:
        count, notices = to_be_played(folder, tmp_path)
    finally:
        (folder / name).write_bytes(before)

    assert count == episodes
    assert said in notices


def test_so_has_an_upgrade_of_a_library_or_of_openhail(folder, tmp_path, monkeypatch):
    version = inputs._version
    monkeypatch.setattr(inputs, "_version", lambda name: "99" if name == "yaml" else version(name))
    count, notices = to_be_played(folder, tmp_path / "library")
    assert (count, "the library yaml has changed" in notices) == (2, True)

    monkeypatch.setattr(inputs, "_release", lambda: "later")
    assert to_be_played(folder, tmp_path / "release")[0] == 4


def test_earlier_results_are_kept_and_hold_again_when_the_edit_is_undone(folder, tmp_path):
    out, notices = shutil.copytree(folder / "out", tmp_path / "out"), []
    earlier = read_results(out)
    (folder / "weights.json").write_text('{"low_soc": 0.9}')
    try:
        edited = run_experiment(folder / "study.json", out, workers=1, notify=notices.append)
    finally:
        (folder / "weights.json").write_text(FILES["weights.json"])

    expected = simulate(SMALL, make_controller("nearest", SMALL, low_soc=0.9), 1).reward
    assert edited.rows[0]["reward"] == expected != earlier.rows[0]["reward"]
    assert str(out / "earlier" / "1") in notices[-1]
    assert read_results(out / "earlier" / "1") == earlier
    assert run_experiment(folder / "study.json", out) == earlier


def test_an_axis_that_changed_no_episode_is_named(tmp_path):
    axes = {"fleet.vehicles": [4, 8], "decisions.max_gap_s": [5000, 6000]}
    config = {"scenario": SMALL, "controllers": "nearest", "seeds": [1], "vary": axes}

    with pytest.warns(UserWarning, match="Varying decisions.max_gap_s changed no") as caught:
        run_experiment(config, tmp_path, workers=1)

    assert not any("fleet.vehicles" in str(each.message) for each in caught)
