"""Cases whose best reward can be worked out in the head, and which the bound must meet.

A kilometre takes 100 s, uses 1 kWh and costs 1. A ride pays 10. A post gives 1 kWh in 100 s.
"""

import pytest

from openhail_core import OpenhailEnv, ScenarioError, load_scenario, upper_bound
from openhail_core.experiments.bound import travel
from openhail_core.experiments.bound.network import build_network
from openhail_core.scenario.keys import Prices
from openhail_core.scenario.loading import with_overrides
from tests.model.by_hand import Episode, go
from tests.model.cities import city_with_streets


def street(rides, vehicles=((0, 50),), posts=0, **changes):
    """Rides are (time, from, to) and vehicles (place, kWh), along a street with a site at 0."""
    times, origins, destinations = zip(*rides, strict=True) if rides else ((), (), ())
    places, energies = zip(*vehicles, strict=True)
    requests = {
        "time_s": times,
        "origin_km": [(x, 0) for x in origins],
        "destination_km": [(x, 0) for x in destinations],
    }
    keys = {
        "horizon": {"end_s": 2400},
        "demand": {"max_wait_s": 0, "requests": requests},
        "fleet": {
            "battery_kwh": 50,
            "charge_kw": 36,
            "consumption_kwh_per_km": 1,
            "speed_kmh": 36,
            "start": {"position_km": [(x, 0) for x in places], "energy_kwh": energies},
        },
        "infrastructure": {"position_km": [(0, 0)], "posts": [posts]},
        "prices": {"base_fare": 10, "fare_per_km": 0, "cost_per_km": 1},
    }
    return with_overrides(keys, changes)


def one_way(rides, more=None, factors=None, **changes):
    """The street runs one way from 0 to 3, whence a road of 300 s and 3 km leads back."""
    edges = {(0, 1): (100, 1), (1, 2): (100, 1), (2, 3): (100, 1), (3, 0): (300, 3)} | (more or {})
    changes["city"] = city_with_streets([(x, 0) for x in range(4)], edges)
    changes["travel"] = {"streets": True, "time_factor_by_time": factors}
    return street(rides, fleet={"speed_kmh": 12.96}, **changes)


