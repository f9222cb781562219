"""The slow model is itself right: by the recorded episodes, and by numerical integration."""

import pytest
from scipy.integrate import solve_ivp

from tests.model.compare import assert_matches
from tests.model.replay import TRACE_NAMES, load_trace, replay
from tests.model.slow import rules
from tests.model.slow.model import SlowModel


@pytest.mark.parametrize("name", TRACE_NAMES)
def test_a_recorded_episode_replays_on_the_slow_model(name):
    trace = load_trace(name)
    model = SlowModel(trace["scenario"])

    observations = replay(model, trace)

    for observation, step in zip(observations, trace["steps"], strict=False):
        serve, reposition = step["action"]["serve"], step["action"]["reposition"]
        if trace["controller"] == "nearest":
            assert_matches(rules.nearest(model.world, observation)[1], reposition)
        if trace["controller"] == "nearest" or name.startswith("random"):
            assert_matches(rules.assign(model.world, observation), serve)
        if name.startswith("random") and observation["epoch_type"] == 4:
            allowed = rules.allowed_codes(model.world, observation, serve)
            assert all(code in codes for code, codes in zip(reposition, allowed, strict=True))
        elif name.startswith("random"):
            assert_matches(rules.random_between_draws(model.world, observation, serve), reposition)


@pytest.mark.parametrize("site_kw", [5, 30, 100])
@pytest.mark.parametrize("from_kwh", [1, 9, 14])
def test_the_charging_curve_solves_its_differential_equation(site_kw, from_kwh):
    keys = load_trace("epoch-ties")["scenario"]
    world = SlowModel(
        {
            "extends": keys,
            "fleet": {"battery_kwh": 16, "charge_kw": 60},
            "infrastructure": {"power_kw": site_kw},
            "charging": {"taper_from_soc": 0.5, "taper_end_share": 0.1},
        }
    ).world

    def kwh_per_s(_, energy_kwh):
        share = min(1, 1 - 0.9 * (energy_kwh[0] / 16 - 0.5) / 0.5)
        return [min(site_kw, 60 * share) / 3600]

    full_s = world.charge_time_s(world.specs[0], 0, from_kwh, 16)
    times_s = [full_s * quarter / 4 for quarter in (1, 2, 3, 4)]
    exact = solve_ivp(kwh_per_s, (0, full_s), [from_kwh], t_eval=times_s, rtol=1e-11, atol=1e-11)

    closed_form = [world.energy_after_kwh(world.specs[0], 0, from_kwh, each) for each in times_s]
    assert closed_form == pytest.approx(exact.y[0], abs=1e-6)
    assert exact.y[0][-1] == pytest.approx(16, abs=1e-6)
