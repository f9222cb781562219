"""What users stored with the first release opens whole, and leads to that release's results."""

import gzip
import json
import shutil
from datetime import date

import pytest

from openhail_core import OpenhailEnv, export_film, make_controller, read_recording, simulate
from openhail_core.experiments.results import read_results
from openhail_core.experiments.runner import run_experiment
from openhail_core.experiments.statistics import summarise
from openhail_core.scenario.city import bundled_cities, load_city
from openhail_rail import grade_plan, load_course, load_pack, load_results
from openhail_rail.line import load_line
from openhail_rail.solutions import load_solutions
from tests.released.helper import FILES, assert_holds, expected, located


@pytest.mark.parametrize("name", expected("scenarios"))
def test_a_scenario_gives_the_released_episodes(name):
    source = FILES / "scenarios" / name if "." in name else name
    for controller, summary in expected("scenarios")[name].items():
        assert_holds(simulate(source, controller, seed=1).to_dict(), summary, controller)


def test_the_bundled_city_has_the_released_digest():
    """A released client sends this digest, and a server refuses any other."""
    for name, digest in expected("cities")["bundled"].items():
        assert load_city(bundled_cities()[name]).digest == digest


def test_an_imported_city_keeps_its_digest_its_trips_and_its_sampled_episodes():
    released, city = expected("cities"), load_city(FILES / "cities" / "town")
    assert city.digest == released["digest"]
    assert list(city.days) == list(released["days"])
    for day, columns in released["days"].items():
        trips = city.recorded_trips(date.fromisoformat(day))
        assert_holds({name: trips[name] for name in columns}, columns, day)
    summary = simulate(located(released["scenario"]), "nearest", seed=1)
    assert_holds(summary.to_dict(), released["summary"])


@pytest.mark.parametrize("saved_again", [False, True], ids=["as-stored", "saved-again"])
@pytest.mark.parametrize("name", expected("snapshots"))
def test_a_snapshot_carries_on_to_the_released_end(name, saved_again):
    case = expected("snapshots")[name]
    env = OpenhailEnv(located(case["scenario"]), case["dispatcher"])
    observation = env.restore(gzip.decompress((FILES / "snapshots" / f"{name}.gz").read_bytes()))
    if saved_again:
        saved, env = env.snapshot(), OpenhailEnv(env.scenario, case["dispatcher"])
        observation = env.restore(saved)
    assert_holds(observation, case["observation"])
    assert_holds(env.summary().to_dict(), case["summary"])
    for index, (action, outcome) in enumerate(case["steps"]):
        observation, reward, _, _, info = env.step(tuple(action))
        assert_holds([observation["time"], reward, info["epoch_type"]], outcome, f"step {index}")
    env.check_state()
    assert_holds(observation, case["last_observation"])
    assert_holds(env.summary().to_dict(), case["last_summary"])


def test_a_recording_opens_whole_and_plays(tmp_path):
    path = FILES / "recordings" / "day.json.gz"
    stored = json.loads(gzip.decompress(path.read_bytes()))
    del stored["version"]
    recording = read_recording(path)
    assert_holds(recording.model_dump(mode="json"), stored)
    export_film(recording, tmp_path / "day.gif", seconds=0.2)
    assert (tmp_path / "day.gif").read_bytes().startswith(b"GIF8")


def test_a_checkpoint_drives_the_released_episode():
    released = expected("checkpoints")
    scenario, path = released["scenario"], FILES / "checkpoints" / "policy.npz"
    summary = simulate(scenario, make_controller("ppo", scenario, checkpoint=path), seed=1)
    assert_holds(summary.to_dict(), released["summary"])


def test_training_resumes_from_a_checkpoint(tmp_path):
    from openhail_core.learning.settings import Settings
    from openhail_core.learning.training import Training

    released, path = expected("checkpoints"), tmp_path / "policy.npz"
    shutil.copy(FILES / "checkpoints" / path.name, path)
    settings = Settings(**released["settings"])
    training = Training({"small": released["scenario"]}, path, settings, resume=True, device="cpu")
    assert training.header.iteration == 2
    assert_holds(training.run().model_dump(), released["resumed"])


def test_an_experiments_results_open_whole_and_give_the_released_statistics():
    stored = json.loads((FILES / "experiment" / "results.json").read_text())
    del stored["version"]
    results = read_results(FILES / "experiment")
    assert_holds(results.model_dump(mode="json"), stored)
    rewards = [row for row in summarise(results) if row["metric"] == "reward"]
    assert_holds(rewards, expected("experiment")["statistics"])


def test_an_experiment_resumes_from_its_journal_and_runs_only_what_is_new(tmp_path):
    out, counts = shutil.copytree(FILES / "experiment", tmp_path / "out"), []
    results = run_experiment(
        out / "study.yaml",
        out,
        workers=1,
        changes={"seeds": [1, 2, 3]},
        progress=lambda *count: counts.append(count),
    )
    assert (counts[0], counts[-1]) == ((8, 0, 12), (12, 0, 12))
    rewards = [row["reward"] for row in results.rows]
    assert_holds(rewards, expected("experiment")["rewards_of_three_seeds"])


def test_a_rail_pack_grades_the_stored_plans_as_the_release_did():
    pack, plans = load_pack(FILES / "rail"), load_solutions(FILES / "rail")
    assert [len(pack.tasks(split)) for split in ("eval", "train")] == [2, 1]
    assert [grade_plan(pack.task(task), plan).reward for task, plan in plans.items()] == [1] * 3
    best, other = load_results(FILES / "rail" / "results")
    assert {best.entrant, other.entrant} == {"optimum", "greedy"}
    for attempt in best.attempts + other.attempts:
        assert grade_plan(pack.task(attempt.task_id), attempt.plan) == attempt.grade


def test_a_rail_line_and_its_course_open_whole():
    folder = FILES / "rail"
    assert load_line(folder / "groningen-leeuwarden.yaml") == load_pack(folder).line
    stored = json.loads((folder / "course.json").read_text())
    del stored["format"]
    assert_holds(load_course(folder / "course.json").model_dump(mode="json"), stored)
