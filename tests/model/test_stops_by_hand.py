"""Stops, pooling and patience, on numbers from the town in by_hand.py."""

import pytest

from openhail_core import InfeasibleActionError
from tests.model.by_hand import charge, go, town

POOLED = {"fleet": {"seats": 2}, "demand": {"max_delay_s": 600}}
# The second trip lies on the way of the first.
ON_THE_WAY = [(0, 0, 4), (100, 2, 3)]


@pytest.fixture
def pool(start):
    """Starts an episode with two seats and a longest delay of 600 s, unless the keys differ."""

    def start_pooled(fleet=None, demand=None, **keys):
        own = {"fleet": fleet or {}, "demand": demand or {}}
        return start(**{name: POOLED[name] | own[name] for name in own}, **keys)

    return start_pooled


def riders(requests, **columns):
    """Return `demand` for these requests, with their `party` or `patience_s`."""
    return {"requests": town(requests=requests)["extends"]["demand"]["requests"] | columns}


def stops(episode, vehicle=0):
    """Return a vehicle's stops as (request, time)."""
    shown, count = episode.observation["stops"], episode.observation["V"]["stop_count"][vehicle]
    times_s = shown["time"][vehicle, :count].round(6).tolist()
    return list(zip(shown["request"][vehicle, :count].tolist(), times_s, strict=True))


def test_a_trip_on_the_way_adds_no_driving(pool):
    episode = pool(requests=ON_THE_WAY).step().step([0]).shows(reward=18 - 4)

    episode.shows(position=[[1, 0]], turn_Q=[9.5], load=[1], loc=[[4, 0]], Q=[8])
    episode.shows(request={"id": [1], "latest_pickup": [500], "latest_drop_off": [800]})
    episode.step([0], ask_s=150).shows(reward=12)

    assert stops(episode) == [(1, 200), (1, 300), (0, 400)]
    episode.step().shows(time=400, epoch_type=0, type=[-1])
    episode.totals(mean_delay_s=50, mean_occupancy=5 / 4, shared_rate=1, km_saved=1)


def test_the_discount_is_booked_at_the_first_stop_after_driving_together(pool):
    episode = pool(requests=ON_THE_WAY, prices={"pooling_discount": 0.5}).step().step([0])

    episode.step([0], ask_s=299).shows(reward=12, load=[2])
    episode.step(ask_s=300).shows(reward=-(18 + 12) / 2, load=[1])


def test_riders_who_only_meet_at_a_stop_do_not_share(pool):
    episode = pool(requests=[(0, 0, 2), (100, 2, 3)], prices={"pooling_discount": 0.5})

    episode.step().step([0]).step([0], ask_s=150)

    # On a tie the pickup takes the latest position.
    assert stops(episode) == [(0, 200), (1, 200), (1, 300)]
    episode.step().totals(shared_rate=0, fares=14 + 12)


def test_a_party_waits_for_enough_seats(pool):
    episode = pool(demand=riders([(0, 0, 2), (100, 1, 3)], party=[1, 2])).step().step([0])

    episode.shows(request={"party": [2]}).step([0], ask_s=150).shows(reward=14 - 3)

    assert stops(episode) == [(0, 200), (1, 300), (1, 500)]


def test_a_party_larger_than_the_vehicle_is_never_allowed(pool):
    episode = pool(demand=riders([(0, 0, 1)], party=[3])).step()

    assert episode.env.assignment_mask().tolist() == [[False, True]]
    episode.step([0]).shows(rejected=1)


@pytest.mark.parametrize(("max_delay_s", "allowed"), [(200, True), (199, False)])
def test_no_insertion_breaks_an_earlier_promise(pool, max_delay_s, allowed):
    # Turning back for the second rider delays the first by 200 s.
    episode = pool(requests=[(0, 0, 6), (100, 0, 6)], demand={"max_delay_s": max_delay_s})

    assert episode.step().step([0]).env.assignment_mask()[0, 0] == allowed


