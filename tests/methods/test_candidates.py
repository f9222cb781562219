"""Candidates are the orders that the masks allow, and lead to what the engine then does."""

import copy
import pickle

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from openhail_core import (
    OpenhailEnv,
    OpenhailError,
    choose_moves,
    choose_reassignments,
    load_scenario,
    match,
    move_candidates,
    ride_candidates,
)
from openhail_core.scenario.loading import with_overrides
from tests.methods.helper import erratic_states, lenient_scenario, no_orders
from tests.model.by_hand import town
from tests.model.compare import assert_matches
from tests.model.generate import seeds
from tests.model.test_market import MARKET

BATCHED = {
    "extends": "manhattan-100",
    "decisions": {"on_request": False, "on_drop_off": False, "clock_s": 600, "request_slots": 32},
}


def fields(candidates):
    return {name: candidates[name] for name in candidates.dtype.names}


@pytest.mark.parametrize("seed", seeds(24))
def test_candidates_are_what_the_masks_allow_from_an_env_and_from_its_observation(seed):
    scenario = lenient_scenario(seed)
    for env, observation in erratic_states(scenario, seed):
        rides, moves = env.ride_candidates(), env.move_candidates()

        pairs = np.argwhere(env.assignment_mask()[:, :-1])
        assert np.column_stack([rides.row, rides.vehicle]).tolist() == pairs.tolist()
        mask, posts = env.reposition_mask(), observation["chargers"]["capacity"]
        allowed = np.repeat(mask, 2, axis=1)[:, 1:]
        allowed[:, 2::2] &= posts > 0
        allowed[observation["V"]["type"] == 10] = False
        assert (
            np.column_stack([moves.vehicle, moves.code]).tolist() == np.argwhere(allowed).tolist()
        )
        assert (moves.activity == observation["V"]["activity"][moves.vehicle]).all()
        assert_matches(
            fields(ride_candidates(observation, scenario)), fields(rides), tolerance=1e-9
        )
        assert_matches(fields(move_candidates(observation, scenario)), fields(moves), tolerance=0)


def calm(seed, **options):
    """Nothing but the orders decides what happens, and everything ends before the horizon."""
    keys = lenient_scenario(seed, **options).model_dump(mode="json")
    keys["horizon"]["end_s"] += 40_000
    keys["demand"]["requests"].pop("patience_s", None)
    keys["decisions"] |= {"clock_s": None, "max_gap_s": None}
    sites = keys["infrastructure"]
    sites |= {"posts": [9 * bool(each) for each in sites["posts"]], "outages": []}
    sites["site_limit_kw"] = None
    keys["demand"]["requests"].pop("traffic", None)
    return load_scenario(keys)


def play_out(env, serve, reposition, **more):
    """Return the observation right after an action, and the reward with no further order."""
    env, nothing = copy.deepcopy(env), no_orders(env.scenario)
    action = {"serve": serve, "reposition": reposition, "epoch": env.episode.now_s + 1e-9}
    observation, _, terminated, _, _ = env.step(action | more)
    while not terminated:
        _, _, terminated, _, _ = env.step((*nothing, -1))
    return observation, env.summary().reward, env


def some_states(seed, **options):
    random = np.random.default_rng(seed)
    for env, observation in erratic_states(calm(seed, **options), seed):
        if observation["time"] > env.scenario.horizon.start_s + 4000:
            return
        if random.random() < 0.25:
            yield env, random


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", seeds(16))
def test_a_rides_figures_are_the_engines_and_its_reward_is_the_fleets_gain(seed):
    for env, random in some_states(seed):
        if not len(rides := env.ride_candidates()):
            continue
        ride, (serve, reposition) = rides[random.integers(len(rides))], no_orders(env.scenario)
        _, without, _ = play_out(env, serve, reposition)
        index, serve[ride.row] = env.episode.state.slots[ride.row], ride.vehicle
        after, reward, ended = play_out(env, serve, reposition)

        assert reward - without == pytest.approx(ride.reward, abs=1e-6)
        assert after["V"]["time"][ride.vehicle] == pytest.approx(ride.end_s, abs=1e-6)
        assert after["V"]["Q"][ride.vehicle] == pytest.approx(ride.end_kwh, abs=1e-6)
        log = ended.log()
        times_s = log.rides[index]["pickup_s"], log.rides[index]["drop_off_s"]
        assert times_s == pytest.approx((ride.pickup_s, ride.drop_off_s), abs=1e-6)
        assert ride.wait_s == pytest.approx(times_s[0] - log.outcomes[index]["wanted_s"], abs=1e-6)


