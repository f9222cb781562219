"""`rail_ops` over plain HTTP, the socket, JSON-RPC and the Task API."""

import json

import httpx
import jsonschema
import pytest

from openhail_rail import RailEpisode, grade_plan, load_pack
from tests.agents.helpers import FLEET, Episode, socket_to, tool


def rpc(server, method, **params):
    call = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}
    reply = server.http.post("/mcp", json=call)
    assert reply.status_code == 200 and reply.json()["id"] == 7
    return reply.json()


def test_only_the_submission_is_rewarded_and_only_once(server, task_id):
    episode = Episode(server, task_id=task_id)
    for name in ("get_situation", "check_plan"):
        reply = episode.step(name, plan=[])
        assert (reply["reward"], reply["done"]) == (0, False)
    grade, last = grade_plan(load_pack().task(task_id), []), episode.step("submit_plan", plan=[])
    assert (last["reward"], last["done"]) == (grade.reward, True)
    assert last["metadata"]["rubric"] == last["observation"]["metadata"]["rubric"] == grade.rubric
    assert episode.error("submit_plan", plan=[])["error_type"] == "execution_error"


def test_a_malformed_plan_is_free_and_an_eleventh_check_is_an_error(server, task_id, optimal_plan):
    episode = Episode(server, task_id=task_id)
    for name in ("check_plan", "submit_plan"):
        assert "Plan entry 1" in episode.error(name, plan=[{"train": "1"}])["message"]
    assert [episode.data("check_plan", plan=[])["checks_left"] for _ in range(10)][-1] == 0
    assert episode.error("check_plan", plan=[])["error_type"] == "execution_error"
    assert episode.step("submit_plan", plan=optimal_plan)["reward"] == 1


def test_a_task_is_chosen_by_id_by_index_or_by_seed(server):
    pack = load_pack()
    assert Episode(server, split="eval", index=2).metadata["task_id"] == pack.task_ids("eval")[2]
    assert Episode(server, seed=3).metadata["task_id"] == pack.choose(seed=3).task_id
    assert Episode(server, seed=None).metadata["split"] == "train"


@pytest.mark.parametrize(
    "options", [{"task_id": "none"}, {"split": "test"}, {"index": 999}, {"seed": -1}, {"task": 1}]
)
def test_a_refused_reset_keeps_the_episode_and_no_other_session(server, task_id, options):
    episode = Episode(server, task_id=task_id)
    episode.data("check_plan", plan=[])
    before = server.metric("openhail_sessions")
    for name in ({}, {"episode_id": episode.id}):
        assert server.http.post("/reset", json=options | name).status_code == 422
    assert server.metric("openhail_sessions") <= before
    assert episode.data("get_situation")["checks_left"] == 9


@pytest.mark.parametrize(
    "step", [{}, [], {"action": {}}, {"action": {"type": "fly"}}, {"action": tool(5)}]
)
def test_a_bad_action_is_refused(server, step):
    assert server.http.post("/step", json=step).status_code == 422


def test_a_step_that_names_no_episode_finds_its_own_by_cookie_or_else_the_last(server):
    def task_seen_by(client):
        reply = client.post(f"{server.url}/step", json={"action": tool("get_situation")}).json()
        return reply["observation"]["result"]["data"]["task_id"]

    first, second = load_pack().task_ids("train")[:2]
    with httpx.Client(trust_env=False) as early, httpx.Client(trust_env=False) as stranger:
        early.post(f"{server.url}/reset", json={"task_id": first, "episode_id": "early"})
        late = Episode(server, task_id=second)
        assert (task_seen_by(early), task_seen_by(stranger)) == (first, second)
        assert early.get(f"{server.url}/state").json() == {"episode_id": "early", "step_count": 1}
        late.data("get_situation")
        stray = stranger.post(f"{server.url}/step", json={"action": tool("submit_plan", plan=[])})
        assert stray.status_code == 409


def test_an_episode_is_gone_once_closed_and_unknown_to_the_other_environment(server):
    episode = Episode(server)
    assert server.http.get(f"{FLEET}/state", params={"episode_id": episode.id}).status_code == 404
    episode.close()
    assert episode.post("get_situation").status_code == 404


def test_replies_match_the_published_schemas(server):
    schemas, episode = server.http.get("/schema").json(), Episode(server)
    listing = {"type": "list_tools"}
    for action in (listing, tool("get_situation"), tool("check_plan")):
        jsonschema.validate(action, schemas["action"])
        reply = server.http.post("/step", json={"episode_id": episode.id, "action": action})
        jsonschema.validate(reply.json()["observation"], schemas["observation"])
    jsonschema.validate(server.http.get("/state").json(), schemas["state"])