@pytest.mark.parametrize(("energy_kwh", "rejected"), [(3.001, 0), (3, 1)])
def test_an_insertion_leaves_the_energy_to_reach_a_post(pool, energy_kwh, rejected):
    episode = pool(vehicles=[(0, energy_kwh)], requests=[(0, 0, 3)])

    episode.step().step([0]).shows(rejected=rejected)


def test_a_vehicle_holds_at_most_max_stops(pool):
    episode = pool(requests=[(0, 1, 3)] * 2, fleet={"max_stops": 3}, decisions={"request_slots": 2})

    episode.step().step([0, 0]).shows(requests_served=1, rejected=1)


def test_several_rows_may_name_one_vehicle(pool):
    episode = pool(requests=[(0, 1, 3), (0, 2, 4)], decisions={"request_slots": 2})

    episode.step().step([0, 0], ask_s=1).shows(reward=14 + 14 - 4)

    assert stops(episode) == [(0, 100), (1, 200), (0, 300), (1, 400)]


def test_boarding_counts_as_carrying_and_the_vehicle_turns_after_it(pool):
    episode = pool(requests=[(0, 1, 2)], fleet={"boarding_s": 30}).step()

    episode.step([0], ask_s=110).shows(activity=[2], turn_time=[130], position=[[1, 0]])
    episode.step().shows(time=230).totals(mean_wait_s=100, vehicle_time_s={"carrying": 130})


def test_a_move_waits_for_the_last_stop_and_an_insertion_cancels_it(pool):
    episode = pool(requests=ON_THE_WAY).step()

    episode.step([0], move={0: charge(0)}).shows(type=[3], t_dest=[800], activity=[2])
    episode.step([0], ask_s=150).shows(type=[10], target_charger=[-1], t_dest=[400])


def test_a_detour_pays_for_the_waits_that_it_lengthens(pool):
    episode = pool(requests=[(0, 2, 3), (0, -1, 3)], prices={"per_wait_min": 0.6})

    episode.step().step([0]).shows(reward=12 - 3 - 2)
    # The first rider now waits 200 s more, and the second 100 s.
    episode.step([0], ask_s=1).shows(reward=18 - 2 - 2 - 1).totals(wait_cost=5, max_wait_s=400)


def test_a_route_sets_the_order_and_takes_a_request(pool):
    episode = pool(requests=ON_THE_WAY).step().step([0])

    episode.step(routes={0: [1, 0, 1]}, ask_s=150).shows(reward=12 - 1, requests_served=1)

    assert stops(episode) == [(1, 200), (0, 400), (1, 500)]


@pytest.mark.parametrize(
    "route", [[], [1, 1], [0, 1], [0, 0], [0, 1, 1, 1], [0, 7, 7], [0, 1, 1]], ids=str
)
def test_a_route_with_other_stops_or_a_broken_promise_changes_nothing(pool, route):
    for strict in (False, True):
        episode = pool(requests=ON_THE_WAY, decisions={"strict": strict}).step().step([0])

        if strict:
            with pytest.raises(InfeasibleActionError):
                episode.step(routes={0: route})
        else:
            episode.step(routes={0: route}, ask_s=150).shows(rejected=1, reward=0)

        assert stops(episode) == [(0, 400)]


def test_a_row_that_a_route_took_goes_to_no_other_vehicle(pool):
    episode = pool(vehicles=[(0, 10)] * 2, requests=[(0, 1, 2)]).step()

    episode.step([0], routes={1: [0, 0]}, ask_s=1).shows(rejected=1, stop_count=[0, 2])


def test_a_kept_request_leaves_its_slot_when_its_patience_ends(start):
    demand = riders([(100, 0, 1)], patience_s=[50])
    episode = start(demand=demand, decisions={"keep_requests": True}).step()

    episode.step(ask_s=149).shows(request={"id": [0]})
    episode.step(ask_s=150).shows(request={"id": [-1]}).totals(requests_cancelled=1)


