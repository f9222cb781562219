"""Takes one step of the TRL example in the folder given. It needs the libraries of `make trl`."""

import json
import runpy
import sys
from pathlib import Path

import pytest
import torch
import transformers
import trl

from openhail_rail import grade_plan, load_pack
from tests.rail.real_model import MODEL
from tests.rail.stand_in import OPTIMAL

EXAMPLE = Path(__file__).parents[2] / "examples" / "rail_grpo.py"
PACK = load_pack()


def take_step(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    tokenizer.chat_template = (Path(trl.__file__).parent / "chat_templates/qwen3.jinja").read_text()
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer), num_hidden_layers=1, max_position_embeddings=8192, **sizes
    )
    transformers.LlamaForCausalLM(config).save_pretrained(folder / "model")
    trainer = runpy.run_path(str(EXAMPLE))["make_trainer"](
        str(folder / "model"),
        tokenizer,
        output_dir=str(folder / "out"),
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

    trainer.model.generate = generate
    trainer.train()
    assert '"name": "check_plan"' in read[0] and "RULES" in read[0] and "reward 1.000" in read[1]
    logged = trainer.state.log_history[0]
    assert logged["reward"] == pytest.approx((1 + grade_plan(task, []).reward) / 2)
    assert logged["grad_norm"] > 0


if __name__ == "__main__":
    take_step(Path(sys.argv[1]))
