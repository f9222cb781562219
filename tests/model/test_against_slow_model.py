"""On random scenarios and erratic actions, the engine equals the slow model, and totals add up."""

import numpy as np
import pytest

from openhail_core import OpenhailEnv, assignment_mask, load_scenario, reposition_mask
from openhail_core.scenario.drawing import draw_fleet, draw_requests
from tests.model.compare import assert_matches
from tests.model.generate import ErraticPolicy, attempt, random_scenario, seeds
from tests.model.slow.model import SlowModel

_STEP_PARTS = ("observation", "reward", "terminated", "truncated", "info")


@pytest.mark.parametrize("seed", seeds(150))
def test_the_engine_equals_the_slow_model(seed):
    scenario = random_scenario(seed)

    _check_episode(OpenhailEnv(scenario), SlowModel(scenario), seed)


def test_the_engine_equals_the_slow_model_on_two_drawn_days_of_manhattan():
    smaller = {"demand": {"requests_per_day": 60}, "fleet": {"vehicles": 7}}
    smaller |= {"horizon": {"end_s": 2 * 86400}, "decisions": {"clock_s": 3600}}
    drawn = load_scenario({"extends": "manhattan-realistic", **smaller})
    requests, start = draw_requests(drawn, seed=0), draw_fleet(drawn, seed=0)
    points = {
        f"{end}_km": np.c_[requests[f"{end}_x_km"], requests[f"{end}_y_km"]]
        for end in ("origin", "destination")
    }
    given = {
        "extends": drawn.pinned(),
        "demand": {"requests": {"time_s": requests["time_s"], **points}, "surges": []},
        "fleet": {"start": start._asdict()},
    }

    _check_episode(OpenhailEnv(drawn), SlowModel(given), seed=0)


def _check_episode(env, model, seed):
    policy = ErraticPolicy(model.world, seed)
    (observation, info), (expected, expected_info) = env.reset(seed=0), model.reset()
    assert_matches(observation, expected, "reset: observation")
    assert_matches(info, expected_info, "reset: info")
    earned, terminated = 0.0, False

    while not terminated:
        action, saved = policy(expected), env.snapshot()
        where = f"after {action} at {model.now_s} s: "
        _check_masks(env, model, observation, action[0], f"before {action} at {model.now_s} s: ")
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
        assert_matches(vars(env.summary()), vars(model.summary()), where + "summary")
        env.check_state()
        _check_limits(env, observation)
        _check_books(model.scenario, env.summary(), observation, earned)


def _check_masks(env, model, observation, serve, where):
    assignment = model.assignment_mask()
    assert_matches(env.assignment_mask(), assignment, where + "assignment method")
    assert_matches(assignment_mask(observation, env.scenario), assignment, where + "assignment")
    for given in (None, serve):
        expected = model.reposition_mask(given)
        assert_matches(env.reposition_mask(given), expected, f"{where}reposition method({given})")
        plain = reposition_mask(observation, env.scenario, given)
        assert_matches(plain, expected, f"{where}reposition({given})")


def _check_limits(env, observation):
    assert observation in env.observation_space
    chargers, requests = observation["chargers"], observation["request"]
    assert (chargers["occupancy"] <= chargers["capacity"]).all()
    assert (chargers["occupancy"] == chargers["capacity"])[chargers["queue"] > 0].all()
    assert (requests["time"][requests["distance_km"] >= 0] <= observation["time"] + 1e-8).all()


def _check_books(scenario, summary, observation, earned):
    held_kwh = sum(scenario.fleet.start.energy_kwh)
    held_kwh += summary.energy_charged_kwh - summary.energy_used_kwh
    elapsed_s = observation["time"] - scenario.horizon.start_s
    gaps = [
        held_kwh - observation["V"]["Q"].sum(),
        earned - summary.reward,
        summary.fares - summary.driving_cost - summary.electricity_cost - summary.reward,
        sum(summary.vehicle_time_s.values()) - scenario.fleet.vehicles * elapsed_s,
    ]
    assert np.abs(gaps).max() < 1e-6, gaps
