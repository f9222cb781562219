"""On random scenarios and erratic actions, the engine equals the slow model, and totals add up."""

import numpy as np
import pytest

from openhail_core import (
    OpenhailEnv,
    assignment_mask,
    insertion_costs,
    load_scenario,
    reposition_mask,
)
from openhail_core.engine.starting import episode_requests
from openhail_core.sampling.disruptions import all_outages, draw_disruptions
from openhail_core.sampling.requests import draw_demand, draw_fleet
from tests.model.compare import assert_matches
from tests.model.generate import ErraticPolicy, attempt, mixed_scenario, seeds
from tests.model.slow.with_stops import slow_model

_STEP_PARTS = ("observation", "reward", "terminated", "truncated", "info")


@pytest.mark.parametrize("seed", seeds(150))
def test_the_engine_equals_the_slow_model(seed):
    scenario = mixed_scenario(seed)

    _check_episode(OpenhailEnv(scenario), slow_model(scenario), seed)


@pytest.mark.parametrize("seed", seeds(120))
def test_the_engine_equals_the_slow_model_with_prices_bookings_reassignment_and_traffic(seed):
    scenario = mixed_scenario(seed, market=True)

    _check_episode(OpenhailEnv(scenario), slow_model(scenario), seed)


_SHOCKS = {
    "demand": {
        "volume_noise": 0.2,
        "random_surges": {"per_day": 2, "factor": 9},
        "party_shares": [0.6, 0.3, 0.1],
        "patience_s": {"low": 200, "high": 900},
        "max_delay_s": 900,
    },
    "fleet": {"seats": 3},
    "infrastructure": {"random_outages": {"per_day": 6}},
}


@pytest.mark.parametrize("options", [{}, _SHOCKS], ids=["usual", "pooled, with shocks"])
def test_the_engine_equals_the_slow_model_on_drawn_days_of_manhattan(options):
    """The slow model is given what the engine samples for itself."""
    smaller = {"demand": {"requests_per_day": 60}, "fleet": {"vehicles": 7}}
    smaller |= {"horizon": {"end_s": 86400 * (1 if options else 2)}, "decisions": {"clock_s": 3600}}
    drawn = load_scenario({"extends": {"extends": "manhattan-realistic", **smaller}, **options})
    requests, disruptions = episode_requests(drawn, seed=0), draw_disruptions(drawn, seed=0)
    trips = {"time_s": requests["time_s"]} | {
        f"{end}_km": np.c_[requests[f"{end}_x_km"], requests[f"{end}_y_km"]]
        for end in ("origin", "destination")
    }
    if options:
        riders = draw_demand(drawn, 0, disruptions)[1]
        trips |= {name: riders[name] for name in ("party", "patience_s")}
    outages = [outage.to_mapping() for outage in all_outages(drawn, disruptions)]
    given = {
        "extends": drawn.pinned(),
        "demand": {"requests": trips, "surges": [], "random_surges": None},
        "fleet": {"start": draw_fleet(drawn, seed=0)._asdict()},
        "infrastructure": {"outages": outages},
    }

    _check_episode(OpenhailEnv(drawn), slow_model(given), seed=0)


def _check_episode(env, model, seed):
    policy = ErraticPolicy(model.world, seed, gives_routes=True)
    (observation, info), (expected, expected_info) = env.reset(seed=0), model.reset()
    assert_matches(observation, expected, "reset: observation")
    assert_matches(info, expected_info, "reset: info")
    earned, terminated = 0.0, False

    while not terminated:
        action, saved = policy(expected), env.snapshot()
        where = f"after {action} at {model.now_s} s: "
        serve = action["serve"] if isinstance(action, dict) else action[0]
        _check_masks(env, model, observation, serve, f"before {action} at {model.now_s} s: ")
        step, expected_step = attempt(env, action), attempt(model, action)
        assert (step is None) == (expected_step is None), f"{where}only one of the two refused"
        if step is None:
            assert env.snapshot() == saved
            continue
        for name, part, expected_part in zip(_STEP_PARTS, step, expected_step, strict=True):
            assert_matches(part, expected_part, where + name)
        observation, reward, terminated, _, _ = step
        expected, earned = expected_step[0], earned + reward
        assert observation.keys() == expected.keys()
        assert all(observation[part].keys() == expected[part].keys() for part in ("V", "request"))
        assert_matches(vars(env.summary()), vars(model.summary()), where + "summary")
        env.check_state()
        _check_limits(env, observation)
        _check_books(model.scenario, env.summary(), observation, earned)


def _check_masks(env, model, observation, serve, where):
    assignment = model.assignment_mask()
    assert_matches(env.assignment_mask(), assignment, where + "assignment method")
    assert_matches(assignment_mask(observation, env.scenario), assignment, where + "assignment")
    if model.world.pools:
        # The comparison takes no infinity.
        expected = np.minimum(model.insertion_costs_s(), 1e6)
        for costs_s in (env.insertion_costs(), insertion_costs(observation, env.scenario)):
            assert_matches(np.minimum(costs_s, 1e6), expected, where + "insertion costs")
    for given in (None, serve):
        expected = model.reposition_mask(given)
        assert_matches(env.reposition_mask(given), expected, f"{where}reposition method({given})")
        plain = reposition_mask(observation, env.scenario, given)
        assert_matches(plain, expected, f"{where}reposition({given})")


def _check_limits(env, observation):
    assert observation in env.observation_space
    chargers, requests = observation["chargers"], observation["request"]
    assert (chargers["occupancy"] <= chargers["capacity"]).all()
    if not env.scenario.infrastructure.site_limit_kw:
        assert (chargers["occupancy"] == chargers["capacity"])[chargers["queue"] > 0].all()
    assert (requests["time"][requests["distance_km"] >= 0] <= observation["time"] + 1e-8).all()


def _check_books(scenario, summary, observation, earned):
    held_kwh = sum(scenario.fleet.start.energy_kwh)
    held_kwh += summary.energy_charged_kwh - summary.energy_used_kwh
    elapsed_s = observation["time"] - scenario.horizon.start_s
    costs = summary.driving_cost + summary.electricity_cost + summary.wait_cost + summary.lost_cost
    costs += summary.late_cost
    gaps = [
        held_kwh - observation["V"]["Q"].sum(),
        earned - summary.reward,
        summary.fares + summary.energy_value - costs - summary.reward,
        sum(summary.vehicle_time_s.values()) - scenario.fleet.vehicles * elapsed_s,
    ]
    assert np.abs(gaps).max() < 1e-6, gaps
