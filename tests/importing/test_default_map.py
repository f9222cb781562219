"""An import with no option: Manhattan's 63 zones, its streets, and days sampled from its ends."""

import json
from datetime import date

import numpy as np
import pytest
import shapely

from openhail_core import load_scenario
from openhail_core.engine.starting import episode_requests
from openhail_core.importing.default_map import default_zones
from openhail_core.importing.zone_files import read_zones
from openhail_core.sampling.requests import draw_requests
from openhail_core.scenario.city import bundled_city, load_city
from openhail_core.scenario.short_trips import ends_of, line_km
from openhail_core.scenario.zones import zones_of
from tests.importing.helper import SHARED_TRIPS, needs_real_files, openhail, run_import

HEADER = "pickup_time,origin_lon,origin_lat,destination_lon,destination_lat\n"


def test_the_two_added_zones_overlap_no_other_and_leave_no_gap():
    zones = default_zones()

    assert (len(zones.ids), len(bundled_city("manhattan-2018").zone_ids)) == (63, 61)
    assert shapely.union_all(zones.shapes).area == pytest.approx(shapely.area(zones.shapes).sum())
    for id_ in ("233", "262"):
        inland = zones.shapes[zones.ids.index(id_)].centroid.buffer(0.4)
        near = shapely.get_parts(shapely.union_all(zones.shapes) & inland)
        assert sum(shapely.Polygon(hole).area for part in near for hole in part.interiors) < 1e-4


@needs_real_files
@pytest.mark.parametrize("id_", ["233", "262"])
def test_an_added_zone_is_nearly_the_real_one(id_):
    real, _ = read_zones(SHARED_TRIPS / "taxi_zones_manhattan_lonlat.geojson", None, None, True)
    drawn = default_zones()

    ours, theirs = (zones.shapes[zones.ids.index(id_)] for zones in (drawn, real))

    assert (ours & theirs).area / (ours | theirs).area > 0.9


def test_trips_in_the_added_zones_import_with_streets_and_no_extra(tmp_path):
    (tmp_path / "day.csv").write_text(f"{HEADER}2015-12-01 08:00,-73.970,40.750,-73.946,40.775")

    without = ("pandas", "pyarrow", "pyogrio", "osmium", "networkx")
    result = openhail(tmp_path, "openhail import-trips day.csv --out day", without)

    assert "keep their bundled times" in result.stdout, result.stderr
    city = load_city(tmp_path / "day")
    (trip,) = city.recorded_trips(date(2015, 12, 1))[["origin_zone", "destination_zone"]].tolist()
    assert [city.zone_ids[zone] for zone in trip] == ["233", "262"]
    assert city.streets.digest == bundled_city("manhattan-2018").streets.digest


def test_a_sampled_day_keeps_the_lengths_of_trips_that_hug_a_border(tmp_path):
    # The town's zones 4 and 161 meet at -74, and are 1.69 km wide.
    rows = [f"2019-03-05 08:00,-74.0001,40.7{n:02}1,-73.995,40.7{n:02}1\n" for n in range(20)]
    _, city = run_import(tmp_path, HEADER + "".join(rows))

    ends_km = ends_of(draw_requests(load_scenario({"city": str(city.folder)}), 1))

    assert line_km(ends_km).mean() == pytest.approx(0.431, rel=0.01)
    assert zones_of(city).zone_of(ends_km.reshape(-1, 2)).tolist() == [0, 1] * 2000
    assert len(np.unique(ends_km)) == ends_km.size


@needs_real_files
def test_a_whole_real_day_runs_on_streets_fitted_to_it(tmp_path):
    file = SHARED_TRIPS.with_name("real-day") / "yellow_2015-12-01.csv.gz"

    report = json.loads(openhail(tmp_path, f"openhail import-trips {file} --out day --json").stdout)

    assert report["rows_kept"] >= 310_000
    assert report["fit"]["streets"]["duration_error"] < 0.2

    def mean_km(demand):
        keys = {"city": str(tmp_path / "day"), "travel": {"streets": True}, "demand": demand}
        scenario = load_scenario(keys | {"horizon": {"end_s": 21 * 3600}})
        return episode_requests(scenario, 1)["distance_km"].mean()

    replayed_km = mean_km({"replay_day": "2015-12-01"})
    assert mean_km({"requests_per_day": 300_000}) == pytest.approx(replayed_km, rel=0.01)
