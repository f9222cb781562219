"""A trip is not shorter than the line that its fare is paid on, nor longer than it was."""

import warnings
from datetime import datetime, timedelta

import numpy as np
import pytest

from openhail_core import OpenhailEnv, load_scenario
from openhail_core.sampling.requests import draw_requests
from openhail_core.scenario.city_format import day_file, write_arrays, write_manifest
from openhail_core.scenario.short_trips import ends_of, line_km
from tests.importing.helper import DAY, MILE_KM, csv_text, run_import

# The zones 4, 161 and 236 lie in a row, and each is 1.69 km wide.
POSSIBLE = [(0.3, 161, 161), (0.3, 4, 161), (1.3, 4, 236), (9.0, 4, 236)]
IMPOSSIBLE = (0.9, 4, 236)


def replay(folder, kinds):
    first = datetime(2019, 3, 5, 3)
    trips = [(first + timedelta(seconds=9 * n), 9, *kinds[n % len(kinds)]) for n in range(400)]
    _, city = run_import(folder, csv_text(trips=trips))
    return on_the_day(city)


def test_given_trips_that_are_too_short_are_counted():
    ends = {"origin_km": [[0, 0]] * 3, "destination_km": [[50, 0], [1, 0], [2, 0]]}
    keys = {"demand": {"requests": {"time_s": [1, 2, 3], "distance_km": [0, 1, 1.5], **ends}}}
    with pytest.warns(UserWarning, match="distance_km makes 2 of 3 trips shorter than the"):
        load_scenario(keys)


def test_a_replays_ends_suit_the_recorded_distance_and_stay_in_their_zones(tmp_path):
    keys = replay(tmp_path, POSSIBLE)
    with warnings.catch_warnings(action="error"):
        scenario = load_scenario(keys)
    requests = draw_requests(scenario, 1)
    assert (line_km(ends_of(requests)) <= requests["distance_km"]).all()
    zones = scenario.geography.zone_ids[scenario.geography.zone_of(ends_of(requests))].astype(int)
    assert zones.tolist() == [list(kind[1:]) for kind in POSSIBLE] * 100
    assert len(np.unique(requests["origin_x_km"])) > 390

    # The first release's journals need its points.
    before = draw_requests(scenario.under_rules(1), 1)
    suited = line_km(ends_of(before)) <= before["distance_km"]
    assert 100 <= suited.sum() < 200
    assert np.array_equal(before[suited], requests[suited])


def test_a_distance_that_the_zones_do_not_allow_is_left_to_the_map(tmp_path):
    with warnings.catch_warnings(action="error"):
        scenario = load_scenario(replay(tmp_path, [*POSSIBLE, IMPOSSIBLE]))
    requests = draw_requests(scenario, 1)
    assert np.isnan(requests["distance_km"]).tolist() == [False, False, False, False, True] * 80
    # The ends lie all over their zones, as those of a trip without a distance do.
    assert line_km(ends_of(requests[4::5])).mean() == pytest.approx(3.5, abs=0.3)

    # The second release's journals need its distances and its closest ends.
    before = draw_requests(scenario.under_rules(2), 1)[4::5]
    assert before["distance_km"] == pytest.approx([IMPOSSIBLE[0] * MILE_KM] * 80)
    assert line_km(ends_of(before)) == pytest.approx([1.69] * 80, abs=0.01)


def test_a_stored_record_shorter_than_its_line_is_left_to_the_map(tmp_path):
    city = city_with_points(tmp_path, ["2.0"] * 2)
    with np.load(city.folder / day_file(DAY)) as file:
        arrays = dict(file) | {"distance_km": np.array([0.1, 2.0])}
    days = {DAY: write_arrays(city.folder / day_file(DAY), arrays.items())}
    write_manifest(city.folder, city.manifest.model_copy(update={"day_sha256": days}))

    scenario = load_scenario(on_the_day(city))

    assert draw_requests(scenario, 1)["distance_km"] == pytest.approx([np.nan, 2], nan_ok=True)


def test_the_citys_detour_factor_counts_a_street_grid_once(tmp_path):
    city = city_with_points(tmp_path, ["2.7"] * 2)  # due east, where the line is 1.69 km
    ends_km = ends_of(city.recorded_trips(DAY))

    for angle_deg in (None, 0, 29, 45):
        travel = {"detour_factor": "city", "grid_angle_deg": angle_deg}
        scenario = load_scenario(on_the_day(city) | {"travel": travel})
        assert scenario.geography.travel_km(*ends_km[0]) == pytest.approx(2.7, abs=0.01)
    assert scenario.under_rules(2).layout.detour_factor == city.detour_factor


def test_a_day_that_reset_names_stays_in_the_observation_space(tmp_path):
    city = city_with_points(tmp_path, ["2.0", "2.0", "9.5"])  # a town that is 5.5 km across
    env = OpenhailEnv(on_the_day(city) | {"demand": {}})
    space = env.observation_space["request"]["distance_km"]

    assert (space.high >= city.recorded_trips(DAY)["distance_km"].max()).all()


def city_with_points(folder, distances_km):
    header = "pickup_time,origin_lon,origin_lat,destination_lon,destination_lat,distance_km\n"
    rows = [
        f"2019-03-05 03:0{n},-74.01,40.71,-73.99,40.71,{km}\n" for n, km in enumerate(distances_km)
    ]
    return run_import(folder, header + "".join(rows))[1]


def on_the_day(city):
    return {
        "city": str(city.folder),
        "infrastructure": {"locations": 2, "charging_sites": 1},
        "demand": {"replay_day": "2019-03-05"},
        "horizon": {"end_s": 3600},
    }
