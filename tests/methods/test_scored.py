"""`Scored` plays the same episode by every route, and a user's mistake gives a clear error."""

import copy
import math
import pickle
import types

import numba
import numpy as np
import pytest

from openhail_core import (
    OpenhailEnv,
    ResetNeededError,
    ScenarioError,
    Scored,
    ScoringError,
    choose_moves,
    load_scenario,
    make_controller,
    match,
    simulate,
)
from openhail_core.schema.candidates import LOST, MOVE, RIDE
from tests.methods.helper import lenient_scenario, no_orders, restless, stepped
from tests.model.compare import assert_matches
from tests.model.generate import seeds
from tests.model.test_market import MARKET

pytestmark = pytest.mark.filterwarnings("ignore::openhail_core.errors.LostUnseenWarning")
SMALL = {"extends": "manhattan-100", "horizon": {"end_s": 30_000}}
KERB = SMALL | {"decisions": {"kerbside": True, "on_drop_off": False}}


def soonest(candidate, max_wait_s):
    return max_wait_s + 1 - candidate.wait_s


@pytest.mark.parametrize("seed", seeds(24))
def test_simulate_equals_stepping_and_taken_hears_every_ride_and_loss(seed):
    scenario = lenient_scenario(seed)
    for parts in ((True, True), (True, False), (False, True)):
        inside, outside = restless(scenario, *parts), restless(scenario, *parts)

        summary = simulate(scenario, inside)

        assert_matches(stepped(OpenhailEnv(scenario), outside).to_dict(), summary.to_dict())
        assert inside.data.tolist() == outside.data.tolist()
        assert summary.rejected == 0
        if parts[0] and not summary.requests_cancelled:
            assert inside.data[RIDE] == summary.requests_served
            unheard = summary.requests_lost - summary.requests_lost_unseen - inside.data[LOST]
            assert 0 <= unheard <= 2 * scenario.sizes[0]  # those on show at the end


@pytest.mark.parametrize("seed", seeds(24))
def test_with_no_function_it_is_the_built_in_rule(seed):
    scenario = lenient_scenario(seed)
    options = {} if scenario.pools else {"kerbside": scenario.decisions.kerbside}
    rule = make_controller("insertion" if scenario.pools else "nearest", scenario, **options)

    assert simulate(scenario, Scored(scenario)) == simulate(scenario, rule)


@pytest.mark.parametrize("name", ["manhattan-100", "bench-rebalance-v1"])
def test_preferring_the_soonest_pickup_gives_nearests_day(name):
    scenario = load_scenario(name)
    nearest = make_controller("nearest", scenario, kerbside=scenario.decisions.kerbside)
    scored = Scored(scenario, soonest, data=scenario.demand.max_wait_s)

    assert simulate(scenario, scored, seed=2) == simulate(scenario, nearest, seed=2)


def test_as_a_dispatcher_the_soonest_pickup_is_the_nearest_dispatcher():
    scenario = load_scenario(SMALL)
    scored = Scored(scenario, soonest, data=scenario.demand.max_wait_s)
    action = (*no_orders(scenario), -1)

    own, built_in = (
        stepped(OpenhailEnv(scenario, dispatcher=each), lambda _: action)
        for each in (scored, "nearest")
    )

    assert own == built_in and own.requests_served > 100


def count_calls(candidate, calls):
    calls[candidate.vehicle] += candidate.code == 0
    return 0.0


def test_move_is_called_at_ticks_and_after_rides_but_as_a_dispatcher_only_after_rides():
    scenario = load_scenario(KERB)
    scored, env = Scored(scenario, move=count_calls, data=np.zeros(100)), OpenhailEnv(scenario)
    observation, riding, expected = env.reset(seed=1)[0], np.zeros(100, bool), np.zeros((2, 100))
    while observation["epoch_type"] != 6:
        serve, *rest = scored(observation)
        free = (observation["V"]["type"] != 10) & ~np.isin(np.arange(100), serve)
        expected += [free & (riding | (observation["epoch_type"] in (-1, 4))), free & riding]
        riding, observation = ~free, env.step((serve, *rest))[0]
    assert scored.data.tolist() == expected[0].tolist()

    scored.data[:] = 0
    stepped(OpenhailEnv(scenario, dispatcher=scored), lambda _: (*no_orders(scenario), -1), seed=1)
    assert scored.data.tolist() == expected[1].tolist()


