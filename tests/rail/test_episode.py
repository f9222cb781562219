"""The shipped pack, the episode and what each of them shows."""

import gzip
import json
import subprocess
import sys
from itertools import pairwise

import pytest

from openhail_core.errors import DataError, ResetNeededError, SnapshotError
from openhail_rail import (
    RailEpisode,
    UnknownTaskError,
    grade_plan,
    load_course,
    load_pack,
    replay_plan,
)
from openhail_rail.grading import check_plan
from openhail_rail.line import load_line
from openhail_rail.solutions import load_solutions

PACK = load_pack()
OPTIMAL = load_solutions(PACK.folder)
TASKS = PACK.tasks("eval") + PACK.tasks("train")
FIRST = PACK.task_ids("eval")[0]


@pytest.fixture
def episode():
    started = RailEpisode()
    started.reset(FIRST)
    return started


def test_the_splits_have_their_sizes_and_share_no_day():
    days = [{task.incident.date for task in PACK.tasks(split)} for split in ("eval", "train")]
    assert [len(PACK.task_ids(split)) for split in ("eval", "train")] == [45, 159]
    assert len({task.task_id for task in TASKS}) == 204
    assert not days[0] & days[1]
    assert PACK.line.model_dump() == load_line().model_dump()


def test_with_no_disruption_the_unchanged_timetable_is_legal_and_free():
    for task in TASKS:
        if not task.problem.closures[0].stranded_train:
            outcome = check_plan(task.problem.model_copy(update={"closures": ()}), [])
            assert (outcome.broken, outcome.cost) == ([], 0), task.task_id


def test_no_task_is_solved_by_changing_nothing():
    assert max(grade_plan(task, []).reward for task in TASKS) < 0.2


def test_only_the_submission_is_rewarded_and_only_once(episode):
    plan = {"plan": OPTIMAL[FIRST]}
    earlier = [episode.call_tool("get_situation"), episode.call_tool("check_plan", plan)]
    assert [(r.error, r.reward, r.done) for r in earlier] == [(None, 0.0, False)] * 2
    final = episode.call_tool("submit_plan", plan)
    assert (final.reward, final.done) == (1.0, True)
    assert final.metadata["rubric"] == {"runs_clean": 1.0, "cost_quality": 1.0}
    again = episode.call_tool("submit_plan", {"plan": []})
    assert (again.reward, again.done, again.error_type) == (0.0, True, "execution_error")
    assert (episode.plan, episode.grade.reward) == (OPTIMAL[FIRST], 1.0)


def test_mistakes_cost_nothing_and_an_eleventh_check_is_an_error(episode):
    for tool in ("check_plan", "submit_plan"):
        for arguments in (None, {}, {"plan": [{"train": "0"}]}):
            result = episode.call_tool(tool, arguments)
            assert (result.error_type, result.done) == ("invalid_args", False)
    assert episode.call_tool("solve").error_type == "tool_not_found"
    checks = [episode.call_tool("check_plan", {"plan": []}) for _ in range(11)]
    assert [check.data["checks_left"] for check in checks[:10]] == list(range(9, -1, -1))
    assert checks[10].error_type == "execution_error"
    assert episode.call_tool("submit_plan", {"plan": []}).done


def test_an_episode_goes_on_from_its_state(episode):
    episode.call_tool("check_plan", {"plan": []})
    resumed = RailEpisode()
    resumed.restore(json.loads(json.dumps(episode.state())))
    assert resumed.call_tool("check_plan", {"plan": []}).data["checks_left"] == 8
    resumed.call_tool("submit_plan", {"plan": OPTIMAL[FIRST]})
    episode.restore(json.loads(json.dumps(resumed.state())))
    assert episode.grade.reward == 1.0
    with pytest.raises(SnapshotError, match="format"):
        episode.restore({**episode.state(), "format": 2})