def test_a_rider_who_cancels_pays_nothing_and_the_ride_ends_there(start):
    episode = start(demand=riders([(0, 3, 4)], patience_s=[100]), prices={"per_lost_request": 5})

    episode.step().step([0], ask_s=50).shows(reward=12 - 4, requests_served=1)
    episode.step().shows(time=100, epoch_type=0, type=[-1], loc=[[1, 0]], Q=[9.5])

    episode.shows(reward=-12 + 3 - 5, requests_served=-1)
    episode.totals(reward=-1 - 5, requests_served=0, requests_lost=1, requests_cancelled=1)


def test_a_pickup_at_the_end_of_the_patience_comes_first(start):
    episode = start(demand=riders([(0, 3, 4)], patience_s=[300]))

    episode.step().step([0]).shows(time=400).totals(requests_served=1, requests_cancelled=0)


def test_after_a_cancellation_the_others_arrive_sooner(pool):
    demand = riders([(0, 0, 4), (0, -2, 4)], patience_s=[0.5, 100])
    episode = pool(demand=demand).step().step([0]).step([0], ask_s=50)
    assert stops(episode) == [(1, 200), (1, 800), (0, 800)]

    assert stops(episode.step(ask_s=100)) == [(0, 600)]


def test_a_move_starts_from_the_new_last_stop(start):
    episode = start(demand=riders([(0, 3, 4)], patience_s=[100])).step()

    episode.step([0], move={0: go(0)}, ask_s=150).shows(type=[4], loc=[[0.5, 0]], t_dest=[200])


def test_a_move_is_dropped_if_a_cancellation_leaves_too_little_energy_for_it(start):
    # The trip is given as 0 km long, and would have ended at the location.
    demand = riders([(0, -2, 6)], patience_s=[100], distance_km=[0])
    episode = start(vehicles=[(0, 2)], sites=[(6, 0)], demand=demand).step()

    episode.step([0], move={0: go(0)}, ask_s=150).shows(loc=[[-1, 0]], target_charger=[-1])


def test_without_seats_stops_go_last_and_a_trip_keeps_its_distance(start):
    demand = riders([(0, 0, 2), (100, 1, 2)], distance_km=[3, 2], party=[9, 9])
    episode = start(demand=demand, fleet={"boarding_s": 10}).step().step([0])

    episode.shows(position=[[0.6, 0]], load=[9], request={"latest_drop_off": [-1]})

    assert stops(episode.step([0], ask_s=150)) == [(0, 310), (1, 410), (1, 620)]


def test_insertion_gives_a_request_to_the_vehicle_that_adds_least(pool):
    # The second vehicle stands at the second origin, but would drive 1 km more.
    episode = pool(dispatcher="insertion", vehicles=[(0, 10), (2, 10)], requests=ON_THE_WAY)

    episode.step().totals(shared_rate=1, distance_km={"to_pickup": 0, "carrying": 4})


def test_nearest_gives_it_to_the_vehicle_that_comes_first(pool):
    episode = pool(dispatcher="nearest", vehicles=[(0, 10), (2, 10)], requests=ON_THE_WAY)

    episode.step().totals(shared_rate=0, distance_km={"to_pickup": 0, "carrying": 5})


def test_without_seats_a_vehicle_is_in_reach_from_its_drop_off_however_far_it_is_now(start):
    # The first trip is 15 km long on the map, but recorded as 1 km.
    requests = {"time_s": [10, 20], "origin_km": [[0, 0], [15, 0]], "distance_km": [1, 1]}
    requests["destination_km"] = [[15, 0], [14, 0]]
    episode = start(sites=[(15, 1)], fleet={"boarding_s": 10}, demand={"requests": requests})

    episode.step().step(serve=[0]).shows(time=20)

    assert episode.env.assignment_mask().tolist() == [[True, True]]
