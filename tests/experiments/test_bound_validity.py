"""No play of the real engine passes the bound, whatever options the scenario mixes."""

import itertools
import random
from functools import partial

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.sparse import hstack
from scipy.sparse.csgraph import floyd_warshall

from openhail_core import InfeasibleActionError, OpenhailEnv, make_controller, simulate, upper_bound
from openhail_core.controllers.registry import BUILT_IN
from openhail_core.experiments.bound.network import build_network
from openhail_core.experiments.bound.relaxation import LINK, Relaxation
from openhail_core.scenario.loading import with_overrides
from tests.model.generate import mixed_scenario, random_scenario, seeds
from tests.model.slow.world import World


def tiny_scenario(seed, make):
    """Cut a random scenario down to what can be searched: a few requests and decisions."""
    vehicles, draw = 1 + (seed % 4 == 3), random.Random(seed)
    keys = make(seed, vehicles, reach_km=1).to_mapping()
    requests, sites = keys["demand"]["requests"], keys["infrastructure"]
    count = len(requests["time_s"])
    chosen = sorted(draw.sample(range(count), min(4 - vehicles, count)))
    places = 3 - vehicles
    return with_overrides(
        keys,
        {
            "demand": {"requests": {k: v and [v[i] for i in chosen] for k, v in requests.items()}},
            "infrastructure": {
                **{k: v[:places] for k, v in sites.items() if isinstance(v, list)},
                "outages": [each for each in sites["outages"] if each["location"] < places],
            },
            "prices": {"cost_per_km": draw.choice([0.53, 0.53, 3, 0, -0.1])},
            "decisions": {
                **dict.fromkeys(("on_drop_off", "on_charge_end"), False),
                **dict.fromkeys(("clock_s", "max_gap_s")),
                **{"on_request": True, "request_slots": 1, "strict": True},
            },
        },
    )


def best_by_exhaustive_search(scenario):
    """Try every assignment and every order at every decision."""
    env = OpenhailEnv(scenario)
    env.reset(seed=0)
    vehicles, codes = scenario.fleet.vehicles, range(2 * len(scenario.layout.posts) + 1)
    actions = [
        ([serve], list(orders), 0.0)
        for serve in range(vehicles + 1)
        for orders in itertools.product(codes, repeat=vehicles)
    ]
    best, states = -np.inf, [env.snapshot()]
    while states:
        following = {}
        for state in states:
            env.restore(state)
            for action in actions:
                try:
                    _, terminated, _ = env.advance(action)
                except InfeasibleActionError:
                    continue
                if terminated:
                    best = max(best, env.summary().reward)
                elif (checksum := env.state_checksum()) not in following:
                    following[checksum] = env.snapshot()
                env.restore(state)
        states = following.values()
    return best


def test_exhaustive_search_never_passes_the_bound_with_streets_prices_and_limits():
    for seed in seeds(8):
        scenario = tiny_scenario(seed, partial(mixed_scenario, streets=seed > 1, rides="settled"))

        assert best_by_exhaustive_search(scenario) <= upper_bound(scenario, 0), seed


def test_exhaustive_search_comes_close_to_the_bound_and_never_passes_it():
    scenarios = [tiny_scenario(seed, random_scenario) for seed in seeds(16)]

    best = np.array([best_by_exhaustive_search(scenario) for scenario in scenarios])
    bound = np.array([upper_bound(scenario, 0) for scenario in scenarios])

    assert (best <= bound).all()
    # Near misses show that a bound even slightly too low would be caught.
    assert (best > 0.99 * bound).sum() >= 3


def best_of_controllers(scenario, seed):
    # insertion needs pooling, and mpc a city's zones.
    names = (
        ["nearest", "random"]
        if scenario.has_stops
        else set(BUILT_IN) - {"adp", "insertion", "mpc", "surge"}
    )
    kerbside = make_controller("nearest", scenario, kerbside=True)
    return max(simulate(scenario, each, seed).reward for each in (kerbside, *names))


