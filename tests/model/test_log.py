"""The log says what became of each request, and what it all cost."""

from pathlib import Path

import numpy as np
import pytest

from openhail_core import OpenhailEnv, simulate
from openhail_core.schema import codes, ledger
from tests.model.by_hand import Episode, charge, town
from tests.model.compare import assert_matches
from tests.model.generate import ErraticPolicy, mixed_scenario, seeds
from tests.model.slow.world import World


def logged(**keys):
    env = OpenhailEnv(town(**keys))
    env.start_log()
    return Episode(env)


def table(episode):
    return episode.env.log().tables()["requests"]


def test_a_lost_request_has_no_times_and_pays_nothing():
    episode = logged(requests=[(100, 1, 3), (200, 0, 1)]).step().step([0]).step()

    requests = table(episode)

    np.testing.assert_array_equal(requests["pickup_s"], [200, np.nan])
    np.testing.assert_array_equal(requests["drop_off_s"], [400, np.nan])
    expected = {"vehicle": [0, -1], "fare": [14, 0], "driving_cost": [3, 0], "direct_s": [200, 100]}
    assert_matches(requests, expected)


def test_each_loss_has_its_reason():
    # The vehicle has the energy for 4 km, and can come 4 km in time.
    requests = [(100, 5, 5), (200, 1, 3), (300, 1, 2), (400, 0, 1)]
    episode = logged(vehicles=[(0, 2.01)], requests=requests).step().step().step().step()

    outcomes = ["nobody_in_reach", "nobody_with_charge", "declined", "waiting"]
    assert table(episode)["outcome"].tolist() == outcomes
    assert table(episode.step([0]))["outcome"][3] == "served"
    assert table(episode)["decided_s"].tolist() == [100, 200, 300, 400]


def test_a_request_that_found_no_slot_was_never_shown():
    decisions = {"on_request": False, "clock_s": 200, "request_slots": 1}
    episode = logged(requests=[(100, 0, 1), (150, 0, 1)], decisions=decisions).step().step()

    assert table(episode)["outcome"].tolist() == ["never_shown", "declined"]


def test_a_kept_request_is_judged_when_it_was_last_on_show():
    decisions = {"keep_requests": True, "clock_s": 350}
    episode = logged(requests=[(100, 2, 3)], decisions=decisions)

    # It could be fetched at 100 s, but no longer at 350 s.
    episode.finish()

    assert_matches(table(episode), {"outcome": ["nobody_in_reach"], "decided_s": [500]})


def test_a_loss_before_the_log_began_has_no_reason():
    episode = Episode(OpenhailEnv(town(requests=[(100, 0, 1), (200, 0, 1)]))).step().step()

    episode.env.start_log()

    assert table(episode.step())["outcome"].tolist() == ["lost", "declined"]


@pytest.mark.parametrize("seed", seeds(30))
def test_the_log_adds_up_to_the_summary(seed):
    scenario = mixed_scenario(seed, strict=False)
    env = OpenhailEnv(scenario, [None, None, "nearest"][seed // 3 % 3])
    policy = ErraticPolicy(World(scenario), seed)
    env.start_log()
    observation, terminated = env.reset(seed=0)[0], False

    while not terminated:
        observation, _, terminated, _, _ = env.step(policy(observation))

        log, summary = env.log(), env.summary()
        stretches, served = log.stretches, log.outcomes["outcome"] == codes.SERVED
        charging = stretches["activity"] == codes.IS_CHARGING
        moving = stretches["activity"] == codes.IS_MOVING
        totals = {
            "fares": log.outcomes["fare"].sum(),
            "electricity_cost": stretches["cost"][charging].sum(),
            "driving_cost": stretches["cost"][~charging].sum(),
            "energy_charged_kwh": (stretches["end_kwh"] - stretches["start_kwh"])[charging].sum(),
            "requests_served": served.sum(),
            "distance_km": {"moving": stretches["km"][moving].sum()},
        }
        assert_matches(vars(summary), totals, f"at {observation['time']} s: summary")
        ride_cost = summary.driving_cost - stretches["cost"][moving].sum()
        assert log.outcomes["driving_cost"].sum() == pytest.approx(ride_cost, abs=1e-6)
        amounts = np.bincount(log.ledger["kind"], log.ledger["amount"], len(ledger.KINDS))
        assert_matches(vars(summary), ledger.figures_of(amounts.tolist()), "ledger")
        penalties = summary.wait_cost + summary.lost_cost
        assert log.outcomes["penalty"].sum() == pytest.approx(penalties, abs=1e-6)
        assert (np.isnan(log.rides["pickup_s"]) == ~served).all()


def test_the_mean_queue_time_counts_those_who_still_wait(start):
    episode = start(vehicles=[(0, 4), (0, 4), (0, 4)])

    # The first gets the post at once, and the second after 600 s.
    episode.step(move=dict.fromkeys(range(3), charge(0))).step(ask_s=900)

    episode.totals(charges=2, mean_queue_wait_s=(0 + 600 + 900) / 3)


def test_the_mean_queue_time_of_a_day_that_ends_with_a_queue():
    scenario = Path(__file__).parents[1] / "importing" / "misread" / "queue-at-end.yaml"

    assert simulate(scenario, "nearest").mean_queue_wait_s == pytest.approx(1200)
