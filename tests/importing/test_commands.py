"""The commands as users run them, and the path that docs/guides/your-data.md promises."""

import json
import re
from pathlib import Path

import duckdb
import pytest

from openhail_core import load_scenario
from openhail_core.engine.starting import episode_requests
from openhail_core.scenario.short_trips import ends_of, line_km
from tests.importing.helper import MILE_KM, MISREAD, csv_text, openhail

GUIDE = (Path(__file__).parents[2] / "docs" / "guides/your-data.md").read_text(encoding="utf-8")


def block(start):
    return re.search(rf"```\w+\n({re.escape(start)}.*?)```", GUIDE, re.DOTALL)[1]


def test_the_guide_leads_from_a_tlc_file_to_a_replayed_day(tmp_path):
    (tmp_path / "march.csv").write_text(csv_text() + "1,2019-03-06 02:00:00,,1,4,4\n1,,,1,4,4,0\n")
    month = tmp_path / "yellow_tripdata_2019-03.parquet"
    duckdb.read_csv(str(tmp_path / "march.csv"), null_padding=True).write_parquet(str(month))
    (tmp_path / "tuesday.yaml").write_text(block("city: cities/march"))

    imported = openhail(tmp_path, block("openhail import-trips yellow"))
    run = openhail(tmp_path, block("openhail run") + " --json")

    assert "read 6 rows, kept 5, dropped 1" in imported.stdout, imported.stderr
    assert "1  no readable time" in imported.stdout
    assert "replay_day: 2019-03-05" in imported.stdout
    assert json.loads(run.stdout)["requests_total"] == 3, run.stderr
    requests = episode_requests(load_scenario(tmp_path / "tuesday.yaml"), seed=1)
    # 12:30, 13:05 and the next night's 02:00, counted from 03:00.
    assert requests["time_s"].tolist() == [34_200, 36_300, 82_800]
    assert requests["distance_km"][1:] / MILE_KM == pytest.approx([3.25, 1])
    # The first is recorded as 2.5 miles, but its zones lie further apart, so the map gives it.
    assert requests["distance_km"][0] >= line_km(ends_of(requests))[0] - 1e-9 > 2.5 * MILE_KM


def test_the_guides_mapped_table_is_reported_as_json(tmp_path):
    rows = ["2024-05-01 08:00,3,-9.14,38.71,-9.15,38.73", "2024-05-01 09:00,3,0,0,-9.15,38.73"]
    (tmp_path / "rides.csv").write_text("\n".join(["Inicio,Km,X1,Y1,X2,Y2", *rows]))

    result = openhail(tmp_path, block("openhail import-trips rides") + " --json")

    report = json.loads(result.stdout)
    assert (report["rows_read"], report["rows_kept"]) == (2, 1)
    assert report["dropped"] == {"no location": 1}


def test_the_guides_stations_reach_a_scenario(tmp_path):
    (tmp_path / "alt_fuel_stations.csv").write_text(
        "EV Level2 EVSE Num,EV DC Fast Count,Latitude,Longitude\n3,2,40.75,-73.99\n"
    )

    result = openhail(tmp_path, block("openhail import-stations"))

    assert "5 posts at 2 sites" in result.stdout, result.stderr
    keys = {"city": str(tmp_path / "cities/charged"), "infrastructure": {"stations": True}}
    layout = load_scenario(keys).layout
    assert layout.power_kw[layout.posts > 0].tolist() == [50, 7.2]


def test_the_commands_take_a_date_and_a_stations_columns(tmp_path):
    trips, stations = MISREAD / "seconds-from-midnight.csv", MISREAD / "stations-german-names.csv"
    names = "latitude=Breitengrad", "longitude=Längengrad", "ports=3", "'power_kw=P1 [kW]'"
    columns = " ".join(f"--column {name}" for name in names)

    dated = openhail(
        tmp_path, f"openhail import-trips '{trips}' --grid-km 1 --date 2024-03-15 --out c"
    )
    mapped = openhail(tmp_path, f"openhail import-stations '{stations}' --city c --out s {columns}")

    assert "from 2024-03-15 to 2024-03-15" in dated.stdout, dated.stderr
    assert "2 posts at 1 sites" in mapped.stdout, mapped.stderr


@pytest.mark.parametrize(
    ("arguments", "without", "cause"),
    [
        ("", (), "missing.csv does not exist"),
        ("--column pickup_time", (), "as in pickup_time=Start"),
        ("--grid-km 0", (), "--grid-km is 0"),
    ],
)
def test_a_refusal_is_one_message_and_leaves_no_folder(arguments, without, cause, tmp_path):
    result = openhail(tmp_path, f"openhail import-trips missing.csv --out a/b {arguments}", without)

    assert result.returncode == 1
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())
