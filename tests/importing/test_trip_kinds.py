"""Columns under other names, units, swapped axes, clock changes, quiet days and bookings."""

from datetime import date

import numpy as np
import pytest

from openhail_core import load_scenario
from openhail_core.errors import DataError
from openhail_core.importing import import_stations
from openhail_core.importing.lengths import lines_km
from openhail_core.sampling.requests import draw_requests
from openhail_core.scenario.city import load_city
from tests.importing.helper import MILE_KM, MISREAD, run_import

TUESDAY = date(2024, 3, 5)
ENDS = "origin_lon,origin_lat,destination_lon,destination_lat"
EAST = "10,50,10.02,50"  # 1.43 km


def on_grid(folder, content, **options):
    return run_import(folder, content, grid_km=0.5, **options)


def rides(column, km_per_unit=1, count=40, corner=(10, 50), header=ENDS):
    """Return a file of trips in all directions, with detours of 15 to 45%, and their km."""
    random = np.random.default_rng(1)
    degrees = random.uniform(0, [0.06, 0.02] * 2, (count, 4)) + corner * 2
    km = lines_km(degrees.T) * random.uniform(1.15, 1.45, count)
    rows = [
        f"2024-03-05 08:{n:02},{','.join(map(str, degrees[n]))},{km[n] / km_per_unit:.4f}\n"
        for n in range(count)
    ]
    return f"pickup_time,{header},{column}\n" + "".join(rows), km


@pytest.mark.parametrize("timezone", ["America/New_York", None])
def test_a_ride_across_the_spring_change_gains_no_hour(timezone, tmp_path):
    _, city = on_grid(tmp_path, MISREAD / "spring-forward.csv", timezone=timezone)

    assert set(city.speed_kmh_by_hour) == {15}


@pytest.mark.parametrize(
    ("timezone", "start", "end"),
    [
        ("America/New_York", "2024-11-03 01:50", "2024-11-03 01:10"),
        ("America/New_York", "2024-11-03 01:50", "2024-11-03 02:10"),
        ("America/New_York", "2024-11-03 00:50", "2024-11-03 01:10"),
        ("Europe/Berlin", "2024-10-27 02:55", "2024-10-27 02:15"),
        ("Europe/London", "2024-03-31 00:50", "2024-03-31 02:10"),
    ],
)
def test_a_ride_across_any_change_takes_its_twenty_minutes(timezone, start, end, tmp_path):
    content = f"pickup_time,dropoff_time,{ENDS},distance_km\n{start},{end},{EAST},2"

    assert set(on_grid(tmp_path, content, timezone=timezone)[1].speed_kmh_by_hour) == {6}


def test_a_bike_shares_columns_and_total_passengers_are_known(tmp_path):
    assert on_grid(tmp_path, MISREAD / "bike-share.csv")[0]["rows_kept"] == 1
    _, city = on_grid(tmp_path, MISREAD / "total-passengers.csv")
    assert city.recorded_trips(TUESDAY)["party"].tolist() == [9, 12]


@pytest.mark.parametrize(
    "header",
    [
        "started_on,orig_lng,orig_lat,dest_lng,dest_lat,No. of Passengers,Distance (km)",
        "Start Datetime,FromLon,FromLat,ToLon,ToLat,num_riders,trip_length_km",
        "Pick-up time,lon_start,lat_start,lon_end,lat_end,PAX,km",
        "time,start_location_long,start_location_lat,end_location_long,end_location_lat,pax,distance",
    ],
)
def test_other_spellings_of_the_columns_are_known(header, tmp_path):
    _, city = on_grid(tmp_path, f"{header}\n2024-03-05 08:00,{EAST},3,2")

    assert city.recorded_trips(TUESDAY)[["party", "distance_km"]].tolist() == [(3, 2)]


