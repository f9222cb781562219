"""Layouts, the reasons to drop a row, and what is estimated from the rest."""

from datetime import date, datetime, timedelta

import numpy as np
import pytest

from openhail_core.errors import DataError
from openhail_core.importing import ImportOptions, days, import_trips, records
from openhail_core.scenario.city import load_city
from tests.importing.helper import DAY, HEADER, MILE_KM, TRIPS, csv_text, run_import, write_town

AT, UNTIL = "2019-03-05 08:00:00", "2019-03-05 08:10:00"
WEST, EAST = "-74.01,40.71", "-73.97,40.71"
LAYOUTS = {
    "yellow 2009": (
        "vendor_name,Trip_Pickup_DateTime,Trip_Dropoff_DateTime,Trip_Distance,Start_Lon,Start_Lat,"
        f"End_Lon,End_Lat\nVTS,{AT},{UNTIL},2.5,{WEST},{EAST}"
    ),
    "yellow 2010 to 2014": (
        "vendor_id, pickup_datetime, dropoff_datetime, trip_distance, pickup_longitude, "
        f"pickup_latitude, dropoff_longitude, dropoff_latitude\nCMT,{AT},{UNTIL},2.5,{WEST},{EAST}"
    ),
    "green 2013 to 2016": (
        "lpep_pickup_datetime,Lpep_dropoff_datetime,Pickup_longitude,Pickup_latitude,"
        f"Dropoff_longitude,Dropoff_latitude,Trip_distance \n{AT},{UNTIL},{WEST},{EAST},2.5,,"
    ),
    "yellow and green joined": (
        "tpep_pickup_datetime,tpep_dropoff_datetime,lpep_pickup_datetime,lpep_dropoff_datetime,"
        f"PULocationID,DOLocationID,trip_distance\n,,{AT},{UNTIL},4,236,2.5"
    ),
    "high volume": (
        "hvfhs_license_num,request_datetime,pickup_datetime,dropoff_datetime,PULocationID,"
        f"DOLocationID,trip_miles\nHV0003,{AT},{UNTIL},2019-03-05 08:20:00,4,236,2.5"
    ),
    "date and time apart": (
        "pickup_date,pickup_time,dropoff_time,pickup_zone,dropoff_zone,distance_miles\n"
        "2019-03-05,8:00,8:10,4,236,2.5"
    ),
    "zones where points are missing": (
        "pickup_datetime,trip_seconds,pickup_lon,pickup_lat,dropoff_lon,dropoff_lat,PULocationID,"
        f"DOLocationID,distance_km\n{AT},600,0,0,{EAST},4,161,{2.5 * MILE_KM}"
    ),
}


def assert_is_the_one_trip(city):
    (trip,) = city.recorded_trips(DAY)
    assert (trip["time_s"], trip["origin_zone"], trip["destination_zone"]) == (8 * 3600, 0, 2)
    assert trip["distance_km"] == pytest.approx(2.5 * MILE_KM, abs=1e-4)
    assert city.speed_kmh_by_hour[8] == 24.14  # 2.5 miles in ten minutes


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_is_recognised_from_its_columns(name, tmp_path):
    assert_is_the_one_trip(run_import(tmp_path, LAYOUTS[name])[1])


def test_any_table_is_read_through_a_mapping(tmp_path):
    content = f'Fahrten\nAb;An;Von;Nach;"Länge ""m""";trip_distance\n{AT};{UNTIL};4;236;4023,36;9'
    columns = {"pickup_time": "ab", "dropoff_time": "An", "distance_m": 'Länge "m"'}
    columns |= {"origin_zone": "Von", "destination_zone": "Nach"}

    assert_is_the_one_trip(run_import(tmp_path, content, columns=columns)[1])
    with pytest.raises(DataError, match=r"has no columns of that name.*'Ab', 'An'"):
        run_import(tmp_path, content, columns=columns | {"pickup_time": "Start"})
    with pytest.raises(DataError, match="Did you mean 'pickup_time'"):
        run_import(tmp_path, content, columns={"pickup_tim": "Ab"})


