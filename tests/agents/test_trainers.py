"""What trainers need. CI runs TRL itself; the test of verifiers skips unless that is installed."""

import inspect
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from openhail_rail import RailTools, UnknownTaskError, load_pack, tool_definitions
from tests.agents.helpers import STAY_OFFLINE, tool
from tests.programs import unavailable
from tests.rail.stand_in import OPTIMAL, saying, stand_in

EXAMPLES = Path(__file__).parents[2] / "examples"
PACK = load_pack()


def test_the_class_for_trl_offers_just_the_tools_and_ignores_a_rows_other_keys(task_id):
    methods = {name for name, _ in inspect.getmembers(RailTools, inspect.isfunction)}
    tools = {each["name"] for each in tool_definitions()}
    assert methods - {"__init__", "reset", "get_reward"} == tools
    env = RailTools()
    assert "RULES" in env.reset(prompt=[], task_id=task_id, index=None, answer="")
    assert "must_end_at" in env.get_situation()
    assert env.check_plan([{"train": "0"}]).startswith("Error: Plan entry 1")
    assert "reward 1.000" in env.submit_plan(OPTIMAL[task_id])
    assert env.submit_plan([]).startswith("Error") and env.get_reward() == 1
    with pytest.raises(UnknownTaskError, match="could not be compared"):
        env.reset(prompt=[])
    env.reset()
    assert env.get_reward() == 0


def test_the_action_schema_is_as_verifiers_needs_it(server):
    schema = server.http.get("/schema").json()["action"]
    assert (schema["title"], schema["required"]) == ("Action", ["type"])


def test_verifiers_runs_the_example(server, tmp_path):
    program = shutil.which("vf-eval")
    if not (program and shutil.which("uv")):
        pytest.skip('vf-eval and uv are not on PATH (pip install "verifiers[openenv]==0.4.0" uv)')
    task_id = PACK.task_ids("eval")[0]
    submit = tool("submit_plan", plan=OPTIMAL[task_id])
    with stand_in() as endpoint:
        replies = ["Let me think. " * 50, json.dumps(tool("get_situation")), json.dumps(submit)]
        endpoint.script += map(saying, replies)
        config = (EXAMPLES / "rail_verifiers.toml").read_text()
        config = config.replace("http://127.0.0.1:8000", server.url)
        (tmp_path / "run.toml").write_text(
            config.replace("http://127.0.0.1:11434/v1", endpoint.url)
        )
        words = [program, "@", "run.toml", "--model", "stand-in", "--no-rich", "-n", "1"]
        done = subprocess.run(
            words, cwd=tmp_path, env=os.environ | STAY_OFFLINE, capture_output=True, text=True
        )
    assert done.returncode == 0 and len(endpoint.requests) == 3, done.stdout + done.stderr
    shown = [m["content"] for m in endpoint.requests[-1]["messages"] if m["role"] == "user"]
    first, refused, situation = map(json.loads, shown)
    assert len(first["action_schema"]["available_tools"]) == 3
    assert refused["observation"]["error"]["error_type"] == "tool_not_found"
    assert "Set S1" in situation["observation"]["result"]["data"]
    (traces,) = tmp_path.rglob("traces.jsonl")
    (trace,) = json.loads(traces.read_text())["traces"]
    assert trace["rewards"]["openenv_reward"]["score"] == 1


def test_trl_takes_a_step_of_the_example(tmp_path):
    if not ((overlay := EXAMPLES.with_name(".venv-trl")) / ".installed").exists():
        unavailable("TRL's libraries are missing (make trl)")
    variables = os.environ | {"PYTHONPATH": str(overlay), "HF_HUB_DISABLE_TELEMETRY": "1"}
    words = [sys.executable, "-m", "tests.agents.trl_step", tmp_path]
    done = subprocess.run(words, cwd=EXAMPLES.parent, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
