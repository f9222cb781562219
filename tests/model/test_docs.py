"""The pages on the model and on scenarios agree with the code, and their examples run."""

import dataclasses
import re
import typing
from pathlib import Path

import pytest
import yaml
from pydantic import BaseModel

from openhail_core import OpenhailEnv, Scenario, Summary, load_scenario, simulate
from openhail_core.scenario.loading import bundled_scenarios
from openhail_core.schema.observation_layout import ObservationFormat

_DOCS = Path(__file__).parents[2] / "docs"
MODEL, SCENARIOS = (
    (_DOCS / name).read_text("utf-8") for name in ("model.md", "reference/scenarios.md")
)


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def table_rows(text):
    """Return the other cells of each table row, by each name in its first cell."""
    rows = [line.strip("| ").split(" | ") for line in text.splitlines() if line.startswith("| `")]
    return {name: cells for first, *cells in rows for name in re.findall("`(.*?)`", first)}


def defaults(section, prefix=""):
    """Yield each key, with its default as the page writes it."""
    for name, field in section.model_fields.items():
        if not isinstance(field.default, BaseModel):
            plain = {None: "none", (): []}.get(field.default, field.default)
            yield prefix + name, "required" if field.is_required() else plain
        for kind in (field.annotation, *typing.get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from defaults(kind, f"{prefix}{name}.")


def test_every_key_is_documented_with_its_default():
    rows = table_rows(SCENARIOS.partition("## Keys")[2])

    documented = {key: yaml.safe_load(cells[0].strip("`")) for key, cells in rows.items()}

    assert documented == {"extends": "none", **dict(defaults(Scenario))}


def test_every_bundled_scenario_is_listed_with_its_size():
    rows = table_rows(SCENARIOS.partition("## Extending")[0])

    assert sorted(rows) == bundled_scenarios()
    for name, cells in rows.items():
        scenario = load_scenario(name)
        size = (
            scenario.fleet.vehicles,
            scenario.demand.requests_per_day,
            scenario.layout.posts.sum(),
        )
        assert cells[:3] == [f"{number:,}" for number in size]


def test_every_field_of_observation_info_and_summary_is_documented():
    env = OpenhailEnv("manhattan-realistic")
    names = [*ObservationFormat(env.scenario).paths, *env.reset(seed=0)[1]]
    names += [field.name for field in dataclasses.fields(Summary)]

    assert [name for name in names if f"`{name}`" not in MODEL] == []


@pytest.mark.parametrize("number", range(len(examples(SCENARIOS, "yaml"))))
def test_an_example_scenario_runs(number, tmp_path):
    path = tmp_path / "example.yaml"
    path.write_text(examples(SCENARIOS, "yaml")[number])

    assert simulate(path, "nearest", seed=1).requests_served > 0


@pytest.mark.parametrize("page", [MODEL, SCENARIOS], ids=["model", "scenarios"])
def test_the_python_examples_run(page):
    assert examples(page, "python")
    for example in examples(page, "python"):
        exec(example, {})
