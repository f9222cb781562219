"""The paths that docs/guides/streets.md promises, and the real networks and trips."""

import json
import re
from pathlib import Path

import numpy as np

from benchmarks import street_city
from benchmarks.import_streets import write_extract
from benchmarks.street_error import measure
from openhail_core import load_scenario, simulate
from openhail_core.importing import ImportOptions, StreetOptions, import_streets, import_trips
from openhail_core.scenario.city import bundled_cities, load_city
from tests.importing.helper import SHARED_TRIPS, needs_real_files, openhail

GUIDE = (Path(__file__).parents[2] / "docs" / "guides/streets.md").read_text(encoding="utf-8")
SHARED_STREETS = SHARED_TRIPS.with_name("streets")


def block(start):
    return re.search(rf"```\w+\n({re.escape(start)}.*?)```", GUIDE, re.DOTALL)[1]


def test_the_guide_leads_from_an_extract_and_trips_to_a_day_on_streets(tmp_path, monkeypatch):
    monkeypatch.setattr(street_city, "TRIPS", 400)
    write_extract(tmp_path / "town.osm.pbf", nodes=400)
    header, *rows = street_city.write_trips(tmp_path, nodes=400).read_text().splitlines(True)
    assert block("pickup_time").startswith(header)
    (tmp_path / "rides.csv").write_text(header + "".join(rows[:300]))
    (tmp_path / "more.csv").write_text(header + "".join(rows[300:]))
    (tmp_path / "town.yaml").write_text(block("city: cities/town"))

    openhail(tmp_path, block("openhail import-trips rides"))
    command = block("openhail import-streets town").replace("rides.csv", "rides.csv more.csv")
    imported = openhail(tmp_path, command)
    run = openhail(tmp_path, block("openhail run") + " --json")

    assert "Trips: read 400 rows" in imported.stdout, imported.stderr
    assert re.search(r"held-out.*\n.*streets +\d+\.\d% .*\n.*Straight line", imported.stdout)
    assert "From demand to the nearest node: median" in imported.stdout
    requests = sum(row[11:13] >= "03" for row in rows[:300])
    assert json.loads(run.stdout)["requests_total"] == requests, run.stderr


def test_manhattans_streets_are_bundled_with_their_credit():
    streets = load_city(bundled_cities()["manhattan-2018"]).streets

    assert (len(streets.node_km), len(streets.edge_s)) == (4207, 9042)
    assert "OpenStreetMap contributors" in streets.credit


@needs_real_files
def test_the_guide_gives_manhattans_measured_error():
    trips, errors = measure(SHARED_TRIPS / "yellow_2015-01_lonlat.csv")

    assert f"{trips:,} have both ends in a zone" in GUIDE
    for row in ("Duration", "Distance"):
        shares = (f"{model[f'{row.lower()}_error']:.1%}" for model in errors.values())
        assert f"| {row} | {' | '.join(shares)} |" in GUIDE


def served_share(city):
    scenario = {"city": str(city), "demand": {"requests_per_day": 200}, "travel": {"streets": True}}
    summary = simulate(load_scenario(scenario | {"fleet": {"vehicles": 100}}), "nearest", seed=1)
    return summary.requests_served / summary.requests_total


@needs_real_files
def test_the_pooling_papers_manhattan_runs_a_day(tmp_path):
    folder = SHARED_STREETS / "manhattan-4091"
    options = StreetOptions(
        nodes=folder / "nodes.csv", edges=folder / "edges-weekday.csv", node_spacing_m=0
    )

    report = import_streets(None, "manhattan-2018", tmp_path / "city", options)

    assert (report["nodes"], report["edges"]) == (4091, 9452)
    assert load_city(tmp_path / "city").streets.edge_s[0] == 11.5
    assert served_share(tmp_path / "city") > 0.3


@needs_real_files
def test_fleetpys_munich_runs_a_day_by_the_guides_commands(tmp_path):
    for file in (SHARED_STREETS / "munich-fleetpy").iterdir():
        (tmp_path / file.name).symlink_to(file)

    trips, streets = (
        openhail(tmp_path, command)
        for command in block("openhail import-trips demand").splitlines()
    )

    assert "kept 400 of 400" in trips.stdout, trips.stderr
    assert "Nodes: read 7,617, kept 7,233" in streets.stdout, streets.stderr
    assert served_share(tmp_path / "cities" / "town") > 0.5


@needs_real_files
def test_osmnxs_nootdorp_runs_a_day(tmp_path):
    ends = np.random.RandomState(0).uniform([4.38, 52.035] * 2, [4.41, 52.052] * 2, (48, 4))
    rows = (f"2024-03-05 {i // 2}:00,{','.join(map(str, end))}\n" for i, end in enumerate(ends))
    header = "pickup_time,origin_lon,origin_lat,destination_lon,destination_lat\n"
    (tmp_path / "trips.csv").write_text(header + "".join(rows))
    import_trips([tmp_path / "trips.csv"], tmp_path / "plain", ImportOptions(grid_km=1))

    report = import_streets(
        SHARED_STREETS / "nootdorp.graphml", tmp_path / "plain", tmp_path / "city"
    )

    assert (report["node_rows"]["rows_kept"], report["node_rows"]["dropped"]) == (
        532,
        {"outside the area": 1},
    )
    assert served_share(tmp_path / "city") > 0.5
