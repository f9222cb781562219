"""What a study's keys mean, and how faults in them are reported."""

import re

import pytest
import yaml

from openhail_core import ScenarioError
from openhail_core.design.config import load_config
from openhail_core.design.figures import Assets, Costs, figures_of
from openhail_core.design.runner import run_design
from openhail_core.design.space import Space


def space_of(text):
    return Space(*load_config(yaml.safe_load(text), {}))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("chose: {}", "Did you mean choose?"),
        ("choose: {}", "at least 1"),
        ("choose: {fleet.vehicle: [1, 2]}", "Did you mean fleet.vehicles?"),
        ("choose: {fleet.vehicles: 5}", "Give a list of values"),
        ("choose: {fleet.vehicles: {min: 1, max: 5}}", "{low: 40, high: 120}"),
        ("choose: {fleet.vehicles: {low: 9, high: 5}}", "high is only 5"),
        ("choose: {fleet.vehicles: {low: 0, high: 5}}", "fleet.vehicles is 0"),
        ("choose: {fleet.vehicles: {low: 1, high: 5, step: 0}}", "the step 0"),
        ("choose: {fleet.vehicles: {low: 1, high: 5, step: 0.5}}", "fleet.vehicles is 1.5"),
        ("choose: {fleet.vehicles: [1, 2.5, 5]}", "fleet.vehicles is 2.5"),
        ("choose: {fleet.vehicles: [5, 5]}", "more than once"),
        ("choose: {fleet.vehicles.many: [1, 2]}", "holds no keys"),
        ("choose: {posts: [-1, 2]}", "whole numbers from 0"),
        ("choose: {posts: [1, 2], infrastructure.charging_sites: [1, 2]}", "Remove one of the two"),
        ("choose: {horizon.end_s: [1, 2]}", "a study sets the horizon"),
        ("choose: {prices.pooling_discount: [0, 0.2]}", "no effect without fleet.seats"),
        ("scenario: {demand: {requests_per_day: 0}}", "nothing to serve"),
        ("controller: planer", "Did you mean planner?"),
        ("controller: missing_module:Mine", "cannot be imported"),
        ("costs_per_day: {vehicles: 40}", "Did you mean vehicle?"),
        ("costs_per_day: {vehicle: -1}", "costs_per_day.vehicle is -1"),
        ("require: {service: {at_least: 0.9}}", "Did you mean service_rate?"),
        ("require: {service_rate: 0.9}", "at_least, at_most"),
        ("require: {service_rate: {at_least: 95}}", "Write 0.95"),
        ("require: {wait_p95_s: {at_least: 9, at_most: 5}}", "Swap them"),
        ("minimise: cost_per_ride", "Did you mean cost_per_trip?"),
        ("minimize: cost_per_trip", "Did you mean minimise?"),
        ("{minimise: cost_per_trip, maximise: profit_per_day}", "Remove one"),
    ],
)
def test_a_fault_is_named_before_anything_is_written(keys, cause, tmp_path):
    study = {"choose": {"fleet.vehicles": [5, 9]}} | yaml.safe_load(keys)

    with pytest.raises(ScenarioError, match=re.escape(cause)):
        run_design(study, tmp_path / "out")

    assert not (tmp_path / "out").exists()


def test_a_range_has_whole_steps_only_for_a_key_of_whole_numbers():
    space = space_of(
        "choose: {fleet: {vehicles: {low: 5, high: 8}}, charging.target_soc: {low: 0.6, high: 1},"
        " demand.max_wait_s: {low: 300, high: 550, step: 100}, decisions.kerbside: [true, false]}"
    )

    vehicles, target, wait, kerbside = (axis.values for axis in space.axes)
    assert (vehicles, wait, kerbside) == ([5, 6, 7, 8], [300, 400, 500, 550], [True, False])
    assert target == [percent / 100 for percent in range(60, 101, 2)]


def test_a_day_costs_its_assets_its_driving_and_the_energy_that_it_uses():
    two_days = {"fares": 1000, "driving_cost": 200, "energy_value": 0, "requests_served": 100}
    two_days |= {"electricity_cost": 40, "energy_charged_kwh": 80, "energy_used_kwh": 120}
    two_days |= {"reward": 1000 - 200 - 40 - 10, "peak_kw": 30, "mean_wait_s": 90}
    costs = Costs(vehicle=40, battery_kwh=0.1, post=25, site=7, peak_kw=0.5)

    figures = figures_of(two_days, 2, Assets(3, 60, 2, 1, 9.9), costs)

    # 60 kWh a day at 0.5, although only 40 were bought; riders' waits cost 5.
    assert figures["cost_per_day"] == 120 + 6 + 50 + 7 + 15 + 100 + 30 + 5 == 333
    assert (figures["cost_per_trip"], figures["profit_per_day"]) == (333 / 50, 500 - 333)
    assert (figures["mean_wait_s"], figures["requests_served"]) == (90, 50)
