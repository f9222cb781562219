"""A scenario or experiment as people type it gives the clean file's keys, or names the cause."""

import json
from datetime import date

import pytest

from openhail_core import load_scenario
from openhail_core.errors import ScenarioError
from openhail_core.experiments.config import load_config
from openhail_core.experiments.variations import cross_axes
from openhail_core.scenario import files
from tests.importing.helper import MISREAD

KEYS = {
    "demand": {"requests_per_day": 2500},
    "fleet": {"vehicles": 10, "speed_kmh": 12.05},
    "prices": {"cost_per_kwh_by_time": {"7:30": 0.25, "19:00": 1e-05}},
}
CLEAN = """\
demand:
  requests_per_day: 2500
fleet: {vehicles: 10, speed_kmh: 12.05}
prices:
  cost_per_kwh_by_time:
    "7:30": 0.25
    "19:00": 0.00001
"""


def save(folder, content, name="scenario.yaml"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.encode("utf-16"),
        CLEAN.upper(),
        CLEAN.replace('"', ""),
        CLEAN.replace(": 10", ": 010"),
        CLEAN.replace("2500", "2.5e3").replace("0.00001", "1e-5"),
        CLEAN.replace("2500", "2_500").replace(": 10", ": 10.0"),
        CLEAN.replace("12.05", "12,05").replace("0.25", "0,25"),
        CLEAN.replace("{vehicles: 10,", "{<<: {vehicles: 10, speed_kmh: 1},"),
        CLEAN.replace("2500", "2 500"),
        CLEAN.replace("2500", "2'500"),
        CLEAN.replace("2500", "2.500,0"),
        json.dumps(KEYS),
    ],
)
def test_another_way_to_type_yaml_gives_the_same_scenario(content, tmp_path):
    assert load_scenario(save(tmp_path, content)) == load_scenario(KEYS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_may_have_tabs_and_a_byte_order_mark(encoding, tmp_path):
    content = json.dumps(KEYS, indent="\t").encode(encoding)

    assert load_scenario(save(tmp_path, content, "s.JSON")) == load_scenario(KEYS)


@pytest.mark.parametrize("text", ["2019-03-23", "23.03.2019", "3/23/2019", "23 March 2019"])
def test_a_day_with_one_reading_is_read(text, tmp_path):
    keys = files.read_scenario_file(save(tmp_path, f"demand:\n  replay_day: {text}"))

    assert date.fromisoformat(keys["demand"]["replay_day"]) == date(2019, 3, 23)


def test_a_zone_may_have_a_decimal_point(tmp_path):
    content = "demand: {surges: [{start_s: 0, end_s: 9, factor: 2, zones: [161.0, 4,13]}]}"

    assert load_scenario(save(tmp_path, content)).demand.surges[0].zones == ("161", "4", "13")


BOMB = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60)
)
REFUSED = [
    ("fleet is given twice", CLEAN + "Fleet: {battery_kwh: 40}"),
    ("2,500, which is ambiguous. Write 2500 or 2.5", CLEAN.replace("2500", "2,500")),
    ("2.000, which is ambiguous. Write 2000 or 2", CLEAN.replace("2500", "2.000")),
    ("vehicles is 1,000, which is ambiguous", CLEAN.replace(": 10", ": 1,000")),
    ("end_s is 86.400, which is ambiguous", "horizon: {end_s: 86.400}"),
    ("time_s has 1,500 in its list", "demand: {requests: {time_s: [900, 1,500]}}"),
    ("energy_kwh has 2,5 in its list", "fleet: {start: {energy_kwh: [2,5, 7,5]}}"),
    ("ambiguous. Write 2019-03-05 or 2019-05-03", "demand: {replay_day: 05/03/2019}"),
    ("replay_day is '2019-02-30'", "demand: {replay_day: 2019-02-30}"),
    ("clock_s is '15:00'", "decisions: {clock_s: 15:00}"),
    ("line 2.*not tabs", CLEAN.replace("  ", "\t")),
    ("line 2.*non-breaking", CLEAN.replace("  r", "\xa0\xa0r")),
    ("title", "My scenario\n" + CLEAN),
    ("one scenario", CLEAN + "---\n" + CLEAN),
    ("single quotes", 'city: "C:\\cities\\march"'),
    ("UTF-8", "# café\n".encode("latin-1") + CLEAN.encode()),
    ("as a key", "{{fleet}}: 1"),
    ("nested too deeply", "[" * 5000),
    ("alias contains itself", "fleet: &a [*a]"),
    ("aliases expand", BOMB),
    ("python/object", "fleet: !!python/object/apply:os.getcwd []"),
    ("line 1", "fleet: !!map 3"),
    ("is empty", " \n"),
    ("no scenario keys", "vehicles:100"),
]


