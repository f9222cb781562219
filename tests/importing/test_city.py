"""The bundled city, and what loading does with a damaged folder."""

import json
import shutil
from datetime import date

import numpy as np
import pytest
import shapely

from openhail_core.errors import DataError
from openhail_core.scenario.city import bundled_cities, cities_in, load_city
from openhail_core.scenario.city_format import write_arrays
from tests.importing.helper import DAY, csv_text, run_import

DAY_FILE = "days/2019-03-05.npz"


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return run_import(tmp_path_factory.mktemp("town"), csv_text())[1]


@pytest.fixture
def folder(town, tmp_path):
    return shutil.copytree(town.folder, tmp_path / "copy")


def edit_manifest(folder, **changes):
    manifest = json.loads((folder / "city.json").read_text())
    (folder / "city.json").write_text(json.dumps(manifest | changes))


def test_manhattan_holds_its_sources_figures():
    city = load_city(bundled_cities()["manhattan-2018"])

    assert city.demand_count.sum() == 110_932_862
    assert (len(city.zone_ids), len(city.lots_km)) == (61, 302)
    assert city.area_km == (
        (582.8406730451027, 591.8131131008164),
        (4505.898273400237, 4525.726703862529),
    )
    assert city.lots_km[1].tolist() == [585.8892487295406, 4512.153548225778]
    assert city.zone_ids[city.lot_zone[1]] == "161"
    assert set(city.demand_weekday) == {0, 1, 2, 3, 4}
    assert len(city.recorded_trips(date(2018, 3, 5))) == 0
    with pytest.raises(ValueError, match="read-only"):
        city.demand_count[0] = 1


def test_manhattans_triangles_fill_its_outlines():
    city = load_city(bundled_cities()["manhattan-2018"])
    triangles = shapely.polygons(city.triangles_km)

    for zone, rings in enumerate(city.zone_outlines()):
        outline = shapely.build_area(shapely.MultiLineString(rings))
        inside = triangles[city.triangle_zone == zone]
        assert shapely.area(inside).sum() == pytest.approx(outline.area, rel=1e-9)
        assert shapely.union_all(inside).symmetric_difference(outline).area < 1e-9


def test_a_city_is_cached_until_it_is_imported_again(tmp_path):
    _, first = run_import(tmp_path, csv_text())
    assert load_city(first.folder) is first

    _, second = run_import(tmp_path, csv_text().replace("03-23", "03-24"))

    assert second.days[-1] == "2019-03-24"
    assert second.digest != first.digest


def test_a_copy_takes_its_folders_name_and_keeps_its_digest(town, folder):
    shutil.copytree(folder, folder.parent / ".hidden")

    assert (load_city(folder).name, load_city(folder).digest) == ("copy", town.digest)
    assert cities_in(folder.parent) == {"copy": folder}


@pytest.mark.parametrize("name", ["city.json", "map.npz", "demand.npz", DAY_FILE])
@pytest.mark.parametrize("missing", [False, True])
def test_a_cut_or_missing_file_is_named(folder, name, missing):
    (folder / name).write_bytes((folder / name).read_bytes()[:-20])
    if missing:
        (folder / name).unlink()

    with pytest.raises(DataError, match=name):
        load_city(folder).recorded_trips(DAY)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": 4}, "format version 4"),
        ({"version": 2}, "must have streets in version 2"),
        ({"format": "other"}, "not written by"),
        ({"speed_kmh_by_hour": [0] * 24}, "speed_kmh_by_hour"),
        ({"zone_ids": ["4", "4", "5"]}, "an id of its own"),
        ({"day_sha256": {"../map": ""}}, "day_sha256"),
    ],
)
def test_a_bad_manifest_is_refused(folder, changes, cause):
    edit_manifest(folder, **changes)

    with pytest.raises(DataError, match=cause):
        load_city(folder)


@pytest.mark.parametrize(
    ("name", "key", "change"),
    [
        ("map.npz", "triangle_zone", np.zeros_like),
        ("map.npz", "lot_zone", lambda zones: zones + 1),
        ("map.npz", "lots_km", lambda lots: lots * np.nan),
        ("map.npz", "ring_sizes", lambda sizes: sizes + 1),
        ("demand.npz", "origin", lambda zones: zones + 1),
        ("demand.npz", "destination", lambda zones: zones[1:]),
        ("demand.npz", "count", np.zeros_like),
        ("demand.npz", "rows_per_quarter", lambda rows: rows + 1),
        (DAY_FILE, "origin_zone", lambda zones: zones + 1),
        (DAY_FILE, "time_s", np.flip),
        (DAY_FILE, "distance_km", lambda km: km + 1000),
    ],
)
def test_arrays_are_checked_even_under_a_matching_checksum(folder, name, key, change):
    with np.load(folder / name) as file:
        arrays = dict(file) | {key: change(file[key])}
    checksum = write_arrays(folder / name, arrays.items())
    if name == DAY_FILE:
        edit_manifest(folder, day_sha256={str(DAY): checksum})
    else:
        edit_manifest(folder, **{name.replace(".npz", "_sha256"): checksum})

    with pytest.raises(DataError, match=f"damaged: {name}"):
        load_city(folder).recorded_trips(DAY)
