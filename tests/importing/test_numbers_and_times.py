"""Numbers, durations and times are read right, or refused with the cause. Never far off."""

import shutil
from datetime import date

import duckdb
import pytest

from openhail_core import simulate
from openhail_core.errors import DataError
from openhail_core.importing.database import open_database
from openhail_core.importing.options import ImportOptions
from openhail_core.importing.records import TripFile
from tests.importing.helper import MILE_KM, MISREAD, run_import

DAY = date(2024, 3, 15)
MIDNIGHT_S = 1_710_460_800
AT = "2024-03-15 08:00:00"
POINTS = "-73.9857,40.7484,-73.9772,40.7527"
POINT_NAMES = "pickup_lon,pickup_lat,dropoff_lon,dropoff_lat"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Return a reader of columns, given as lists of cells, that builds no city."""
    folder = tmp_path_factory.mktemp("columns")

    def read(options=None, ends=("origin_zone,destination_zone", "1,2"), separator=",", **columns):
        columns = columns if any("time" in name for name in columns) else dated(columns)
        rows = [[f'"{cell}"' for cell in row] for row in zip(*columns.values(), strict=True)]
        lines = [[*columns, *ends[0].split(",")], *([*row, *ends[1].split(",")] for row in rows)]
        path = folder / "trips.csv"
        path.write_text("".join(separator.join(line) + "\n" for line in lines), encoding="utf-8")
        options = ImportOptions(**options or {})
        files.append(file := TripFile(database, path, options.columns, options))
        file.read(None)
        return next(file.batches())

    def dated(columns):
        return {"pickup_time": [AT] * len(next(iter(columns.values())))} | columns

    files = []
    with open_database(folder) as database:
        yield read


def import_sample(folder, name, **options):
    return run_import(folder, MISREAD / name, grid_km=1, **options)


def test_metres_with_a_thousands_comma(tmp_path):
    _, city = import_sample(tmp_path, "thousands-metres.csv")

    assert city.recorded_trips(DAY)["distance_km"] == pytest.approx([0.95, 1.2])
    assert city.speed_kmh_by_hour[8] == 6.45


@pytest.mark.parametrize(
    ("field", "cells", "km"),
    [
        (
            "distance_m",
            ["1 200", "1'200", "1\u202f200,5", "1.200,5", "1,200.5", "1_200"],
            [1.2, 1.2, 1.2005, 1.2005, 1.2005, 1.2],
        ),
        ("distance_m", ["950", "1.200", "12.500"], [0.95, 1.2, 12.5]),
        ("distance_m", ["850,5", "1.200", "1,200"], [0.8505, 1.2, 0.0012]),
        ("distance_m", ["850.125", "640.500"], [0.850125, 0.6405]),
        ("distance_km", ["1,200", "12,500"], [1.2, 12.5]),
        ("distance_m", ["950 m", "1,200M", "3 km"], [0.95, 1.2, float("nan")]),
        ("distance_km", ["1.200", "3"], [1.2, 3]),
        ("distance_km", ["0.8", "1,200"], [0.8, 1200]),
    ],
)
def test_a_column_shows_what_its_marks_mean(read, field, cells, km):
    assert read(**{field: cells}).distance_km == pytest.approx(km, nan_ok=True)


def test_where_both_sizes_are_usual_the_file_or_the_user_decides(read):
    cells, points = ["120,500"], (POINT_NAMES, POINTS)

    assert read(distance_m=cells, ends=points).distance_km == pytest.approx([120.5])
    assert read({"decimal_mark": "comma"}, distance_m=cells).distance_km == pytest.approx([0.1205])
    with pytest.raises(DataError, match="1,200, which is ambiguous"):
        read(distance_km=["1,200"], ends=points)
    for unsettled in ({}, {"ends": points, "separator": ";"}):
        with pytest.raises(DataError, match=r"'distance_m'.*120,500.*ambiguous.*--decimal-mark"):
            read(distance_m=cells, **unsettled)


def test_a_recorded_duration_outranks_rounded_times(tmp_path):
    _, city = import_sample(tmp_path, "rounded-stamps.csv")

    assert city.speed_kmh_by_hour[8] == pytest.approx(12 * MILE_KM, abs=0.01)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Trip Seconds", ["600", "1,200", ""]),
        ("duration_s", ["600", "1.200", "0"]),
        ("Duration (min)", ["10", "20,0", ""]),
        ("duration", ["0:10:00", "0 days 00:20:00", ""]),
        ("duration", ["10 min", "1200s", ""]),
        ("trip_duration", ["10", "20", ""]),
        ("trip_duration", ["600000", "1200000", ""]),
    ],
)
def test_a_duration_is_read_in_its_unit_and_the_times_fill_its_gaps(read, name, cells):
    batch = read(pickup_time=[AT] * 3, dropoff_time=["2024-03-15 08:15:00"] * 3, **{name: cells})

    assert batch.duration_s.tolist() == [600, 1200, 900]


@pytest.mark.parametrize(("name", "cell"), [("duration_min", "10"), ("trip_time", "10.4")])
def test_exact_times_outrank_whole_minutes_and_a_wrong_unit(read, name, cell):
    batch = read(pickup_time=[AT], dropoff_time=["2024-03-15 08:10:24"], **{name: [cell]})

    assert batch.duration_s.tolist() == [624]


def test_a_short_duration_outranks_times_that_are_rounded_to_the_hour(read):
    batch = read(pickup_time=[AT], dropoff_time=["2024-03-15 09:00:00"], duration_s=["120"])

    assert batch.duration_s.tolist() == [120]


def test_chicagos_layout_is_recognised(tmp_path):
    content = (
        "Trip ID,Trip Start Timestamp,Trip End Timestamp,Trip Seconds,Trip Miles,Pickup Census "
        "Tract,Pickup Community Area,Dropoff Community Area,Fare,Pickup Centroid Latitude,Pickup "
        "Centroid Longitude,Pickup Centroid Location,Dropoff Centroid Latitude,Dropoff Centroid "
        "Longitude\n"
    )
    start = 'a,03/15/2024 01:00:00 PM,03/15/2024 01:15:00 PM,"1,200",5,,'
    content += (
        f"{start}8,32,$9.00,41.8996,-87.6333,POINT (-87.6333 41.8996),41.8788,-87.6251\n" * 100
    )
    content += f"{start},,$9.00,,,,,\n"

    report, city = run_import(tmp_path, content, grid_km=1)

    assert (report["files"][0]["layout"], report["dropped"]) == ("Chicago", {"no location": 1})
    assert city.speed_kmh_by_hour[13] == pytest.approx(15 * MILE_KM, abs=0.01)
    assert "rounded to the quarter-hour" in report["notes"][0]


LOCAL = [
    *("20240315200000", "202403152000", "20240315T200000", "20240315 2000", "2024-03-15 2000"),
    *("2024-03-15 8 PM", "March 15th, 2024 at 8:00 pm", "15.03.2024 20:00 Uhr", "15/03/2024 20h00"),
    *("Fri Mar 15 20:00:00 2024", "Fri Mar 15 20:00:00 EDT 2024", "20:00 15/03/2024"),
    *("2024-03-15 20:00:00 CET", "2024-03-15-20.00.00.000000", "15MAR2024:20:00:00"),
    *(
        "2024-03-14 44:00:00",
        "2024-03-15 - 20:00",
        "2024-03-15 20:00:00:000",
        "45366.833333",
        "2024-3-15 20:0:0",
    ),
]
WITH_OFFSET = [
    *("2024-03-16 00:00:00 +0000 UTC", "2024-03-16T00:00Z", "2024-03-16T01:00:00+01:00"),
    *("2024-03-15 20:00:00 -0400 EDT", "2024-03-16 05:30 +0530", "2024-03-16 01:00 UTC+1"),
    *("Fri Mar 15 2024 20:00:00 GMT-0400 (Eastern Daylight Time)", "20240316T000000Z"),
    *("2024-03-16T01:00+01:00[Europe/Paris]", "Sat, 16 Mar 2024 00:00:00 GMT"),
    *("Sat Mar 16 00:00:00 +0000 2024", "1710547200", "1710547200000", "1,710,547,200"),
]


def test_common_spellings_of_a_time_are_read(read):
    cells = LOCAL + WITH_OFFSET

    batch = read({"timezone": "America/New_York"}, pickup_time=cells)

    hours = dict(zip(cells, (batch.pickup_s - MIDNIGHT_S) / 3600, strict=True))
    assert hours == dict.fromkeys(cells, 20)


def test_an_offset_may_be_followed_by_its_name(tmp_path):
    _, city = import_sample(tmp_path, "offset-then-utc.csv", timezone="America/New_York")

    assert city.recorded_trips(DAY)["time_s"].tolist() == [8 * 3600]


def test_offsets_may_differ_by_a_clock_change_and_no_more(read):
    batch = read(pickup_time=["2024-03-10T01:55-05:00"], dropoff_time=["2024-03-10T03:05-04:00"])

    assert batch.duration_s.tolist() == [600]
    with pytest.raises(DataError, match=r"offsets from -4 to \+1 hours.*--timezone"):
        read(pickup_time=["2024-03-15T08:00-04:00", "2024-03-15T13:00+01:00"])


def test_seconds_from_midnight_need_a_date(tmp_path):
    with pytest.raises(DataError, match=r"no date of their own.*'25200'.*--date YYYY-MM-DD"):
        import_sample(tmp_path, "seconds-from-midnight.csv")

    _, city = import_sample(tmp_path, "seconds-from-midnight.csv", date="2024-03-15")

    assert city.recorded_trips(DAY)["time_s"].tolist() == [25_200, 30_600.5, 30_660, 61_200]


def test_a_simulators_day_zero_takes_the_given_date(tmp_path):
    columns = {"request_time": "departure_time"}

    _, city = import_sample(tmp_path, "day-zero.csv", columns=columns, date=DAY)

    assert city.recorded_trips(DAY)["time_s"].tolist() == [8 * 3600 + 120]


UNDATED = [
    (["8:15", "08:15:00.0", "8:15 PM", "8pm", "25:15:00"], [8.25, 8.25, 20.25, 20, 25.25]),
    (["1970-01-01 08:15:00", "1970-01-02T01:00:00"], [8.25, 25]),
    (["1900-01-01 08:15:00"], [8.25]),
    (["12/30/1899 8:15 AM"], [8.25]),
    (["0815", "1730"], [8.25, 17.5]),
    (["081500", "173000"], [8.25, 17.5]),
    (["0.34375", "0.5"], [8.25, 12]),
    (["43200", "45000"], [12, 12.5]),
    (["43200.9", "45000.9"], [12.00025, 12.50025]),
    (["29,700", "90,900.0"], [8.25, 25.25]),
]


@pytest.mark.parametrize(("cells", "hours"), UNDATED, ids=[cells[0] for cells, _ in UNDATED])
def test_a_time_without_a_date_takes_the_given_one_or_asks_for_it(read, cells, hours):
    with pytest.raises(DataError, match="--date YYYY-MM-DD"):
        read(pickup_time=cells)

    batch = read({"date": "2024-03-15"}, pickup_time=cells)

    assert (batch.pickup_s - MIDNIGHT_S) / 3600 == pytest.approx(hours)


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("hhmm", ["815", "1730"]),
        ("hhmmss", ["81500", "173000"]),
        ("minutes", ["495", "1050"]),
        ("hours", ["8.25", "17.5"]),
        ("milliseconds", ["29700000", "63000000"]),
    ],
)
def test_numbers_that_could_count_several_things_are_read_only_as_told(read, kind, cells):
    with pytest.raises(DataError, match=rf"ambiguous.*'{cells[0]}'.*--time-numbers"):
        read({"date": DAY}, pickup_time=cells)

    told = read({"date": DAY, "time_numbers": kind}, pickup_time=cells)
    named = read(
        {"date": DAY, "columns": {"pickup_time": f"time {kind}"}}, **{f"time {kind}": cells}
    )

    for batch in (told, named):
        assert ((batch.pickup_s - MIDNIGHT_S) / 3600).tolist() == [8.25, 17.5]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["20240315", "20240316"], "no time of day"),
        (["45366", "45367"], "no date of their own"),
        (["1.71E+09", "1.7105E+12"], "no time of day"),
        (["45300.25", "45366.5"], "ambiguous"),
        (["2403150800", "2403151730"], "ambiguous"),
        (["37000.123456", "49000.654321"], "ambiguous"),
    ],
)
def test_a_number_is_not_taken_for_a_date_years_away(read, cells, cause):
    with pytest.raises(DataError, match=cause):
        read({"timezone": "UTC"}, pickup_time=cells)


def test_digits_may_spell_a_date_and_hour_and_a_stray_number_is_no_date(read):
    assert read(pickup_time=["2024031508"]).pickup_s.tolist() == [MIDNIGHT_S + 8 * 3600]
    assert str(read(pickup_time=[AT, "30600.5"]).pickup_s[1]) == "nan"


@pytest.mark.parametrize("day", ["15/03/2024", "20240315", "45366", "2024-03-15 00:00:00"])
@pytest.mark.parametrize(
    "clocks", [("23:50", "23:58", "0:08"), ("85800", "86280", "480")], ids=["clock", "seconds"]
)
def test_a_column_of_dates_serves_times_that_run_past_midnight(read, day, clocks):
    request, pickup, dropoff = ([clock] for clock in clocks)

    batch = read(date=[day], request_time=request, pickup_time=pickup, dropoff_time=dropoff)

    assert (batch.request_s - MIDNIGHT_S, batch.duration_s) == (85_800, 600)


def test_hives_requests_are_recognised_also_as_typed_parquet(tmp_path):
    duckdb.sql(
        "SELECT 40.7484 o_lat, -73.9857 o_lon, 40.7527 d_lat, -73.9772 d_lon, "
        "TIME '08:02:00' departure_time, 3 passengers"
    ).write_parquet(str(tmp_path / "requests.parquet"))

    _, city = run_import(tmp_path, tmp_path / "requests.parquet", grid_km=1, date=DAY)

    assert city.recorded_trips(DAY)[["time_s", "party"]].tolist() == [(28_920, 3)]


@pytest.mark.parametrize("text", ["03/04/2024", "1970-01-01", "soon"])
def test_the_given_date_must_have_one_possible_reading(text):
    with pytest.raises(DataError, match=f"--date is {text}"):
        ImportOptions(date=text)


NO_HEADER = (MISREAD / "no-header.csv").read_text()


@pytest.mark.parametrize(
    "content",
    [NO_HEADER, "Trips\n\n" + NO_HEADER, NO_HEADER.replace(",", ";").replace(".", ",")],
    ids=["plain", "title", "semicolons"],
)
def test_a_missing_header_is_named_and_columns_are_mapped_by_number(content, tmp_path):
    with pytest.raises(DataError, match=r"header is missing.*pickup_time=2.*2: '1710504000'"):
        run_import(tmp_path, content, grid_km=1)
    fields = ["pickup_time", "dropoff_time", "origin_lon", "origin_lat"]
    fields += ["destination_lon", "destination_lat"]
    columns = {field: str(number) for number, field in enumerate(fields, 2)}

    _, city = run_import(tmp_path, content, grid_km=1, columns=columns, timezone="America/New_York")

    assert city.recorded_trips(DAY)["time_s"].tolist() == [8 * 3600, 9 * 3600]


@pytest.mark.filterwarnings("ignore:.*outside the records")
def test_trips_recorded_at_one_instant_are_all_served(tmp_path):
    _, city = import_sample(tmp_path, "same-time.csv")
    city.folder.rename(tmp_path / "same-time")

    summary = simulate(shutil.copy(MISREAD / "same-time.yaml", tmp_path), "nearest")

    assert (summary.requests_served, summary.requests_total) == (4, 4)
