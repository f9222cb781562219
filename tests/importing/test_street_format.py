"""A city's streets as they are stored, and what a street network must be."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from openhail_core.errors import DataError
from openhail_core.importing import import_stations
from openhail_core.scenario.city import bundled_cities, load_city
from openhail_core.scenario.city_format import write_arrays, write_manifest
from openhail_core.scenario.streets import StreetNetwork

VERSION_2 = Path(__file__).with_name("city-version-2")
TRIANGLE = {
    "node_km": [[0, 0], [1, 0], [0, 1]],
    "edge_from": [0, 1, 2],
    "edge_to": [1, 2, 0],
    "edge_km": [1, 1.5, 1],
    "edge_s": [60, 90, 60],
}


def test_a_version_2_city_opens_with_its_streets():
    streets = load_city(VERSION_2).streets

    assert streets.node_km.tolist() == [[583.5, 4507], [585.25, 4507], [587, 4507.5]]
    assert (streets.edge_from.tolist(), streets.edge_to.tolist()) == ([0, 1, 1, 2], [1, 0, 2, 0])
    assert streets.edge_km.tolist() == [1.75, 1.75, 2, 4]
    assert streets.edge_s.tolist() == [210, 240, 300, 360]
    assert streets.edge_class.tolist() == [5, 5, 2, 0]
    assert streets.node_boards.tolist() == [1, 1, 1]
    assert streets.time_spread is None
    assert streets.speed_factor_by_hour == (1.5,) * 6 + (1.0,) * 18
    assert streets.credit == "Made up"
    assert streets.edge_from.dtype == np.int32
    assert not streets.edge_s.flags.writeable


def test_streets_leave_a_citys_digest_as_it_was_released():
    assert load_city(bundled_cities()["manhattan-2018"]).digest == (
        "1c2d17d6faf149fce99e6fb188294a905567b7b78cd0f8c524dcf3f66b6dd7f5"
    )


def test_a_city_keeps_its_digest_when_it_is_written_in_the_present_version(tmp_path):
    folder = shutil.copytree(VERSION_2, tmp_path / "city")
    write_manifest(folder, load_city(VERSION_2).manifest.with_streets(None))

    assert json.loads((folder / "city.json").read_text())["version"] == 3
    assert load_city(folder).streets is None
    assert load_city(folder).digest == load_city(VERSION_2).digest


def test_streets_stored_without_marks_let_nobody_board_where_there_is_only_a_motorway():
    assert StreetNetwork(**TRIANGLE, edge_class=[0, 0, 5]).node_boards.tolist() == [1, 0, 1]
    assert StreetNetwork(**TRIANGLE, edge_class=[0, 0, 0]).node_boards.tolist() == [1, 1, 1]


def test_marks_for_boarding_leave_the_bundled_streets_digest_as_it_was_released():
    streets = load_city(bundled_cities()["manhattan-2018"]).streets

    assert streets.digest == "138efaaa68dfd8701daadc0b7e702ee4e238f120ac0afbd28648c1caa698d40d"
    assert (streets.node_boards == 0).sum() == 150


def test_importing_stations_keeps_the_streets(tmp_path):
    (tmp_path / "stations.csv").write_text("latitude,longitude,posts,power_kw\n40.71,-73.99,2,50\n")

    import_stations(tmp_path / "stations.csv", VERSION_2, tmp_path / "city")

    assert load_city(tmp_path / "city").streets.digest == load_city(VERSION_2).streets.digest


def test_the_digest_covers_what_changes_a_simulation():
    changes = [{}, {"edge_s": [60, 91, 60]}, {"speed_factor_by_hour": [2] * 24}]

    assert len({StreetNetwork(**TRIANGLE | change).digest for change in changes}) == 3
    assert StreetNetwork(**TRIANGLE, credit="Somebody").digest == StreetNetwork(**TRIANGLE).digest


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"node_km": [[0, 0], [1, 0], [-0.0, 0]]}, "share a position"),
        ({"node_km": [[0, 0], [1, 0], [0, np.nan]]}, "node_km must lie"),
        ({"node_km": [[0, 0], [1, 0], [0, 1], [1, 1]]}, "cannot be reached"),
        ({"edge_to": [1, 2, 1]}, "cannot be reached"),
        ({"edge_to": [1, 0, 0]}, "cannot be reached"),
        ({"edge_to": [1, 2, 3]}, "edge_to must lie from 0 to 2"),
        ({"edge_to": [1, 2, 2]}, "loops"),
        ({"edge_from": [0, 0, 2], "edge_to": [1, 1, 0]}, "parallel"),
        ({"edge_from": [1, 0, 2], "edge_to": [2, 1, 0]}, "sorted"),
        ({"edge_km": [1, 1]}, "one value for each edge"),
        ({"edge_s": [60, 0, 60]}, "edge_s must lie"),
        ({"node_boards": [0, 0, 0]}, "at least one 1"),
        ({"node_boards": [1, 1]}, "for each node"),
        ({"speed_factor_by_hour": [1] * 23}, "24 positive numbers"),
    ],
)
def test_a_network_that_breaks_a_rule_is_refused(change, cause):
    with pytest.raises(DataError, match=cause):
        StreetNetwork(**TRIANGLE | change)


def test_stored_streets_are_checked_at_first_use_even_under_a_matching_checksum(tmp_path):
    folder = shutil.copytree(VERSION_2, tmp_path / "city")
    with np.load(folder / "streets.npz") as file:
        arrays = dict(file) | {"edge_to": file["edge_to"] + 1}
    manifest = json.loads((folder / "city.json").read_text())
    manifest["streets"]["sha256"] = write_arrays(folder / "streets.npz", arrays.items())
    (folder / "city.json").write_text(json.dumps(manifest))
    city = load_city(folder)

    with pytest.raises(DataError, match=r"damaged: streets\.npz.*edge_to"):
        _ = city.streets
