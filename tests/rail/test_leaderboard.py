"""The shipped results, the built-in controllers and the commands."""

import json
from pathlib import Path

import pytest

from openhail_rail import grade_plan, load_pack, load_results
from openhail_rail.greedy import greedy_plan
from openhail_rail.results import Attempt, summarise
from openhail_rail.solutions import load_solutions
from tests.rail.helper import command, command_json, problem, run, write

PACK = load_pack()
OPTIMAL = load_solutions(PACK.folder)
EVAL_IDS = PACK.task_ids("eval")


def test_the_shipped_results_are_the_grades_of_their_plans():
    shipped = load_results(split="eval")
    assert [results.entrant for results in shipped] == ["optimum", "greedy", "nothing"]
    for results in shipped:
        assert [attempt.task_id for attempt in results.attempts] == EVAL_IDS
        for attempt in results.attempts:
            grade = grade_plan(PACK.task(attempt.task_id), attempt.plan)
            assert grade.model_dump() == pytest.approx(attempt.grade.model_dump())
        assert summarise(results.attempts).model_dump() == pytest.approx(
            results.standing.model_dump()
        )


def test_the_docs_give_the_shipped_standings():
    page = (Path(__file__).parents[2] / "docs" / "concepts/rail.md").read_text(encoding="utf-8")
    for results in load_results(split="eval"):
        row = "{mean_reward:.3f} | {reward_low:.3f}–{reward_high:.3f} | {legal} | {at_optimum} |"
        assert f"| `{results.entrant}` | {row.format(**results.standing.model_dump())}" in page


@pytest.mark.parametrize("controller", ["nothing", "greedy", "optimum"])
def test_a_controller_gives_its_shipped_plans_again(tmp_path, capsys, controller):
    command_json(capsys, "eval", "--controller", controller, "--limit", 2, "--out", tmp_path)
    (fresh,) = load_results(tmp_path)
    shipped = next(r for r in load_results(split="eval") if r.entrant == controller)
    assert [a.plan for a in fresh.attempts] == [a.plan for a in shipped.attempts[:2]]


def test_the_interval_is_students_t_over_the_tasks_means():
    rewards = zip("aabbcc", [0.4, 0.4, 0.0, 1.0, 0.5, 0.7], strict=True)
    standing = summarise([Attempt(task_id=t, reward=r, plan=None, grade=None) for t, r in rewards])
    margin = 4.3027 * 0.1 / 3**0.5
    assert [standing.reward_low, standing.reward_high] == pytest.approx(
        [0.5 - margin, 0.5 + margin], abs=1e-4
    )


def test_tasks_from_one_disruption_count_as_one_in_the_interval():
    rewards = {"1-a": 0.4, "1-b": 0.4, "2-a": 0.5, "2-b": 0.5, "3-a": 0.6, "3-b": 0.6}
    standing = summarise(
        [Attempt(task_id=t, reward=r, plan=None, grade=None) for t, r in rewards.items()]
    )
    assert standing.reward_high == pytest.approx(0.5 + 4.3027 * 0.1 / 3**0.5, abs=1e-4)


def test_the_greedy_dispatcher_waits_out_a_short_closure_and_turns_before_a_long_one():
    def plan(end):
        chain = [run("1", "AB", 0), run("2", "BA", 20)]
        return greedy_plan(problem(chain, closures=[("closed", "DB", 0, end)]))

    assert plan(9) == [{"train": "1", "hold": {"D": "12:09"}}]
    assert plan(90) == [{"train": "1", "to": "M"}, {"train": "2", "from": "M"}]


def test_the_commands_list_show_and_check_a_task(tmp_path, capsys):
    assert [view["task_id"] for view in command_json(capsys, "tasks")] == EVAL_IDS
    assert "must_end_at" in command(capsys, "show", EVAL_IDS[0])[1]
    assert "Set S1 must_end_at" in command(capsys, "show", EVAL_IDS[0], "--text")[1]
    plan = write(tmp_path, "plan.json", json.dumps(OPTIMAL[EVAL_IDS[0]]), "utf-16")
    assert command_json(capsys, "check", EVAL_IDS[0], plan)["reward"] == 1.0
    assert command(capsys, "check", "x", plan) == (
        1,
        "",
        "openhail: There is no task 'x' in this pack.\n",
    )
