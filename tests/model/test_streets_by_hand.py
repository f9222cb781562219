"""Streets and kerbside, with the prices and batteries of the town in by_hand.py.

3 (0, 1) <-- 2 (1, 1)      A one-way block. Each side takes 100 s and is 1 km long.
v            ^
0 (0, 0) --> 1 (1, 0)
"""

import pytest

from openhail_core import OpenhailEnv, load_scenario, make_controller
from tests.model.by_hand import Episode, charge, go, town
from tests.model.cities import city_with_streets

NODES = [(0, 0), (1, 0), (1, 1), (0, 1)]
BLOCK = {(node, (node + 1) % 4): (100, 1) for node in range(4)}


def streets(more=None, by_hour=None, boards=(), **travel):
    return {
        "city": city_with_streets(NODES, BLOCK | (more or {}), by_hour, boards),
        "travel": {"streets": True, **travel},
        "fleet": {"speed_kmh": 12.96},  # the default, which draws no warning
    }


def test_points_move_to_the_nearest_node_and_the_lowest_on_a_tie(start):
    episode = start(
        vehicles=[(0.5, 10), ((0.9, 3), 10)],
        requests=[(0, (0.2, -0.1), (1.2, 0.5))],
        sites=[((-4, 2), 1)],
        **streets(),
    )

    episode.shows(node=[0, 2], loc=[[0, 0], [1, 1]], chargers={"loc": [[0, 1]]})
    episode.step().shows(request={"orig": [[0, 0]], "dest": [[1, 0]]})
    episode.step([0]).shows(reward=10 + 2 - 1)


def test_riders_board_only_at_marked_nodes_and_vehicles_and_sites_stand_at_any(start):
    episode = start(
        vehicles=[(1, 10)],
        requests=[(0, (0.9, 0.2), (0.6, -0.1))],
        sites=[((1, 0), 1)],
        **streets(boards=[1, 0, 1, 1]),
    )

    episode.shows(node=[1], chargers={"loc": [[1, 0]]})
    episode.step().shows(request={"orig": [[1, 1]], "dest": [[0, 0]]})


def test_a_journal_of_older_rules_is_replayed_with_riders_at_any_node():
    keys = town(requests=[(0, (0.9, 0.2), (0.6, -0.1))], **streets(boards=[1, 0, 1, 1]))
    env = OpenhailEnv(load_scenario(keys).under_rules(2))

    Episode(env).step().shows(request={"orig": [[1, 0]], "dest": [[1, 0]]})


def test_the_way_back_is_longer_and_the_fare_keeps_the_straight_line(start):
    episode = start(requests=[(0, 1, 0)], **streets()).step()

    episode.shows(request={"distance_km": [3]})
    episode.step([0]).shows(time=400, reward=10 + 2 - 4, Q=[8])


def test_a_given_distance_is_not_used(start):
    trip = {"time_s": [0], "origin_km": [(0, 0)], "destination_km": [(1, 0)], "distance_km": [7]}
    episode = start(demand={"requests": trip}, **streets())

    episode.step().shows(request={"distance_km": [1]})


@pytest.mark.parametrize(
    ("diagonal", "time_s", "km"), [((150, 5), 150, 5), ((200, 5), 200, 2), ((250, 1.5), 200, 2)]
)
def test_a_vehicle_takes_the_fastest_path_and_of_those_the_shortest(start, diagonal, time_s, km):
    episode = start(requests=[(0, 0, (1, 1))], **streets({(0, 2): diagonal}))

    episode.step().step([0]).shows(time=time_s, Q=[10 - km / 2])


def test_of_two_equal_paths_it_takes_that_by_the_lower_node(start):
    episode = start(sites=[((1, 1), 0)], **streets({(0, 3): (100, 1), (3, 2): (100, 1)}))

    episode.step(move={0: go(0)}, ask_s=50).shows(node=[1])