@pytest.mark.parametrize(("cause", "content"), REFUSED, ids=[cause for cause, _ in REFUSED])
def test_a_fault_in_yaml_is_named(cause, content, tmp_path):
    with pytest.raises(ScenarioError, match=cause):
        load_scenario(save(tmp_path, content))


@pytest.mark.parametrize(
    ("cause", "content"),
    [
        ("vehicles is given twice", '{"fleet": {"vehicles": 1, "vehicles": 2}}'),
        ("line 2.*trailing commas", '{"fleet":\n{"vehicles": 1,}}'),
    ],
)
def test_a_fault_in_json_is_named(cause, content, tmp_path):
    with pytest.raises(ScenarioError, match=cause):
        load_scenario(save(tmp_path, content, "s.json"))


def test_an_oversized_file_is_refused_unread(tmp_path):
    with pytest.raises(ScenarioError, match="over 8 MiB"):
        load_scenario(save(tmp_path, b"[" * (files.MOST_YAML_BYTES + 1)))


def experiment(folder, content):
    return load_config(save(folder, f"controllers: [nearest]\n{content}"), {})[0]


def test_an_experiments_leading_zero_is_not_octal():
    variations = cross_axes(*load_config(MISREAD / "leading-zero.yaml", {}))

    assert [variation.vehicles for variation in variations] == [50, 100]


def test_an_experiments_times_of_day_need_no_quotes():
    (variation,) = cross_axes(*load_config(MISREAD / "bare-times.yaml", {}))

    assert variation.scenario["travel"]["speed_kmh_by_time"] == {"07:00": 14, "20:00": 22}


def test_an_experiments_thousands_commas_are_refused():
    with pytest.raises(ScenarioError, match=r"requests_per_day has 1,500 .* ambiguous"):
        load_config(MISREAD / "thousands-comma.yaml", {})


@pytest.mark.parametrize(
    "values",
    [
        *("[1,000]", "[1,500]", "[10,500,20,250]", "[500, 1,500]", "[0,5, 1]", "[1.500, 2.250]"),
        *("\n  - 1,500", '["1,500"]'),
    ],
)
def test_an_axis_with_ambiguous_numbers_is_refused(values, tmp_path):
    with pytest.raises(ScenarioError, match="ambiguous"):
        experiment(tmp_path, f"vary:\n  fleet.vehicles: {values}")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("[50,100,200]", [50, 100, 200]),
        ("[1,2,3]", [1, 2, 3]),
        ("[1e3, 2_000, 3 000, 010]", [1000, 2000, 3000, 10]),
        ("\n  - 1,500,000\n  - 0,5", [1_500_000, 0.5]),
        ("[no, on]", [False, True]),
    ],
)
def test_an_axis_with_one_reading_is_read(text, values, tmp_path):
    assert experiment(tmp_path, f"Vary:\n  Fleet.Vehicles: {text}").vary == {
        "fleet.vehicles": values
    }


def test_an_experiments_own_names_stay_as_typed(tmp_path):
    content = """\
name: 1:30
controllers: [{Name: a, label: no, options: {K: 010, k: 1e-3, name: 3, layers: "64,64"}}]
vary: {Size: {Small: {Fleet.Vehicles: 5}, on: null}}
"""
    config, _ = load_config(save(tmp_path, content), {})

    assert (config.name, config.labels) == ("1:30", ["no"])
    assert config.controllers[0].options == {"K": 10, "k": 0.001, "name": 3, "layers": "64,64"}
    assert config.vary == {"Size": {"Small": {"fleet.vehicles": 5}, "on": None}}
