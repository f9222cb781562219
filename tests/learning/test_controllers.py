"""`planner` and `ppo`: what they may do, what they may know, and that they beat `nearest`."""

import copy
import os
import subprocess
import sys

import numpy as np
import pytest

from openhail_client import RemoteOpenhailEnv
from openhail_core import OpenhailEnv, load_scenario, make_controller, simulate
from openhail_core.controllers.planning.forecast import forecast_of
from openhail_core.engine.starting import episode_requests
from openhail_core.errors import OpenhailError, ScenarioError
from openhail_core.scenario.loading import with_overrides
from openhail_core.schema import codes
from openhail_core.simulation import play
from tests.model.by_hand import charge, town
from tests.model.generate import random_scenario, seeds
from tests.servers import shared_server

both = pytest.mark.parametrize("name", ["planner", "ppo"])
MORNING = {"extends": "manhattan-100", "horizon": {"start_s": 14_400, "end_s": 21_600}}


@pytest.fixture(autouse=True)
def coarse_grid_without_the_compiler(monkeypatch):
    """As plain Python, timing the drives between all pairs of cells would take minutes."""
    if os.environ.get("NUMBA_DISABLE_JIT") == "1":
        monkeypatch.setattr("openhail_core.controllers.planning.forecast._MOST_CELLS", 150)