@pytest.mark.filterwarnings("ignore")
def test_a_reassignments_figures_are_the_engines_and_its_reward_is_the_fleets_gain():
    checked = 0
    for seed in seeds(12):
        rides = ("pooled", "in_turn")[seed // 4 % 2]
        keys = calm(seed, rides=rides).model_dump(mode="json")
        keys["decisions"]["reassign"] = True
        for env, observation in erratic_states(load_scenario(keys), seed):
            listed = env.ride_candidates(reassign=True)
            seen = ride_candidates(observation, env.scenario, reassign=True)
            assert_matches(fields(seen), fields(listed), tolerance=1e-6)
            # A move that the holder has been given for later is not counted.
            moves = listed[(listed.row < 0) & (observation["V"]["type"][listed.holder] == 10)]
            if not len(moves) or checked >= 10 * (seed + 1):
                continue
            move, nothing = moves[checked % len(moves)], no_orders(env.scenario)
            _, without, _ = play_out(env, *nothing)
            chosen = choose_reassignments(listed, listed == move)
            _, reward, ended = play_out(env, *nothing, reassign=chosen)

            assert chosen == {move.request_id: move.vehicle}
            assert reward - without == pytest.approx(move.reward, abs=1e-6)
            assert ended.log().rides[move.request_id]["pickup_s"] == pytest.approx(move.pickup_s)
            checked += 1
    assert checked >= len(seeds(12)) / 2


def test_reassignments_that_gain_are_chosen_so_that_no_vehicle_changes_twice():
    env, moved = OpenhailEnv(MARKET | {"horizon": {"start_s": 18_000, "end_s": 21_600}}), 0
    env.reset(seed=1)
    while env.episode.running:
        rides = env.ride_candidates(reassign=True)
        serve = match(rides, rides.reward, env.scenario)
        chosen = choose_reassignments(rides, rides.reward, serve)
        env.step({"serve": serve, "reassign": chosen})
        moved += len(chosen)

    assert env.summary().reassignments == moved > 0 and env.summary().rejected == 0


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", seeds(16))
def test_a_moves_figures_are_the_engines_where_a_post_is_free(seed):
    for env, random in some_states(seed):
        if not len(moves := env.move_candidates()):
            continue
        move, (serve, reposition) = moves[random.integers(len(moves))], no_orders(env.scenario)
        _, without, left = play_out(env, serve, reposition)
        reposition[move.vehicle] = move.code
        _, reward, ended = play_out(env, serve, reposition)

        assert reward - without == pytest.approx(move.reward, abs=1e-6)
        for final, end_s, kwh in (
            (left, move.start_s, move.start_kwh),
            (ended, move.end_s, move.end_kwh),
        ):
            car = final.episode.state.fleet[move.vehicle]
            assert car["energy_kwh"] == pytest.approx(kwh, abs=1e-6)
            assert max(car["start_s"], move.now_s) == pytest.approx(end_s, abs=1e-6)


@pytest.fixture(scope="module")
def busy():
    env = OpenhailEnv(BATCHED)
    env.reset(seed=3)
    while len(np.unique(env.ride_candidates().row)) < 12:
        observation = env.step((*no_orders(env.scenario), -1))[0]
    return env, observation


def test_zones_are_those_of_the_geography(busy):
    env, observation = busy
    rides, moves, zone_of = (
        env.ride_candidates(),
        env.move_candidates(),
        env.scenario.geography.nearest_zone_of,
    )

    assert (rides.origin_zone == zone_of(observation["request"]["orig"][rides.row])).all()
    assert (rides.end_zone == zone_of(observation["request"]["dest"][rides.row])).all()
    assert (rides.start_zone == zone_of(observation["V"]["loc"][rides.vehicle])).all()
    going = moves[moves.code > 0]
    assert (going.end_zone == zone_of(env.scenario.layout.location_km[going.location])).all()


def test_match_finds_the_greatest_total_and_never_takes_a_score_of_zero_or_less(busy):
    env, random = busy[0], np.random.default_rng(0)
    rides = env.ride_candidates()
    for _ in range(20):
        some = rides[random.permutation(np.flatnonzero(rides.vehicle < 25))]
        scores, table = random.integers(-4, 5, len(some)), np.zeros((32, 101))
        table[some.row, some.vehicle] = scores

        serve = match(some, scores, env.scenario)

        taken = table[np.arange(32), serve][serve < 100]
        best = linear_sum_assignment(table.clip(0), maximize=True)
        assert (taken > 0).all() and taken.sum() == table.clip(0)[best].sum()
        assert len(set(serve[serve < 100])) == len(taken)


def test_each_vehicle_gets_its_highest_score_and_stays_on_a_tie(busy):
    env = busy[0]
    moves = env.move_candidates()[::-1]
    scores = (moves.vehicle == 3) * (moves.code == 5) - (moves.vehicle == 4) * (
        moves.code != 7
    ) * 1.0

    reposition = choose_moves(moves, scores, env.scenario)

    assert {vehicle: code for vehicle, code in enumerate(reposition) if code} == {3: 5, 4: 7}


def test_moves_leave_out_the_vehicles_that_are_assigned_or_not_asked_for(busy):
    env, observation = busy
    serve = no_orders(env.scenario)[0]
    serve[0] = 4

    assert set(env.move_candidates(serve, vehicles=[2, 4, 9]).vehicle) == {2, 9}
    flags = np.arange(100) < 2
    assert set(move_candidates(observation, env.scenario, vehicles=flags).vehicle) == {0, 1}
    assert not len(env.move_candidates(vehicles=[]))


def test_more_candidates_than_the_buffer_holds_are_all_listed():
    env = OpenhailEnv(
        with_overrides(
            load_scenario(BATCHED),
            {"fleet": {"vehicles": 1500}, "demand": {"requests_per_day": 40_000}},
        )
    )
    env.reset(seed=3)
    for _ in range(40):
        env.step((*no_orders(env.scenario), -1))

    assert len(env.ride_candidates()) == env.assignment_mask()[:, :-1].sum() > 4096 - 1500
    assert len(np.unique(env.move_candidates().vehicle)) == 1500


def test_candidates_behave_as_a_record_array_and_can_be_pickled(busy):
    rides = busy[0].ride_candidates()

    assert isinstance(rides, np.recarray) and rides[2].fare == rides.fare[2] == rides["fare"][2]
    assert (pickle.loads(pickle.dumps(rides)).reward == rides.reward).all()
    with pytest.raises(AttributeError, match=r"no field 'location'.*origin_zone"):
        _ = rides.location


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (lambda e, r: match(r, r.reward[1:], e.scenario), "one number for each"),
        (lambda e, r: match(r, r.reward * np.nan, e.scenario), r"scores\[0\] is nan"),
        (lambda e, r: match(r, r.reward, town()), "does not exist"),
        (lambda e, r: match(e.move_candidates(), r.reward, e.scenario), "ride_candidates"),
        (lambda e, r: choose_moves(r, r.reward, e.scenario), "move_candidates"),
        (lambda e, r: e.ride_candidates(reassign=True), "decisions.reassign is false"),
        (lambda e, r: e.move_candidates(vehicles=[100]), "from 0 to 99"),
        (lambda e, r: ride_candidates({}, e.scenario), "not a whole observation"),
    ],
)
def test_wrong_arguments_are_named(busy, wrong, words):
    with pytest.raises(OpenhailError, match=words):
        wrong(busy[0], busy[0].ride_candidates())


@pytest.mark.parametrize(
    ("field", "value"), [("loc", np.nan), ("type", 4), ("target_charger", 999)]
)
def test_an_observation_that_no_env_could_give_is_refused(busy, field, value):
    observation = copy.deepcopy(busy[1])
    observation["V"][field][0] = value

    with pytest.raises(OpenhailError, match="as the env gave it"):
        move_candidates(observation, busy[0].scenario)
