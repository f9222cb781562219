"""No run is lost, and only runs over the same tasks are ranked against each other."""

import json
import shutil
import threading
from pathlib import Path

import pytest

from openhail_rail import load_pack, load_results, load_transcript
from openhail_rail.leaderboard import Leaderboard
from openhail_rail.pack import write_pack
from openhail_rail.results import add_results, write_results
from openhail_rail.transcripts import Usage
from tests.rail.helper import command, command_json
from tests.rail.stand_in import Raw, submitting

PACK = load_pack()
EVAL_IDS = PACK.task_ids("eval")
FILES = Path(__file__).with_name("files")


@pytest.fixture
def play(endpoint, capsys):
    """Run with `--limit`, against an endpoint that solves these tasks and then refuses."""

    def play_tasks(limit, indices, *words):
        endpoint.script[:] = [*(submitting(EVAL_IDS[index]) for index in indices), Raw(401)]
        status, printed, errors = command(
            capsys, *endpoint.words, "--limit", limit, *words, "--json"
        )
        assert status == 0 or "answered 401" in errors
        return json.loads(printed) if status == 0 else None

    return play_tasks


def stored(folder):
    return {path.name: json.loads(path.read_text()) for path in folder.glob("*.json")}


def sizes(folder):
    return {name: results["standing"]["tasks"] for name, results in stored(folder).items()}


def test_every_finished_run_is_kept_and_the_largest_has_the_plain_name(play, tmp_path):
    play(1, [0])
    assert play(3, [0, 1, 2])["file"] == str(tmp_path / "org-stand-in.eval.json")
    assert play(2, [0, 1])["file"] == str(tmp_path / "org-stand-in.eval.3.json")
    names = [f"org-stand-in.eval{number}.json" for number in (".2", "", ".3")]
    assert sizes(tmp_path) == dict(zip(names, (1, 3, 2), strict=True))


def test_a_stopped_run_outlasts_other_runs_and_then_goes_on(play, tmp_path):
    assert play(3, [0, 1]) is None and load_results(tmp_path) == []
    assert play(1, [])["at_optimum"] == 1
    assert play(1, [0], "--temperature", 1) and play(3, [0], "--no-tools") is None
    assert play(3, [2])["at_optimum"] == 3
    assert not list(tmp_path.glob("*.unfinished"))


def test_a_task_that_was_too_long_to_begin_is_tried_again(endpoint, play, capsys):
    endpoint.script += [Raw(413), submitting(EVAL_IDS[1]), Raw(401)]
    assert command(capsys, *endpoint.words, "--limit", 3)[0] == 1
    assert play(3, [0, 2])["at_optimum"] == 3


def test_attempts_under_way_are_saved_when_another_fails(endpoint, play, capsys):
    both_asking = threading.Barrier(2)

    def answer(body):
        both_asking.wait(60)
        is_first = PACK.view(EVAL_IDS[0])["description"] in body["messages"][1]["content"]
        return Raw(401) if is_first else submitting(EVAL_IDS[1])

    endpoint.script += [answer, answer]
    assert command(capsys, *endpoint.words, "--limit", 2, "--parallel", 2)[0] == 1
    assert play(2, [0])["at_optimum"] == 2


def test_names_that_give_one_file_name_give_two_results(play, tmp_path):
    names = ["llama3:8b", "llama3-8b", "é" * 300]
    for name in names:
        assert play(2, [0], "--model", name) is None
    for name in names:
        assert play(2, [1], "--model", name)["at_optimum"] == 2
    assert sorted(results.entrant for results in load_results(tmp_path)) == sorted(names)


def test_a_controller_takes_the_name_given_and_overwrites_no_other_file(tmp_path, capsys):
    (tmp_path / "mine.eval.json").write_text('"my notes"')
    words = "eval", "--controller", "nothing", "--name", "mine", "--limit", 1, "--out", tmp_path
    assert command_json(capsys, *words)["entrant"] == "mine"
    assert stored(tmp_path)["mine.eval.json"] == "my notes"
    with pytest.warns(UserWarning, match=r"Skipped.*mine\.eval\.json"):
        assert [results.entrant for results in load_results(tmp_path)] == ["mine"]


def test_files_of_format_1_open_whole_and_an_unfinished_one_goes_on(play, tmp_path):
    shutil.copytree(FILES / "results-1", tmp_path, dirs_exist_ok=True)
    old = stored(tmp_path)["nothing.eval.json"]
    (results,) = load_results(tmp_path)
    assert old["format"] == 1
    assert results.model_dump(mode="json", exclude_unset=True) == old | {"format": 2}
    assert play(2, [1], "--model", "stand-in")["at_optimum"] == 2


def test_files_of_format_2_open_with_their_transcripts():
    (results,) = load_results(FILES / "results-2")
    assert results.is_of(PACK) and results.standing.usage.input_tokens == 200
    transcript = load_transcript(FILES / "results-2", results.attempts[0].transcript)
    assert [message["role"] for message in transcript.messages] == [
        "system",
        "user",
        "assistant",
        "tool",
    ]


def test_only_whole_runs_on_the_served_pack_are_ranked(tmp_path, capsys):
    folder, greedy = tmp_path / "runs", load_results()[1]
    # This pack's task has the id and the optimum of the shipped one.
    changed = PACK.task(EVAL_IDS[0]).model_copy(update={"floor": 0})
    write_pack(tmp_path, PACK.line, {"eval": [changed]})
    words = "eval", "--controller", "nothing", "--name", "greedy", "--out", folder
    command_json(capsys, *words, "--limit", 2)
    command_json(capsys, *words, "--pack", tmp_path)
    first, *rest = greedy.attempts
    regraded = first.model_copy(update={"grade": first.grade.model_copy(update={"optimum": 1})})
    unseen = first.model_copy(update={"usage": Usage(replies=0)})
    for name, attempt in {"whole": first, "old": regraded, "short": unseen}.items():
        write_results(
            greedy.model_copy(update={"entrant": name, "attempts": (attempt, *rest)}), folder
        )
    (folder / "copy.json").write_text(greedy.model_dump_json())
    board = Leaderboard(PACK, folder)
    assert {entry.results.entrant: entry.set_apart for entry in board.entries} == {
        **dict.fromkeys(["optimum", "greedy", "nothing", "whole"]),
        "greedy (greedy.eval.json)": "Played only 2 of the 45 tasks.",
        "greedy (greedy.eval.2.json)": "Played on another pack of tasks.",
        "old": "Played on another pack of tasks.",
        "short": "Its context was too short to begin 1 of the 45 tasks.",
    }


def test_runs_without_tools_or_context_are_set_apart_and_other_settings_are_listed(tmp_path):
    model = load_results()[1].model_copy(update={"entrant": "m", "kind": "model"})
    first, *rest = model.attempts
    dropped = first.model_copy(update={"note": "…, so it may be dropping the earlier messages."})
    for changes in [
        {"description": "m, with the tools and 12 turns."},
        {"description": "m, with the tools and 12 turns, at temperature 1."},
        {"description": "m, with no tools and 12 turns."},
        {"description": "m, with the tools and 3 turns.", "attempts": (dropped, *rest)},
    ]:
        add_results(model.model_copy(update=changes), tmp_path)
    entries = [each for each in Leaderboard(PACK, tmp_path).entries if each.stored_name == "m"]
    assert sorted(str(each.set_apart) for each in entries) == [
        "Its context was too short to hold 1 of the 45 tasks.",
        "None",
        "None",
        "Played without tools, and so could not check its plans.",
    ]
