"""`scenario.geography` against what episodes really do."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from openhail_core import OpenhailEnv, OpenhailError, load_scenario, make_controller, simulate
from openhail_core.sampling import pattern
from openhail_core.sampling.requests import draw_requests
from tests.importing.helper import csv_text, run_import

GRID = {
    "detour_factor": 1.2,
    "grid_angle_deg": 29,
    "speed_kmh_by_time": {"03:00": 30, "08:10": 9, "08:30": 20},
}
STREETS = {"streets": True, "time_factor_by_time": {"03:00": 0.7, "08:10": 1.5}}
MORNING = {"horizon": {"start_s": 18_000, "end_s": 21_600}}


def ends(requests):
    return (
        np.column_stack([requests[f"{end}_x_km"], requests[f"{end}_y_km"]])
        for end in ("origin", "destination")
    )


def test_a_drive_on_the_plane_by_hand():
    travel = {"grid_angle_deg": 0, "speed_kmh_by_time": {"03:00": 36, "04:00": 18}}
    geography = load_scenario({"travel": travel}).geography
    assert geography.travel_km([0, 0], [3, 4]) == pytest.approx(7)
    # From 03:55, 3 km go by at 36 km/h and the other 4 km at 18 km/h.
    assert geography.travel_s([0, 0], [3, 4], [0, 3300]) == pytest.approx([700, 300 + 800])
    assert geography.travel_s(np.zeros((5, 1, 2)), np.ones((3, 2)), 0).shape == (5, 3)
    assert geography.travel_km(np.zeros((0, 2)), [1, 1]).shape == (0,)


@pytest.mark.parametrize("travel", [GRID, STREETS])
def test_times_and_distances_are_those_of_the_engines_rides(travel):
    env = OpenhailEnv(MORNING | {"travel": travel})
    nearest, geography = make_controller("nearest", env.scenario), env.scenario.geography
    env.start_log()
    (observation, _), done = env.reset(seed=1), False
    while not done:
        observation, _, done, _, _ = env.step(nearest(observation))
    log = env.log()
    served = log.rides["vehicle"] >= 0
    requests, rides = log.requests[served], log.rides[served]
    assert len(rides) > 50
    assert np.array_equal(geography.travel_km(*ends(requests)), requests["distance_km"])
    assert geography.travel_s(*ends(requests), rides["pickup_s"]) == pytest.approx(
        rides["drop_off_s"] - rides["pickup_s"], abs=1e-8
    )


def test_each_point_and_each_centre_is_found_in_its_own_zone():
    scenario = load_scenario("manhattan-100")
    geography, zones = scenario.geography, np.arange(len(scenario.load_city().zone_ids))
    shapes = pattern.zone_shapes(scenario.load_city())
    points_km = pattern.draw_points(shapes, zones.repeat(100), np.random.default_rng(1))
    assert (geography.zone_of(points_km.reshape(-1, 100, 2)) == zones[:, None]).all()
    assert np.array_equal(geography.zone_of(geography.zone_centres_km), zones)
    assert geography.zone_of([[1e5, 0], [np.nan, 0], [np.inf, 1]]).tolist() == [-1, -1, -1]


def test_a_point_outside_all_zones_counts_for_that_with_the_nearest_border():
    geography = load_scenario("manhattan-100").geography
    zones, random = geography.zones, np.random.default_rng(1)
    low_km, high_km = zones.centres_km.min(axis=0) - 2, zones.centres_km.max(axis=0) + 2
    points_km = np.concatenate([random.uniform(low_km, high_km, (400, 2)), [[9000, -500]]])

    found, holding = geography.nearest_zone_of(points_km), geography.zone_of(points_km)

    outside = holding < 0
    assert np.array_equal(found[~outside], holding[~outside]) and 20 < outside.sum() < 400
    corners_km = zones.triangles_km
    sides_km = np.roll(corners_km, 1, axis=1) - corners_km
    for point_km, zone in zip(points_km[outside], found[outside], strict=True):
        along = ((point_km - corners_km) * sides_km).sum(2) / (sides_km**2).sum(2)
        feet_km = corners_km + along.clip(0, 1)[..., None] * sides_km
        km = np.linalg.norm(feet_km - point_km, axis=2).min(axis=1)
        assert km[zones.triangle_zone == zone].min() == pytest.approx(km.min(), abs=1e-9)


def test_every_request_on_streets_has_a_zone_in_the_log():
    logs = []
    simulate("bench-rebalance-v1", take_log=logs.append)

    table = logs[0].tables()["requests"]
    assert "" not in {*table["origin_zone"], *table["destination_zone"]}


def test_the_tariff_at_any_time():
    prices = {"cost_per_kwh_by_time": {"00:00": 0.1, "08:00": 0.3}}
    geography = load_scenario({"prices": prices}).geography

    # Time zero is 03:00.
    times_s = np.array([0, 4.99, 5, 20.99, 21, 29]) * 3600
    assert geography.cost_per_kwh(times_s).tolist() == [0.1, 0.1, 0.3, 0.3, 0.1, 0.3]
    assert load_scenario({"prices": {"cost_per_kwh": 0.2}}).geography.cost_per_kwh(7) == 0.2


@pytest.mark.parametrize(
    "demand",
    [
        {},
        {"weekday": 4, "uniform_times": 0.3, "uniform_origins": 0.4, "uniform_destinations": 0.2},
        {"surges": [{"start_s": 83_000, "end_s": 99_000, "zones": ["161", "236"], "factor": 9}]},
    ],
)
def test_expected_trips_are_the_mean_of_sampled_ones_on_the_simulations_clock(demand):
    demand = demand | {"requests_per_day": 20_000}
    scenario = load_scenario({"demand": demand, "horizon": {"end_s": 110_000}})
    geography, start_s, end_s, seeds = scenario.geography, 80_123, 103_456, 40
    expected = geography.expected_trips(start_s, end_s) * seeds
    requests = np.concatenate([draw_requests(scenario, seed) for seed in range(seeds)])
    requests = requests[(requests["time_s"] >= start_s) & (requests["time_s"] < end_s)]
    drawn = np.zeros_like(expected)
    np.add.at(drawn, tuple(map(geography.zone_of, ends(requests))), 1)
    # Weekdays differ, and each seed takes one of them.
    share = 0.01 if "weekday" in demand else 0.06
    assert drawn.sum() == pytest.approx(expected.sum(), rel=share)
    for axis in (0, 1):
        assert np.abs(drawn.sum(axis) - expected.sum(axis)).sum() < (share + 0.03) * drawn.sum()
    assert geography.expected_trips(110_000, np.inf).sum() == 0


def replay(folder, origin_by_day):
    trips = [
        (datetime(2019, 3, day) + timedelta(minutes=minute), 9, 5.0, origin, 161)
        for day, origin in origin_by_day.items()
        for minute in range(0, 1440, 10)
    ]
    _, city = run_import(folder, csv_text(trips=trips))
    sites = {"locations": 2, "charging_sites": 1}
    keys = {"demand": {"replay_day": "2019-03-05"}, "horizon": {"end_s": 75_600}}
    return load_scenario({"city": str(city.folder), "infrastructure": sites, **keys})


def test_the_forecast_leaves_the_replayed_day_out_where_there_are_others(tmp_path):
    geography = replay(tmp_path, {4: 4, 5: 236, 6: 4, 7: 4}).geography
    by_origin = geography.expected_trips(0, 75_600).sum(axis=1)
    assert geography.zone_ids.tolist() == ["4", "161", "236"]
    assert by_origin == pytest.approx([126, 0, 0])


def test_a_city_of_one_day_has_nothing_to_go_by(tmp_path):
    by_origin = replay(tmp_path, {5: 236}).geography.expected_trips(0, 75_600).sum(axis=1)
    assert not by_origin.any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 0, 0], [1, 1], 0), "from_km has shape"),
        (([0, 0], [np.nan, 1], 0), "to_km holds nan"),
        (([0, 0], [1, 1], -5), "at_s holds -5"),
        (([0, 0], [1, 1], "noon"), "at_s should be"),
        ((np.zeros((3, 2)), np.zeros((4, 2)), 0), "do not broadcast"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(OpenhailError, match=message):
        load_scenario("manhattan-100").geography.travel_s(*arguments)