def gain(candidate, values):
    return candidate.reward + values[candidate.end_zone] - values[candidate.start_zone]


def test_the_same_function_on_arrays_of_candidates_plays_the_same_day():
    scenario = load_scenario(KERB)
    values = np.random.default_rng(0).uniform(0, 3, len(scenario.geography.zone_ids))
    env, busy = OpenhailEnv(scenario), np.zeros(100, bool)

    def from_python(observation):
        rides, jobs = env.ride_candidates(), observation["V"]["type"]
        serve = match(rides, gain(rides, values), scenario)
        due = None if observation["epoch_type"] in (-1, 4) else busy & (jobs <= 0)
        moves = env.move_candidates(serve, due)
        reposition = choose_moves(moves, gain(moves, values), scenario)
        busy[:] = np.where(reposition, reposition % 2 == 0, np.isin(jobs, (1, 2, 3, 10)))
        busy[serve[serve < 100]] = True
        return serve, reposition, -1

    summary = simulate(scenario, Scored(scenario, gain, gain, data=values), seed=1)

    assert stepped(env, from_python, seed=1) == summary and summary.distance_km["moving"] > 0


def spread(candidate):
    return -candidate.bound_there if candidate.code % 2 else -math.inf


def test_vehicles_choose_in_turn_and_see_the_orders_before():
    scenario = load_scenario(SMALL)
    observation, _ = OpenhailEnv(scenario).reset(seed=0)

    _, reposition, _ = Scored(scenario, move=spread)(observation)

    assert np.ptp(np.bincount(reposition // 2, minlength=len(scenario.layout.posts))) <= 1


def test_a_copy_or_a_pickle_goes_on_alike_with_data_of_its_own():
    scenario = lenient_scenario(5, keep_requests=True)
    env, first = OpenhailEnv(scenario), restless(scenario)
    observation = env.reset(seed=0)[0]
    for _ in range(6):
        observation = env.step(first(observation))[0]
    copies = copy.deepcopy(first), pickle.loads(pickle.dumps(first))
    while observation["epoch_type"] != 6:
        action = first(observation)
        for each in copies:
            assert_matches(dict(enumerate(each(observation))), dict(enumerate(action)))
        observation = env.step(action)[0]

    assert all((each.data == first.data).all() for each in copies) and first.data[MOVE]


SHARE = 0.5


def test_a_global_that_has_changed_is_read_anew(monkeypatch):
    def ride(candidate):
        return SHARE

    assert simulate(SMALL, Scored(SMALL, ride)).requests_served
    monkeypatch.setitem(globals(), "SHARE", 0.0)
    assert not simulate(SMALL, Scored(SMALL, ride)).requests_served


def test_a_function_may_allocate_and_call_plain_helpers():
    def half(values):
        return values / 2

    def ride(candidate, values):
        return half(np.ones(2) + values).sum() - candidate.wait_s

    made, plain = Scored(SMALL, ride, data=np.full(2, 300.0)), Scored(SMALL, soonest, data=300.0)

    assert simulate(SMALL, made) == simulate(SMALL, plain)


def test_a_function_may_reach_helpers_and_arrays_through_their_modules():
    package, helpers = types.ModuleType("package"), types.ModuleType("package.helpers")
    package.helpers, helpers.package = helpers, package
    helpers.soonest, helpers.SIGN = lambda candidate: 1e6 - candidate.pickup_s, np.ones(1)

    def ride(candidate):
        return package.helpers.SIGN[0] * package.helpers.soonest(candidate)

    def served(function):
        return simulate("manhattan-100", Scored("manhattan-100", function), 1).requests_served

    assert served(ride) == served(None) > 0
    helpers.SIGN[0] = -1
    assert served(ride) == 0


def test_with_review_s_only_some_ticks_ask_every_free_vehicle():
    quiet = KERB | {"demand": {"requests_per_day": 0}}
    scored = Scored(quiet, move=count_calls, data=np.zeros(100), review_s=3600)

    simulate(quiet, scored)

    assert (scored.data == 9).all()


def test_fare_factors_are_set_at_ticks_alike_in_simulate_and_when_stepped():
    scenario = load_scenario(MARKET | {"horizon": {"start_s": 18_000, "end_s": 25_200}})
    dear, plain = (
        Scored(scenario, soonest, data=900.0, fare_factors=factors)
        for factors in (lambda observation, _: 1 + observation["time"] / 30_000, None)
    )

    summary = simulate(scenario, dear)

    assert_matches(stepped(OpenhailEnv(scenario), dear).to_dict(), summary.to_dict())
    assert summary.requests_priced_out > 2 * simulate(scenario, plain).requests_priced_out > 0


def test_a_subclass_that_acts_otherwise_is_called():
    class Idle(Scored):
        def __call__(self, observation):
            return *no_orders(self.scenario), -1

    assert simulate(SMALL, Idle(SMALL)).requests_served == 0


def test_it_refuses_another_scenario():
    with pytest.raises(ScenarioError, match="another scenario"):
        simulate(KERB, Scored(SMALL))


@numba.njit
def unchecked(values, index):
    return values[index]


def too_far(candidate, values):
    return unchecked(values, candidate.vehicle + 10**9)


def no_number(candidate, values):
    return math.nan


def by_zero(candidate, score, values):
    values[0] = score / values[1]


@pytest.mark.parametrize(
    ("functions", "words"),
    [
        ({"ride": too_far}, "ride function 'too_far' raised IndexError.*out of bounds"),
        ({"move": no_number}, "move function 'no_number' returned nan.*vehicle=0"),
        ({"ride": gain, "taken": by_zero}, "taken function 'by_zero' raised ZeroDivisionError"),
    ],
)
def test_a_function_that_fails_is_named_with_the_cause(functions, words):
    if numba.config.DISABLE_JIT and "taken" in functions:
        pytest.skip("NumPy only warns of a division by zero")
    scored = Scored(SMALL, data=np.zeros(100), **functions)
    with pytest.raises(ScoringError, match=words):
        simulate(SMALL, scored)
    with pytest.raises(ScoringError, match=words):
        stepped(OpenhailEnv(SMALL), scored)


def test_an_env_whose_dispatcher_failed_asks_for_a_reset():
    env = OpenhailEnv(SMALL, dispatcher=Scored(SMALL, too_far, data=np.zeros(3)))
    with pytest.raises(ScoringError):
        stepped(env, lambda _: (*no_orders(env.scenario), -1))
    with pytest.raises(ResetNeededError):
        env.step((*no_orders(env.scenario), -1))


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="Nothing is compiled.")
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"ride": lambda c: c.location}, "(?s)ride function '<lambda>' cannot be.*location"),
        ({"move": lambda c: len(open("file").name)}, "(?s)cannot be compiled.*open"),  # noqa: PTH123, SIM115
        ({"ride": lambda c: 1.0 if c.row else None}, "should return a number on every path"),
        ({"ride": lambda c: 1.0, "data": np.zeros(1)}, r"should take \(candidate, data\)"),
        ({"ride": len}, "should be a plain function"),
        ({"ride": gain, "data": {"values": 1}}, "data is a dict"),
    ],
)
def test_what_cannot_be_compiled_is_refused_at_once(arguments, words):
    with pytest.raises(ScoringError, match=words):
        Scored(SMALL, **arguments)