def test_a_reset_chooses_by_id_index_or_seed():
    episode = RailEpisode()
    with pytest.raises(ResetNeededError):
        episode.call_tool("get_situation")
    assert episode.reset(split="eval", index=3)["task_id"] == PACK.task_ids("eval")[3]
    assert episode.reset(seed=160)["task_id"] == PACK.task_ids("train")[1]
    assert episode.reset(split="eval", seed=0)["task_id"] == FIRST
    assert episode.reset()["split"] == "train"
    assert "5 minutes after arriving" in episode.reset(FIRST)["instructions"]


@pytest.mark.parametrize(
    "choice",
    [
        {"task_id": "x"},
        {"task_id": []},
        {"split": "test"},
        {"index": -1},
        {"index": 159},
        {"index": True},
        {"seed": -1},
        {"seed": "1"},
    ],
)
def test_a_bad_reset_leaves_the_episode_as_it_was(episode, choice):
    with pytest.raises(UnknownTaskError):
        episode.reset(**choice)
    assert episode.task.task_id == FIRST


def test_nothing_before_the_submission_depends_on_the_optimum(tmp_path):
    content = json.loads(gzip.decompress((PACK.folder / "pack.json.gz").read_bytes()))
    assert '"hold"' not in json.dumps(content)
    content["splits"]["eval"][0].update(optimum=99_999, floor=0)
    (tmp_path / "pack.json.gz").write_bytes(gzip.compress(json.dumps(content).encode(), 1))

    def shown(pack):
        episode = RailEpisode(pack)
        first = episode.reset(FIRST)
        calls = [episode.call_tool(tool, {"plan": []}) for tool in ("get_situation", "check_plan")]
        return first, calls, episode.state(), pack.view(FIRST)

    assert shown(load_pack(tmp_path)) == shown(PACK)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [(gzip.compress(b'{"format": 2}'), "format 2"), (b"x", "Cannot read")],
    ids=["newer", "damaged"],  # Gzip's bytes hold the time, and workers must agree on the ids.
)
def test_a_damaged_or_newer_pack_is_refused(tmp_path, content, complaint):
    (tmp_path / "pack.json.gz").write_bytes(content)
    with pytest.raises(DataError, match=complaint):
        load_pack(tmp_path)


def test_playing_imports_no_solver_or_compiler():
    script = (
        "import sys, openhail_rail as rail; episode = rail.RailEpisode(); episode.reset(seed=0); "
        "assert episode.call_tool('submit_plan', {'plan': []}).done; "
        "print(sorted({'ortools', 'duckdb', 'numba', 'dateutil'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_a_replay_shows_the_graded_times_and_cost():
    standstills = 0
    for task in TASKS:
        replay = json.loads(json.dumps(replay_plan(task, OPTIMAL[task.task_id])))
        assert sum(item["cost"] for item in replay["cost_items"]) == task.optimum
        assert all(
            replay["now_min"] <= i["at_min"] <= replay["end_min"] for i in replay["cost_items"]
        )
        closure = replay["closures"][0]
        for train in replay["trains"]:
            path = train["path"]
            assert all(a[0] < b[0] for a, b in pairwise(path))
            assert all((b[1] - a[1]) * train["direction"] >= 0 for a, b in pairwise(path))
            for call in train["calls"]:
                assert call["arrival_min"] is None or [call["arrival_min"], call["km"]] in path
            if train["train"] == closure["stranded_train"]:
                km_at = dict(path)
                assert km_at[closure["start_min"]] == km_at[closure["end_min"]]
                assert closure["km"][0] < km_at[closure["end_min"]] < closure["km"][1]
                standstills += 1
    assert standstills


def test_the_course_runs_from_terminal_to_terminal_at_its_stated_km():
    points = load_course().points
    assert (points[0][0], points[-1][0]) == (26.0, 80.4)
    # At 53.2 degrees north, a degree is 66.7 km eastwards and 111.3 km northwards.
    steps = [abs(complex((b[1] - a[1]) * 66.7, (b[2] - a[2]) * 111.3)) for a, b in pairwise(points)]
    assert sum(steps) == pytest.approx(54.4, abs=0.4)
