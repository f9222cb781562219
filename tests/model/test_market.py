"""Prices, bookings, re-assignment and traffic, mixed with everything else."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from openhail_core import OpenhailEnv, load_scenario, make_controller, simulate
from openhail_core.schema import ledger
from tests.core.test_tutorial import run_examples
from tests.model.compare import assert_identical, assert_matches
from tests.model.generate import ErraticPolicy, mixed_scenario, seeds
from tests.model.slow.insertion import Insertion
from tests.model.slow.world import World
from tests.model.test_controllers import (
    check_assignment,
    check_simulate_equals_stepping,
    erratic_observations,
)

MARKET = {
    "demand": {
        "requests_per_day": 4000,
        "max_delay_s": 600,
        "bookings": {"share": 0.2},
        "willingness": {"median": 1.3, "spread": 0.4},
        "patience_s": {"low": 200, "high": 900},
    },
    "fleet": {"vehicles": 60, "seats": 3},
    "travel": {"noise": 0.3},
    "prices": {"per_lost_booking": 20, "per_late_min": 0.5},
    "decisions": {"reassign": True, "fare_factors": {"low": 0.5, "high": 3}, "kerbside": True},
}


def logged(scenario, controller, seed=1):
    logs = []
    return simulate(scenario, controller, seed, take_log=logs.append), logs[0]


@pytest.mark.parametrize("seed", seeds(30))
def test_the_rules_choose_what_brute_force_chooses(seed):
    scenario = mixed_scenario(seed, rides="pooled", market=True, strict=False)
    world = World(scenario)
    nearest, insertion = (make_controller(name, scenario) for name in ("nearest", "insertion"))

    for observation in erratic_observations(scenario, seed):
        check_assignment(world, observation, nearest(observation)[0])
        assert_matches(insertion(observation)[0], Insertion(world).assign(observation))


@pytest.mark.parametrize("seed", seeds(40))
def test_simulate_equals_stepping(seed):
    scenario = mixed_scenario(seed, vehicles=40 if seed % 5 == 3 else None, market=True)
    options = {"reassign": scenario.decisions.reassign} if scenario.pools else {}

    check_simulate_equals_stepping(scenario, "nearest", seed)
    if scenario.pools:
        check_simulate_equals_stepping(scenario, "insertion", seed, **options)
    if scenario.decisions.fare_factors:
        check_simulate_equals_stepping(scenario, "surge", seed, **options)


@pytest.mark.parametrize("seed", seeds(30))
def test_a_restored_episode_goes_on_alike_and_its_ledger_is_exact(seed):
    scenario, dispatcher = (
        mixed_scenario(seed, market=True, strict=False),
        [None, "nearest"][seed % 3 == 0],
    )
    env, twin = (
        OpenhailEnv(scenario, dispatcher, extra_info=["vehicle_rewards"]),
        OpenhailEnv(scenario, dispatcher),
    )
    policy, earned = ErraticPolicy(World(scenario), seed, gives_routes=True), 0.0
    env.start_log()
    observation, terminated = env.reset(seed=0)[0], False
    while not terminated:
        assert_identical(twin.restore(env.snapshot()), observation)
        action = policy(observation)
        observation, reward, terminated, _, info = env.step(action)
        assert_identical(twin.step(action)[:2], (observation, reward))
        earned, entries = earned + info["vehicle_rewards"], env.log().ledger

        amounts = np.bincount(entries["kind"], entries["amount"], len(ledger.KINDS))
        assert_matches(vars(env.summary()), ledger.figures_of(amounts.tolist()), "ledger")
        common, *own = np.bincount(entries["vehicle"] + 1, entries["amount"], len(earned) + 1)
        assert_matches(earned, np.add(own, common / len(own)), "vehicles' rewards")


@pytest.mark.parametrize("factor", [0.8, 1.3, 2.0])
def test_the_share_who_accept_a_factor_on_manhattan_is_that_of_the_willingness(factor):
    demand = {"requests_per_day": 20_000, "willingness": {"median": 1.3, "spread": 0.4}}
    keys = {"demand": demand, "decisions": {"fare_factors": {}, "clock_s": None}}
    env = OpenhailEnv(keys, "nearest", extra_info=["requests_priced_out_by_zone"])
    env.reset(seed=1)

    info, summary = env.step({"fare_factors": factor})[4], env.summary()

    assert summary.requests_total + summary.requests_priced_out == 20_000
    assert info["requests_priced_out_by_zone"].sum() == summary.requests_priced_out
    share = stats.lognorm(0.4, scale=1.3).sf(factor)
    assert stats.binomtest(summary.requests_total, 20_000, share).pvalue > 0.001


def test_a_zones_factor_on_manhattan_prices_out_its_own_riders():
    keys = {
        "demand": {"willingness": {"spread": 0}},
        "decisions": {"fare_factors": {}, "clock_s": None},
    }
    counts = ["requests_priced_out_by_zone", "requests_issued_by_zone"]
    env = OpenhailEnv(keys, "nearest", extra_info=counts)
    is_dear = np.arange(len(env.reset(seed=1)[0]["fare_factors"])) % 2 == 0

    info = env.step({"fare_factors": 1.0 + is_dear})[4]

    assert not info[counts[0]][~is_dear].any() and not info[counts[1]][is_dear].any()
    assert info[counts[0]].sum() + info[counts[1]].sum() == 2000


@pytest.mark.parametrize("streets", [False, True])
def test_ride_times_on_manhattan_are_lognormal_about_the_direct_time(streets):
    travel = {"noise": 0.3, "streets": streets} | (
        {"time_factor_by_time": {"00:00": 1}} if streets else {}
    )
    _, log = logged({"fleet": {"vehicles": 300}, "travel": travel}, "nearest")

    rides, direct_s = log.rides, log.outcomes["direct_s"]
    is_over = (rides["drop_off_s"] < 86_400) & (direct_s > 0)
    ratios = (rides["drop_off_s"] - rides["pickup_s"])[is_over] / direct_s[is_over]
    assert len(ratios) > 1500
    assert stats.kstest(np.log(ratios), stats.norm(0, 0.3).cdf).pvalue > 0.001


def test_each_option_on_manhattan_has_its_own_stream():
    def people(**demand):
        env = OpenhailEnv({"demand": demand, "travel": {"noise": 0.3}})
        env.reset(seed=1)
        state = env.episode.state
        return state.riders[np.argsort(state.requests["origin_x_km"])]

    alone, together = people(willingness={}), people(willingness={}, bookings={"share": 0.25})

    for name in ("willingness", "pickup_slowdown"):
        assert alone[name].tolist() == together[name].tolist()
    assert stats.binomtest(int(together["booked"].sum()), 2000, 0.25).pvalue > 0.001


def test_insertion_reassigns_on_manhattan_alike_in_the_engine_and_from_observations():
    scenario = load_scenario(MARKET | {"horizon": {"start_s": 18_000, "end_s": 36_000}})

    summary = check_simulate_equals_stepping(scenario, "surge", 1, reassign=True)

    assert min(summary.reassignments, summary.requests_late, summary.requests_priced_out) > 10


def test_a_redraw_on_manhattan_keeps_what_was_seen_and_nothing_else():
    env, twin = OpenhailEnv(MARKET, "insertion"), OpenhailEnv(MARKET, "insertion")
    observation, _ = env.reset(seed=1)
    for _ in range(30):
        observation = env.step({"fare_factors": 1.2})[0]

    assert_identical(twin.restore(env.snapshot(), redraw_seed=7), observation)

    assert observation["bookings"].sum() > 20
    issued = env.summary().requests_total
    true, drawn = (each.episode.stored()["requests"][issued:] for each in (env, twin))
    for name in ("time_s", "origin_x_km", "destination_x_km"):
        assert not np.intersect1d(true[name], drawn[name]).size
    twin.step({})
    twin.check_state()


def test_a_burn_in_on_manhattan_is_played_and_not_counted():
    keys = {
        "horizon": {"end_s": 172_800},
        "prices": {"cost_per_kwh": 0.2, "energy_left_per_kwh": 0.2},
    }
    whole, later = (
        OpenhailEnv(keys, "nearest"),
        OpenhailEnv({"extends": keys, "horizon": {"burn_in_s": 86_500}}, "nearest"),
    )
    for env in (whole, later):
        env.reset(seed=1)
    for _ in range(96):
        assert whole.step({})[1] == later.step({})[1]
    assert (later.summary().reward, later.summary().requests_total) == (0, 0)
    whole.step({"epoch": 86_500})
    first = whole.summary()
    for env in (whole, later):
        while not env.step({})[2]:
            env.restore(env.snapshot())

    last, counted = whole.summary(), later.summary()
    for name in (
        "fares",
        "driving_cost",
        "electricity_cost",
        "requests_served",
        "requests_total",
        "elapsed_s",
    ):
        assert getattr(counted, name) == pytest.approx(getattr(last, name) - getattr(first, name))
    assert sum(counted.vehicle_time_s.values()) == pytest.approx(100 * counted.elapsed_s)
    stored_kwh = counted.energy_charged_kwh - counted.energy_used_kwh
    assert counted.energy_value == pytest.approx(0.2 * stored_kwh)


def test_the_guide_to_manhattans_market_runs_and_prints_what_it_shows(capsys):
    run_examples((Path(__file__).parents[2] / "docs/guides/market.md").read_text("utf-8"), capsys)
