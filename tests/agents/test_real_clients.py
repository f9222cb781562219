"""Other people's clients play whole episodes of both environments, with the token."""

import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from openhail_rail import load_pack, tool_definitions
from tests.agents.helpers import FLEET, MORNING, STAY_OFFLINE, local_reward
from tests.programs import unavailable

ROOT = Path(__file__).parents[2]
RAIL_TOOLS = ["get_situation", "check_plan", "submit_plan"]


def run_in_openenv(program, *arguments):
    folder = ROOT / ".venv-openenv"
    if not (folder / ".installed").exists():
        unavailable("OpenEnv's client is not installed (make openenv)")
    done = subprocess.run(
        [folder / "bin" / program, *arguments],
        # Bytecode is kept, since compiling OpenEnv's imports takes longer than running them.
        env=os.environ | STAY_OFFLINE | {"PYTHONDONTWRITEBYTECODE": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def played(guarded_server, task_id, optimal_plan):
    script = Path(__file__).with_name("play_with_openenv.py")
    arguments = guarded_server.url, "secret", task_id, json.dumps(optimal_plan)
    seen = run_in_openenv("python", script, *arguments)
    return seen | {"sessions_left": guarded_server.metric("openhail_sessions")}


def test_openenvs_tool_client_plays_a_rail_episode(played, task_id):
    seen = played["rail"]
    assert seen["tools"] == RAIL_TOOLS and seen["listed"] == 3
    assert "submit_plan" in seen["reset"]["instructions"]
    assert seen["situation"]["task_id"] == task_id
    assert "Plan entry 1" in seen["raised"]
    assert seen["error_type"] == "tool_not_found"
    assert (seen["check"]["legal"], seen["check"]["checks_left"]) == (True, 9)
    assert seen["last"] == [1.0, True, {"runs_clean": 1.0, "cost_quality": 1.0}]
    assert seen["state"] == {"episode_id": "mine", "step_count": 5}
    assert seen["text"].startswith("Legal. Cost")


def test_openenvs_tool_client_plays_the_same_day_as_a_local_env(played):
    assert len(played["fleet"]) == 96
    assert sum(played["fleet"]) == pytest.approx(local_reward("manhattan-100", 5, {0: 7}))


def test_openenvs_generic_client_plays_over_the_socket_alone(played):
    assert played["generic"] == 1.0


def test_openenvs_clients_leave_no_session_behind(played):
    assert played["sessions_left"] == 0


@pytest.mark.parametrize("base", ["", FLEET])
def test_openenv_validate_passes(guarded_server, base):
    url = guarded_server.url.replace("//", "//x:secret@") + base
    report = run_in_openenv("openenv", "validate", "--url", url, "--json", "--timeout", "120")
    assert report["passed"] and report["mode"] == "simulation"


def test_the_manifest_is_valid_and_true(played):
    declared = played["manifest"]["capabilities"]
    pack = load_pack()
    assert declared["declared_tools"] == [tool["name"] for tool in tool_definitions()]
    assert declared["declared_task_count"] == {s: len(pack.task_ids(s)) for s in pack.splits}


def test_the_manuals_mcp_example_runs(server):
    page = (
        (ROOT / "docs" / "reference/agents.md")
        .read_text()
        .replace("http://127.0.0.1:8000", server.url)
    )
    example = re.findall(r"```python\n(.*?)```", page, re.DOTALL)[1]
    printed = subprocess.check_output(
        [sys.executable, "-c", example], env=os.environ | STAY_OFFLINE
    )
    assert float(printed) == pytest.approx(local_reward("manhattan-100", 1, {}), abs=0.01)


@asynccontextmanager
async def mcp_client(url, mode):
    headers = {"Authorization": "Bearer secret"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


async def data_of(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    assert not result.is_error, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_mcp_client_plays_a_rail_episode(guarded_server, task_id, optimal_plan, mode):
    async with mcp_client(guarded_server.url, mode) as client:
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == ["start_episode", *RAIL_TOOLS]
        started = await data_of(client, "start_episode", task_id=task_id)
        other = await data_of(client, "start_episode", task_id=task_id)
        mine = {"episode_id": started["episode_id"]}
        assert "submit_plan" in started["instructions"]
        assert (await data_of(client, "get_situation", **mine))["task_id"] == task_id
        for name, arguments, words in [
            ("check_plan", mine | {"plan": [{"trian": "1"}]}, "Plan entry 1"),
            ("check_plan", {"plan": []}, "needs the episode_id"),
            ("check_plan", {"episode_id": "gone", "plan": []}, "no such session"),
            ("start_episode", {"task": task_id}, "task: Extra inputs"),
            ("cheat", mine, "no tool 'cheat'"),
        ]:
            refused = await client.call_tool(name, arguments)
            assert refused.is_error and words in refused.content[0].text
        checked = await data_of(client, "check_plan", plan=optimal_plan, **mine)
        assert (checked["reward"], checked["done"], checked["checks_left"]) == (0, False, 9)
        graded = await data_of(client, "submit_plan", plan=optimal_plan, **mine)
        assert (graded["reward"], graded["done"], graded["rubric"]["cost_quality"]) == (1, True, 1)
        untouched = await data_of(client, "get_situation", episode_id=other["episode_id"])
        assert untouched["checks_left"] == 10
        await data_of(client, "start_episode", task_id=task_id, result_format="text", **mine)
        brief = await client.call_tool("get_situation", mine)
        assert (brief.is_error, brief.structured_content) == (False, None)
        assert "Set S1 must_end_at" in brief.content[0].text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_mcp_client_plays_the_same_morning_as_a_local_env(guarded_server, mode):
    async with mcp_client(guarded_server.url + FLEET, mode) as client:
        started = await data_of(client, "start_episode", scenario=MORNING, seed=2)
        mine = {"episode_id": started["episode_id"]}
        await data_of(client, "give_orders", orders=[{"vehicles": [4], "to": 20}], **mine)
        steps = [await data_of(client, "advance", **mine) for _ in range(8)]
    assert [step["done"] for step in steps] == [False] * 7 + [True]
    assert sum(step["reward"] for step in steps) == pytest.approx(local_reward(MORNING, 2, {4: 41}))
