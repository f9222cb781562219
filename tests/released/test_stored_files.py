"""What users stored with a release opens whole, and leads to that release's results."""

import contextlib
import gzip
import json
import shutil
from datetime import date

import pytest

from openhail_core import OpenhailEnv, export_film, make_controller, read_recording, simulate
from openhail_core.benchmark.results import read_result
from openhail_core.experiments.journal import Journal
from openhail_core.experiments.results import read_results
from openhail_core.experiments.runner import run_experiment
from openhail_core.experiments.statistics import summarise
from openhail_core.scenario.city import bundled_cities, load_city
from openhail_rail import grade_plan, load_course, load_pack, load_results, load_transcript
from openhail_rail.line import load_line
from openhail_rail.solutions import load_solutions
from tests.released.helper import (
    RELEASES,
    SECOND,
    assert_holds,
    each_case,
    each_release,
    expected,
    files,
    keeps_its_course,
    located,
)


@each_case("scenarios")
def test_a_scenario_gives_the_released_episodes(release, name):
    source = files(release) / "scenarios" / name if "." in name else name
    for controller, summary in expected("scenarios", release)[name].items():
        found = simulate(source, controller, seed=1).to_dict()
        if keeps_its_course(release, name):
            assert_holds(found, summary, controller)
        else:
            assert found["requests_total"] == summary["requests_total"]


@each_release
def test_the_bundled_city_has_the_released_digest(release):
    """A released client sends this digest, and a server refuses any other."""
    for name, digest in expected("cities", release)["bundled"].items():
        assert load_city(bundled_cities()[name]).digest == digest


@each_release
def test_an_imported_city_keeps_its_digest_its_trips_and_its_sampled_episodes(release):
    released, city = expected("cities", release), load_city(files(release) / "cities" / "town")
    assert city.digest == released["digest"]
    assert list(city.days) == list(released["days"])
    for day, columns in released["days"].items():
        trips = city.recorded_trips(date.fromisoformat(day))
        assert_holds({name: trips[name] for name in columns}, columns, day)
    summary = simulate(located(released["scenario"], release), "nearest", seed=1)
    assert_holds(summary.to_dict(), released["summary"])


@pytest.mark.parametrize("saved_again", [False, True], ids=["as-stored", "saved-again"])
@each_case("snapshots")
def test_a_snapshot_carries_on_to_the_released_end(release, name, saved_again):
    case = expected("snapshots", release)[name]
    keys = located(case["scenario"], release)
    if name == "unsized-batches":  # The changelog's upgrade step, which keeps the old shapes.
        keys = {"extends": keys, "decisions": {"request_slots": 1}}
    env = OpenhailEnv(keys, case["dispatcher"])
    observation = env.restore(
        gzip.decompress((files(release) / "snapshots" / f"{name}.gz").read_bytes())
    )
    if saved_again:
        saved, env = env.snapshot(), OpenhailEnv(env.scenario, case["dispatcher"])
        observation = env.restore(saved)
    assert_holds(observation, case["observation"])
    assert_holds(env.summary().to_dict(), case["summary"])
    if not keeps_its_course(release, name):
        controller, is_over = make_controller("nearest", env.scenario), False
        while not is_over:
            observation, _, is_over, _, _ = env.step(controller(observation))
            env.check_state()
        assert env.summary().requests_total == case["last_summary"]["requests_total"]
        return
    for index, (action, outcome) in enumerate(case["steps"]):
        observation, reward, _, _, info = env.step(tuple(action))
        assert_holds([observation["time"], reward, info["epoch_type"]], outcome, f"step {index}")
    env.check_state()
    assert_holds(observation, case["last_observation"])
    assert_holds(env.summary().to_dict(), case["last_summary"])


def test_a_snapshot_with_the_old_default_of_one_slot_opens_with_enough_for_a_batch():
    case = expected("snapshots", SECOND)["unsized-batches"]
    env = OpenhailEnv(case["scenario"])

    saved = gzip.decompress((files(SECOND) / "snapshots" / "unsized-batches.gz").read_bytes())
    observation = env.restore(saved)

    assert len(observation["request"]["time"]) > 1
    assert_holds(observation["V"], case["observation"]["V"])
    assert_holds(env.summary().to_dict(), case["summary"])


@pytest.mark.parametrize(
    "path",
    [path for release in RELEASES for path in sorted(files(release).glob("recordings/*"))],
    ids=lambda path: f"{path.parts[-3]}-{path.name}",
)
def test_a_recording_opens_whole_and_plays(path, tmp_path):
    stored = json.loads(gzip.decompress(path.read_bytes()))
    del stored["version"]
    recording = read_recording(path)
    assert_holds(recording.model_dump(mode="json"), stored)
    export_film(recording, tmp_path / "day.gif", seconds=0.2)
    assert (tmp_path / "day.gif").read_bytes().startswith(b"GIF8")


