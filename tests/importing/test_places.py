"""Zones, grids, lots and charging stations."""

import csv
import zipfile

import numpy as np
import pyogrio
import pyproj
import pytest
import shapely

from openhail_core import load_scenario, simulate
from openhail_core.errors import DataError
from openhail_core.importing import PortPower, import_stations
from openhail_core.importing.zones import triangulate
from openhail_core.scenario.city import bundled_cities, load_city
from openhail_core.schema.log_tables import write_tables
from tests.importing.helper import DAY, csv_text, run_import, square, write_geojson

POINTS_HEADER = "pickup_time,pickup_lat,pickup_lon,dropoff_lat,dropoff_lon\n"
AFDC = """\
Fuel Type Code,Station Name,Status Code,Groups With Access Code,EV Level1 EVSE Num,\
EV Level2 EVSE Num,EV DC Fast Count,Latitude,Longitude
ELEC,"Garage, ""A""
second line",E,Public,,3,2,40.71,-74.01
ELEC,Same garage,E,Public - Call ahead,,1,,40.71,-74.01
ELEC,Socket,E,Public,1,,,40.71,-73.97
CNG,Gas,E,Public,,,,40.71,-73.97
ELEC,Planned,P,Public,,2,,40.71,-73.97
ELEC,Depot,E,Private,,2,,40.71,-73.97
ELEC,Blank,E,Public,,,,40.71,-73.97
ELEC,Typo,E,Public,,two,,40.71,-73.97
ELEC,Albany,E,Public,,2,,42.65,-73.75
ELEC,Nowhere,E,Public,,2,,,
"""


def zone_areas_km2(city):
    return np.bincount(city.triangle_zone, shapely.area(shapely.polygons(city.triangles_km)))


def write_shapefile_in_feet(folder):
    to_feet = pyproj.Transformer.from_crs("EPSG:4326", "EPSG:2263", always_xy=True).transform
    squares = [shapely.geometry.shape(square(west)) for west in (-74.02, -74.0, -73.98, -73.9)]
    shapes = shapely.transform(squares, to_feet, interleaved=False)
    pyogrio.raw.write(
        str(folder / "zones.shp"),
        shapely.to_wkb(shapes),
        [np.array([4.0, 161.0, 236.0, 4.0])],
        ["LocationID"],
        geometry_type="Polygon",
        crs="EPSG:2263",
    )
    return folder / "zones.shp"


def test_a_zipped_shapefile_in_feet_is_projected_and_repeated_ids_merge(tmp_path):
    write_shapefile_in_feet(tmp_path)
    with zipfile.ZipFile(tmp_path / "map.zip", "w") as archive:
        for part in tmp_path.glob("zones.*"):
            archive.write(part, f"taxi_zones/{part.name}")

    _, city = run_import(tmp_path, csv_text(), zones=tmp_path / "map.zip")

    # 0.02° by 0.02° is 1.689 km by 2.221 km here.
    assert city.zone_ids == ("4", "161", "236")
    assert zone_areas_km2(city) == pytest.approx([2 * 3.751, 3.751, 3.751], rel=1e-3)
    assert [len(rings) for rings in city.zone_outlines()] == [2, 1, 1]


def test_a_shapefile_without_a_crs_needs_one_named(tmp_path):
    zones = write_shapefile_in_feet(tmp_path)
    zones.with_suffix(".prj").unlink()

    with pytest.raises(DataError, match=r"\.prj.*--zones-crs"):
        run_import(tmp_path, csv_text(), zones=zones)
    with pytest.raises(DataError, match="do not fit the CRS"):
        run_import(tmp_path, csv_text(), zones=zones, zones_crs="EPSG:4326")
    _, city = run_import(tmp_path, csv_text(), zones=zones, zones_crs="EPSG:2263")

    assert zone_areas_km2(city)[1] == pytest.approx(3.751, rel=1e-3)


