"""A scenario file as people type it gives the clean file's scenario, or names the cause."""

import json
from datetime import date

import pytest

from openhail_core import load_scenario
from openhail_core.errors import ScenarioError
from openhail_core.scenario import files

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
