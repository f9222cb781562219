import re
from pathlib import Path

import pytest

from openhail_core.controllers.planning.checkpoint import (
    SHIPPED,
    find_checkpoint,
    read_checkpoint,
    shipped_checkpoint,
)

DOCS = Path(__file__).parents[2] / "docs"


def test_the_guides_examples_run(capsys):
    for code in re.findall(
        r"```python\n(.*?)```", (DOCS / "guides/controllers.md").read_text(), re.DOTALL
    ):
        exec(code, {})
    planner, own = map(float, capsys.readouterr().out.split())
    assert planner > own > 0


def test_the_examples_of_geography_run():
    page = (DOCS / "reference/python.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    names = {}
    exec("".join(blocks), names)
    assert names["times_s"].shape == (len(names["centres_km"]),) * 2


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_checkpoint_is_the_whole_run_of_the_documented_command(name):
    header = read_checkpoint(shipped_checkpoint(name)).header
    command = (
        f"openhail train {' '.join(header.scenarios)} --iterations {header.iteration} "
        f"--validate-every {header.settings.validate_every} --out data/ppo/{name}.npz"
    )
    assert command in " ".join((DOCS / "guides/learning.md").read_text().replace("\\", "").split())


def test_a_checkpoint_is_found_by_its_name_unless_a_file_has_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert find_checkpoint("benchmark") == shipped_checkpoint("benchmark") != find_checkpoint(None)
    Path("benchmark").touch()
    assert find_checkpoint("benchmark") == Path("benchmark")


def test_the_benchmarks_policy_was_validated_only_at_the_kerb():
    gains = read_checkpoint(shipped_checkpoint("benchmark")).header.best.gains
    assert list(gains) == [
        f"bench-{task}-v1 (kerbside)" for task in ("rebalance", "charge", "shock")
    ]