def test_holes_stay_empty_and_crossed_outlines_are_mended(tmp_path):
    holed, crossed = square(-74.02), square(-74.0)
    holed["coordinates"] += square(-74.015, 40.705, 0.01)["coordinates"]
    ring = crossed["coordinates"][0]
    ring[1], ring[2] = ring[2], ring[1]
    features = [({"code": 4}, holed), ({"code": 161}, crossed), ({"code": 236}, None)]
    zones = write_geojson(tmp_path / "odd.geojson", features)

    with pytest.raises(DataError, match=r"--zone-id.*code"):
        run_import(tmp_path, csv_text(), zones=zones)
    report, city = run_import(tmp_path, csv_text(), zones=zones, zone_id="CODE")

    assert zone_areas_km2(city) == pytest.approx([0.75 * 3.751, 0.5 * 3.751], rel=1e-3)
    assert "zone 236 cannot be read: its outline is broken or has no area" in report["notes"][0]


def test_an_outline_that_touches_itself_is_still_filled():
    shape = shapely.from_wkt(
        "POLYGON ((583.626923076923 4500.380769230769, 583.8 4500, 583.5500000000003 4500.375, "
        "583.6 4500.4, 583.6 4500.3, 583.626923076923 4500.380769230769))"
    )

    assert shapely.area(shapely.polygons(triangulate(shape))).sum() == pytest.approx(shape.area)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"type": "FeatureCollection", "features": [{', "cannot be read as GeoJSON"),
        ('{"type": "FeatureCollection", "features": []}', "holds no shapes"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (
            '{"type": "Feature", "properties": {"id": 1}, '
            '"geometry": {"type": "Point", "coordinates": [-74, 40]}}',
            "no polygons",
        ),
    ],
)
def test_an_unusable_map_is_refused_with_the_cause(content, cause, tmp_path):
    (tmp_path / "map.geojson").write_text(content)

    with pytest.raises(DataError, match=cause):
        run_import(tmp_path, csv_text(), zones=tmp_path / "map.geojson")


def test_a_city_without_zones_gets_a_grid_that_ignores_gps_faults(tmp_path):
    sydney = [f"-33.8{n},151.2{n},-33.90,151.15" for n in range(5)]
    faults = ["0,0,-33.9,151.15", "33.87,151.2,-33.9,151.15"]
    content = POINTS_HEADER + "".join(f"2019-03-05 08:00,{row}\n" for row in sydney + faults)

    with pytest.raises(DataError, match=r"outside the area: 6.*bundled Manhattan.*--grid-km"):
        run_import(tmp_path, content, zones=None)
    report, city = run_import(tmp_path, content, grid_km=0.5)

    assert report["dropped"] == {"no location": 1, "outside the area": 1}
    assert zone_areas_km2(city) == pytest.approx([0.25] * 6)
    for trip in city.recorded_trips(DAY):
        (outline,) = city.zone_outlines()[trip["origin_zone"]]
        assert shapely.Polygon(outline).contains(
            shapely.Point(*trip[["origin_x_km", "origin_y_km"]])
        )
    with pytest.raises(DataError, match="--grid-km needs trips with a longitude"):
        run_import(tmp_path, csv_text(), grid_km=1)


def test_lots_follow_the_pickups(tmp_path):
    _, city = run_import(tmp_path, csv_text())

    assert np.bincount(city.lot_zone).tolist() == [75, 150, 75]
    assert len(np.unique(city.lots_km, axis=0)) == 300


def test_lots_come_from_a_table_or_a_map(tmp_path):
    (tmp_path / "lots.csv").write_text("Name;Lat;Lon\nA;40,71;-73,97\nB;40,71;-74,01\nC;41;-73\n")
    points = [{"type": "Point", "coordinates": [x, 40.71]} for x in (-73.97, -74.01)]
    write_geojson(tmp_path / "lots.geojson", [({}, point) for point in points])

    report, city = run_import(tmp_path, csv_text(), lots=tmp_path / "lots.csv")

    assert city.lot_zone.tolist() == [2, 0]
    assert report["lot_file"]["dropped"] == {"outside the area": 1}
    assert run_import(tmp_path, csv_text(), lots=tmp_path / "lots.geojson")[1].digest == city.digest


def test_afdc_ports_become_a_site_for_each_power(tmp_path):
    (tmp_path / "afdc.csv").write_text(AFDC)

    report, city = run_import(
        tmp_path, csv_text(), stations=tmp_path / "afdc.csv", power=PortPower(fast_kw=150)
    )

    assert city.stations.posts.tolist() == [2, 4, 1]
    assert city.stations.power_kw.tolist() == [150, 7.2, 1.4]
    reasons = ["not electric", "not open", "private", "no ports", "impossible number of ports"]
    reasons += ["outside the area", "no location"]
    assert report["stations"]["dropped"] == dict.fromkeys(reasons, 1)


def test_a_plain_file_adds_stations_to_a_copy_of_bundled_manhattan(tmp_path):
    (tmp_path / "plain.csv").write_text(
        "\ufeffOur chargers\nLATITUDE;LONGITUDE;Ports;Power (kW)\n40,75;-73,99;4,0;22,5 kW\n;;;\n"
        "40,78;-73,95;2;\n40,76;-73,98;2;50000\n",
        encoding="utf-8",
    )

    report = import_stations(tmp_path / "plain.csv", "manhattan-2018", tmp_path / "new")

    old, new = load_city(bundled_cities()["manhattan-2018"]), load_city(tmp_path / "new")
    assert new.stations.posts.tolist() == [4, 2]
    assert new.stations.power_kw.tolist() == [22.5, 7.2]
    assert report["dropped"] == {"impossible power": 1}
    assert old.stations is None
    assert np.array_equal(old.lots_km, new.lots_km)
    assert np.array_equal(old.demand_count, new.demand_count)
    assert (tmp_path / "new" / "LICENSE").is_file()


def test_stations_can_be_added_in_place_and_a_bad_file_changes_nothing(tmp_path):
    _, old = run_import(tmp_path, csv_text())
    file = tmp_path / "stations.csv"
    for content, cause in [
        ("lat,lon\n40.71,-74.01", "no column of ports"),
        ("lon,lat,ports\n-73.5,40.71,2", "outside the area: 1"),
        ("name,ports\nA,2", "no longitude or latitude column"),
    ]:
        file.write_text(content)
        with pytest.raises(DataError, match=cause):
            import_stations(file, old.folder, old.folder, replace=True)
    assert load_city(old.folder) is old
    file.write_text("lon,lat,ports\n40.71,-74.01,2")  # The map shows that these are swapped.
    assert import_stations(file, old.folder, tmp_path / "swapped")["posts"] == 2

    file.write_text(AFDC)
    import_stations(file, old.folder, old.folder, replace=True)

    new = load_city(old.folder)
    assert new.stations.posts.sum() == 7
    assert len(new.recorded_trips(DAY)) == 3


def test_a_zones_id_is_written_as_it_is_unless_it_could_be_a_formula(tmp_path):
    zones = [({"id": id_}, square(west)) for id_, west in (("-5", -74.02), ("=1+1", -74.0))]
    trips = "pickup_time,origin_zone,destination_zone\n2019-03-05 03:00:30,-5,=1+1\n"
    _, city = run_import(tmp_path, trips, zones=write_geojson(tmp_path / "map.geojson", zones))
    keys = {"demand": {"replay_day": "2019-03-05"}, "horizon": {"end_s": 60}}
    scenario = load_scenario({"city": str(city.folder), **keys})

    simulate(
        scenario, "nearest", take_log=lambda log: write_tables(log.tables(), tmp_path / "tables")
    )

    with (tmp_path / "tables" / "requests.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert (row["origin_zone"], row["destination_zone"]) == ("-5", "'=1+1")
