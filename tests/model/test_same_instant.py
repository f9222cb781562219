"""Requests of one instant each get their decision, on numbers from the town in by_hand.py."""

import numpy as np
import pytest

from openhail_core import OpenhailEnv, load_scenario, simulate
from openhail_core.env.vector import OpenhailVectorEnv
from openhail_core.env.wrappers import FlatObservation, OneChoice
from openhail_core.simulation import play
from tests.model.by_hand import Episode, town
from tests.model.compare import assert_identical

# Three riders at 100 s, whose trips are 1, 2 and 3 km long and earn 11, 12 and 13.
THREE = {"vehicles": [(0, 10)] * 3, "requests": [(100, 0, km) for km in (1, 2, 3)]}
BATCHES = {"on_request": False, "clock_s": 200}


def on_show(episode):
    trips_km = episode.observation["request"]["distance_km"]
    return trips_km[trips_km >= 0].tolist()


def test_they_come_in_turn_in_epochs_of_zero_length(start):
    episode = start(**THREE)

    assert on_show(episode.step().shows(time=100, epoch_type=3, requests_added=1)) == [1]
    assert on_show(episode.step([0]).shows(delta_time=0, epoch_type=3, reward=11)) == [2]
    assert on_show(episode.step().shows(delta_time=0, requests_added=1, reward=0)) == [3]
    episode.step([1]).shows(time=200, reward=13)
    episode.totals(requests_served=2, requests_lost=1, requests_lost_unseen=0)


def test_they_fill_all_the_slots_at_a_time(start):
    episode = start(**THREE, decisions={"request_slots": 2})

    assert on_show(episode.step()) == [1, 2]
    assert on_show(episode.step([0, 1]).shows(time=100, reward=23)) == [3]


def test_a_kept_request_is_pushed_out_only_after_it_was_seen(start):
    episode = start(**THREE, decisions={"request_slots": 2, "keep_requests": True})

    assert on_show(episode.step()) == [1, 2]
    assert on_show(episode.step()) == [2, 3]
    episode.totals(requests_lost=1, requests_lost_unseen=0)


def test_a_tick_at_their_instant_comes_once(start):
    episode = start(**THREE, decisions={"clock_s": 100})

    assert episode.finish()[:4] == [(100, 4), (100, 3), (100, 3), (200, 4)]


def test_a_batch_counts_those_that_find_no_slot(start):
    episode = start(**THREE, decisions=BATCHES | {"request_slots": 1})

    assert on_show(episode.step().shows(time=200, requests_added=3)) == [3]
    episode.totals(requests_lost=2, requests_lost_unseen=2)


def test_a_request_that_expires_between_batches_is_lost_unseen(start):
    episode = start(requests=[(100, 0, 1), (700, 0, 2)], decisions=BATCHES | {"clock_s": 1000})

    assert on_show(episode.step()) == [2]
    episode.step().totals(requests_lost=2, requests_lost_unseen=1)


@pytest.mark.parametrize("dispatcher", ["nearest", "random"])
@pytest.mark.parametrize("keep", [False, True])
def test_a_dispatcher_serves_them_all(start, dispatcher, keep):
    episode = start(dispatcher=dispatcher, **THREE, decisions={"keep_requests": keep})

    episode.step().shows(time=2000, requests_added=3, requests_served=3)


@pytest.mark.parametrize("controller", ["nearest", "random", "planner", "ppo"])
def test_simulate_serves_them_all_as_stepping_does(controller):
    summary = simulate(town(**THREE), controller)

    assert (summary.requests_served, summary.requests_lost_unseen) == (3, 0)
    assert play(OpenhailEnv(town(**THREE)), controller, seed=0).summary == summary


def test_the_first_release_s_rules_show_only_the_last():
    episode = Episode(OpenhailEnv(load_scenario(town(**THREE)).under_rules(1)))

    assert on_show(episode.step().shows(requests_added=3)) == [3]
    episode.step([0]).shows(time=400).totals(requests_served=1, requests_lost=2)


def test_a_snapshot_between_two_of_them_goes_on_with_the_next():
    episode, twin = Episode(OpenhailEnv(town(**THREE))), Episode(OpenhailEnv(town(**THREE)))
    episode.step().step([0])

    twin.observation = twin.env.restore(episode.env.snapshot())

    assert on_show(twin) == [2]
    assert on_show(twin.step([1])) == [3]
    assert_identical(twin.observation, episode.step([1]).observation)


def test_one_choice_asks_about_each():
    env = OneChoice(OpenhailEnv(town(**THREE)), asks="request")
    env.reset(seed=0)

    steps = [env.step(1) for _ in range(3)]

    assert [terminated for _, _, terminated, _, _ in steps] == [False, False, True]
    assert env.unwrapped.summary().requests_served == 3


def test_a_flat_observation_shows_each():
    env = FlatObservation(OpenhailEnv(town(**THREE)))
    env.reset(seed=0)

    assert len({env.step(([3], [0] * 3, -1))[0].tobytes() for _ in range(3)}) == 3


def test_each_member_of_a_vector_env_shows_each():
    envs = OpenhailVectorEnv(2, town(**THREE))
    observations, _ = envs.reset(seed=0)
    shown_km = []

    for _ in range(3):
        observations = envs.step((np.full((2, 1), 3), np.zeros((2, 3), int), np.zeros(2)))[0]
        shown_km.append(observations["request"]["distance_km"].ravel().tolist())

    assert shown_km == [[1, 1], [2, 2], [3, 3]]
