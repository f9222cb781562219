"""What an experiment's keys mean, and how faults in them are reported."""

import re

import pytest
import yaml

from openhail_core import ScenarioError
from openhail_core.experiments.config import bundled_experiments, load_config
from openhail_core.experiments.runner import run_experiment
from openhail_core.experiments.variations import cross_axes
from tests.experiments.helper import REPOSITORY

GUIDE = (REPOSITORY / "docs" / "guides/experiments.md").read_text("utf-8")


def variations(source):
    return cross_axes(*load_config(source, {}))


@pytest.mark.parametrize("name", ["paper-grid", "runtime"])
def test_the_grid_has_the_papers_16_configurations(name):
    found = [
        (
            each.vehicles,
            each.scenario["demand"]["requests_per_day"],
            each.locations,
            each.scenario["infrastructure"]["charging_sites"],
            each.posts,
        )
        for each in variations(name)
    ]

    assert found == [
        (vehicles, 20 * vehicles, locations, sites, vehicles // 5)
        for vehicles in (100, 500, 1000, 2000)
        for locations, sites in ((5, 1), (10, 2), (20, 5), (40, 10))
    ]


@pytest.mark.parametrize("name", bundled_experiments())
def test_the_variations_of_a_bundled_experiment_all_differ(name):
    scenarios = [str(each.scenario) for each in variations(name)]

    assert len(set(scenarios)) == len(scenarios) > 1


def test_the_guides_example_crosses_its_axes():
    example = yaml.safe_load(re.search(r"```yaml\n(.*?)```", GUIDE, re.DOTALL)[1])

    assert [(each.label, each.vehicles, each.posts) for each in variations(example)] == [
        ("vehicles=80, spread", 80, 20),
        ("vehicles=80, one site", 80, 20),
        ("vehicles=100, spread", 100, 20),
        ("vehicles=100, one site", 100, 20),
    ]


def test_a_key_may_be_varied_if_it_has_an_effect_somewhere():
    axes = {"infrastructure.charging_sites": [0, 5], "fleet.charge_kw": [9, 20]}

    assert len(variations({"controllers": "nearest", "vary": axes})) == 4


def test_paths_start_at_the_configs_folder(tmp_path):
    (tmp_path / "town.yaml").write_text("fleet: {vehicles: 7}")
    (tmp_path / "study.yaml").write_text(
        "scenario: [town.yaml, manhattan-500]\ncontrollers: nearest\n"
        'vary: {travel.speed_kmh_by_time: [{"07:00": 9}]}'
    )

    town, manhattan = variations(tmp_path / "study.yaml")

    assert (town.vehicles, manhattan.vehicles) == (7, 500)
    assert town.scenario["travel"]["speed_kmh_by_time"] == {"07:00": 9}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("seed: [1]", "Did you mean seeds?"),
        ("seeds: 5", "{first: 1, count: 30}"),
        ("seeds: [1, -2]", "seeds cannot take -2"),
        ("seeds: [1, 1]", "seeds holds 1 more than once"),
        ("controllers: [nearst]", "Did you mean nearest?"),
        ("controllers: [{name: nearest, options: {soc: 1}}]", "low_soc"),
        ("controllers: [{name: nearest, option: {}}]", "Did you mean options?"),
        ("controllers: [nearest, nearest]", "its own label"),
        ("controllers: []", "at least 1"),
        ("baseline: random", "Choose from: nearest"),
        ("version: 2", "version is 2"),
        ("extends: manhattan-100", "under the key scenario"),
        ("vary: {fleet.vehicle: [1]}", "Did you mean fleet.vehicles?"),
        ("vary: {fleet.vehicles: [5, 0]}", "In vehicles=0: fleet.vehicles is 0"),
        ("vary: {fleet.vehicles: 5}", "list of values"),
        ("vary: {fleet.vehicles: []}", "is empty"),
        ("vary: {fleet.vehicles: [5], a: {b: {fleet: {vehicles: 6}}}}", "Set it in one axis"),
        (
            "{scenario: manhattan-streets, vary: {fleet.speed_kmh: [10, 20]}}",
            "no effect on streets",
        ),
        ("{scenario: manhattan-realistic, vary: {fleet.battery_kwh: [9, 20]}}", "Vary fleet.types"),
        ("{scenario: manhattan-realistic, vary: {prices.cost_per_kwh: [1, 2]}}", "by_time is set"),
        ("vary: {a: {b: {prices.pooling_discount: 0.2}, c: null}}", "without fleet.seats"),
        ("vary: {charging.taper_end_share: [0.2, 0.4]}", "unless charging.taper_from_soc"),
        ("vary: {infrastructure.charging_sites: [0], fleet.charge_kw: [9, 20]}", "without posts"),
        ("{seeds: {count: 200000}, vary: {fleet.vehicles: [1, 2]}}", "400,000 episodes"),
    ],
)
def test_a_fault_is_named_before_anything_is_written(keys, cause, tmp_path):
    config = {"controllers": ["nearest"]} | yaml.safe_load(keys)

    with pytest.raises(ScenarioError, match=re.escape(cause)):
        run_experiment(config, tmp_path / "out")

    assert not (tmp_path / "out").exists()
