"""Prices, bookings, re-assignment and traffic, on numbers from the town in by_hand.py."""

import pytest

from openhail_core import MalformedActionError, OpenhailEnv
from tests.model.by_hand import Episode, go, town
from tests.model.test_stops_by_hand import riders

PRICES = {"fare_factors": {"low": 0.5, "high": 3}}
POOL = {"fleet": {"seats": 1}, "decisions": {"reassign": True}}


def test_only_those_who_accept_the_factor_ask_and_they_pay_it(start):
    demand = riders([(100, 0, 1), (200, 0, 2), (900, 2, 3)], willingness=[1.9, 2, 2])
    episode = start(demand=demand, decisions=PRICES).step(fare_factors=2)

    episode.shows(time=200, fare_factors=[2], request={"fare_factor": [2]}, requests_added=1)
    # The rider has asked, so a new factor does not change their fare.
    episode.step([0], fare_factors=3).shows(reward=2 * 14 - 2).finish()

    episode.totals(requests_total=1, requests_lost=0, requests_priced_out=2, fares=28)


@pytest.mark.parametrize("factors", [3.1, 0.4, float("nan"), [1, 1], "2"])
def test_a_malformed_factor_changes_nothing(factors):
    env = OpenhailEnv(town(demand=riders([(100, 0, 1)], willingness=[2]), decisions=PRICES))
    saved = Episode(env).env.snapshot()

    with pytest.raises(MalformedActionError, match="fare_factors"):
        env.step({"fare_factors": factors})

    assert env.snapshot() == saved


def test_an_early_vehicle_waits_and_the_wait_counts_from_the_wanted_time(start):
    demand = riders([(50, 1, 3)], wanted_s=[1000]) | {"bookings": {"release_s": 300}}
    episode = start(demand=demand, prices={"per_wait_min": 6})
    assert not episode.observation["bookings"].any()

    assert episode.step(ask_s=60).observation["bookings"][0, :3].tolist() == [0, 1, 0]
    episode.step().shows(time=700, request={"wanted_time": [1000], "latest_pickup": [1400]})
    assert not episode.observation["bookings"].any()
    episode.step([0], ask_s=900).shows(reward=14 - 3, position=[[1, 0]], activity=[1], load=[0])

    episode.step().shows(time=1200).totals(mean_wait_s=0, mean_delay_s=0, requests_booked=1)


def test_a_booking_pays_the_factor_of_its_time_and_its_loss_has_its_own_price(start):
    trips = [(100, 0, 1), (100, 0, 1), (1500, 0, 1)]
    demand = riders(trips, wanted_s=[1100, 1300, 1500], willingness=[2, 2, 3])
    prices = {"per_lost_request": 1, "per_lost_booking": 20}
    episode = start(demand=demand, prices=prices, decisions=PRICES)

    episode.step(fare_factors=2, ask_s=150).step(fare_factors=3).shows(time=200).step([0]).finish()

    episode.totals(fares=24, requests_priced_out=0, bookings_lost=1, lost_cost=21)


def test_a_reassigned_rider_takes_the_fare_along_and_each_vehicle_pays_what_it_drove(start):
    episode = start(
        vehicles=[(3, 10), (0.5, 10)], requests=[(0, 0, 1)], decisions=POOL["decisions"]
    )
    episode.step().step([0], ask_s=100).shows(reward=12 - 4)

    # Vehicle 0 has driven 1 km and is spared 3; vehicle 1 drives 1.5.
    episode.step(reassign={0: 1}).shows(reward=3 - 1.5, time=100, stop_count=[0, 2]).finish()

    episode.totals(reassignments=1, mean_wait_s=150, driving_cost=2.5, requests_served=1)


def test_a_reassignment_that_breaks_a_promise_or_takes_a_rider_on_board_is_skipped(start):
    episode = start(vehicles=[(1, 10), (5, 10)], requests=[(0, 0, 3)], decisions=POOL["decisions"])
    episode.step().step([0], ask_s=50)

    episode.step(reassign={0: 1}, ask_s=200).shows(rejected=1, stop_count=[1, 0])
    episode.step(reassign={0: 1}).shows(rejected=1, time=400)


def test_two_vehicles_swap_riders_through_their_routes_or_not_at_all(start):
    keys = POOL | {"demand": {"max_delay_s": 400}, "fleet": {"seats": 1, "max_stops": 2}}
    episode = start(vehicles=[(0, 10), (3, 10)], requests=[(0, 3, 4), (0, 0, -1)], **keys)
    episode.step().step([0]).step([1], ask_s=50)

    episode.step(routes={0: [1, 1]}, ask_s=50).shows(rejected=1).totals(reassignments=0)
    episode.step(routes={0: [1, 1], 1: [0, 0]}).shows(rejected=0, reward=2 * 2)

    episode.totals(reassignments=2, mean_wait_s=100)


def test_traffic_shows_when_its_leg_begins_and_a_late_rider_is_priced(start):
    demand = riders([(0, 3, 4)], traffic=[(2, 0.5)])
    episode = start(demand=demand, prices={"per_late_min": 3, "per_wait_min": 0.6}).step()

    episode.step([0], move={0: go(0)}, ask_s=100).shows(traffic=[2], position=[[0.5, 0]])
    assert episode.observation["stops"]["time"][0, :2].tolist() == pytest.approx([600, 700])
    episode.shows(reward=12 - 4 - 6, t_dest=[1100])
    episode.step(ask_s=610).shows(traffic=[0.5], reward=-10, t_dest=[1050])

    episode.totals(requests_late=1, late_cost=10, requests_served=1, energy_used_kwh=2)


def test_repeating_a_route_does_not_draw_the_traffic_again(start):
    demand = riders([(0, 3, 4)], traffic=[(2, 1)]) | {"max_delay_s": 400}
    episode = start(demand=demand, fleet={"seats": 1}).step().step([0], ask_s=100)

    episode.step(routes={0: [0, 0]}).shows(rejected=0, time=700)


def test_a_mapping_may_list_only_its_orders():
    env = OpenhailEnv(town(requests=[(100, 1, 3)]))
    Episode(env).step()

    with pytest.raises(MalformedActionError, match=r"moves\[0\].location is -1"):
        env.step({"moves": [{"vehicle": 0, "location": -1}]})
    step = env.step({"assignments": [{"vehicle": 0}], "moves": [{"vehicle": 0, "location": 0}]})

    assert step[1] == 14 - 3 - 3
