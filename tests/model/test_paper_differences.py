"""One test for each fault of the paper's implementation that docs/model.md lists, in its order."""

import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import openhail_core
from openhail_core import InfeasibleActionError, load_scenario
from tests.model.by_hand import Episode, charge, go, town

STRICT = {"strict": True}


def test_a_move_ordered_during_a_ride_is_billed_from_the_drop_off(start):
    episode = start(requests=[(0, 0, 3)], sites=[(5, 1)]).step()

    # The ride lasts until 300 s, and the 2 km move until 500 s.
    episode.step(serve=[0], move={0: go(0)}, ask_s=250)
    episode.shows(reward_components={"service": 10 + 6 - 3, "reposition": 0}, type=[4], Q=[8.5])
    episode.step(ask_s=400).shows(reward=-1)
    episode.step().shows(reward=-1, time=2000)


def test_hidden_events_do_not_restart_the_gap_limit(start):
    episode = start(sites=[(1.16, 1)], decisions={"max_gap_s": 200})

    episode.step(move={0: go(0)}).shows(time=200, epoch_type=4, type=[0])


def test_the_mask_measures_the_wait_from_the_issue_time(start):
    episode = start(
        vehicles=[(1, 10), (1.01, 10)],
        requests=[(100, 0, 1)],
        decisions={"on_request": False, "clock_s": 400} | STRICT,
    )

    # At 400 s, 100 s of the rider's patience are left.
    episode.step().shows(time=400)

    assert episode.env.assignment_mask().tolist() == [[True, False, True]]
    with pytest.raises(InfeasibleActionError):
        episode.step(serve=[1])
    episode.step(serve=[0]).totals(max_wait_s=400)


def test_expired_requests_are_lost_and_not_shown(start):
    decisions = {"on_request": False, "keep_requests": True, "request_slots": 2}
    episode = start(requests=[(100, 0, 1), (150, 0, 1), (600, 0, 1)], decisions=decisions)

    episode.step(ask_s=200).shows(request={"time": [100, 150]})
    episode.step(ask_s=500).shows(request={"time": [150, 2001]})
    episode.step(ask_s=1000).shows(request={"time": [2001, 2001]}, requests_added=1)
    episode.totals(requests_total=3, requests_lost=3)


def test_infeasible_orders_are_skipped_and_counted(start):
    episode = start(
        vehicles=[(0, 1), (9, 10), (0, 10)],
        requests=[(100, 0, 3), (100, 0, 1)],
        sites=[(3, 0)],
        decisions={"request_slots": 3},
    ).step()

    # Too little energy, too far, an empty row; too little energy, no post; a past time.
    episode.step(serve=[0, 1, 2], move={0: go(0), 2: charge(0)}, ask_s=50)

    episode.shows(rejected=6, reward=0, time=2000, Q=[1, 10, 10], type=[0, 0, 0])
    episode.totals(rejected=6, requests_served=0)


def test_a_strict_refusal_changes_nothing(start):
    keys = {"vehicles": [(0, 10), (0, 1)], "requests": [(0, 0, 1)], "sites": [(3, 1)]}
    episode = start(**keys, decisions=STRICT).step()

    # The assignment and the first move are fine; the second move is not.
    with pytest.raises(InfeasibleActionError):
        episode.step(serve=[0], move={0: go(0), 1: go(0)})

    episode.totals(requests_served=0, reward=0, rejected=0, epochs=1)
    episode.step(serve=[1]).shows(time=100, reward=11, type=[0, -1], Q=[10, 0.5])


def test_observations_stay_in_their_space_and_gymnasium_s_checker_passes():
    env = gymnasium.make("openhail_core:Openhail-v0", scenario="manhattan-100").unwrapped
    with warnings.catch_warnings():
        # Times and points keep their units, against its advice, and tests open no window.
        warnings.filterwarnings("ignore", ".*Box|.*opens no window")
        check_env(env)

    # A ride across the whole area, booked just before the horizon, ends long after it.
    corner, opposite = (-20, -20), (20, 20)
    scenario = town([(corner, 10)], [(1999, corner, opposite)], fleet={"consumption_kwh_per_km": 0})
    episode = Episode(openhail_core.OpenhailEnv(scenario)).step().step(serve=[0])
    assert episode.observation["V"]["time"][0] > 7000
    assert episode.observation in episode.env.observation_space


def test_a_hidden_event_on_a_tick_leaves_the_tick_standing(start):
    episode = start(sites=[(3, 1)], decisions={"clock_s": 300})

    episode.step(move={0: go(0)}).shows(time=300, epoch_type=4, type=[0])


def test_a_job_half_a_millisecond_after_a_decision_keeps_its_time_and_epoch(start):
    episode = start(requests=[(0, 0, 1)]).step()

    episode.step(serve=[0], ask_s=99.9995).shows(epoch_type=5, type=[10])
    episode.step().shows(time=100, epoch_type=0, delta_time=0.0005, type=[-1])


def test_charging_where_there_is_no_post_is_infeasible(start):
    keys = {"vehicles": [(0, 5)], "sites": [(0, 0), (1, 1)]}

    start(**keys).step(move={0: charge(0)}).shows(rejected=1, type=[0], queue=[0, 0])
    with pytest.raises(InfeasibleActionError):
        start(**keys, decisions=STRICT).step(move={0: charge(0)})


@pytest.mark.parametrize("clock_s", [7.3, 0.7, 10 / 3])
def test_any_clock_period_ticks_once_a_period(start, clock_s):
    episode = start(horizon={"end_s": 200.5 * clock_s}, decisions={"clock_s": clock_s})

    for tick in range(1, 201):
        episode.step().shows(time=tick * clock_s, epoch_type=4)

    assert episode.step().terminated


def test_the_time_after_a_drop_off_counts_as_idle(start):
    episode = start(requests=[(0, 1, 3)]).step().step(serve=[0]).shows(time=300, type=[-1])

    episode.step().totals(vehicle_time_s={"to_pickup": 100, "carrying": 200, "idle": 1700})


def test_every_seed_has_its_own_demand():
    scenario = load_scenario({"extends": "manhattan-100", "demand": {"requests_per_day": 20}})
    env, wait = openhail_core.OpenhailEnv(scenario), ([100], np.zeros(100, int), -1.0)
    seeds = [*range(400), 2**16, 2**32, 2**32 + 1, 2**64]  # 53 and 325 were once twins

    def first_request(seed):
        observation = env.reset(seed=seed)[0]
        while observation["request"]["distance_km"][0] < 0:
            observation = env.step(wait)[0]
        return tuple(observation["request"]["orig"][0])

    assert len({first_request(seed) for seed in seeds}) == len(seeds)
