"""What a dispatcher does and leaves to the agent, on numbers from the town in by_hand.py."""

import pytest

from openhail_core import InfeasibleActionError
from tests.model.by_hand import charge, go

CLOCK = {"clock_s": 1000}


def test_one_step_covers_every_request_up_to_the_tick(start):
    requests = [(100, 0, 2), (600, 3, 4)]
    episode = start(dispatcher="nearest", requests=requests, sites=[(3, 1)], decisions=CLOCK)

    # Each ride is followed by 1 km to the only location.
    episode.step().shows(time=1000, delta_time=1000, requests_added=2, requests_served=2)
    episode.shows(reward_components={"service": 12 + 11, "reposition": -2})
    episode.totals(epochs=3)


def test_a_charging_vehicle_is_given_a_request(start):
    episode = start(
        dispatcher="nearest", vehicles=[(0, 5)], requests=[(100, 0, 1)], decisions=CLOCK
    )

    episode.step(move={0: charge(0)}).totals(requests_served=1, energy_charged_kwh=1)


def test_a_low_battery_is_sent_to_charge_only_at_the_end_of_a_ride(start):
    episode = start(
        dispatcher="nearest", vehicles=[(0, 2.5), (1, 1)], requests=[(0, 0, 2)], decisions=CLOCK
    )

    # The first is back at 400 s with 0.5 kWh. The second had no ride.
    episode.step().shows(type=[1, 0], Q=[6.5, 1])


def test_the_agent_is_asked_at_a_tick_that_ties_with_a_drop_off(start):
    episode = start(dispatcher="random", requests=[(800, 0, 2)], sites=[(3, 1)], decisions=CLOCK)

    episode.step().shows(time=1000, epoch_type=0, type=[-1])
    episode.step(ask_s=1050).shows(type=[4], loc=[[2.5, 0]])


def test_the_asked_time_and_the_gap_limit_outlast_the_dispatcher_s_decisions(start):
    requests = [(100, 0, 1), (450, 0, 1)]
    episode = start(dispatcher="nearest", requests=requests, decisions={"max_gap_s": 500})

    episode.step(ask_s=250).shows(time=250, epoch_type=5, requests_served=1)
    episode.step().shows(time=750, epoch_type=4, requests_served=1)


def test_the_agent_s_serve_is_ignored_and_its_move_replaces_the_dispatcher_s(start):
    episode = start(
        dispatcher="nearest",
        vehicles=[(0, 10), (1, 10)],
        requests=[(1000, 0, 1)],
        sites=[(1, 1), (5, 0)],
        decisions=CLOCK,
    ).step()

    episode.step(serve=[1], move={0: go(1)}).shows(loc=[[5, 0], [1, 0]], reward=11 - 4)


def test_strict_mode_forgives_only_a_move_for_a_vehicle_that_was_just_assigned(start):
    episode = start(
        dispatcher="nearest",
        vehicles=[(0, 5), (-9, 5)],
        requests=[(1000, 0, -2)],
        sites=[(-2, 1), (9, 0)],
        decisions=CLOCK | {"strict": True},
    ).step()

    with pytest.raises(InfeasibleActionError):
        episode.step(move={1: go(1)})
    # 9 km were within reach; after the ride, 11 km are not.
    episode.step(move={0: go(1)}).shows(rejected=1, requests_served=1, target_charger=[0, -1])
