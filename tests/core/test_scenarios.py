import json

import numpy as np
import pytest

from openhail_core import ScenarioError, load_scenario, simulate
from openhail_core.scenario.city import bundled_cities
from openhail_core.scenario.loading import load_untrusted_scenario, with_overrides


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"fleet": {"vehicles": -5}}, r"fleet.vehicles is -5, but .* 1\. Change it"),
        ({"fleet": {"vehicles": True}}, "fleet.vehicles is True, but it should be a number"),
        ({"fleet": {"speed_kmh": float("nan")}}, "fleet.speed_kmh is nan"),
        ({"fleet": {"vehicels": 3}}, r"fleet.vehicels is not a known key.*fleet.vehicles\?"),
        ({"vehicles": 3}, r"Did you mean fleet.vehicles\?"),
        ({"extend": "manhattan-100"}, r"Did you mean extends\?"),
        ({"fleet": 3}, "fleet is 3, but it should hold keys"),
        ({"horizon": {"start_s": 10, "end_s": 5}}, "horizon.end_s is 5, but .* Raise it"),
        ({"infrastructure": {"locations": 400}}, "locations is 400, but .* 302 candidate lots"),
        ({"infrastructure": {"locations": 5}}, "charging_sites is 10, but there are only 5"),
        ({"infrastructure": {"power_kw": [1, -2]}}, r"power_kw\[1\] is -2"),
        ({"infrastructure": {"power_kw": [1, 2]}}, "power_kw has 2 entries"),
        ({"infrastructure": {"stations": True}}, "manhattan-2018 has no stations"),
        (
            {"infrastructure": {"outages": [{"location": 0, "start_s": 0, "end_s": 1}]}},
            r"outages\[0\].location is 0, which has no posts",
        ),
        (
            {"fleet": {"start": {"position_km": [[585, 4510]], "energy_kwh": [21]}}},
            r"energy_kwh\[0\] is 21, but the battery holds 20 kWh",
        ),
        ({"travel": {"speed_kmh_by_time": {"25:00": 3}}}, "'25:00' is not a time of day"),
        ({"city": "manhatan-2018"}, r"Did you mean manhattan-2018\?"),
        ({"version": 2}, "version is 2, but this release reads version 1"),
        ("manhatan-100", r"Did you mean manhattan-100\?"),
    ],
)
def test_a_fault_is_named_with_its_key_and_value(keys, message):
    with pytest.raises(ScenarioError, match=message):
        load_scenario(keys)


def test_the_defaults_are_manhattan_100():
    assert simulate({}, seed=1) == simulate("manhattan-100", seed=1)


def test_extends_overrides_single_keys_and_finds_files_beside_the_file(tmp_path):
    (tmp_path / "base.yaml").write_text("extends: manhattan-500\nfleet: {battery_kwh: 30}\n")
    (tmp_path / "mine.json").write_text('{"extends": "base.yaml", "fleet": {"charge_kw": 50}}')

    fleet = load_scenario(tmp_path / "mine.json").fleet

    assert (fleet.vehicles, fleet.battery_kwh, fleet.charge_kw) == (500, 30, 50)


@pytest.mark.parametrize(
    ("section", "key", "stronger"),
    [
        ("fleet", "battery_kwh", "fleet.types"),
        ("fleet", "speed_kmh", "travel.speed_kmh_by_time"),
        ("prices", "cost_per_kwh", "prices.cost_per_kwh_by_time"),
    ],
)
def test_an_override_that_the_base_makes_idle_is_pointed_out(section, key, stronger):
    with pytest.warns(UserWarning, match=f"{section}.{key} has no effect.*{stronger}"):
        with_overrides("manhattan-realistic", {section: {key: 9}})


@pytest.mark.filterwarnings("error")
def test_an_override_that_also_clears_the_stronger_key_takes_effect():
    overrides = {"fleet": {"battery_kwh": 9, "types": []}}

    assert set(with_overrides("manhattan-realistic", overrides).layout.battery_kwh) == {9}


def test_a_file_that_extends_itself_is_refused(tmp_path):
    (tmp_path / "loop.yaml").write_text("extends: loop.yaml\n")

    with pytest.raises(ScenarioError, match="circle"):
        load_scenario(tmp_path / "loop.yaml")


def test_an_untrusted_scenario_reaches_no_file(tmp_path):
    (tmp_path / "real.yaml").write_text("extends: manhattan-100\n")
    path, folder = str(tmp_path / "real.yaml"), str(bundled_cities()["manhattan-2018"])

    for source in (path, {"extends": path}, {"city": folder}, {"extends": {"city": folder}}):
        load_scenario(source)
        with pytest.raises(ScenarioError):
            load_untrusted_scenario(source)


def test_a_scenario_survives_json_and_pinning():
    scenario = with_overrides("manhattan-realistic", {"demand": {"requests_per_day": 500}})
    expected = simulate(scenario, seed=1)

    for twin in (scenario, scenario.pinned()):
        assert simulate(json.loads(json.dumps(twin.to_mapping())), seed=1) == expected


def test_vehicle_types_take_their_shares_by_largest_remainder():
    types = [{"share": 5, "battery_kwh": 40}, {"share": 3}, {"share": 2, "battery_kwh": 60}]
    layout = load_scenario({"fleet": {"vehicles": 7, "types": types}}).layout

    # 3.5, 2.1 and 1.4 vehicles.
    assert np.array_equal(layout.battery_kwh, [40] * 4 + [20] * 2 + [60])
