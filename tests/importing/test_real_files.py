"""Public records as people really hold them, checked against a plain count where one is easy."""

import csv
from collections import Counter
from datetime import date, datetime

import duckdb
import pytest

from openhail_core import simulate
from openhail_core.errors import DataError
from tests.importing.helper import SHARED_TRIPS, needs_real_files, run_import

pytestmark = needs_real_files

ROWS = {
    "yellow_2015-01_lonlat.csv": 1999,
    "fhvhv_2019-2020_heads.csv": 224,
    "fhvhv_2024-01_three_rows.csv": 3,
    "hive_nyc_2013-03-01_8-12.csv.gz": 24_513,
    "layouts/fhv_tripdata_2017-07.csv": 14,
    "layouts/fhvhv_tripdata_2019-02.csv": 15,
    "layouts/yellow_tripdata_2009-01.csv": 5,
    "layouts/yellow_tripdata_2014-01.csv": 5,
    "layouts/yellow_tripdata_2015-01.csv": 5,
    "layouts/yellow_tripdata_2015-07.csv": 5,
    "layouts/yellow_tripdata_2016-07.csv": 9,
    "layouts/yellow_tripdata_2019-01.csv": 9,
}
CAUSES = {
    "bad_git_lfs_pointer.parquet": "Git LFS pointer",
    "bad_truncated_parquet_named.csv": "Parquet file but is truncated",
    "bad_yellow_2019-01_no_locations.csv": "no column for the pickup location",
    "layouts/fhv_tripdata_2015-01.csv": "no column for the destination",
    "layouts/fhv_tripdata_2017-01.csv": "no location: 30",
    "layouts/fhv_tripdata_2019-01.csv": "no location: 18",
    "layouts/green_tripdata_2015-01.csv": "outside the area: 4",
    "layouts/green_tripdata_2019-01.csv": "outside the area: 7",
}


def import_real(tmp_path, name, zones=None, **options):
    return run_import(
        tmp_path, SHARED_TRIPS / name, zones=zones and SHARED_TRIPS / zones, **options
    )


def recorded_times(city):
    return Counter(
        (day, time_s)
        for day in city.days
        for time_s in city.recorded_trips(date.fromisoformat(day))["time_s"]
    )


def times_inside(city, rows):
    return Counter(
        (str(time.date()), time.hour * 3600 + time.minute * 60 + time.second)
        for time, *ends in rows
        if all(str(end) in city.zone_ids for end in ends)
    )


@pytest.mark.parametrize("name", ROWS)
def test_a_usable_file_imports(name, tmp_path):
    report, city = import_real(tmp_path, name)

    assert report["rows_read"] == ROWS[name]
    assert report["rows_kept"] == recorded_times(city).total()
    busiest = sorted(len(city.recorded_trips(date.fromisoformat(day))) for day in city.days)[::-1]
    assert city.demand_count.sum() == sum(busiest[: report["days"]])


@pytest.mark.parametrize("name", CAUSES)
def test_an_unusable_file_is_refused_with_the_cause(name, tmp_path):
    with pytest.raises(DataError, match=CAUSES[name]):
        import_real(tmp_path, name)


@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        ("yellow_green_2019-03_zones.csv", "tpep"),
        ("yellow_2025-02_sample.parquet", "tpep"),
        ("green_2025-11_full.parquet", "lpep"),
    ],
)
def test_every_trip_inside_the_zones_is_kept_whatever_its_fare_or_length(name, prefix, tmp_path):
    _, city = import_real(tmp_path, name)

    query = f"SELECT {prefix}_pickup_datetime, PULocationID, DOLocationID"
    rows = duckdb.sql(f"{query} FROM '{SHARED_TRIPS / name}'").fetchall()
    assert recorded_times(city) == times_inside(city, rows)
    assert 10 < min(city.speed_kmh_by_hour) < max(city.speed_kmh_by_hour) < 35


def test_mixed_twelve_and_twenty_four_hour_clocks_are_both_read(tmp_path):
    def parse(text):
        return datetime.strptime(text, "%m/%d/%Y " + ("%I:%M:%S %p" if "M" in text else "%H:%M"))

    _, city = import_real(tmp_path, "yellow_2017_opendata_ampm.csv")

    with (SHARED_TRIPS / "yellow_2017_opendata_ampm.csv").open(newline="") as file:
        rows = [
            (parse(row["tpep_pickup_datetime"]), row["PULocationID"], row["DOLocationID"])
            for row in csv.DictReader(file)
        ]
    assert recorded_times(city) == times_inside(city, rows)


@pytest.mark.parametrize(
    ("zones", "count"),
    [("taxi_zones_manhattan_epsg2263.zip", 71), ("taxi_zones_manhattan_lonlat.geojson", 69)],
)
def test_real_zones_take_real_stations(zones, count, tmp_path):
    stations = SHARED_TRIPS / "ev_stations_ny_afdc.csv"

    report, city = import_real(tmp_path, "yellow_2015-01_lonlat.csv", zones, stations=stations)

    assert len(city.zone_ids) == count
    assert city.zone_names[city.zone_ids.index("161")] == "Midtown Center"
    assert report["stations"]["rows_read"] == 3140
    # Manhattan has 373, of which 8 are fast; the shapefile also covers two airports.
    assert 370 <= report["stations"]["rows_kept"] <= 385
    assert 8 <= (city.stations.power_kw == 50).sum() <= 12


@pytest.mark.filterwarnings("ignore:.*records")
def test_times_cut_to_the_quarter_hour_serve_what_they_do_with_slots_to_spare(tmp_path):
    duckdb.sql(
        "SELECT * REPLACE (time_bucket(INTERVAL 15 MINUTES, pickup_time) AS pickup_time) "
        f"FROM '{SHARED_TRIPS / 'hive_nyc_2013-03-01_8-12.csv.gz'}'"
    ).write_csv(str(tmp_path / "cut.csv"))
    report, city = run_import(tmp_path, tmp_path / "cut.csv", zones=None)
    busiest_instant = max(recorded_times(city).values())
    keys = {
        "city": str(city.folder),
        "demand": {"replay_day": "2013-03-01", "max_wait_s": 1800},
        "fleet": {"vehicles": 8000, "battery_kwh": 100},
        "horizon": {"start_s": 5 * 3600 - 60, "end_s": 10 * 3600},
    }

    in_turn = simulate(keys, "nearest", seed=1)
    at_once = simulate(keys | {"decisions": {"request_slots": busiest_instant}}, "nearest", seed=1)

    assert busiest_instant > 1000
    assert in_turn.requests_lost_unseen == at_once.requests_lost_unseen == 0
    assert in_turn.requests_served == at_once.requests_served == report["rows_kept"]