@each_release
def test_a_checkpoint_drives_the_released_episode(release):
    released = expected("checkpoints", release)
    scenario, path = released["scenario"], files(release) / "checkpoints" / "policy.npz"
    controller = make_controller("ppo", scenario, checkpoint=path, kerbside=True)
    summary = simulate(scenario, controller, seed=1)
    assert_holds(summary.to_dict(), released["summary"])


@each_release
def test_training_resumes_from_a_checkpoint(release, tmp_path):
    from openhail_core.learning.settings import Settings
    from openhail_core.learning.training import Training

    released, path = expected("checkpoints", release), tmp_path / "policy.npz"
    shutil.copy(files(release) / "checkpoints" / path.name, path)
    settings = Settings(**released["settings"])
    training = Training({"small": released["scenario"]}, path, settings, resume=True, device="cpu")
    assert training.header.iteration == 2
    assert_holds(training.run().model_dump(), released["resumed"])


@each_release
def test_an_experiments_results_open_whole_and_give_the_released_statistics(release):
    stored = json.loads((files(release) / "experiment" / "results.json").read_text())
    del stored["version"]
    results = read_results(files(release) / "experiment")
    assert_holds(results.model_dump(mode="json"), stored)
    rewards = [row for row in summarise(results) if row["metric"] == "reward"]
    assert_holds(rewards, expected("experiment", release)["statistics"])


@each_release
def test_an_upgrade_has_an_experiment_played_again_and_keeps_what_it_held(release, tmp_path):
    out, counts = shutil.copytree(files(release) / "experiment", tmp_path / "out"), []
    notices = []
    results = run_experiment(
        out / "study.yaml",
        out,
        workers=1,
        changes={"seeds": [1, 2, 3]},
        progress=lambda *count: counts.append(count),
        notify=notices.append,
    )
    assert (counts[0], counts[-1]) == ((0, 0, 12), (12, 0, 12))
    assert "OpenHail has changed" in notices[0]
    assert read_results(out / "earlier" / "1") == read_results(files(release) / "experiment")
    with contextlib.closing(Journal(out)) as journal:
        assert len(journal.outcomes) == 8 + 12
    rewards = [row["reward"] for row in results.rows]
    assert_holds(rewards, expected("experiment", release)["rewards_of_three_seeds"])


@each_release
def test_a_rail_pack_grades_the_stored_plans_as_the_release_did(release):
    pack, plans = load_pack(files(release) / "rail"), load_solutions(files(release) / "rail")
    assert [len(pack.tasks(split)) for split in ("eval", "train")] == [2, 1]
    assert [grade_plan(pack.task(task), plan).reward for task, plan in plans.items()] == [1] * 3
    best, other = load_results(files(release) / "rail" / "results")
    assert {best.entrant, other.entrant} == {"optimum", "greedy"}
    for attempt in best.attempts + other.attempts:
        assert grade_plan(pack.task(attempt.task_id), attempt.plan) == attempt.grade


@each_release
def test_a_rail_line_and_its_course_open_whole(release):
    folder = files(release) / "rail"
    assert load_line(folder / "groningen-leeuwarden.yaml") == load_pack(folder).line
    stored = json.loads((folder / "course.json").read_text())
    del stored["format"]
    assert_holds(load_course(folder / "course.json").model_dump(mode="json"), stored)


def test_a_citys_streets_open_whole():
    streets = load_city(files(SECOND) / "cities" / "town").streets
    released = expected("streets", SECOND)
    assert_holds({name: getattr(streets, name) for name in released}, released)


def test_a_benchmark_result_opens_whole():
    path = files(SECOND) / "benchmark" / "nearest.json"
    stored = json.loads(path.read_text())
    del stored["version"]
    assert_holds(read_result(path).model_dump(mode="json"), stored)


def test_a_models_rail_results_and_transcripts_open_whole():
    folder = files(SECOND) / "rail" / "model-results"
    (results,), (path,) = load_results(folder), folder.glob("*.json")
    pairs = [(results, path)] + [
        (load_transcript(folder, each.transcript), folder / "transcripts" / each.transcript)
        for each in results.attempts
    ]
    assert len(pairs) == 3
    for found, path in pairs:
        stored = json.loads(path.read_text())
        del stored["format"]
        assert_holds(found.model_dump(mode="json"), stored)
