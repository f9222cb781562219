"""`openhail rail eval`, with the built-in controllers and a local stand-in for a chat endpoint."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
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
    page = (Path(__file__).parents[2] / "docs" / "rail.md").read_text(encoding="utf-8")
    for results in load_results(split="eval"):
        row = "{mean_reward:.3f} | {reward_low:.3f}–{reward_high:.3f} | {legal} | {at_optimum} |"
        assert f"| `{results.entrant}` | {row.format(**results.standing.model_dump())}" in page


@pytest.mark.parametrize("controller", ["nothing", "greedy", "optimum"])
def test_a_controller_gives_its_shipped_plans_again(tmp_path, capsys, controller):
    command_json(capsys, "eval", "--controller", controller, "--limit", 2, "--out", tmp_path)
    (fresh,) = load_results(tmp_path)
    shipped = next(r for r in load_results(split="eval") if r.entrant == controller)
    assert [a.plan for a in fresh.attempts] == [a.plan for a in shipped.attempts[:2]]


def test_the_interval_is_students_t():
    rewards = [0.4, 0.5, 0.6]
    standing = summarise([Attempt(task_id="t", reward=r, plan=None, grade=None) for r in rewards])
    margin = 4.3027 * 0.1 / 3**0.5
    assert [standing.reward_low, standing.reward_high] == pytest.approx(
        [0.5 - margin, 0.5 + margin], abs=1e-4
    )


def test_the_greedy_dispatcher_waits_out_a_short_closure_and_turns_before_a_long_one():
    def plan(end):
        chain = [run("1", "AB", 0), run("2", "BA", 20)]
        return greedy_plan(problem(chain, closures=[("closed", "DB", 0, end)]))

    assert plan(9) == [{"train": "1", "hold": {"D": "12:09"}}]
    assert plan(90) == [{"train": "1", "to": "M"}, {"train": "2", "from": "M"}]


def test_the_commands_list_show_and_check_a_task(tmp_path, capsys):
    assert [view["task_id"] for view in command_json(capsys, "tasks")] == EVAL_IDS
    assert "must_end_at" in command(capsys, "show", EVAL_IDS[0])[1]
    plan = write(tmp_path, "plan.json", json.dumps(OPTIMAL[EVAL_IDS[0]]), "utf-16")
    assert command_json(capsys, "check", EVAL_IDS[0], plan)["reward"] == 1.0
    assert command(capsys, "check", "x", plan) == (
        1,
        "",
        "openhail: There is no task 'x' in this pack.\n",
    )


class StandIn(BaseHTTPRequestHandler):
    """Answers each request with the next of the server's `script`: a message, or a status."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        answer = self.server.script.pop(0)
        self.send_response(answer if isinstance(answer, int) else 200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": answer}]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint(tmp_path):
    with HTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.requests, server.script = [], []
        url = f"http://127.0.0.1:{server.server_port}/v1"
        server.words = ["eval", "--model", "org/stand-in", "--base-url", url, "--out", tmp_path]
        server.words += ["--api-key", "secret"]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def calling(tool, arguments):
    function = {"name": tool, "arguments": arguments}
    calls = [{"id": f"id-{tool}", "type": "function", "function": function}]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def submitting(task_id):
    return calling("submit_plan", json.dumps({"plan": OPTIMAL[task_id]}))


def test_a_model_plays_with_the_tools_and_hears_of_its_mistakes(endpoint, tmp_path, capsys):
    endpoint.script += [calling("get_situation", ""), calling("check_plan", "{oops"), 429]
    endpoint.script += [calling("check_plan", '{"plan": []}'), submitting(EVAL_IDS[0])]
    printed = command_json(capsys, *endpoint.words, "--limit", 1)
    assert (printed["mean_reward"], printed["legal"], printed["at_optimum"]) == (1.0, 1, 1)
    path, authorization, body = endpoint.requests[-1]
    assert (path, authorization) == ("/v1/chat/completions", "Bearer secret")
    assert len(body["tools"]) == 3
    assert "RULES" in body["messages"][0]["content"]
    answers = [message["content"] for message in body["messages"] if message["role"] == "tool"]
    assert json.loads(answers[0])["task_id"] == EVAL_IDS[0]
    assert "not valid JSON" in answers[1]
    assert json.loads(answers[2])["checks_left"] == 9
    assert "secret" not in (tmp_path / "org-stand-in.eval.json").read_text()


def test_a_model_that_never_submits_scores_zero_after_twelve_turns(endpoint, tmp_path, capsys):
    endpoint.script += [{"role": "assistant", "content": "Thinking."}] * 13
    assert command_json(capsys, *endpoint.words, "--limit", 1)["mean_reward"] == 0
    assert len(endpoint.requests) == 12
    assert load_results(tmp_path)[0].attempts[0].plan is None


def test_a_failing_endpoint_stops_the_run_which_then_resumes(endpoint, tmp_path, capsys):
    endpoint.script += [submitting(EVAL_IDS[0]), 401, submitting(EVAL_IDS[1])]
    status, _, errors = command(capsys, *endpoint.words, "--limit", 2)
    assert (status, "answered 401" in errors, load_results(tmp_path)) == (1, True, [])
    assert command_json(capsys, *endpoint.words, "--limit", 2)["at_optimum"] == 2
    assert [path.name for path in tmp_path.iterdir()] == ["org-stand-in.eval.json"]