MOTORWAY = {(0, 2): (50, 6)}
EMPTY, THERE_AND_BACK = ((0, 0),), [(0, 0, 2), (200, 2, 0)]
OUT_OF_ORDER = [(0, 3, 4), (1, 0, 3)]
CASES = {
    "no requests": (street([]), 0),
    "empty travel is paid": (street([(500, 3, 4)]), 10 - 3 - 1),
    "a pickup out of reach": (street([(299, 3, 4)]), 0),
    "a pickup just in reach": (street([(200, 3, 4)], demand={"max_wait_s": 100}), 6),
    "a ride that loses money brings the vehicle on": (street([(0, 0, 11), (1100, 11, 11)]), 9),
    "one vehicle takes one of two": (street([(0, 0, 1), (0, 0, 2)]), 9),
    "two vehicles take both": (street([(0, 0, 1), (0, 0, 2)], [(0, 50)] * 2), 17),
    "rides chain": (street(THERE_AND_BACK), 16),
    "a ride past the horizon is paid whole": (street([(2399, 0, 5)]), 5),
    "a request after the horizon": (street([(2401, 0, 1)]), 0),
    "a request expired at the start": (street([(5, 0, 1)], horizon={"start_s": 10}), 0),
    "a short ride still needs a vehicle": (street([(0, 9, 9)], demand={"max_wait_s": 400}), 0),
    "rows go in order": (street(OUT_OF_ORDER, demand={"max_wait_s": 300}), 7),
    "kept requests go in any order": (
        street(
            [(0, 2, 9), (1, 0, 2)], demand={"max_wait_s": 300}, decisions={"keep_requests": True}
        ),
        8 + 3,
    ),
    "energy for one ride": (street(THERE_AND_BACK, [(0, 2)]), 8),
    "no time to charge": (street([(0, 0, 1), (100, 1, 2)], EMPTY, horizon={"end_s": 101}), 0),
    "electricity is paid": (street([(600, 0, 2)], EMPTY, 1, prices={"cost_per_kwh": 1.5}), 5),
    "electricity is bought when cheapest": (
        street([(2300, 0, 2)], EMPTY, 1, prices={"cost_per_kwh_by_time": {"03:00": 1, "03:05": 3}}),
        6,
    ),
    "one post serves one of two": (
        street([(2400 - 1e-3, 0, 4)] * 2, EMPTY * 2, 1, infrastructure={"power_kw": 6}),
        6,
    ),
    "a post out of service": (
        street(
            [(600, 0, 2)],
            EMPTY,
            1,
            infrastructure={"outages": [{"location": 0, "start_s": 0, "end_s": 2400}]},
        ),
        0,
    ),
    "a negative price pays for charging": (street([], EMPTY, 1, prices={"cost_per_kwh": -1}), 24),
    "but only after the drive to the post": (
        street([], [(4, 10)], 1, prices={"cost_per_kwh": -1}),
        20 - 4,
    ),
    "a negative cost pays for driving": (street([], prices={"cost_per_km": -1}), 24),
    "detours": (street([(600, 3, 4)], travel={"detour_factor": 2}), 10 - 6 - 2),
    "a street grid": (street([(600, 3, 4)], travel={"grid_angle_deg": 45}), 10 - 4 * 2**0.5),
    "a slow hour": (
        street([(500, 3, 4)], travel={"speed_kmh_by_time": {"03:00": 36, "03:01": 18}}),
        0,
    ),
    "a fast hour": (
        street([(180, 3, 4)], travel={"speed_kmh_by_time": {"03:00": 36, "03:01": 72}}),
        6,
    ),
    "the way back on one-way streets": (one_way([(100, 1, 0)]), 10 - 1 - 5),
    "a pickup behind the vehicle": (one_way([(499, 0, 1)], vehicles=[(1, 50)]), 0),
    "a ride takes the fastest path": (one_way([(0, 0, 2)], MOTORWAY), 10 - 6),
    "a slow hour on streets": (one_way([(150, 1, 2)], factors={"03:00": 2}), 0),
    "the way to a post is not the way from it": (
        one_way([], vehicles=[(1, 10)], posts=1, prices={"cost_per_kwh": -1}),
        19 - 5,
    ),
    "a price on lost riders": (
        street([(0, 0, 12), (0, 5, 6)], prices={"per_lost_request": 5}),
        10 - 12 - 5,
    ),
    "a price on waiting": (
        # A wait counts from the start of its slot, and here the last begins just before 300 s.
        street([(0, 3, 4)], demand={"max_wait_s": 399}, prices={"per_wait_min": 0.6}),
        10 - 4 - 3,
    ),
    "energy that is left": (street([(0, 0, 2)], prices={"energy_left_per_kwh": 1.5}), 8 - 3),
    "energy that is gained": (
        street([], EMPTY, 1, prices={"energy_left_per_kwh": 2, "cost_per_kwh": 1}),
        24,
    ),
    "a site's limit": (
        street([], EMPTY * 2, 2, prices={"cost_per_kwh": -1}, infrastructure={"site_limit_kw": 36}),
        24,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_bound_is_the_best_reward(name):
    scenario, best = CASES[name]

    assert best <= upper_bound(scenario, seed=0) < best + 0.05


@pytest.mark.parametrize("most_table_nodes", [4, 3], ids=["small network", "large network"])
def test_a_vehicle_may_be_steered_along_a_slower_and_shorter_way(monkeypatch, most_table_nodes):
    monkeypatch.setattr(travel, "MOST_TABLE_NODES", most_table_nodes)
    sites = {"position_km": [(1, 0)], "posts": [0]}
    scenario = one_way([(200, 2, 3)], MOTORWAY, infrastructure=sites, demand={"max_wait_s": 100})

    best = Episode(OpenhailEnv(scenario)).step(move={0: go(0)}).step([0]).env.summary().reward

    assert best == 10 - 2 - 1
    assert best <= upper_bound(scenario, seed=0) < best + 0.05


def test_a_sampled_outage_takes_its_posts_away():
    outages = {"random_outages": {"per_day": 1, "duration_s": 3600}}
    keys = {"horizon": {"end_s": 86400}, "prices": {"cost_per_kwh": -1}}
    scenario = street([], EMPTY, 1, infrastructure=outages, **keys)
    scenario = with_overrides(scenario, {"fleet": {"battery_kwh": 1000}})

    assert upper_bound(scenario, seed=0) == pytest.approx(23 * 36, abs=0.05)


POOLING = {"demand": {"max_delay_s": 600}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (POOLING | {"fleet": {"seats": 4}}, "fleet.seats is 4, .* pooling"),
        (POOLING | {"fleet": {"types": [{"share": 1, "seats": 2}]}}, "fleet.types.seats is 2"),
        ({"demand": {"patience_s": {"low": 1, "high": 2}}}, "demand.patience_s is"),
    ],
)
def test_an_option_that_is_not_covered_is_refused_by_name(changes, message):
    with pytest.raises(ScenarioError, match=message):
        upper_bound(street([], **changes), seed=0)


def test_a_key_added_later_is_refused_once_it_is_used():
    class LaterPrices(Prices):
        tip: float = 0.0

    unused, used = (street([]).model_copy(update={"prices": LaterPrices(tip=n)}) for n in (0, 2))

    assert upper_bound(unused, seed=0) == pytest.approx(0, abs=0.05)
    with pytest.raises(ScenarioError, match=r"prices\.tip is 2"):
        upper_bound(used, seed=0)


def test_a_scarce_fleet_is_proved_to_fall_short_of_the_fares():
    scenario = load_scenario(
        {
            "demand": {"requests_per_day": 300},
            "fleet": {"vehicles": 5},
            "infrastructure": {"charging_sites": 1, "posts_per_site": 1, "power_kw": 9},
        }
    )

    assert upper_bound(scenario, 1) < 0.9 * build_network(scenario, 1, 1).net_fare.sum()