def test_a_column_that_looks_meant_and_is_not_used_gets_a_note(tmp_path):
    names = ["Passengers Carried", "OdometerDistance", "passenger_id", "base_passenger_fare"]
    content = f"pickup_time,{ENDS},{','.join(names)}\n2024-03-05 08:00,{EAST},1,2,3,4"

    def noted(**options):
        notes = on_grid(tmp_path, content, **options)[0]["notes"]
        return [name for name in names if any(f"{name!r} is not used" in note for note in notes)]

    assert noted() == names[:2]
    assert noted(ignore_passengers=True, columns={"distance_km": names[1]}) == []


def test_an_import_can_ignore_the_passenger_counts(tmp_path):
    _, city = on_grid(tmp_path, MISREAD / "total-passengers.csv", ignore_passengers=True)

    assert city.recorded_trips(TUESDAY)["party"].tolist() == [1, 1]


@pytest.mark.parametrize("km_per_unit", [0.001, 1, MILE_KM])
@pytest.mark.parametrize("column", ["trip_distance", "Distance"])
def test_the_coordinates_give_the_unit_that_a_name_leaves_open(column, km_per_unit, tmp_path):
    content, km = rides(column, km_per_unit)

    _, city = on_grid(tmp_path, content)

    assert city.recorded_trips(TUESDAY)["distance_km"] == pytest.approx(km, abs=1e-3)


@pytest.mark.parametrize("count", [2, 40])
@pytest.mark.parametrize(
    ("column", "km_per_unit", "remedy"),
    [
        ("distance_miles", 0.001, "distance_m="),
        ("distance_km", 0.001, "distance_m="),
        ("distance_km", MILE_KM, "distance_miles="),
        ("distance_m", 1, "distance_km="),
        ("trip_miles", 0.95, "distance_km="),
    ],
)
def test_a_unit_that_the_coordinates_contradict_is_refused(
    column, km_per_unit, remedy, count, tmp_path
):
    with pytest.raises(DataError, match=f'unit is in doubt.*"{remedy}{column}"'):
        on_grid(tmp_path, rides(column, km_per_unit, count)[0])


def test_a_trip_distance_that_fits_two_units_is_refused(tmp_path):
    content = f"pickup_time,{ENDS},trip_distance\n2024-03-05 08:00,{EAST},1.6"

    with pytest.raises(DataError, match=r"distance_km=trip_distance.*distance_miles=trip_distance"):
        on_grid(tmp_path, content)


SWAPPED = "origin_lat,origin_lon,destination_lat,destination_lon"


@pytest.mark.parametrize("corner", [(10, 50), (-74, 40.7), (2.3, 48.8)])
@pytest.mark.parametrize("column", ["distance_km", "trip_distance"])
def test_swapped_axes_that_the_distances_show_are_refused(column, corner, tmp_path):
    content, _ = rides(column, corner=corner, header=SWAPPED)

    with pytest.raises(DataError, match=r'swapped.*"origin_lon=origin_lat"'):
        on_grid(tmp_path, content)


@pytest.mark.parametrize(("corner", "zones"), [((-74.02, 40.7), {}), ((-122, 37), {"grid_km": 1})])
def test_swapped_axes_that_the_map_shows_are_read_right(corner, zones, tmp_path):
    straight = run_import(tmp_path, rides("km", corner=corner)[0], **zones)[1].digest

    report, city = run_import(tmp_path, rides("km", corner=corner, header=SWAPPED)[0], **zones)

    assert (report["rows_kept"], city.digest) == (40, straight)
    assert "swapped" in report["notes"][0]


def test_quiet_days_are_real_days(tmp_path):
    report, city = on_grid(tmp_path, MISREAD / "quiet-weekdays.csv")

    assert (set(city.demand_weekday), report["stray_days"]) == (set(range(7)), 0)


