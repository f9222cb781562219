import re
from pathlib import Path

import matplotlib

TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()


def run_examples(page, capsys):
    """Run a page's code, compare what it prints with what is shown, and return its names."""
    steps = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", page, re.DOTALL)
    assert len(steps) == page.count("```python") > 0

    names = {}
    for code, shown in steps:
        exec(code, names)
        assert capsys.readouterr().out == shown
    return names


def test_the_tutorial_runs_and_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    names = run_examples(TUTORIAL, capsys)

    names["plt"].close(names["figure"])
    assert (tmp_path / "comparison.png").read_bytes().startswith(b"\x89PNG")
