"""Fitting street times to trips whose true times are known."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyproj
import pytest

from openhail_core.errors import DataError
from openhail_core.importing import StreetOptions, import_streets
from openhail_core.importing.streets import fitting
from openhail_core.importing.streets.bundled import bundled_streets
from openhail_core.importing.streets.held_out import street_errors
from openhail_core.importing.streets.paths import path_edges, path_km
from openhail_core.importing.streets.timed_trips import TIMED_TRIP
from openhail_core.importing.zones import Zones
from openhail_core.scenario.city import bundled_city, load_city
from openhail_core.scenario.city_format import write_manifest
from openhail_core.scenario.streets import ROAD_CLASSES, StreetNetwork, write_streets
from tests.importing.helper import openhail

TOWN = load_city(Path(__file__).with_name("city-version-2"))
PRIMARY, RESIDENTIAL = ROAD_CLASSES.index("primary"), ROAD_CLASSES.index("residential")


@pytest.fixture(scope="module")
def grid():
    """25 by 10 nodes, 200 m apart, at 36 km/h. Every third street from west to east is primary."""
    column, row = np.divmod(np.arange(250), 10)
    start, end = np.nonzero(abs(column[:, None] - column) + abs(row[:, None] - row) == 1)
    is_primary = (row[start] == row[end]) & (row[start] % 3 == 1)
    return StreetNetwork(
        node_km=np.column_stack([582.9 + 0.2 * column, 4506.15 + 0.2 * row]),
        edge_from=start,
        edge_to=end,
        edge_km=np.full(len(start), 0.2),
        edge_s=np.full(len(start), 20.0),
        edge_class=np.where(is_primary, PRIMARY, RESIDENTIAL),
    )


def is_west(grid):
    return grid.node_km[grid.edge_from, 0] < 585


def true_trips(grid, count=3000):
    """Side streets take twice the file's time, the west 1.5 times more, and nights 1.5 less."""
    random = np.random.RandomState(0)
    edge_s = grid.edge_s * np.where(grid.edge_class == PRIMARY, 1, 2) * (1 + is_west(grid) / 2)
    node = random.randint(250, size=(count, 2))
    node = node[node[:, 0] != node[:, 1]]
    paths = path_edges(grid, edge_s, *node.T)
    trips = np.empty(len(node), TIMED_TRIP)
    trips["point_km"] = grid.node_km[node]
    trips["zone"] = Zones.of_city(TOWN).nearest(grid.node_km)[node]
    trips["start_s"] = random.uniform(0, 86_400, len(node))
    trips["duration_s"] = paths @ edge_s / np.where(trips["start_s"] < 6 * 3600, 1.5, 1)
    trips["duration_s"] *= random.lognormal(0, 0.05, len(node))
    trips["distance_km"] = paths @ grid.edge_km
    return trips


def test_the_fit_finds_place_class_and_hour_despite_meters_left_running(grid):
    trips = true_trips(grid)
    trips["duration_s"][::50] = 10_000

    fitted, report = fitting.fit_times(grid, TOWN, trips)

    def ratio(slow, among=True):
        return np.median(fitted.edge_s[slow & among]) / np.median(fitted.edge_s[~slow & among])

    assert ratio(is_west(grid), grid.edge_class == PRIMARY) == pytest.approx(1.5, rel=0.1)
    assert ratio(grid.edge_class == RESIDENTIAL, is_west(grid)) == pytest.approx(2, rel=0.15)
    factors = fitted.speed_factor_by_hour
    assert factors[3] / factors[15] == pytest.approx(1.5, rel=0.05)
    assert report["streets"]["duration_error"] < 0.06
    assert report["straight_line"]["duration_error"] > 0.15
    assert report["trips_fitted"] == pytest.approx(4 * report["trips_held_out"], abs=3)


@pytest.mark.parametrize("spread", [0.15, 0.4])
def test_the_fit_keeps_the_spread_that_it_leaves(grid, spread):
    trips = true_trips(grid)
    trips["duration_s"] *= np.random.RandomState(1).lognormal(0, spread, len(trips))

    fitted, _ = fitting.fit_times(grid, TOWN, trips)

    assert fitted.time_spread == pytest.approx(np.hypot(spread, 0.05), rel=0.12)


def test_a_second_fit_keeps_the_first_ones_hours_where_it_has_no_trips(grid):
    trips = true_trips(grid)
    first, _ = fitting.fit_times(grid, TOWN, trips)
    noon = trips[abs(trips["start_s"] - 12 * 3600) < 3600]
    noon["duration_s"] *= 2

    second, _ = fitting.fit_times(first, TOWN, noon)

    assert np.median(second.edge_s / first.edge_s) == pytest.approx(
        2 / first.speed_factor_by_hour[12], rel=0.05
    )
    factors = second.speed_factor_by_hour
    assert factors[3] / factors[12] == pytest.approx(1.5, rel=0.1)


