"""What trainers need. The real libraries are too heavy for CI, so their tests skip without them."""

import inspect
import json
import os
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

from openhail_rail import RailTools, UnknownTaskError, grade_plan, load_pack, tool_definitions
from tests.agents.helpers import STAY_OFFLINE, tool
from tests.rail.real_model import MODEL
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


def test_trl_takes_a_step_of_the_example(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    trl = pytest.importorskip("trl", reason="TRL is not installed (pip install trl)")
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    tokenizer.chat_template = (Path(trl.__file__).parent / "chat_templates/qwen3.jinja").read_text()
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer), num_hidden_layers=1, max_position_embeddings=8192, **sizes
    )
    transformers.LlamaForCausalLM(config).save_pretrained(tmp_path / "model")
    trainer = runpy.run_path(str(EXAMPLES / "rail_grpo.py"))["make_trainer"](
        str(tmp_path / "model"),
        tokenizer,
        output_dir=str(tmp_path / "out"),
        use_cpu=True,
        bf16=False,
        max_steps=1,
        logging_steps=1,
        num_generations=2,
        per_device_train_batch_size=2,
        shuffle_dataset=False,
        report_to="none",
    )
    # No model this small calls tools, so its words are scripted. All else is TRL's own.
    task = PACK.tasks("train")[0]
    calls = [{"name": "submit_plan", "arguments": {"plan": p}} for p in (OPTIMAL[task.task_id], [])]
    turns = [[f"<tool_call>\n{json.dumps(call)}\n</tool_call>" for call in calls], ["Done."] * 2]
    read = []

    def generate(input_ids, **_):
        read.append(tokenizer.decode(input_ids[0]))
        texts = [text + tokenizer.eos_token for text in turns.pop(0)]
        written = tokenizer(texts, padding=True, padding_side="right", return_tensors="pt")
        return torch.cat([input_ids, written.input_ids], dim=1)

    monkeypatch.setattr(trainer.model, "generate", generate)
    trainer.train()
    assert '"name": "check_plan"' in read[0] and "RULES" in read[0] and "reward 1.000" in read[1]
    logged = trainer.state.log_history[0]
    assert logged["reward"] == pytest.approx((1 + grade_plan(task, []).reward) / 2)
    assert logged["grad_norm"] > 0