def test_points_are_kept_in_the_citys_projection(tmp_path):
    (trip,) = run_import(tmp_path, LAYOUTS["yellow 2009"])[1].recorded_trips(DAY)

    # 0.04° of longitude at 40.71° north, 1° east of UTM zone 18's meridian at x = 500 km.
    assert trip["destination_x_km"] - trip["origin_x_km"] == pytest.approx(3.379, abs=0.002)
    assert trip["origin_x_km"] == pytest.approx(500 + 0.99 * 84.47, abs=0.05)


def test_a_missing_or_absurd_request_time_gives_way_to_the_pickup(tmp_path):
    requests = ["2019-03-05 07:55:00", "", "1970-01-01 00:00:00", "2018-03-05 07:55:00"]
    content = "request_datetime,pickup_datetime,PULocationID,DOLocationID\n"
    content += "".join(f"{request},{AT},4,4\n" for request in requests)

    _, city = run_import(tmp_path, content)

    assert city.recorded_trips(DAY)["time_s"].tolist() == [28_500, 28_800, 28_800, 28_800]
    assert city.speed_kmh_by_hour is None
    assert city.detour_factor is None


@pytest.mark.parametrize("name", ["passenger_count", "Passengers", "Fahrgäste"])
def test_a_party_is_its_recorded_size_or_else_one(name, tmp_path):
    counts = ["2", "6.0", "", "0", "-1", "208", "2.5", "many"]
    content = f"pickup_datetime,{name},PULocationID,DOLocationID\n"
    content += "".join(f"2019-03-05 08:0{n}:00,{count},4,4\n" for n, count in enumerate(counts))

    _, city = run_import(tmp_path, content, columns={"party": name} if name[0] == "F" else {})

    assert city.recorded_trips(DAY)["party"].tolist() == [2, 6, 1, 1, 1, 1, 1, 1]


def test_a_day_without_counted_riders_stores_none_and_reads_as_parties_of_one(tmp_path):
    _, city = run_import(tmp_path, csv_text())

    with np.load(city.folder / "days" / f"{DAY}.npz") as arrays:
        assert "party" not in arrays
    assert city.recorded_trips(DAY)["party"].tolist() == [1, 1, 1]


def test_a_date_without_a_time_does_not_pass_for_the_request_time(tmp_path):
    content = f"request_date,pickup_datetime,PULocationID,DOLocationID\n2019-03-05,{AT},4,4"

    assert run_import(tmp_path, content)[1].recorded_trips(DAY)["time_s"].tolist() == [28_800]


def test_only_a_fault_in_the_time_or_an_end_drops_a_row(tmp_path):
    kept = [
        f"1,{AT},{UNTIL},1.5,4,161,-52",
        f"1,{AT},{AT},1.5,4,161,",
        f"1,{AT},2019-03-05 07:10:00,1.5,4,161,free",  # as when the clocks go back
        f",{AT},,1.5,4,161,5",
        *(f"1,{AT},{UNTIL},{miles},4,161,5" for miles in ("73364", "90", "0", "-1", "", "inf")),
    ]
    dropped = [
        *(f"1,{time},{UNTIL},1,4,161,5" for time in ("", "soon", "2019-02-30 08:00:00")),
        *(f"1,{year}-01-01 08:00:00,{UNTIL},1,4,161,5" for year in (1900, 2088)),
        *(f"1,{AT},{UNTIL},1,{zone},161,5" for zone in ("", "NaN", 264, 265, 132)),
        f"1,{AT},{UNTIL},1,161,4",  # cut off inside "45" or "48"
    ]

    report, city = run_import(tmp_path, "\n".join([HEADER, *kept, *dropped]))

    assert (report["rows_read"], report["rows_kept"]) == (21, 10)
    assert report["dropped"] == {
        "no readable time": 3,
        "impossible time": 2,
        "no location": 3,
        "outside the area": 2,
        "row cut off": 1,
    }
    assert np.isnan(city.recorded_trips(DAY)["distance_km"]).sum() == 6
    assert report["trips_without_distance"] == 6