def test_the_socket_names_each_mistake_and_goes_on(server, task_id):
    with socket_to(server) as send:
        mistakes = [
            send(None, raw="{"),
            send(None, raw="[]"),
            send("dance"),
            send("step", tool("get_situation")),
            send("step", {"type": "call_tool"}),
            send("reset", {"task_id": "none"}),
        ]
        assert [reply["data"]["code"] for reply in mistakes] == [
            "INVALID_JSON",
            *["UNKNOWN_TYPE"] * 2,
            "EXECUTION_ERROR",
            *["VALIDATION_ERROR"] * 2,
        ]
        assert list(send("reset", {"task_id": task_id})["data"]["observation"]) == ["metadata"]
        call = {"id": 1, "method": "tools/call", "params": {"name": "get_situation"}}
        assert send("mcp", call)["data"]["result"]["data"]["task_id"] == task_id
        assert send("state")["data"]["step_count"] == 1


def test_a_created_session_outlasts_its_sockets_until_it_is_closed(server, task_id):
    session = rpc(server, "openenv/session/create")["result"]
    early = rpc(server, "tools/call", name="get_situation", **session)
    assert "Reset first" in early["error"]["message"]
    path = f"/ws?session_id={session['session_id']}"
    with socket_to(server, path) as send:
        send("reset", {"task_id": task_id})
    rpc(server, "tools/call", name="check_plan", arguments={"plan": []}, **session)
    with socket_to(server, path) as send:
        situation = send("step", tool("get_situation"))["data"]["observation"]["result"]["data"]
        assert situation["checks_left"] == 9
    assert rpc(server, "openenv/session/close", **session)["result"]["closed"]
    with socket_to(server, path) as send:
        assert send("state")["data"]["code"] == "SESSION_ERROR"


@pytest.mark.parametrize(
    ("body", "code"),
    [("{", -32700), ("{}", -32600), ("[]", -32600), ('{"method": "openenv/x"}', -32601)],
)
def test_what_is_no_call_gets_a_json_rpc_error(server, body, code):
    reply = server.http.post("/mcp", content=body)
    assert (reply.status_code, reply.json()["error"]["code"]) == (200, code)


def test_tools_are_listed_without_a_session_or_a_handshake(server):
    assert len(rpc(server, "tools/list")["result"]["tools"]) == 4


@pytest.mark.parametrize(("base", "name"), [("", "rail_ops"), (FLEET, "openhail")])
def test_the_task_api_lists_tasks_that_reset_takes(server, base, name):
    def ask(route, **call):
        return server.http.post(f"{base}/{name}/{route}", json={"split": "eval", **call})

    assert server.http.get(f"{base}/list_environments").json() == [name]
    splits = server.http.get(f"{base}/{name}/splits").json()
    assert {s["name"]: s["type"] for s in splits} == {"train": "train", "eval": "validation"}
    tasks = ask("tasks").json()["tasks"]
    assert ask("num_tasks").json() == {"num_tasks": len(tasks)}
    assert ask("task", index=1).json() == {"task": tasks[1]}
    assert ask("task_range", start=1, stop=3).json() == {"tasks": tasks[1:3]}
    for choice in ({"task_id": tasks[1]["task_id"]}, {"split": "eval", "index": 1}):
        assert Episode(server, base, **choice).metadata["task_id"] == tasks[1]["task_id"]
    refused = ask("task", index=len(tasks)), ask("task", index=-1), ask("tasks", split="test")
    assert [reply.status_code for reply in refused] == [400] * 3
    assert server.http.get(f"{base}/chess/splits").status_code == 404


def test_nothing_before_the_submission_tells_the_optimum(server, task_id):
    episode = Episode(server, task_id=task_id)
    shown = [
        server.http.post("/rail_ops/tasks", json={"split": "eval"}).json(),
        episode.metadata,
        episode.step("get_situation"),
        episode.step("check_plan", plan=[]),
    ]
    assert not any(f'"{key}":' in json.dumps(shown) for key in ("optimum", "floor", "plan", "gap"))


def test_a_reset_can_ask_for_each_answer_once(server, task_id):
    local = RailEpisode()
    local.reset(task_id)
    expected = local.call_tool("get_situation")
    for result_format in ("text", "data"):
        episode = Episode(server, task_id=task_id, result_format=result_format)
        once = {"data": getattr(expected, result_format)}
        assert episode.step("get_situation")["observation"]["result"] == once
        refused = episode.step("Some prose. " * 100)["observation"]
        assert refused["result"] == {"data": None}
        assert refused["error"]["error_type"] == "tool_not_found"
        assert episode.step("submit_plan", plan=[])["reward"] > 0
    again = Episode(server, task_id=task_id, episode_id=episode.id)
    full = again.step("get_situation")["observation"]["result"]
    assert json.loads(full["content"][0]["text"]) == full["structured_content"] == expected.data
