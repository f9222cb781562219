"""A file as people save it gives the clean file's city, or a message that names the cause."""

import gzip
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import duckdb
import pytest

from openhail_core.errors import DataError
from tests.importing.helper import DAY, HEADER, MILE_KM, TRIPS, csv_text, run_import

CLEAN = csv_text()
BODY = CLEAN.removeprefix(HEADER + "\n")
NEW_YORK = ZoneInfo("America/New_York")


def dated(pattern, **more):
    return csv_text(lambda time: time.strftime(pattern), **more)


def in_utc(time):
    return time.replace(tzinfo=NEW_YORK).astimezone(UTC)


def comma(number):
    return str(number).replace(".", ",")


def serial(time):
    return f"{(time - datetime(1899, 12, 30)) / timedelta(days=1):.6f}"


@pytest.fixture(scope="module")
def clean_city(tmp_path_factory):
    return run_import(tmp_path_factory.mktemp("clean"), CLEAN)[1]


def test_the_clean_file_is_read_as_written(clean_city):
    trips = clean_city.recorded_trips(DAY)

    assert clean_city.days == ("2019-03-05", "2019-03-23")
    assert trips["time_s"].tolist() == [900, 45_000, 47_100]
    assert [clean_city.zone_ids[zone] for zone in trips["origin_zone"]] == ["4", "236", "161"]
    assert [clean_city.zone_ids[zone] for zone in trips["destination_zone"]] == ["161", "4", "161"]
    assert trips["distance_km"] / MILE_KM == pytest.approx([0.79, 2.5, 3.25])


SAME = {
    "german spreadsheet": "\ufeff"
    + dated("%d.%m.%Y %H:%M", separator=";", number=comma, zone="{},0".format),
    "quoted decimal commas": csv_text(number=lambda number: f'"{comma(number)}"'),
    "tabs and old line ends": csv_text(separator="\t").replace("\n", "\r"),
    "unicode text": csv_text(separator="\t").encode("utf-16"),
    "windows text in an unused column": CLEAN.replace("\n1,", "\nCafé ’,").encode("cp1252"),
    "title": 'Trips, "March"; 2019\r\n\r\nsep=,\r\n,,,\r\n' + CLEAN,
    "empty rows": HEADER + "\n\r\n" + BODY.replace("\n", "\n,,,,,,\n  \n\n"),
    "upper case and spaces": csv_text(separator=", ").upper().replace("_", " "),
    "float zones": csv_text(zone="{}.0".format),
    "zone names": csv_text(zone={4: "West", 161: "middle", 236: "East"}.get),
    "rows wider than the header": HEADER + "\n" + BODY.replace("\n", ",,\n"),
    "no last column": HEADER + "\n" + BODY.replace(",-7.5", ""),
    "two files joined": csv_text(trips=TRIPS[:2]) + csv_text(trips=TRIPS[2:]),
    "another row order": csv_text(trips=TRIPS[::-1]),
    "gzip under any name": gzip.compress(CLEAN.encode()),
    "am and pm": dated("%m/%d/%Y %I:%M:%S %p"),
    "am and pm after an iso date": dated("%Y-%m-%d %I:%M:%S %p"),
    "am and pm after a narrow space": dated("%m/%d/%y %I:%M\u202f%p").lower(),
    "day first": dated("%d/%m/%y %H:%M"),
    "month name": dated("%d-%b-%y %H:%M"),
    "open data portal": dated("%Y %b %d %I:%M:%S %p"),
    "long date": dated('"%A, %B %d, %Y %I:%M %p"'),
    "iso with fractions": dated("%Y-%m-%dT%H:%M:%S.000"),
    "local offset": csv_text(lambda time: time.replace(tzinfo=NEW_YORK).isoformat()),
    "serial numbers": csv_text(serial),
}


@pytest.mark.parametrize("name", SAME)
def test_another_spelling_gives_the_same_city(name, tmp_path, clean_city):
    report, city = run_import(tmp_path, SAME[name])

    assert (report["rows_read"], report["dropped"]) == (4, {})
    assert city.digest == clean_city.digest


def test_parquet_gives_the_same_city_whatever_its_name_and_types(tmp_path, clean_city):
    (tmp_path / "clean.csv").write_text(CLEAN)
    folder = tmp_path / "it's [1] a=b"
    folder.mkdir()
    table = duckdb.sql(
        "SELECT * REPLACE (trip_distance::FLOAT AS trip_distance, PULocationID::DOUBLE AS "
        "PULocationID, tpep_pickup_datetime::TIMESTAMP_NS AS tpep_pickup_datetime, "
        f"tpep_dropoff_datetime::VARCHAR AS tpep_dropoff_datetime) FROM '{tmp_path}/clean.csv'"
    )
    table.write_parquet(str(tmp_path / "trips.parquet"))

    path = (tmp_path / "trips.parquet").rename(folder / "trips*.csv")

    assert run_import(tmp_path, path)[1].digest == clean_city.digest


