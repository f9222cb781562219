import subprocess
import sys

import numpy as np
import pytest
import shapely

from openhail_core import OpenhailEnv, ScenarioError, load_scenario, simulate
from openhail_core.engine.starting import episode_requests
from openhail_core.sampling.requests import draw_fleet, weekday_of
from openhail_core.scenario.loading import bundled_scenarios, with_overrides
from openhail_core.simulation import play

MANHATTAN = load_scenario("manhattan-100")
CITY = MANHATTAN.load_city()


def changed(**sections):
    return with_overrides(MANHATTAN, sections)


def zones_of(requests, end):
    points = shapely.points(requests[f"{end}_x_km"], requests[f"{end}_y_km"])
    found, triangles = shapely.STRtree(shapely.polygons(CITY.triangles_km)).query(points, "within")
    zones = np.full(len(requests), -1)
    zones[found] = CITY.triangle_zone[triangles]
    return zones


def assert_drawn_from(counts, weights):
    """Pearson's statistic is within five standard deviations of what chance gives."""
    expected = weights / weights.sum() * counts.sum()
    used = expected >= 10
    statistic = ((counts - expected)[used] ** 2 / expected[used]).sum()
    assert statistic < used.sum() + 5 * np.sqrt(2 * used.sum())


@pytest.mark.parametrize(
    ("locations", "sites", "first_lots", "with_posts"),
    [
        (5, 1, [88, 110, 163, 173, 242], [88]),
        (40, 10, [11, 12, 18, 27, 29], [88, 112, 127, 167, 179, 192, 207, 268, 295, 301]),
    ],
)
def test_layouts_are_the_papers(locations, sites, first_lots, with_posts):
    layout = changed(infrastructure={"locations": locations, "charging_sites": sites}).layout

    assert np.array_equal(layout.location_km[:5], CITY.lots_km[first_lots])
    assert np.array_equal(layout.location_km[layout.posts > 0], CITY.lots_km[with_posts])


@pytest.mark.parametrize(
    ("name", "service_rate", "reward", "epochs"),
    [("manhattan-100", 0.88, 33_900, 2096), ("manhattan-2000", 0.97, 768_000, 40_096)],
)
def test_nearest_earns_what_the_papers_implementation_does(name, service_rate, reward, epochs):
    days = [simulate(name, "nearest", seed) for seed in range(10)]

    assert {day.epochs for day in days} == {epochs}
    assert np.mean([day.service_rate for day in days]) == pytest.approx(service_rate, rel=0.05)
    assert np.mean([day.reward for day in days]) == pytest.approx(reward, rel=0.05)


# The benchmark's tasks vary in volume, and have a test of their own.
@pytest.mark.parametrize("name", [name for name in bundled_scenarios() if "bench-" not in name])
def test_a_bundled_scenario_runs_its_day_without_a_rejected_order(name):
    day = simulate(name, "nearest", seed=0)

    assert day.requests_total >= load_scenario(name).demand.requests_per_day
    assert day.service_rate > 0.3
    assert day.rejected == 0


