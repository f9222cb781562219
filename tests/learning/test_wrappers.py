import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from openhail_client import RemoteOpenhailEnv
from openhail_core import OpenhailEnv, simulate
from openhail_core.env.wrappers import FlatObservation, OneChoice
from openhail_core.errors import (
    InfeasibleActionError,
    MalformedActionError,
    ResetNeededError,
    ScenarioError,
)
from tests.model.by_hand import town
from tests.model.generate import random_scenario, seeds
from tests.servers import shared_server

HOUR = {"extends": "manhattan-100", "horizon": {"start_s": 18_000, "end_s": 21_600}}
EVERYTHING = ("request", "after_ride", "idle")


def walk(env, seed):
    """Answer at random among the allowed choices, and return all that was seen."""
    random, steps, done = np.random.default_rng(seed), [], False
    env.reset(seed=seed)
    while not done:
        action = random.choice(np.flatnonzero(env.action_masks()))
        observation, reward, done, _, info = env.step(action)
        assert env.observation_space.contains(observation)
        assert not info["masked"]
        steps.append((observation.tolist(), reward, info["question"]))
    return steps


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped version")
@pytest.mark.parametrize("wrapper", [FlatObservation, OneChoice])
def test_gymnasiums_checker_passes(wrapper):
    check_env(wrapper(OpenhailEnv(HOUR)), skip_render_check=True)


def test_a_flat_observation_scales_each_number_by_its_range():
    env = FlatObservation(OpenhailEnv(town(vehicles=[(0, 2.5), (0, 10)])))
    flat, _ = env.reset()
    # V.Q comes first, and the time last.
    assert flat[:2].tolist() == [0.25, 1.0]
    assert env.step(([2], [0, 0], 500.0))[0][-1] == 500 / 2000


def test_every_allowed_choice_is_feasible_and_the_rewards_add_up():
    kinds = set()
    for seed in seeds(25):
        env = OneChoice(OpenhailEnv(random_scenario(seed, strict=True)), k=2, asks=EVERYTHING)
        steps = walk(env, seed)
        assert sum(step[1] for step in steps) == pytest.approx(env.unwrapped.summary().reward)
        kinds |= {step[2] for step in steps}
    assert kinds == {*EVERYTHING, "none"}


def test_always_taking_the_soonest_vehicle_is_the_nearest_controller():
    scenario = {"extends": "manhattan-scarce", "horizon": {"start_s": 14_400, "end_s": 28_800}}
    scenario["fleet"] = {"vehicles": 20}
    env, done = OneChoice(OpenhailEnv(scenario), asks="request"), False
    env.reset(seed=1)
    while not done:
        done = env.step(1)[2]
    assert env.unwrapped.summary().reward == pytest.approx(simulate(scenario, seed=1).reward)
    assert env.unwrapped.summary().charges > 0


def test_choices_are_offered_soonest_and_nearest_first():
    vehicles = [(3, 10), (1, 10), (9, 10)]  # the last is too far
    scenario = town(vehicles, requests=[(10, 0, 2)], sites=[(5, 1), (3, 0)])
    env = OneChoice(OpenhailEnv(scenario), k=3)
    assert env.reset()[1]["question"] == "request"
    assert np.flatnonzero(env.action_masks()).tolist() == [0, 1, 2]
    assert env.step(2)[4]["about"] == 0
    assert np.flatnonzero(env.action_masks()).tolist() == [1, 2, 4]
    # A fare of 14, less 3 km to the rider, 2 km with them and 1 km to the nearest location.
    assert env.step(1)[1:3] == (8.0, True)
    with pytest.raises(ResetNeededError):
        env.step(0)


def test_a_masked_action_is_replaced_or_in_strict_mode_refused():
    env = OneChoice(OpenhailEnv(town(requests=[(10, 0, 2)])))
    env.reset()
    with pytest.raises(MalformedActionError, match="from 0 to 8"):
        env.step(9)
    assert env.step(8)[4]["masked"]
    env = OneChoice(OpenhailEnv(town(requests=[(10, 0, 2)], decisions={"strict": True})))
    env.reset()
    with pytest.raises(InfeasibleActionError, match=r"Choose from \[0, 1\]"):
        env.step(8)
    assert env.step(1)[4]["question"] == "after_ride"


def test_what_cannot_be_wrapped_is_refused():
    for env in (OpenhailEnv(HOUR, dispatcher="nearest"), FlatObservation(OpenhailEnv(HOUR))):
        with pytest.raises(ScenarioError, match="every epoch and the whole observation"):
            OneChoice(env, asks="request")
    with pytest.raises(ScenarioError, match="request, after_ride, idle"):
        OneChoice(OpenhailEnv(HOUR), asks=["charge"])


def test_the_questions_are_the_same_through_the_server():
    with OneChoice(RemoteOpenhailEnv(shared_server().url, HOUR)) as remote:
        assert walk(remote, 2) == walk(OneChoice(OpenhailEnv(HOUR)), 2)


@pytest.mark.parametrize(
    "keys",
    [
        {"travel": {"grid_angle_deg": 29}},
        {"travel": {"speed_kmh_by_time": {"03:00": 40, "08:10": 6, "08:20": 40, "08:40": 8}}},
        {"travel": {"streets": True}},
        {"decisions": {"kerbside": True}},
    ],
)
def test_the_default_answers_are_nearests_however_vehicles_travel(keys):
    scenario = HOUR | keys | {"demand": {"requests_per_day": 6000}}
    env, done = OneChoice(OpenhailEnv(scenario)), False
    env.reset(seed=1)
    while not done:
        done = env.step(env._question.default)[2]
    ours, theirs = env.unwrapped.summary(), simulate(scenario, seed=1)
    assert ours.requests_served == theirs.requests_served > 100
    assert ours.distance_km == pytest.approx(theirs.distance_km)
