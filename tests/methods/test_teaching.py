"""The guide and the examples run, briefly."""

import json
import re
import runpy
from pathlib import Path

import pytest

from openhail_core.schema.candidates import TAKEN

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs/guides/methods.md").read_text("utf-8")
MORNING = {"extends": "bench-rebalance-v1", "horizon": {"start_s": 18_000, "end_s": 21_600}}


def test_the_guides_examples_run():
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)), names)

    assert names["rewards"].shape == (2, 16) and names["env"].summary().requests_served


def test_every_field_is_documented_once():
    tables = GUIDE.partition("## The fields")[2].partition("## Futures")[0]
    first_cells = "".join(re.findall(r"^\| (`.*?) \|", tables, re.MULTILINE))

    assert sorted(re.findall("`(.*?)`", first_cells)) == sorted(TAKEN.names)


@pytest.mark.parametrize(
    ("example", "option"),
    [("tune_scores", "--generations"), ("torch_scores", "--days"), ("rollout", "--days")],
)
def test_an_example_runs(example, option, tmp_path, capsys):
    (path := tmp_path / "morning.json").write_text(json.dumps(MORNING))

    runpy.run_path(str(ROOT / "examples" / f"{example}.py"))["main"](
        ["--scenario", str(path), option, "1"]
    )

    assert re.match(r"Reward [1-9]\d+, [+-]\d+\.\d% over nearest", capsys.readouterr().out)