def test_requests_follow_the_weekdays_counts_from_three_in_the_morning():
    requests = episode_requests(changed(demand={"requests_per_day": 50_000, "weekday": 4}), seed=3)
    friday = CITY.demand_count * (CITY.demand_weekday == 4)
    zones = len(CITY.zone_ids)

    assert len(requests) == 50_000
    quarters = ((requests["time_s"] + 3 * 3600) % 86400 // 900).astype(int)
    assert_drawn_from(np.bincount(quarters), np.bincount(CITY.demand_quarter, friday))
    origins, destinations = zones_of(requests, "origin"), zones_of(requests, "destination")
    assert min(origins.min(), destinations.min()) >= 0
    pairs = CITY.demand_origin.astype(int) * zones + CITY.demand_destination
    assert_drawn_from(
        np.bincount(origins * zones + destinations, minlength=zones**2),
        np.bincount(pairs, friday, zones**2),
    )


def test_uniform_options_spread_times_over_the_day_and_points_over_the_zones():
    demand = {"requests_per_day": 20_000, "uniform_times": 1, "uniform_origins": 1}
    requests = episode_requests(changed(demand=demand), seed=0)
    areas = np.bincount(CITY.triangle_zone, shapely.area(shapely.polygons(CITY.triangles_km)))

    assert (np.diff(requests["time_s"]) >= 0).all()
    assert_drawn_from(np.bincount((requests["time_s"] // 3600).astype(int)), np.ones(24))
    assert_drawn_from(np.bincount(zones_of(requests, "origin"), minlength=len(areas)), areas)


def test_vehicles_start_at_lots_by_their_zones_pickups_with_half_to_full_energy():
    start = draw_fleet(changed(fleet={"vehicles": 20_000}), seed=0)
    zone_at = {tuple(lot): zone for lot, zone in zip(CITY.lots_km, CITY.lot_zone, strict=True)}
    zones = len(CITY.zone_ids)
    pickups = np.bincount(CITY.demand_origin, CITY.demand_count, zones)

    assert_drawn_from(
        np.bincount([zone_at[tuple(point)] for point in start.position_km], minlength=zones),
        pickups * np.isin(np.arange(zones), CITY.lot_zone),
    )
    assert 10 <= start.energy_kwh.min() < 10.01
    assert 19.99 < start.energy_kwh.max() <= 20


@pytest.mark.parametrize("controller", ["nearest", "random"])
@pytest.mark.parametrize(
    "sections",
    [
        {"fleet": {"vehicles": 7}},
        {"decisions": {"on_request": False, "clock_s": 60, "request_slots": 8}},
        {"infrastructure": {"locations": 5, "charging_sites": 1}},
    ],
)
def test_a_seed_gives_the_same_demand_whatever_else_changes(controller, sections):
    env = OpenhailEnv(changed(**sections))
    play(env, controller, seed=5)

    assert np.array_equal(env.log().requests, episode_requests(MANHATTAN, seed=5))


def test_a_seed_gives_the_same_episode_in_another_process():
    code = "import openhail_core; print(openhail_core.simulate('manhattan-100', 'random', 9))"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)

    assert printed.strip() == str(simulate("manhattan-100", "random", 9))


def test_longer_horizons_chain_weekdays_and_shorter_ones_cut_the_day():
    day, days = episode_requests(MANHATTAN, 2), changed(horizon={"end_s": 6 * 86400})
    week = episode_requests(days, 2)
    part = episode_requests(changed(horizon={"start_s": 20_000, "end_s": 30_000}), 2)

    assert np.bincount((week["time_s"] // 86400).astype(int)).tolist() == [2000] * 6
    assert np.array_equal(week[:2000], day)
    assert (np.diff([weekday_of(days, 2, number) for number in range(6)]) % 5 == 1).all()
    assert np.array_equal(part, day[(day["time_s"] >= 20_000) & (day["time_s"] < 30_000)])


def test_a_surge_multiplies_its_zones_demand_and_leaves_the_usual_requests():
    demand = {"requests_per_day": 100_000, "weekday": 2}
    surge = {"start_s": 50_100, "end_s": 60_000, "zones": [161, 230], "factor": 3}
    usual = episode_requests(changed(demand=demand), 1)
    surged = episode_requests(changed(demand=demand | {"surges": [surge]}), 1)
    extra = surged[~np.isin(surged["time_s"], usual["time_s"])]
    zones = [CITY.zone_ids.index(zone) for zone in ("161", "230")]
    window = usual[(usual["time_s"] >= 50_100) & (usual["time_s"] < 60_000)]

    assert len(surged) == len(usual) + len(extra)
    assert set(zones_of(extra, "origin")) == set(zones)
    assert 50_100 <= extra["time_s"].min() < extra["time_s"].max() < 60_000
    assert len(extra) == pytest.approx(2 * np.isin(zones_of(window, "origin"), zones).sum(), 0.1)


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"demand": {"weekday": 6}}, "demand.weekday is 6"),
        ({"demand": {"replay_day": "2018-03-05"}}, "demand.replay_day"),
        ({"demand": {"surges": [{"start_s": 0, "end_s": 9, "zones": [1], "factor": 2}]}}, "zones"),
        ({"area": {"x_km": [0, 1], "y_km": [0, 1]}}, "Leave area out"),
    ],
)
def test_what_the_city_cannot_give_is_refused_by_name_on_loading(sections, words):
    with pytest.raises(ScenarioError, match=words):
        changed(**sections)