@pytest.mark.parametrize("seed", seeds(16))
def test_no_controller_passes_the_bound(seed):
    scenario = mixed_scenario(seed, rides="settled", strict=False)
    scenario = with_overrides(scenario, {"fleet": {"boarding_s": 32 * (seed % 5 == 4)}})

    bound = upper_bound(scenario, seed)

    assert best_of_controllers(scenario, seed) <= bound


def test_no_controller_passes_the_bound_on_drawn_demand():
    changes = {"demand": {"requests_per_day": 600}, "fleet": {"vehicles": 100}}
    scenario = with_overrides("manhattan-realistic", changes)

    best = best_of_controllers(scenario, seed=3)

    assert best < upper_bound(scenario, seed=3) < build_network(scenario, 3, 1).net_fare.sum()


def test_no_controller_passes_the_bound_on_a_day_of_shocks_on_manhattan_s_streets():
    changes = {
        "demand": {"requests_per_day": 400, "volume_noise": 0.2, "random_surges": {"per_day": 2}},
        "fleet": {"vehicles": 8},
        "infrastructure": {"random_outages": {"per_day": 4}, "site_limit_kw": 18},
        "prices": {"per_wait_min": 0.2, "per_lost_request": 5, "energy_left_per_kwh": 0.2},
        "decisions": {"kerbside": True},
    }
    scenario = with_overrides("manhattan-streets", changes)

    best = best_of_controllers(scenario, seed=3)

    assert 0 < best < upper_bound(scenario, seed=3) < build_network(scenario, 3, 1).net_fare.sum()


def least_drives(scenario, network):
    """Return a function of two ends that gives the least km and clock km, by the slow model."""
    travel = World(scenario).travel
    if not scenario.travel.streets:
        return lambda start, end: [travel.distance_km(start, end)] * 2
    km = np.full((len(travel.nodes),) * 2, np.inf)
    for pair, (_, edge_km) in travel.edges.items():
        km[pair] = edge_km
    km = floyd_warshall(km)
    return lambda start, end: (
        km[travel.index[start], travel.index[end]],
        travel.own_s(start, end) * network.ways.clock_per_effort,
    )


def every_link(scenario, network):
    """List the links of the relaxation plainly, without the search."""
    links, last = [], len(network.periods.supply_kwh) - 1
    least_drive = least_drives(scenario, network)
    for tail, start in enumerate(network.tails):
        if np.isfinite(start["post_km"]):
            links += [
                (tail, -1, p, True, start["post_km"]) for p in range(start["period"], last + 1)
            ]
        for head, end in enumerate(network.heads):
            ahead = end["rank"] + start["rank"]
            direct = least_drive(*((each["x_km"], each["y_km"]) for each in (start, end)))
            by_post = [start[name] + end[name] for name in ("post_km", "post_clock_km")]
            for charges, (length_km, clock_km) in enumerate((direct, np.maximum(direct, by_post))):
                is_in_time = clock_km <= end["clock_km"] + start["clock_km"]
                if is_in_time and (ahead > 0 or (ahead < 0 and not network.in_order)):
                    periods = range(start["period"], end["period"] + 1)
                    links += [(tail, head, period, charges, length_km) for period in periods]
    return np.array(links, LINK)


@pytest.mark.parametrize("seed", seeds(8))
def test_the_certificate_agrees_with_an_exact_solver_given_every_link(seed):
    scenario = mixed_scenario(seed, rides="settled")
    relaxation = Relaxation(build_network(scenario, 0, slots=4))
    links = relaxation.link_columns(every_link(scenario, relaxation.network))
    matrices, gains, limits = zip(relaxation.rides, relaxation.energy_flows, links, strict=True)
    exact = linprog(
        -np.concatenate(gains),
        hstack(matrices),
        relaxation.row_limit,
        bounds=[(0, limit) for limit in np.concatenate(limits)],
    )
    optimum, prices = relaxation.network.constant - exact.fun, (-exact.ineqlin.marginals).clip(0)

    assert relaxation.certify(prices) == pytest.approx(optimum, abs=1e-4)
    for noise in np.random.default_rng(seed).normal(0, 0.05, (10, len(prices))):
        assert relaxation.certify((prices + noise).clip(0)) > optimum - 1e-6
    assert optimum - 1e-6 < upper_bound(scenario, 0) < optimum - 0.01 * exact.fun + 0.05
