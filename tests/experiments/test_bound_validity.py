"""No play of the real engine passes the bound, whatever options the scenario mixes."""

import itertools
import random

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.sparse import hstack

from openhail_core import InfeasibleActionError, OpenhailEnv, simulate, upper_bound
from openhail_core.controllers.registry import BUILT_IN
from openhail_core.experiments.bound.network import build_network
from openhail_core.experiments.bound.relaxation import LINK, Relaxation
from openhail_core.scenario.loading import with_overrides
from tests.model.generate import random_scenario, seeds


def tiny_scenario(seed):
    """Cut a random scenario down to what can be searched: a few requests and decisions."""
    vehicles, draw = 1 + (seed % 4 == 3), random.Random(seed)
    keys = random_scenario(seed, vehicles, reach_km=1).to_mapping()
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


def test_exhaustive_search_comes_close_to_the_bound_and_never_passes_it():
    scenarios = [tiny_scenario(seed) for seed in seeds(16)]

    best = np.array([best_by_exhaustive_search(scenario) for scenario in scenarios])
    bound = np.array([upper_bound(scenario, 0) for scenario in scenarios])

    assert (best <= bound).all()
    # Near misses show that a bound even slightly too low would be caught.
    assert (best > 0.99 * bound).sum() >= 3


@pytest.mark.parametrize("seed", seeds(16))
def test_no_controller_passes_the_bound(seed):
    scenario = random_scenario(seed, strict=False)

    bound = upper_bound(scenario, seed)

    assert [name for name in BUILT_IN if simulate(scenario, name, seed).reward > bound] == []


def test_no_controller_passes_the_bound_on_drawn_demand():
    changes = {"demand": {"requests_per_day": 600}, "fleet": {"vehicles": 100}}
    scenario = with_overrides("manhattan-realistic", changes)

    best = max(simulate(scenario, name, seed=3).reward for name in BUILT_IN)

    assert best < upper_bound(scenario, seed=3) < build_network(scenario, 3, 1).net_fare.sum()


def every_link(network):
    """List the links of the relaxation plainly, without the search."""
    links, last = [], len(network.periods.supply_kwh) - 1
    for tail, start in enumerate(network.tails):
        if np.isfinite(start["post_km"]):
            links += [
                (tail, -1, p, True, start["post_km"]) for p in range(start["period"], last + 1)
            ]
        for head, end in enumerate(network.heads):
            ahead = end["rank"] + start["rank"]
            offset_km = [end[axis] - start[axis] for axis in ("u_km", "v_km")]
            km = np.linalg.norm(offset_km, 1 if network.on_grid else 2)
            for charges, length_km in enumerate((km, max(km, start["post_km"] + end["post_km"]))):
                is_in_time = length_km <= end["clock_km"] + start["clock_km"]
                if is_in_time and (ahead > 0 or (ahead < 0 and not network.in_order)):
                    periods = range(start["period"], end["period"] + 1)
                    links += [(tail, head, period, charges, length_km) for period in periods]
    return np.array(links, LINK)


@pytest.mark.parametrize("seed", seeds(8))
def test_the_certificate_agrees_with_an_exact_solver_given_every_link(seed):
    scenario = random_scenario(seed)
    relaxation = Relaxation(build_network(scenario, 0, slots=4))
    links = relaxation.link_columns(every_link(relaxation.network))
    matrices, gains, limits = zip(relaxation.rides, relaxation.energy_flows, links, strict=True)
    exact = linprog(
        -np.concatenate(gains),
        hstack(matrices),
        relaxation.row_limit,
        bounds=[(0, limit) for limit in np.concatenate(limits)],
    )
    optimum, prices = -exact.fun, (-exact.ineqlin.marginals).clip(0)

    assert relaxation.certify(prices) == pytest.approx(optimum, abs=1e-4)
    for noise in np.random.default_rng(seed).normal(0, 0.05, (10, len(prices))):
        assert relaxation.certify((prices + noise).clip(0)) > optimum - 1e-6
    assert optimum - 1e-6 < upper_bound(scenario, 0) < 1.01 * optimum + 0.05
