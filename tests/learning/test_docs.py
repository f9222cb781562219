import re
from pathlib import Path

from openhail_core.learning.checkpoint import read_checkpoint, shipped_checkpoint

DOCS = Path(__file__).parents[2] / "docs"


def test_the_guides_examples_run(capsys):
    for code in re.findall(
        r"```python\n(.*?)```", (DOCS / "controllers.md").read_text(), re.DOTALL
    ):
        exec(code, {})
    planner, own = map(float, capsys.readouterr().out.split())
    assert planner > own > 0


def test_the_shipped_checkpoint_is_the_whole_run_of_the_documented_command():
    header = read_checkpoint(shipped_checkpoint()).header
    command = (
        f"openhail train {' '.join(header.scenarios)} --iterations {header.iteration} "
        f"--validate-every {header.settings.validate_every} --out data/ppo/manhattan.npz"
    )
    assert command in " ".join((DOCS / "learning.md").read_text().replace("\\", "").split())