def test_without_a_network_the_citys_own_streets_are_fitted(grid, tmp_path):
    plain = shutil.copytree(TOWN.folder, tmp_path / "plain")
    marked = replace(grid, node_boards=np.arange(250) != 7, credit="Town hall")
    write_manifest(plain, TOWN.manifest.with_streets(write_streets(plain, marked)))
    to_degrees = pyproj.Transformer.from_crs(TOWN.manifest.crs, "EPSG:4326", always_xy=True)
    rows = ["pickup_time,origin_lon,origin_lat,destination_lon,destination_lat,duration_s"]
    for trip in true_trips(grid, 600):
        ends = np.transpose(to_degrees.transform(*(1000 * trip["point_km"]).T)).flat
        time = np.datetime64("2024-03-05T00:00:00") + int(trip["start_s"])
        rows.append(",".join(map(str, [time, *ends, trip["duration_s"]])))
    (tmp_path / "trips.csv").write_text("\n".join(rows))

    done = openhail(tmp_path, "openhail import-streets --city plain --trips trips.csv --out new")

    assert "held-out" in done.stdout, done.stderr
    streets = load_city(tmp_path / "new").streets
    assert (streets.credit, streets.node_boards.argmin()) == ("Town hall", 7)
    assert (streets.node_km == grid.node_km).all()
    assert 0.04 < streets.time_spread < 0.15
    assert np.median(streets.edge_s / grid.edge_s) > 1.5
    write_manifest(plain, TOWN.manifest.with_streets(None))
    with pytest.raises(DataError, match="has no streets to fit"):
        import_streets(None, plain, tmp_path / "no", StreetOptions(trips=[tmp_path / "trips.csv"]))


def test_the_bundled_streets_keep_their_times_where_trips_allow_no_fit():
    manhattan = bundled_city("manhattan-2018")

    streets, fit, notes = bundled_streets(manhattan, np.empty(0, TIMED_TRIP))

    assert (streets.digest, fit) == (manhattan.streets.digest, None)
    assert 0.3 < streets.time_spread < 0.4
    assert "keep their bundled times" in notes[0]


def test_held_out_trips_take_no_part_in_the_fit(grid):
    trips = true_trips(grid, 30)
    before = fitting.fit_times(grid, TOWN, trips)

    def is_fitted(trip):
        changed = trips.copy()
        changed["duration_s"][trip] *= 3
        return fitting.fit_times(grid, TOWN, changed)[0].digest != before[0].digest

    assert sum(map(is_fitted, range(len(trips)))) == before[1]["trips_fitted"] < len(trips)


def test_trips_that_name_only_zones_are_placed_by_their_distance(grid):
    trips = true_trips(grid)
    by_zone = trips.copy()
    by_zone["point_km"] = np.nan

    fitted, report = fitting.fit_times(grid, TOWN, by_zone)

    node = ((trips["point_km"] - grid.node_km[0]) / 0.2 @ (10, 1)).round().astype(int)
    assert street_errors(fitted, trips, node)["duration_error"] < 0.12
    assert street_errors(grid, trips, node)["duration_error"] > 0.25
    assert report["share_with_only_zones"] == 1


def test_a_large_network_is_searched_from_fewer_origins(grid, monkeypatch):
    monkeypatch.setattr(fitting, "MOST_NODES_SEARCHED", 250 * 25)

    _, report = fitting.fit_times(grid, TOWN, true_trips(grid))

    assert report["trips_fitted"] + report["trips_held_out"] == pytest.approx(300, rel=0.2)


def test_a_large_network_loses_no_trips_that_name_only_zones(grid, monkeypatch):
    monkeypatch.setattr(fitting, "MOST_NODES_SEARCHED", 250 * 25)
    trips = true_trips(grid, 300)
    trips["point_km"] = np.nan

    _, report = fitting.fit_times(grid, TOWN, trips)

    assert report["trips_fitted"] + report["trips_held_out"] == len(trips)


def test_too_few_trips_near_the_streets_are_refused(grid):
    trips = true_trips(grid, 100)
    trips["point_km"][10:, 0, 1] += 3

    with pytest.raises(DataError, match="Only 10 timed trips"):
        fitting.fit_times(grid, TOWN, trips)


def test_an_error_follows_the_hours_that_a_trip_passes_through(grid):
    # Of ten edges, five are driven in the day's last 100 s, and five at half that speed.
    streets = replace(grid, speed_factor_by_hour=[0.5] + [1] * 23)
    trip = np.array([(0, 0, 86_300, 400, 2.5)], TIMED_TRIP)

    assert path_km(grid, grid.edge_s, np.array([0]), np.array([100])) == pytest.approx(2)
    assert street_errors(streets, trip, np.array([[0, 100]])) == {
        "duration_error": 0.25,
        "distance_error": 0.2,
        "median_time_ratio": 0.75,
        "summed_time_ratio": 0.75,
        "time_spread": 0,
    }
