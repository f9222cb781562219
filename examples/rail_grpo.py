"""Train a model on the rail tasks with TRL's GRPO. Needs `pip install trl`, and a GPU."""

from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

from openhail_rail import RailTools, load_pack


def make_trainer(model="Qwen/Qwen3-4B", tokenizer=None, **settings):
    # TRL passes each row to RailTools.reset, and adds the rules that it returns to the prompt.
    prompt = [{"role": "user", "content": ""}]
    rows = [{"prompt": prompt, "task_id": task_id} for task_id in load_pack().task_ids("train")]
    # The tools' answers count towards the completion's length.
    settings = {"output_dir": "rail-grpo", "max_completion_length": 16_384, **settings}
    return GRPOTrainer(
        model,
        args=GRPOConfig(**settings),
        train_dataset=Dataset.from_list(rows),
        processing_class=tokenizer,
        environment_factory=RailTools,  # Its get_reward is the reward.
    )


if __name__ == "__main__":
    make_trainer().train()
