"""`mpc`, and the planner's use of the prices that the benchmark's tasks bring."""

import ast
from pathlib import Path

import numpy as np
import pytest

import openhail_core
from openhail_core import OpenhailEnv, ScenarioError, load_scenario, make_controller, simulate
from openhail_core.controllers import mpc
from openhail_core.controllers.mpc.forecast import Forecast
from openhail_core.controllers.mpc.linear import LinearProgramme

# From 08:00 to 11:00, with batteries that do not last.
MORNING = {
    "travel": {"streets": True},
    "horizon": {"start_s": 18_000, "end_s": 28_800},
    "demand": {"requests_per_day": 1500},
    "fleet": {"vehicles": 40, "battery_kwh": 8},
    "decisions": {"strict": True},
}


def test_mpc_imports_only_the_public_names():
    for path in Path(mpc.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and "openhail" in (node.module or ""):
                assert node.module == "openhail_core"
                assert {name.name for name in node.names} <= set(openhail_core.__all__)


def test_mpc_keeps_to_the_masks():
    env = OpenhailEnv(MORNING)
    controller, (observation, _), done = make_controller("mpc", MORNING), env.reset(seed=1), False
    while not done:
        serve, reposition, _ = action = controller(observation)
        assert env.assignment_mask()[np.arange(len(serve)), serve].all()
        assert env.reposition_mask()[np.arange(40), (reposition + 1) // 2].all()
        observation, _, done, _, _ = env.step(action)

    assert env.summary().energy_charged_kwh > 0
    assert env.summary().reward > simulate(MORNING, "nearest", seed=1).reward


def test_the_forecast_follows_a_surge_and_forgets_it():
    scenario = load_scenario(MORNING)
    forecast = Forecast(scenario, scenario.geography, regions=8)
    zone = forecast.pickups_per_s(18_600).argmax()

    forecast.update(np.tile(forecast.centres_km[zone], (60, 2, 1)), 18_600)

    assert forecast.pickups_per_s(18_300)[zone] == pytest.approx(60 / 600, rel=0.01)
    forecast.update(np.empty((0, 2, 2)), 26_000)
    assert forecast.pickups_per_s(26_000)[zone] < 0.005


def test_its_settings_are_options():
    coarse = make_controller("mpc", MORNING, regions=3, steps=2)

    coarse(OpenhailEnv(MORNING).reset(seed=1)[0])

    assert coarse.plan.vehicle_value.shape == (3, 3)


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ({"step": 300}, "option step is 300.*step_s"),
        ({"steps": 0}, "steps is 0.*greater than 0"),
        ({"regions": 2.5}, "regions is 2.5.*integer"),
        ({"reach_share": 1.2}, "reach_share is 1.2"),
        ({"step_s": np.inf}, "step_s is inf"),
    ],
)
def test_a_bad_option_is_named(option, words):
    with pytest.raises(ScenarioError, match=words):
        make_controller("mpc", MORNING, **option)


def test_mpc_refuses_pooling_by_name():
    with pytest.raises(ScenarioError, match=r"fleet\.seats"):
        make_controller("mpc", "bench-pool-v1")


@pytest.mark.parametrize("controller", ["mpc", "planner"])
def test_a_price_on_stored_energy_makes_idle_vehicles_charge(controller):
    def charged_kwh(price):
        quiet = MORNING | {
            "horizon": {"start_s": 18_000, "end_s": 21_600},
            "demand": {"requests_per_day": 50},
            "fleet": {"vehicles": 10, "battery_kwh": 60},
            "prices": {"cost_per_kwh": 0.3, "energy_left_per_kwh": price},
        }
        return simulate(quiet, controller, seed=1).energy_charged_kwh

    assert charged_kwh(0) == 0
    assert charged_kwh(2) > 20


def test_the_last_bit_of_its_numbers_changes_no_plan():
    def solved(numbers):
        programme = LinearProgramme()
        columns, rows = programme.columns(numbers[0], numbers[1]), programme.rows(numbers[2])
        programme.put(rows[:, None], columns, numbers[3:])
        return np.concatenate(programme.solve()).tolist()

    numbers = np.random.default_rng(0).uniform(0.5, 1, (9, 6))

    assert solved(np.nextafter(numbers, 0)) == solved(numbers)
