"""`insertion` follows its rule, and the log shows no broken promise and no overfull vehicle."""

import numpy as np
import pytest

from openhail_core import OpenhailEnv, load_scenario, make_controller
from openhail_core.simulation import play
from tests.model.compare import assert_matches
from tests.model.generate import ErraticPolicy, mixed_scenario, seeds
from tests.model.slow.insertion import Insertion
from tests.model.slow.world import World
from tests.model.test_controllers import (
    check_destinations,
    check_dispatcher,
    check_simulate_equals_stepping,
    erratic_observations,
)


@pytest.mark.parametrize("seed", seeds(24))
def test_insertion_chooses_what_brute_force_chooses(seed):
    scenario = mixed_scenario(seed, rides="pooled", strict=False)
    world, options = World(scenario), {"batch": seed % 3 == 0, "low_soc": [0.2, 0.45][seed % 2]}
    insertion, slow = make_controller("insertion", scenario, **options), Insertion(world, **options)

    for observation in erratic_observations(scenario, seed):
        serve, codes, _ = insertion(observation)

        if not slow.has_tied_matchings(observation):
            assert_matches(serve, slow.assign(observation), f"at {observation['time']} s: serve")
        check_destinations(world, observation, serve, codes, slow(observation, serve)[1])


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("seed", seeds(16))
def test_simulate_equals_stepping(seed, batch):
    scenario = mixed_scenario(seed, vehicles=80 if seed % 5 == 4 else None, rides="pooled")

    check_simulate_equals_stepping(scenario, "insertion", seed, batch=batch)


@pytest.mark.parametrize("seed", seeds(16))
def test_the_dispatcher_equals_its_rule_applied_by_hand(seed):
    scenario = mixed_scenario(seed, rides="pooled")

    check_dispatcher(scenario, "insertion", Insertion(World(scenario), dispatches=True), seed)


def check_promises(scenario, log):
    """Works from the table of requests alone. Returns the most riders that a vehicle held."""
    rides = log.tables()["requests"]
    rides = {name: column[rides["outcome"] == "served"] for name, column in rides.items()}
    wait_s = rides["pickup_s"] - rides["time_s"]
    delay_s = rides["drop_off_s"] - rides["time_s"] - rides["direct_s"]
    assert ((wait_s > -1e-6) & (wait_s < scenario.demand.max_wait_s + 1e-6)).all()
    assert (delay_s < scenario.demand.max_delay_s + 1e-6).all()
    assert (rides["drop_off_s"] > rides["pickup_s"] + scenario.fleet.boarding_s - 1e-6).all()
    most = 0
    for vehicle, pickup_s in zip(rides["vehicle"], rides["pickup_s"] + 1e-6, strict=True):
        is_on_board = (rides["pickup_s"] <= pickup_s) & (pickup_s < rides["drop_off_s"])
        load = rides["party"][is_on_board & (rides["vehicle"] == vehicle)].sum()
        assert load <= scenario.layout.seats[vehicle]
        most = max(most, load)
    assert (log.stretches["load"] <= scenario.layout.seats[log.stretches["vehicle"]]).all()
    assert (log.stretches["end_kwh"] >= 0).all()
    return most


@pytest.mark.parametrize("seed", seeds(16))
def test_erratic_orders_and_routes_break_no_promise(seed):
    scenario = mixed_scenario(seed, rides="pooled", strict=False)
    env, policy = OpenhailEnv(scenario), ErraticPolicy(World(scenario), seed, gives_routes=True)
    env.start_log()

    play(env, policy, seed=0)

    check_promises(scenario, env.log())


@pytest.mark.parametrize("streets", [False, True])
def test_insertion_breaks_no_promise_on_a_busy_morning_in_manhattan(streets):
    demand = {"requests_per_day": 60_000, "max_wait_s": 300, "max_delay_s": 600}
    demand |= {"party_shares": [0.7, 0.2, 0.1], "patience_s": {"low": 120, "high": 600}}
    scenario = load_scenario(
        {
            "horizon": {"start_s": 18_000, "end_s": 21_600},
            "demand": demand,
            "fleet": {"vehicles": 150, "seats": 4, "boarding_s": 20},
            "travel": {"streets": streets},
            "decisions": {"kerbside": True},
        }
    )
    env = OpenhailEnv(scenario, dispatcher="insertion")
    env.start_log()

    summary = play(env, lambda _: ([150], [0] * 150, -1), seed=1).summary

    assert check_promises(scenario, env.log()) == 4
    assert summary.shared_rate > 0.3 and summary.requests_cancelled > 0
    assert np.sum(env.log().tables()["requests"]["outcome"] == "cancelled") == (
        summary.requests_cancelled
    )