def test_speed_is_total_distance_over_total_time_in_each_hour(tmp_path):
    def at(hour):
        return datetime(2019, 3, 5, hour)

    trips = [(at(8), 30, 3, 4, 236)] * 3 + [(at(8), 10, 3, 4, 236)] * 3
    trips += [(at(23), 6, 3, 4, 236)] * 5 + [(at(23), 0, 3, 4, 236), (at(23), 1400, 3, 4, 236)]

    _, city = run_import(tmp_path, csv_text(trips=trips))

    assert city.speed_kmh_by_hour[8] == pytest.approx(18 / 2 * MILE_KM, abs=0.01)
    assert city.speed_kmh_by_hour[23] == pytest.approx(30 * MILE_KM, abs=0.01)
    assert city.speed_kmh_by_hour[3] == pytest.approx(33 / 2.5 * MILE_KM, abs=0.01)
    assert city.detour_factor == pytest.approx(3 * MILE_KM / 3.379, abs=0.002)


@pytest.mark.parametrize(("distance", "km"), [(2.7, 2.7 * MILE_KM), (4.4, 4.4), (4400, 4.4)])
def test_the_zones_show_the_unit_of_a_trip_distance(distance, km, tmp_path):
    report, city = run_import(tmp_path, csv_text(trips=[(TRIPS[1][0], 20, distance, 4, 236)] * 10))

    assert city.recorded_trips(DAY)["distance_km"] == pytest.approx([km] * 10)
    assert any("are read as" in note for note in report["notes"]) == (distance > 4)


def test_stray_dates_do_not_lower_the_daily_volume(tmp_path):
    stray = (datetime(2008, 12, 31, 23), 5, 1.0, 4, 4)

    report, city = run_import(tmp_path, csv_text(trips=[stray] + TRIPS[1:] * 10 + TRIPS[:1] * 20))

    assert city.trips_per_day == 25
    assert (report["first_day"], report["stray_days"]) == ("2019-03-05", 1)
    assert len(city.recorded_trips(date(2008, 12, 31))) == 1


def test_files_and_batches_add_up_to_the_rows_given(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "BATCH_ROWS", 70)
    monkeypatch.setattr(days, "READ_ROWS", 7)
    random, zones = np.random.default_rng(1), [4, 161, 236]
    trips = [
        (datetime(2019, 3, 4) + timedelta(days=int(day), seconds=int(second)), 9, 1.0, *ends)
        for day, second, ends in zip(
            random.integers(0, 22, 600),
            random.integers(0, 3600, 600),
            random.choice(zones, (600, 2)).tolist(),
            strict=True,
        )
    ]
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    paths[0].write_text(csv_text(trips=trips[:250]))
    paths[1].write_text(csv_text(trips=trips[250:], separator=";"))
    shares = {}

    import_trips(
        paths, tmp_path / "city", ImportOptions(zones=write_town(tmp_path)), shares.__setitem__
    )

    city = load_city(tmp_path / "city")
    rows = [city.demand_weekday, city.demand_quarter, city.demand_origin, city.demand_destination]
    assert np.column_stack(rows).repeat(city.demand_count, axis=0).tolist() == sorted(
        [time.weekday(), time.minute // 15, zones.index(origin), zones.index(destination)]
        for time, _, _, origin, destination in trips
    )
    assert [
        datetime.fromisoformat(day) + timedelta(seconds=time_s)
        for day in city.days
        for time_s in city.recorded_trips(date.fromisoformat(day))["time_s"]
    ] == sorted(trip[0] for trip in trips)
    assert list(shares.values()) == pytest.approx([1, 1, 1])


def test_an_interrupted_import_leaves_the_old_city(tmp_path):
    _, old = run_import(tmp_path, csv_text())
    before = sorted(tmp_path.rglob("*"))

    def interrupt(stage, share):
        if stage == "Writing days":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        import_trips([tmp_path / "trips.csv"], old.folder, ImportOptions(replace=True), interrupt)

    assert sorted(tmp_path.rglob("*")) == before
    assert load_city(old.folder).digest == old.digest


def test_nothing_is_overwritten_unasked(tmp_path):
    _, city = run_import(tmp_path, csv_text())
    trips = tmp_path / "trips.csv"

    with pytest.raises(DataError, match="already holds a city"):
        import_trips([trips], city.folder)
    (city.folder / "notes.txt").write_text("mine")
    with pytest.raises(DataError, match="files that are not a city's"):
        import_trips([trips], city.folder, ImportOptions(replace=True))
    with pytest.raises(DataError, match="each only once"):
        import_trips([trips, trips], tmp_path / "other")
