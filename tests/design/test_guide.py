"""The path that docs/guides/design.md promises, and the bundled example."""

import re
from datetime import datetime, timedelta
from pathlib import Path

import duckdb

from openhail_core.design.config import bundled_studies, load_config
from openhail_core.design.results import read_design
from openhail_core.design.space import Space
from tests.importing.helper import csv_text, openhail

GUIDE = (Path(__file__).parents[2] / "docs/guides/design.md").read_text("utf-8")


def block(start):
    return re.search(rf"```\w+\n({re.escape(start)}.*?)```", GUIDE, re.DOTALL)[1]


def test_the_guide_leads_from_trips_to_a_report(tmp_path):
    zones, first = (161, 162, 163, 170, 230), datetime(2019, 3, 5)
    trips = [
        (first + timedelta(minutes=n), 8, 1.6, zones[n % 5], zones[n // 5 % 5]) for n in range(2880)
    ]
    (tmp_path / "march.csv").write_text(csv_text(trips=trips))
    month = tmp_path / "yellow_tripdata_2019-03.parquet"
    duckdb.read_csv(str(tmp_path / "march.csv")).write_parquet(str(month))
    # A short search, to spare the tests' time.
    (tmp_path / "fleet.yaml").write_text(block("scenario:") + "episodes: 10\n")

    for start in ("openhail import-trips", "openhail design fleet", "openhail run"):
        done = openhail(tmp_path, block(start))
        assert done.returncode == 0, done.stdout + done.stderr

    study = read_design(tmp_path / "results" / "fleet")
    assert [each.met for each in study.requirements] == [True, True]
    assert study.sites
    for line in ("in the worst zone", "95% wait at most", "from the starting charge", "peak power"):
        assert line in done.stdout


def test_the_bundled_example_is_a_valid_study():
    (name,) = bundled_studies()

    assert name in block("openhail design manhattan")
    assert [len(axis.values) for axis in Space(*load_config(name, {})).axes] == [81, 3]