def test_a_quiet_first_day_is_real_but_its_eve_is_not(tmp_path):
    times = ["03 23:50", "04 07:00", "04 19:00"] + [f"05 {hour:02}:00" for hour in range(24)] * 3
    content = f"pickup_time,{ENDS}\n" + "".join(f"2024-03-{time},{EAST}\n" for time in times)

    report, city = on_grid(tmp_path, content)

    assert (set(city.demand_weekday), report["stray_days"]) == ({0, 1}, 1)


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (["0,72000", "30000,30000", "40000,", "50000,0"], {"date": "2024-03-05"}),
        (
            [
                *("2024-03-05 00:00,2024-03-05 20:00", "2024-03-05 08:20,2024-03-05 08:20"),
                *("2024-03-05 11:06:40,", "2024-03-05 13:53:20,1970-01-01 00:00"),
            ],
            {},
        ),
    ],
)
def test_a_booked_trip_rides_at_its_wanted_time(rows, options, tmp_path):
    content = f"rq_time,earliest_pickup_time,{ENDS}\n" + "".join(f"{r},{EAST}\n" for r in rows)

    _, city = on_grid(tmp_path, content, **options)

    expected = [(30_000, 0), (40_000, 0), (50_000, 0), (72_000, 72_000)]
    assert city.recorded_trips(TUESDAY)[["time_s", "lead_s"]].tolist() == expected
    keys = {"demand": {"replay_day": TUESDAY}, "horizon": {"start_s": 19_000, "end_s": 62_000}}
    assert len(draw_requests(load_scenario({"city": str(city.folder), **keys}), 1)) == 4


@pytest.mark.parametrize(
    ("name", "powers_kw", "dropped"),
    [
        ("register.csv", [22, 150], {}),
        ("ocm-export.csv", [50] * 7, {"private": 1}),
        ("ocm-private.csv", [50] * 2, {"private": 1}),
    ],
)
def test_stations_as_registers_list_them(name, powers_kw, dropped, tmp_path):
    _, city = on_grid(tmp_path, MISREAD / "total-passengers.csv")
    import_stations(MISREAD / name, city.folder, tmp_path / "charged")
    (tmp_path / "charged" / ".DS_Store").write_bytes(b"")

    report = import_stations(MISREAD / name, city.folder, tmp_path / "charged", replace=True)

    stations = load_city(tmp_path / "charged").stations
    assert sorted(stations.power_kw.repeat(stations.posts)) == powers_kw
    assert report["dropped"] == dropped


def test_the_german_register_as_it_is_downloaded(tmp_path):
    _, city = on_grid(tmp_path, MISREAD / "total-passengers.csv")
    rows = (MISREAD / "register.csv").read_text(encoding="utf-8").replace("Stadtwerk A", "„Süd“")
    path = tmp_path / "register.csv"
    path.write_text(f"Ladesäulenregister;;;;;\n;;;;;\n{rows}", encoding="cp1252")

    with pytest.raises(DataError, match="--encoding"):
        import_stations(path, city.folder, tmp_path / "charged")
    assert import_stations(path, city.folder, tmp_path / "c", encoding="latin-1")["posts"] == 2


def test_trips_that_were_all_booked_at_time_zero_are_read(tmp_path):
    content = f"rq_time,earliest_pickup_time,{ENDS}\n0,7199,{EAST}\n0,40000,{EAST}"

    _, city = on_grid(tmp_path, content, date="2024-03-05")

    assert city.recorded_trips(TUESDAY)["time_s"].tolist() == [7199, 40_000]


def test_a_version_3_city_opens_with_its_bookings_ends_and_spread():
    city = load_city(MISREAD.with_name("city-version-3"))

    trips = city.recorded_trips(date(2019, 3, 5))
    assert trips[["time_s", "lead_s"]].tolist() == [(28_800, 0), (72_000, 3600)]
    assert city.recorded_ends.pair.tolist() == [1, 6]
    assert city.recorded_ends.ends_km[0, 0].tolist() == [*trips[["origin_x_km", "origin_y_km"]][0]]
    assert city.streets.time_spread == 0.25
