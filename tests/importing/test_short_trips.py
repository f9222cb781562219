"""A trip is not shorter than the line that its fare is paid on, or else the user is told."""

import warnings
from datetime import datetime, timedelta

import numpy as np
import pytest

from openhail_core import load_scenario
from openhail_core.sampling.requests import draw_requests
from openhail_core.scenario.short_trips import ends_of, line_km
from tests.importing.helper import MILE_KM, csv_text, run_import

# The zones 4, 161 and 236 lie in a row, and each is 1.69 km wide.
POSSIBLE = [(0.3, 161, 161), (0.3, 4, 161), (1.3, 4, 236), (9.0, 4, 236)]
IMPOSSIBLE = (0.9, 4, 236)


def replay(folder, kinds):
    first = datetime(2019, 3, 5, 3)
    trips = [(first + timedelta(seconds=9 * n), 9, *kinds[n % len(kinds)]) for n in range(400)]
    _, city = run_import(folder, csv_text(trips=trips))
    return {
        "city": str(city.folder),
        "infrastructure": {"locations": 2, "charging_sites": 1},
        "demand": {"replay_day": "2019-03-05"},
        "horizon": {"end_s": 3600},
    }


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


def test_trips_that_the_zones_do_not_allow_are_counted_and_get_the_closest_ends(tmp_path):
    keys = replay(tmp_path, [*POSSIBLE, IMPOSSIBLE])
    with pytest.warns(UserWarning, match="replay_day has 80 of 400 trips recorded as shorter"):
        requests = draw_requests(load_scenario(keys), 1)
    lines_km = line_km(ends_of(requests))
    assert lines_km[lines_km > requests["distance_km"]] == pytest.approx([1.69] * 80, abs=0.01)
    assert IMPOSSIBLE[0] * MILE_KM < 1.69
