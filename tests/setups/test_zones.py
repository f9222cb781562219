import copy

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.optimize import linear_sum_assignment

from openhail_core import load_scenario
from openhail_core.errors import MalformedActionError, ScenarioError
from openhail_core.setups.zone_kernels.flow import least_cost_flow
from openhail_core.setups.zones import OpenhailZonesEnv
from openhail_core.setups.zoning import Zoning
from tests.model.by_hand import town
from tests.setups.helper import SMALL, assert_same, kinds_of_engine

# No requests, and ticks far enough apart for any drive, so that only the agent moves vehicles.
QUIET = {
    "extends": "manhattan-100",
    "demand": {"requests_per_day": 0},
    "fleet": {"vehicles": 30},
    "decisions": {"clock_s": 7200, "strict": True},
}


def test_the_flow_costs_as_little_as_scipys_assignment_of_single_vehicles():
    random = np.random.default_rng(0)
    for _ in range(100):
        supply, demand = (random.integers(0, 6, random.integers(1, 8)) for _ in range(2))
        demand[0] += max(supply.sum() - demand.sum(), 0)
        costs = random.integers(0, 9, (len(supply), len(demand))) * 0.1
        flow = least_cost_flow(supply, demand, costs)
        assert flow.min() >= 0 and (flow.sum(axis=0) <= demand).all()
        assert flow.sum(axis=1).tolist() == supply.tolist()
        single = costs.repeat(supply, axis=0).repeat(demand, axis=1)
        assert (flow * costs).sum() == pytest.approx(single[linear_sum_assignment(single)].sum())


def test_zones_are_the_geographys_and_a_point_outside_counts_for_the_nearest():
    scenario = load_scenario("manhattan-100")
    geography, zones = scenario.geography, Zoning(scenario)
    points_km = np.random.default_rng(0).uniform(*scenario.layout.bounds_km, (3000, 2))
    points_km = np.concatenate([points_km, geography.zones.triangles_km[::20, 0]])
    exact = geography.zone_of(points_km)
    nearest = geography.nearest_zone_of(points_km)
    assert zones.zone_of(points_km).tolist() == np.where(exact < 0, nearest, exact).tolist()
    ids = geography.zone_ids.tolist()
    times_square, midtown, battery_park = ids.index("230"), ids.index("161"), ids.index("12")
    assert zones.adjacency[times_square, midtown]
    assert not zones.adjacency[times_square, battery_park]
    # 12.96 km/h.
    km = np.linalg.norm(zones.centres_km[times_square] - zones.centres_km[midtown])
    assert zones.travel_s(0.0)[times_square, midtown] == pytest.approx(km / 12.96 * 3600)


def test_the_desired_spread_is_reached_with_no_needless_move():
    env = OpenhailZonesEnv(QUIET, zones=3)
    before = env.reset(seed=1)[0]["idle"]
    observation, reward, *_, info = env.step([0.2, 0.4, 0.0, 0, 0, 0])
    assert observation["idle"].tolist() == [10, 20, 0]
    assert info["moves"] == np.maximum(before - [10, 20, 0], 0).sum() > 0
    assert reward < 0
    for same in ([1, 2, 0, 0, 0, 0], np.zeros(6)):
        _, reward, *_, info = env.step(same)
        assert (reward, info["moves"]) == (0, 0)


def test_the_emptiest_charge_and_no_more_than_there_are_free_posts():
    env = OpenhailZonesEnv({"extends": QUIET, "decisions": {"clock_s": 1}}, zones=1)
    assert env.reset(seed=1)[0]["free_posts"].tolist() == [20]
    emptiest = np.argsort(env.fleet.scene().energy_kwh)[:6]
    observation = env.step([0, 0.2])[0]
    assert set(np.flatnonzero(env.fleet.scene().activity)) == set(emptiest)
    assert [observation[name][0] for name in ("idle", "charging", "free_posts")] == [24, 6, 14]
    assert env.step([0, 1])[4]["charge_orders"] == 14


@pytest.mark.parametrize("kind", kinds_of_engine())
def test_what_a_day_shows_adds_up_to_its_summary(kind):
    env = OpenhailZonesEnv(kinds_of_engine()[kind], zones=5, forecast_ticks=2)
    env.action_space.seed(0)
    (observation, _), done, totals = env.reset(seed=1), False, np.zeros(4)
    while not done:
        ahead = observation["forecast"].sum(axis=0)
        observation, reward, done, _, _ = env.step(env.action_space.sample())
        assert env.observation_space.contains(observation)
        assert observation["forecast"][:, 0].sum() == pytest.approx(ahead[1])
        counts = observation["requests_issued"].sum(), observation["requests_lost"].sum()
        totals += reward, *counts, ahead[0]
    summary, expected = env.summary(), env.scenario.geography.expected_trips(0, 86_400).sum()
    assert totals == pytest.approx(
        [summary.reward, summary.requests_total, summary.requests_lost, expected]
    )
    assert 0 < summary.requests_lost < summary.requests_total


def test_gymnasiums_checker_passes_and_a_copy_goes_on_alike():
    env = gymnasium.make("openhail_core:OpenhailZones-v0", scenario=SMALL)
    check_env(env.unwrapped, skip_render_check=True)
    env.reset(seed=1)
    action = env.action_space.sample()
    env.step(action)
    assert_same(copy.deepcopy(env).step(action), env.step(action))


def test_bad_input_is_refused_by_name():
    with pytest.raises(ScenarioError, match="need a city"):
        OpenhailZonesEnv(town())
    with pytest.raises(ScenarioError, match="clock_s is null"):
        OpenhailZonesEnv({"extends": SMALL, "decisions": {"clock_s": None}})
    with pytest.raises(ScenarioError, match="only 61"):
        OpenhailZonesEnv(SMALL, zones=62)
    env = OpenhailZonesEnv(SMALL, zones=2)
    env.reset()
    for action in ([1, 1], [1, 1, 0, np.nan], "even"):
        with pytest.raises(MalformedActionError, match="4 finite numbers"):
            env.step(action)