def checked_episode(scenario, controller, kerbside, seed=0):
    """Step through an episode, holding every action against the masks."""
    env = OpenhailEnv(scenario)
    observation, done = env.reset(seed=seed)[0], False
    while not done:
        serve, reposition, _ = action = controller(observation)
        assert env.assignment_mask()[np.arange(len(serve)), serve].all()
        allowed = env.reposition_mask(serve)
        allowed[:, 0] |= kerbside
        assert allowed[np.arange(len(reposition)), (reposition + 1) // 2].all()
        observation, _, done, _, _ = env.step(action)
    assert env.summary().rejected == 0
    return env.summary()


def actions_of(scenario, name):
    env, controller = OpenhailEnv(scenario), make_controller(name, scenario)
    observation, done, actions = env.reset(seed=0)[0], False, []
    while not done:
        action = controller(observation)
        actions.append((float(observation["time"]), *(part.tolist() for part in action)))
        observation, _, done, _, _ = env.step(action)
    return actions


@both
@pytest.mark.parametrize("kerbside", [False, True])
def test_with_any_options_orders_obey_the_masks_and_simulate_equals_stepping(name, kerbside):
    served = 0
    for seed in seeds(40):
        scenario = random_scenario(seed, strict=True)
        controller = make_controller(name, scenario, kerbside=kerbside)
        stepped = checked_episode(scenario, controller, kerbside)
        assert simulate(scenario, controller) == stepped, seed
        served += stepped.requests_served
    assert served > 100


@both
def test_on_a_realistic_evening_orders_obey_the_masks_and_simulate_equals_stepping(name):
    scenario = load_scenario(
        {
            "extends": "manhattan-realistic",
            "horizon": {"start_s": 59_400, "end_s": 66_600},
            "decisions": {"request_slots": 20, "on_request": False, "clock_s": 60},
        }
    )
    controller = make_controller(name, scenario, kerbside=False)
    stepped = checked_episode(scenario, controller, kerbside=False, seed=3)
    assert simulate(scenario, controller, seed=3) == stepped
    assert stepped.service_rate > 0.7


@both
def test_requests_that_are_yet_to_come_change_nothing(name):
    known = [(100 * n, n % 3, 3 - n % 2) for n in range(1, 9)]
    layout = {"vehicles": [(0, 10), (1, 9), (2, 4)], "sites": [(0, 1), (3, 0), (-9, 0)]}
    quiet = actions_of(town(requests=known, **layout), name)
    rush = actions_of(
        town(requests=known + [(1500 + n, -9, -8) for n in range(30)], **layout), name
    )
    assert [a for a in quiet if a[0] < 1500] == [a for a in rush if a[0] < 1500]
    assert any(serve != [3] for _, serve, _, _ in quiet)


@both
def test_a_remote_episode_equals_the_local_one(name):
    with RemoteOpenhailEnv(shared_server().url, MORNING) as env:
        assert play(env, name, seed=5).summary == simulate(MORNING, name, seed=5)


@both
def test_a_controller_starts_afresh_when_time_goes_back(name):
    controller = make_controller(name, MORNING)
    assert checked_episode(MORNING, controller, True) == checked_episode(MORNING, controller, True)


@both
def test_observations_that_do_not_fit_are_refused_and_nonsense_is_survived(name):
    env, controller = OpenhailEnv(MORNING), make_controller(name, MORNING)
    observation = env.reset(seed=0)[0]
    with pytest.raises(OpenhailError, match=r"V.target_charger has shape \(3,\)"):
        controller(observation | {"V": observation["V"] | {"target_charger": [0, 1, 2]}})
    fleet = observation["V"]
    fleet["Q"][::2], fleet["loc"][::3], fleet["target_charger"][::5] = np.nan, np.inf, 10**6
    fleet["type"][::7] = codes.CHARGING
    assert env.action_space.contains(controller(observation))


@both
def test_options_are_checked(name):
    with pytest.raises(ScenarioError, match="kerbside is 'no'"):
        make_controller(name, MORNING, kerbside="no")


@pytest.mark.parametrize(
    ("scenario", "name", "least_gain"),
    [
        ("manhattan-100", "planner", 0.10),
        ("manhattan-100", "ppo", 0.08),
        ("manhattan-scarce", "planner", 0.30),
        ("manhattan-scarce", "ppo", 0.18),
    ],
)
def test_with_the_kerb_they_beat_nearest(scenario, name, least_gain):
    ours, theirs = (
        sum(simulate(scenario, controller, seed).reward for seed in range(40, 43))
        for controller in (make_controller(name, scenario, kerbside=True), "nearest")
    )
    assert ours > (1 + least_gain) * theirs


def test_the_planner_declines_a_ride_that_loses_money():
    # The fare is 10 + 2 × 1 and the trip costs 20.
    scenario = town(requests=[(10, 0, 1)], prices={"cost_per_km": 20})
    assert simulate(scenario, "nearest").requests_served == 1
    assert simulate(scenario, "planner").reward == 0


def test_the_planner_does_not_chase_riders_who_will_not_wait():
    assert simulate(MORNING | {"demand": {"max_wait_s": 0}}, "planner").reward > -20


def test_without_a_city_the_planner_moves_to_where_it_has_seen_requests():
    # Riders wait 4 km of driving, and all are 9 km from the only vehicle.
    requests = [(100 * n, 9, 9.5) for n in range(1, 60)]
    scenario = town(sites=[(0, 1), (9, 1)], requests=requests, horizon={"end_s": 12_000})
    scenario |= {"prices": {"cost_per_km": 0.2}, "fleet": {"consumption_kwh_per_km": 0.1}}
    assert simulate(scenario, "nearest").requests_served == 0
    assert simulate(scenario, "planner").requests_served > 10


def test_the_planner_drives_past_a_site_whose_posts_are_out_of_service():
    scenario = with_overrides(
        town(
            vehicles=[(0, 1.5)],
            sites=[(0, 1), (1, 1)],
            requests=[(n, 15, 18) for n in range(1, 9)],
            horizon={"end_s": 20_000},
        ),
        {"infrastructure": {"outages": [{"location": 0, "start_s": 0, "end_s": 20_000}]}},
    )
    orders = {reposition[0] for _, _, reposition, _ in actions_of(scenario, "planner")}
    assert charge(1) in orders
    assert charge(0) not in orders


def test_the_forecast_agrees_with_drawn_requests():
    scenario = load_scenario({"extends": "manhattan-2000", "demand": {"weekday": 2}})
    forecast, requests = forecast_of(scenario), episode_requests(scenario, 0)
    expected = forecast.flows[:, 0] * 900
    by_hour = np.bincount((requests["time_s"] // 3600).astype(int))
    assert expected.reshape(24, -1).sum(axis=1) == pytest.approx(by_hour, rel=0.1, abs=50)
    rows = ((requests["origin_y_km"] - forecast.corner_km[1]) // forecast.cell_km).astype(int)
    by_row = expected.sum(axis=0).reshape(forecast.shape[::-1]).sum(axis=1)
    assert by_row == pytest.approx(np.bincount(rows, minlength=len(by_row)), rel=0.15, abs=60)
    assert forecast.trip_km == pytest.approx(requests["distance_km"].mean(), rel=0.06)


def test_ppo_runs_without_pytorch():
    code = (
        "import sys; sys.modules['torch'] = None; import openhail_core;"
        f"print(repr(openhail_core.simulate({MORNING}, 'ppo').reward))"
    )
    expected = simulate(MORNING, "ppo").reward
    assert float(subprocess.check_output([sys.executable, "-c", code])) == expected


@both
def test_on_streets_orders_obey_the_masks_and_they_beat_nearest(name):
    scenario = load_scenario(MORNING | {"travel": {"streets": True}})
    controller = make_controller(name, scenario, kerbside=False)
    stepped = checked_episode(scenario, controller, kerbside=False, seed=3)
    assert simulate(scenario, controller, seed=3) == stepped
    assert simulate(scenario, name, seed=3).reward > simulate(scenario, "nearest", seed=3).reward


def test_the_forecast_on_streets_has_their_trips_lengths():
    scenario = load_scenario("manhattan-streets")
    trip_km = episode_requests(scenario, 0)["distance_km"].mean()
    assert forecast_of(scenario).trip_km == pytest.approx(trip_km, rel=0.06)


@both
def test_pooling_is_refused_by_name(name):
    scenario = MORNING | {"fleet": {"seats": 4}, "demand": {"max_delay_s": 600}}
    with pytest.raises(ScenarioError, match=r"fleet\.seats"):
        make_controller(name, scenario)


@both
def test_with_patience_boarding_and_disruptions_orders_obey_the_masks(name):
    keys = {
        "horizon": {"start_s": 18_000, "end_s": 19_800},
        "fleet": {"vehicles": 15, "boarding_s": 30},
        "demand": {
            "patience_s": {"low": 120, "high": 600},
            "party_shares": [0.7, 0.3],
            "volume_noise": 0.15,
            "random_surges": {"per_day": 40},
        },
        "infrastructure": {"site_limit_kw": 20, "random_outages": {"per_day": 100}},
        "prices": {"per_wait_min": 0.2, "per_lost_request": 5, "energy_left_per_kwh": 0.2},
    }
    scenario = load_scenario(keys)
    controller = make_controller(name, scenario)
    stepped = checked_episode(scenario, controller, kerbside=False)
    assert simulate(scenario, controller) == stepped
    assert stepped.requests_served > 5


def test_the_planner_takes_a_losing_ride_where_losing_the_request_costs_more():
    scenario = town(requests=[(10, 0, 1)], prices={"cost_per_km": 20, "per_lost_request": 50})
    assert simulate(scenario, "planner").requests_served == 1


@both
@pytest.mark.parametrize("kerbside", [False, True])
def test_by_default_they_wait_at_the_kerb_only_if_the_scenario_allows_it(name, kerbside):
    scenario = load_scenario(MORNING | {"decisions": {"kerbside": kerbside}})
    summary = checked_episode(scenario, make_controller(name, scenario), kerbside=False)
    assert summary == simulate(scenario, make_controller(name, scenario, kerbside=kerbside))
    assert summary != simulate(scenario, make_controller(name, scenario, kerbside=not kerbside))


@both
def test_a_vehicle_with_no_room_for_two_stops_is_given_no_ride(name):
    fleet = {"vehicles": 15, "boarding_s": 30, "max_stops": 2}
    scenario = load_scenario(MORNING | {"fleet": fleet, "decisions": {"strict": True}})
    assert simulate(scenario, name).requests_served > 30


def test_the_planners_weights_are_options():
    scenario = town(requests=[(10, 3, 4)])
    assert simulate(scenario, "planner").requests_served == 1
    impatient = make_controller("planner", scenario, wait_price=1000)
    assert simulate(scenario, impatient).requests_served == 0
    for options, message in (
        ({"wait": 1}, "no 'wait'. Its options are.*wait_price"),
        ({"review_s": 0}, "review_s is 0"),
        ({"inertia": "high"}, "inertia is 'high'"),
    ):
        with pytest.raises(ScenarioError, match=message):
            make_controller("planner", scenario, **options)


@both
@pytest.mark.parametrize(
    "scenario", [MORNING, town(requests=[(n, 0, 2) for n in range(9, 900, 9)])]
)
def test_a_copy_goes_on_as_the_controller_would_and_leaves_it_alone(name, scenario):
    env, controller = OpenhailEnv(scenario), make_controller(name, scenario)
    observation = env.reset(seed=0)[0]
    for _ in range(40):
        observation = env.step(controller(observation))[0]
    for own, chooser in (copy.deepcopy((env, controller)), (env, controller)):
        seen, done = observation, False
        while not done:
            seen, _, done, _, _ = own.step(chooser(seen))
        assert own.summary() == simulate(scenario, name)


def test_short_of_energy_the_planner_unplugs_nobody_while_no_other_queues():
    def unplugged(**options):
        keys = {"fleet": {"vehicles": 20, "battery_kwh": 10}, "horizon": {"end_s": 40_000}}
        sites = {"charging_sites": 1, "posts_per_site": 2, "power_kw": 7}
        env = OpenhailEnv({"extends": "manhattan-100", "infrastructure": sites, **keys})
        controller = make_controller("planner", env.scenario, recount_s=0, **options)
        observation, done, count = env.reset(seed=0)[0], False, 0
        while not done:
            serve, reposition, _ = action = controller(observation)
            is_taken = (reposition > 0) | np.isin(np.arange(20), serve)
            if not observation["chargers"]["queue"].any():
                count += np.count_nonzero(is_taken & (observation["V"]["type"] == codes.CHARGING))
            observation, _, done, _, _ = env.step(action)
        return count

    assert unplugged(keep_from=0) == 0 < unplugged(keep_from=1e9)
