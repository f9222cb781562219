"""Records that begin or end within a day, or hold strays."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from openhail_core import ScenarioError, load_scenario
from openhail_core.sampling.requests import draw_requests
from tests.importing.helper import csv_text, run_import

MONDAY = datetime(2019, 3, 4)


def every_ten_minutes(first_hour, last_hour):
    minutes = range(first_hour * 60, last_hour * 60, 10)
    return [(MONDAY + timedelta(minutes=minute), 5, 1.0, 4, 161) for minute in minutes]


def load(tmp_path, demand, **sections):
    keys = {"demand": demand, "infrastructure": {"locations": 3, "charging_sites": 1}}
    return load_scenario({"city": str(tmp_path / "city")} | keys | sections)


def test_a_misdated_trip_does_not_become_a_weekday(tmp_path):
    stray = (datetime(2008, 12, 31, 23), 5, 1.0, 236, 236)

    report, city = run_import(tmp_path, csv_text(trips=[stray, *every_ten_minutes(0, 24)]))

    assert (set(city.demand_weekday), report["notes"]) == ({0}, [])
    for seed in range(10):
        time_s = draw_requests(load(tmp_path, {"requests_per_day": 500}), seed)["time_s"]
        assert len(np.unique(time_s // 3600)) == 24


def test_dates_covered_in_part_are_left_out_of_the_pattern(tmp_path):
    report, city = run_import(tmp_path, csv_text(trips=every_ten_minutes(12, 58)))

    assert (set(city.demand_weekday), city.trips_per_day) == ({1}, 144)
    assert "only part of 2019-03-04 and 2019-03-06" in report["notes"][0]
    assert len(city.days) == 3


def test_without_a_whole_date_the_parts_are_used_with_a_word(tmp_path):
    report, city = run_import(tmp_path, csv_text(trips=every_ten_minutes(12, 36)))

    assert set(city.demand_weekday) == {0, 1}
    assert "No date is whole" in report["notes"][0]


def test_times_that_lost_their_am_and_pm_are_pointed_out(tmp_path):
    content = csv_text(lambda t: t.strftime("%Y-%m-%d %I:%M:%S"), trips=every_ten_minutes(0, 48))

    note = run_import(tmp_path, content)[0]["notes"][0]

    assert "between 13:00 and 01:00" in note
    assert "lost their AM and PM" in note


@pytest.mark.parametrize(("day", "hours"), [("2019-03-04", 9), ("2019-03-06", 3)])
def test_a_replay_beyond_the_records_is_pointed_out(day, hours, tmp_path):
    run_import(tmp_path, csv_text(trips=every_ten_minutes(12, 72)))

    with pytest.warns(UserWarning, match=f"about {hours} h of the episode"):
        load(tmp_path, {"replay_day": day})


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("last_hour", "day", "horizon"),
    [(72, "2019-03-05", {}), (51, "2019-03-05", {}), (72, "2019-03-04", {"start_s": 9 * 3600})],
)
def test_a_replay_within_the_records_loads_quietly(last_hour, day, horizon, tmp_path):
    run_import(tmp_path, csv_text(trips=every_ten_minutes(12, last_hour)))

    scenario = load(tmp_path, {"replay_day": day}, horizon=horizon)

    assert len(draw_requests(scenario, 0)) == 144 - horizon.get("start_s", 0) // 600


def test_a_horizon_that_outlasts_the_records_is_refused_on_loading(tmp_path):
    run_import(tmp_path, csv_text(trips=every_ten_minutes(0, 48)))

    with pytest.raises(ScenarioError, match="needs trips from 03:00 on 2019-03-06"):
        load(tmp_path, {"replay_day": "2019-03-04"}, horizon={"end_s": 3 * 86400})
