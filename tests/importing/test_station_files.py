"""Station files give the true ports and their power, whether a row is a station or a port."""

import json

import pytest

from openhail_core.errors import DataError
from openhail_core.importing import ImportOptions
from openhail_core.importing.database import open_database
from openhail_core.importing.sites import read_stations
from openhail_core.importing.zone_files import read_zones
from tests.importing.helper import MISREAD, csv_text, run_import, square, write_geojson, write_town

AT = "40.7484,-73.9857"
BY_PORT = (
    "Latitude,Longitude,ID,EV Level2 EVSE Num,EV DC Fast Count,EV J1772 Connector Count,"
    "EV J1772 Power Output (kW),EV CCS Connector Count,EV CCS Power Output (kW),"
    "EV CHAdeMO Connector Count,EV CHAdeMO Power Output (kW),EV J3400 Connector Count,"
    "EV J3400 Power Output (kW)"
)
GERMAN = {"latitude": "Breitengrad", "longitude": "Längengrad"}
GERMAN |= {"ports": "Anzahl Ladepunkte", "power_kw": "P1 [kW]"}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Return a reader that gives the posts by power, the dropped rows and the notes."""
    folder = tmp_path_factory.mktemp("stations")
    town = write_geojson(folder / "town.geojson", [({"id": 1}, square(-74, side=0.1))])
    zones, _ = read_zones(town, None, None, True)

    def read(header, *rows, columns=None, **options):
        path = MISREAD / header
        if rows:
            path = folder / "stations.csv"
            path.write_text("\n".join([header, *(f"{AT},{row}" for row in rows)]), encoding="utf-8")
        stations, tally, notes = read_stations(
            database, path, zones, columns or {}, ImportOptions(**options)
        )
        posts = dict(zip(stations.power_kw.tolist(), stations.posts.tolist(), strict=True))
        return posts, tally.dropped, notes

    with open_database(folder) as database:
        yield read


def test_the_afdcs_rows_for_each_port_give_three_posts_of_their_power(read):
    assert read("afdc-row-per-port.csv") == ({150: 3}, {}, [])


def test_repeated_and_planned_stations_are_dropped_and_counted(read):
    assert read("repeated-and-planned.csv") == ({22: 2}, {"repeated id": 1, "not open": 1}, [])


def test_hives_names_are_known(read):
    assert read("stations-hive-names.csv")[0] == {7.2: 4}


def test_other_names_are_mapped(read):
    columns = {"latitude": "Nord", "longitude": "Ost", "ports": "Punkte", "power_kw": "Leistung"}
    with pytest.raises(DataError, match="--column longitude=NAME --column latitude=NAME"):
        read("Nord,Ost,Punkte,Leistung", "2,22")

    assert read("Nord,Ost,Punkte,Leistung", "2,22", columns=columns)[0] == {22: 2}
    assert read("stations-german-names.csv", columns=GERMAN)[0] == {22: 2}
    assert read("stations-german-names.csv")[0] == {22: 2}


@pytest.mark.parametrize(
    ("column", "public", "private"),
    [
        ("UsageTypeID", ["1", "4", "5", "7", "0", ""], ["2", "3", "6.0"]),
        ("UsageType", ["Public - Notice Required"], ["Privately Owned", "Private - For Staff"]),
        ("access", ["yes", "permissive"], ["no", "customers", "Restricted", "Not public"]),
        ("is_public", ["TRUE", "1", ""], ["FALSE", "0"]),
        ("Private", ["no", "0"], ["yes", "1"]),
    ],
)
def test_private_stations_are_dropped_and_counted(read, column, public, private):
    posts, dropped, _ = read(f"lat,lon,ports,kw,{column}", *(f"1,22,{x}" for x in public + private))

    assert (posts, dropped) == ({22: len(public)}, {"private": len(private)})


def test_a_column_of_powers_that_is_not_used_is_pointed_out(read):
    assert (
        "'Rated output (kW)' is not used" in read("lat,lon,ports,Rated output (kW)", "2,50")[2][1]
    )


LAYOUTS = {
    "the german register since 2024": (
        [
            "Breitengrad,Längengrad,Anzahl Ladepunkte,Nennleistung Ladeeinrichtung [kW],"
            "Steckertypen1,Nennleistung Stecker1,Steckertypen2,Nennleistung Stecker2",
            '2,172,DC Fahrzeugkupplung Typ Combo 2 (CCS); DC CHAdeMO,150; 62.5,AC Typ 2,"22; 3,7"',
            "1,11,AC Typ 2 Steckdose,11,,",
            "2,,DC CHAdeMO,,AC Typ 2 Steckdose; AC Schuko,",
        ],
        {150: 1, 22: 1, 11: 1, 50: 1, 7.2: 1},
    ),
    "a column for each port's power": (
        ["lat,lon,ports,Port 1 kW,Port 2 kW", "2,150,22", "3,11,", ",50,43"],
        {150: 1, 22: 1, 11: 3, 50: 1, 43: 1},
    ),
    "powers listed in a cell": (
        ["lat,lon,ports,power_kw", "2,150 kW / 22 kW", "3,11", "1,50;43"],
        {150: 1, 22: 1, 11: 3, 50: 1},
    ),
    "plugs in place of powers": (
        [
            "lat,lon,ports,connector_type",
            *("4,CCS (Type 2)", "2,Type 2 (Socket Only)", "3,CCS; CHAdeMO; Type 2", "1,Schuko"),
        ],
        {50: 6, 7.2: 3, 1.4: 1},
    ),
    "a power outranks the plug": (["lat,lon,ports,plug,kw", "2,CCS; Type 2,150"], {150: 2}),
    "open charge map's plugs by id": (
        ["lat,lon,ID,Quantity,ConnectionTypeID", "1,2,33", "1,1,25", "2,,2"],
        {50: 3, 7.2: 1},
    ),
    "a blank count": (["lat,lon,ports,plug", ",CCS; CHAdeMO", ",", "0,CCS"], {50: 1, 7.2: 1}),
    "a port with two connectors is one": (
        [BY_PORT, "1,1,2,0,,1,350,1,50,0,0", "1,1,2,0,,1,,0,,0,", "1,1,2,1,6.5,0,,0,,0,"],
        {350: 1, 50: 1, 6.5: 1},
    ),
    "a plug for either current": (
        [BY_PORT, "1,1,,0,,0,,0,,1,", "2,,1,0,,0,,0,,1,", "3,,1,0,,0,,0,,1,250"],
        {250: 1, 50: 1, 7.2: 1},
    ),
    "ports in a file joined to itself": ([BY_PORT, *["1,,2,0,,1,150,0,,0,"] * 4], {150: 2}),
    "connector columns and a row for each station": (
        [BY_PORT, "1,4,2,4,11,2,150,2,50,0,"],
        {150: 2, 11: 4},
    ),
    "ports without the power columns": (["lat,lon,ID,EV DC Fast Count", *["1,3"] * 3], {50: 3}),
    "ports with ids": (
        ["lat,lon,station_id,evse_id,kw", "1,a,50", "1,a,150", "1,b,150", "1,c,22"],
        {150: 2, 22: 1},
    ),
    "ports without ids": (["lat,lon,power_kw", "22", "22", "50"], {50: 1, 22: 2}),
    "ports that repeat the total": (
        ["lat,lon,id,ports,kw", "1,3,150", "1,3,150", "1,3,22"],
        {150: 2, 22: 1},
    ),
    "hive's kinds of charger": (
        ["lat,lon,station_id,charger_count,charger_id", "A,2,DCFC", "A,2,LEVEL_2"],
        {50: 2, 7.2: 2},
    ),
    "open charge map's stations": (
        ["AddressInfo.Latitude,AddressInfo.Longitude,ID,NumberOfPoints,PowerKW", "1,4,22"],
        {22: 4},
    ),
    "open charge map's connections": (
        [
            "Latitude,Longitude,ID,NumberOfPoints,Connections.Quantity,Connections.PowerKW",
            *("1,3,2,150", "1,3,2,50", "2,4,,22", "2,4,,11"),
        ],
        {150: 2, 50: 1, 22: 2, 11: 2},
    ),
    "open charge map's connections side by side": (
        [
            "lat,lon,Connections/0/Quantity,Connections/0/PowerKW,Connections/1/Quantity,"
            "Connections/1/PowerKW",
            "2,50,3,22",
        ],
        {50: 2, 22: 3},
    ),
    "grouped and decimal power": (
        ["lat,lon,ports,kw", '1,"1,200"', "2.000,7.400", "3,1 000 kW"],
        {1200: 1, 1000: 3, 7.4: 2},
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_gives_its_true_ports(read, name):
    lines, posts = LAYOUTS[name]

    assert read(*lines)[0] == posts


@pytest.mark.parametrize(
    ("name", "open_ones", "others"),
    [
        (
            "status",
            ["E", "", "Public", "Partly Operational (Mixed)", "Currently In Use", "TRUE"],
            ["P", "T", "Closed", "Not Operational", "Removed (Decommissioned)", "OUT_OF_ORDER"],
        ),
        ("StatusTypeID", ["50", "0", "75.0"], ["100", "150", "200"]),
        ("StatusType.IsOperational", ["True", "1"], ["False", "0"]),
    ],
)
def test_only_open_stations_are_kept(read, name, open_ones, others):
    rows = [f"1,22,{word}" for word in open_ones] + [f"1,50,{word}" for word in others]

    found = read(f"lat,lon,ports,kw,{name}", *rows)

    assert found == ({22: len(open_ones)}, {"not open": len(others)}, [])


def test_a_status_that_is_not_known_is_pointed_out(read):
    assert "'fermé' are taken to be open" in read("lat,lon,ports,kw,status", "1,22,Fermé")[2][0]


def test_a_station_file_without_a_header_is_mapped_by_number(read):
    with pytest.raises(DataError, match=r"header is missing.*--column longitude=1"):
        read(f"{AT},2", "3")

    columns = {"latitude": "1", "longitude": "2", "ports": "3"}
    assert read(f"{AT},2", "3", columns=columns)[0] == {7.2: 5}


def test_lots_and_stations_are_mapped_beside_the_trips(tmp_path):
    (tmp_path / "lots.csv").write_text("id,N,O\n1,40.71,-73.97\n1,40.71,-73.97\n2,40.71,-74.01\n")
    (tmp_path / "stations.csv").write_text("N,Ost,Plätze\n40.71,-73.97,3\n", encoding="utf-8")
    columns = {"latitude": "N", "lots.longitude": "O", "longitude": "Ost", "ports": "Plätze"}
    files = {"lots": tmp_path / "lots.csv", "stations": tmp_path / "stations.csv"}

    report, city = run_import(tmp_path, csv_text(), columns=columns, **files)

    assert (city.lot_zone.tolist(), city.stations.posts.tolist()) == ([2, 0], [3])
    assert report["lot_file"]["dropped"] == {"repeated id": 1}


def test_a_zone_that_cannot_be_read_is_named_as_the_cause(tmp_path):
    with pytest.raises(DataError, match=r"zone cannot be read: 2.*zone 1 \(Old Town\)") as refusal:
        run_import(
            tmp_path, MISREAD / "broken-polygon-trips.csv", zones=MISREAD / "broken-polygon.geojson"
        )

    assert "outside the area" not in str(refusal.value)


def test_a_broken_part_or_a_stray_point_of_a_zone_is_named(tmp_path):
    def read_with(corner):
        second = json.loads(json.dumps(square(-73.9)["coordinates"]))
        second[0][1] = corner
        islands = {"type": "MultiPolygon", "coordinates": [square(-73.95)["coordinates"], second]}
        features = [({"id": n}, square(-74 - n / 10)) for n in (1, 2)] + [({"id": 7}, islands)]
        return read_zones(write_geojson(tmp_path / "map.geojson", features), None, None, True)

    assert "zone 7 cannot be read: a part" in read_with([None, 40.7])[1][0]
    with pytest.raises(DataError, match="Zone 7 reaches farthest"):
        read_with([0, 0])
    with pytest.raises(DataError, match="7 cannot be read: a point does not fit"):
        read_with([-73900, 40.7])


def test_a_zone_that_is_not_marked_as_a_feature_is_named(tmp_path):
    town = write_town(tmp_path)
    town.write_text(town.read_text().replace('"Feature",', '"feature",', 1))

    report, _ = run_import(tmp_path, csv_text(), zones=town)

    assert report["dropped"] == {"zone cannot be read": 2}
    assert "zone 4 (West) cannot be read" in report["notes"][0]


def test_a_zone_id_with_a_thousands_separator_is_not_another_zone(tmp_path):
    features = [({"id": id_}, square(-74 - n / 10)) for n, id_ in enumerate((1, 5, 1000, 1200))]
    zones, _ = read_zones(write_geojson(tmp_path / "map.geojson", features), None, None, True)

    assert zones.look_up(["5", "1,000", "1,200", "1 200"]).tolist() == [1, 2, 3, 3]
    assert zones.look_up(["5.000", "1.000", "1200.000"]).tolist() == [1, 0, 3]
    with pytest.raises(DataError, match=r"1\.000 in the trips is ambiguous"):
        zones.look_up(["1.000"])