@pytest.mark.parametrize(
    "spell",
    [
        lambda time: in_utc(time).strftime("%Y-%m-%d %H:%M:%S UTC"),
        lambda time: in_utc(time).isoformat(),
        lambda time: f"{in_utc(time).timestamp() * 1000:.0f}",
    ],
)
def test_utc_needs_a_time_zone_and_follows_its_clock_change(spell, tmp_path, clean_city):
    with pytest.raises(DataError, match=r"marked as UTC.*--timezone"):
        run_import(tmp_path, csv_text(spell))

    _, city = run_import(tmp_path, csv_text(spell), timezone="America/New_York")

    assert city.digest == clean_city.digest


def test_dates_that_allow_both_orders_are_read_only_as_told(tmp_path):
    content = dated("%d/%m/%Y %H:%M", trips=TRIPS[1:])

    with pytest.raises(DataError, match=r"05/03/2019 is 2019-05-03 .* 2019-03-05 .*--date-order"):
        run_import(tmp_path, content)

    assert run_import(tmp_path, content, date_order="day-first")[1].days == ("2019-03-05",)
    assert run_import(tmp_path, content, date_order="month-first")[1].days == ("2019-05-03",)


def test_one_late_row_settles_the_order_of_all(tmp_path):
    content = dated("%d/%m/%Y %H:%M", trips=TRIPS[1:] * 10_000 + TRIPS[:1])

    assert run_import(tmp_path, content)[1].days == ("2019-03-05", "2019-03-23")


def test_one_spelling_does_not_settle_the_order_of_another(tmp_path):
    content = csv_text(lambda t: t.strftime("%m/%d/%Y %H:%M" if t.day > 12 else "%d.%m.%Y %H:%M"))

    with pytest.raises(DataError, match=r"ambiguous: 05\.03\.2019"):
        run_import(tmp_path, content)

    _, city = run_import(tmp_path, content, date_order="day-first")
    assert city.days == ("2019-03-05", "2019-03-23")


def test_dates_half_converted_by_a_spreadsheet_are_refused(tmp_path):
    content = csv_text(
        lambda t: t.strftime("%m/%d/%Y %H:%M:%S" if t.day > 12 else "%Y-%d-%m %H:%M:%S")
    )

    with pytest.raises(DataError, match="may have swapped day and month"):
        run_import(tmp_path, content)


def test_a_date_order_that_the_file_contradicts_is_refused(tmp_path):
    with pytest.raises(DataError, match="23/03/2019, which can only be day-first"):
        run_import(tmp_path, dated("%d/%m/%Y %H:%M"), date_order="month-first")


REFUSED = {
    "mixes dates": dated("%d/%m/%Y %H:%M") + dated("%m/%d/%Y %H:%M"),
    "begin or end with its year": dated("%y-%m-%d %H:%M"),
    "no time of day": dated("%Y-%m-%d"),
    r"no readable time: 4.*pickup_time '21:00.0'": dated("%M:%S.0"),
    "is empty": "",
    "no rows below the header": HEADER,
    "no column for the destination": CLEAN.replace("DOLocationID", "to"),
    "Git LFS pointer": "version https://git-lfs.github.com/spec/v1\noid sha256:00\n",
    "web page": "\n<!DOCTYPE html><title>403</title>",
    "workbook": b"PK\x03\x04" + bytes(100),
    "Parquet file but is truncated": b"PAR1" + bytes(100),
    "gzip data is damaged or cut off": gzip.compress(csv_text(trips=TRIPS * 999).encode())[:-40],
    "gzip data is damaged": gzip.compress(CLEAN.encode(), 0).replace(b"236", b"237"),
    "another encoding": CLEAN.replace("VendorID", "Société").encode("latin-1"),
    "quotation mark is never closed": CLEAN + '1,"' + BODY * 2000,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_an_unusable_file_is_refused_with_the_cause_and_leaves_nothing(cause, tmp_path):
    with pytest.raises(DataError, match=cause):
        run_import(tmp_path, REFUSED[cause])

    assert {path.name for path in tmp_path.iterdir()} == {"trips.csv", "town.geojson"}


def test_another_encoding_can_be_named(tmp_path, clean_city):
    _, city = run_import(tmp_path, REFUSED["another encoding"], encoding="latin-1")

    assert city.digest == clean_city.digest


def test_rows_swallowed_by_an_open_quote_are_reported(tmp_path):
    report, _ = run_import(tmp_path, CLEAN.replace("236,4,-7.5", '236,4,"-7.5') + BODY)

    assert "5 lines lie inside quoted cells" in report["notes"][0]


def test_decimal_commas_without_quotes_are_pointed_out(tmp_path):
    report, _ = run_import(tmp_path, CLEAN.replace("2.5", "2,4"))

    assert "1 rows have more values than the header" in report["notes"][0]


def test_a_comma_among_decimal_points_separates_thousands(tmp_path):
    content = csv_text(number={1.6: "850.5", 0.79: '"1,200"', -7.5: ""}.get, trips=TRIPS[:2])

    _, city = run_import(tmp_path, content, columns={"distance_m": "trip_distance"})

    assert city.recorded_trips(DAY)["distance_km"] == pytest.approx([1.2])
