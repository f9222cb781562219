"""How many tokens a model reads in a rail episode, as JSON and as compact text.

Run as `python -m benchmarks.rail_tokens [MODEL ...]`, after `pip install tokenizers`. Each MODEL's
tokenizer is downloaded from Hugging Face.
"""

import json
import statistics
import sys
from collections import defaultdict

from tokenizers import Tokenizer

from openhail_rail import RailEpisode, load_pack
from openhail_rail.greedy import greedy_plan
from openhail_rail.instructions import MAX_CHECKS
from openhail_rail.solutions import load_solutions

DEFAULT_MODELS = ("HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2")
LONGEST = f"rules, situation and {MAX_CHECKS} of the longest check"


def count_tokens(tokenizer: Tokenizer) -> dict[str, list[tuple[int, int]]]:
    """Return, for each thing that a model reads, its tokens as JSON and as text on each task."""
    pack = load_pack()
    optimal, episode = load_solutions(pack.folder), RailEpisode(pack)
    counts = defaultdict(list)

    def count(text: str) -> int:
        return len(tokenizer.encode(text, add_special_tokens=False))

    def read(tool: str, arguments: dict) -> tuple[int, int]:
        result = episode.call_tool(tool, arguments)
        return count(json.dumps(result.data, ensure_ascii=False)), count(result.message)

    for task in pack.tasks("eval"):
        rules = count(episode.reset(task.task_id)["instructions"] + json.dumps(episode.tools()))
        situation = read("get_situation", {})
        plans = {"empty": [], "greedy": greedy_plan(task.problem), "optimal": optimal[task.task_id]}
        checks = {name: read("check_plan", {"plan": plan}) for name, plan in plans.items()}
        counts["rules and tool definitions"].append((rules, rules))
        counts["get_situation"].append(situation)
        for name, check in checks.items():
            counts[f"check_plan, {name} plan"].append(check)
        as_json, as_text = (
            rules + situation[form] + MAX_CHECKS * max(check[form] for check in checks.values())
            for form in (0, 1)
        )
        counts[LONGEST].append((as_json, as_text))
    return counts


def main() -> None:
    for model in sys.argv[1:] or DEFAULT_MODELS:
        print(f"{model}: median (most) over the eval tasks")
        print(f"{'':46}{'JSON':>17}{'text':>17}  text/JSON")
        for name, pairs in count_tokens(Tokenizer.from_pretrained(model)).items():
            forms = zip(*pairs, strict=True)
            cells = (f"{statistics.median(form):,.0f} ({max(form):,})" for form in forms)
            ratios = [as_text / as_json for as_json, as_text in pairs]
            shares = f"{statistics.median(ratios):.2f} ({max(ratios):.2f})"
            print(f"{name:46}{''.join(f'{cell:>17}' for cell in cells)}  {shares}")


if __name__ == "__main__":
    main()