def test_a_moving_vehicle_is_next_free_at_its_next_node_and_pays_edge_by_edge(start):
    episode = start(sites=[((0, 1), 0)], **streets())

    episode.step(move={0: go(0)}, ask_s=30).shows(reward=-1, V={"time": [100], "Q": [9.5]})
    episode.step(ask_s=100).shows(reward=0, node=[1], V={"time": [100]})
    episode.step(ask_s=101).shows(reward=-1, node=[2], V={"time": [200], "Q": [9]})


def test_it_finishes_the_edge_before_it_fetches_a_rider(start):
    episode = start(requests=[(10, 0, 1)], sites=[((1, 1), 0)], **streets())

    # The rider stands 10 s behind it, and it must go round the block.
    episode.step(move={0: go(0)}).step([0], ask_s=99).shows(activity=[3], reward=10 + 2 - 4)
    episode.step(ask_s=100).shows(activity=[1])
    episode.step().shows(time=500).totals(
        max_wait_s=390,
        vehicle_time_s={"moving": 100, "to_pickup": 300, "carrying": 100},
        distance_km={"moving": 1, "to_pickup": 3, "carrying": 1},
    )


def test_at_the_instant_that_it_reaches_a_node_it_can_turn_there(start):
    episode = start(sites=[((1, 1), 0), (0, 0)], **streets({(1, 0): (100, 1)}))

    episode.step(move={0: go(0)}, ask_s=100)

    episode.step(move={0: go(1)}, ask_s=150).shows(t_dest=[200], q_dest=[9])


@pytest.mark.parametrize(
    "slower",
    [
        {"time_factor_by_time": {"03:00": 1, "04:00": 2}},
        {"by_hour": [1] * 4 + [0.5] * 20},
        {"by_hour": [3] * 24, "time_factor_by_time": {"03:00": 1, "04:00": 2}},
    ],
)
def test_a_new_factor_applies_at_once_to_a_vehicle_on_an_edge(start, slower):
    episode = start(requests=[(3560, 0, 1)], horizon={"end_s": 5000}, **streets(**slower))

    episode.step().step([0]).shows(time=3600 + 2 * 60)


def test_the_reserve_is_the_way_to_the_post_and_not_from_it(start):
    # After the ride, the post lies 1 km behind and 3 km ahead.
    episode = start(vehicles=[(0, 1.5), (0, 2.01)], requests=[(0, 0, 1)], **streets()).step()

    assert episode.env.assignment_mask().tolist() == [[False, True, True]]


def test_the_closest_location_is_that_of_the_shortest_way_there(start):
    sites = [(0, 0), ((0, 1), 0)]
    episode = start(dispatcher="nearest", requests=[(0, 0, 1)], sites=sites, **streets())

    episode.step().shows(node=[3], Q=[8.5])


def test_with_kerbside_the_mask_lets_a_vehicle_stay_where_it_dropped_off(start):
    for kerbside in (False, True):
        episode = start(requests=[(0, 0, 2)], decisions={"kerbside": kerbside})

        episode.step().step([0]).shows(type=[-1])

        assert episode.env.reposition_mask().tolist() == [[kerbside, True]]


@pytest.mark.parametrize(("dispatcher", "low_end_km"), [("nearest", 0), ("random", -2)])
def test_with_kerbside_a_dispatcher_moves_only_those_that_it_sends_to_charge(
    start, dispatcher, low_end_km
):
    episode = start(
        dispatcher=dispatcher,
        vehicles=[(1, 10), (-1, 2.5)],
        requests=[(0, 1, 2), (1, -1, -2)],
        decisions={"kerbside": True},
    )

    episode.step().shows(loc=[[2, 0], [low_end_km, 0]])


@pytest.mark.parametrize(("options", "code"), [({}, go(0)), ({"kerbside": True}, 0)])
def test_nearest_stays_at_the_kerb_only_with_its_own_option(options, code):
    vehicles, requests = [(1, 10), (-1, 2.5)], [(0, 1, 2), (0, -1, -2)]
    decisions = {"kerbside": True, "request_slots": 2}
    episode = Episode(OpenhailEnv(town(vehicles, requests, decisions=decisions))).step()

    _, moves, _ = make_controller("nearest", episode.env.scenario, **options)(episode.observation)

    assert moves.tolist() == [code, charge(0)]
