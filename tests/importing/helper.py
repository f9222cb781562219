"""A small made-up town, trips in it, and a way to import them."""

import json
import shlex
import subprocess
import sys
from datetime import date, datetime, timedelta
from pathlib import Path

import pytest

from openhail_core.importing import ImportOptions, import_trips
from openhail_core.scenario.city import load_city

MISREAD = Path(__file__).parent / "misread"
SHARED_TRIPS = Path(__file__).resolve().parents[3] / "shared" / "trips"
needs_real_files = pytest.mark.skipif(
    not SHARED_TRIPS.is_dir(), reason="the real trip files are not beside this checkout"
)

MILE_KM = 1.609344
DAY = date(2019, 3, 5)
HEADER = "VendorID,tpep_pickup_datetime,tpep_dropoff_datetime,trip_distance,PULocationID,"
HEADER += "DOLocationID,fare_amount"
# pickup, minutes, miles, from, to
TRIPS = [
    (datetime(2019, 3, 23, 20, 21), 6, 1.6, 161, 236),
    (datetime(2019, 3, 5, 0, 15), 9, 0.79, 4, 161),
    (datetime(2019, 3, 5, 12, 30), 12, 2.5, 236, 4),
    (datetime(2019, 3, 5, 13, 5), 20, 3.25, 161, 161),
]


def square(west, south=40.70, side=0.02):
    east, north = west + side, south + side
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    return {"type": "Polygon", "coordinates": [ring]}


def write_geojson(path, features):
    features = [
        {"type": "Feature", "properties": properties, "geometry": geometry}
        for properties, geometry in features
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def write_town(folder):
    """Three squares from west to east, around longitudes -74.01, -73.99 and -73.97."""
    zones = [(4, "West", -74.02), (161, "Middle", -74.0), (236, "East", -73.98)]
    return write_geojson(
        folder / "town.geojson",
        [({"LocationID": id_, "zone": name}, square(west)) for id_, name, west in zones],
    )


def csv_text(time=str, separator=",", number=str, zone=str, trips=TRIPS):
    rows = [HEADER.split(",")]
    for pickup, minutes, miles, origin, destination in trips:
        times = [time(pickup), time(pickup + timedelta(minutes=minutes))]
        rows.append(["1", *times, number(miles), zone(origin), zone(destination), number(-7.5)])
    return "".join(separator.join(row) + "\n" for row in rows)


def run_import(folder, content, name="trips.csv", **options):
    """Import text, bytes or a file into the town, and return the report and the city."""
    path = content if isinstance(content, Path) else folder / name
    if path is not content:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    if "zones" not in options and "grid_km" not in options:
        options["zones"] = write_town(folder)
    report = import_trips([path], folder / "city", ImportOptions(replace=True, **options))
    return report, load_city(folder / "city")


# Other extras bring pandas and Arrow, which DuckDB would use if it could.
WITHOUT = "import sys; sys.modules.update(dict.fromkeys({})); "


def openhail(folder, command, without=("pandas", "pyarrow")):
    program = WITHOUT.format(without) + "from openhail_cli.main import main; main()"
    arguments = [sys.executable, "-c", program, *shlex.split(command.replace("\\\n", ""))[1:]]
    return subprocess.run(arguments, cwd=folder, capture_output=True, text=True, check=False)
