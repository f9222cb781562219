"""Default settings give the right result in the cases that are easiest to get wrong."""

import copy
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from openhail_core import OpenhailEnv, load_scenario, make_controller, simulate
from openhail_core.errors import LostUnseenWarning
from openhail_core.scenario.loading import with_overrides
from tests.model.by_hand import Episode, charge, town
from tests.model.compare import assert_matches

MISREAD = Path(__file__).parents[1] / "importing" / "misread"
BATCHES = {"on_request": False, "clock_s": 60}


def tables_of(scenario, controller):
    logs = []
    summary = simulate(scenario, controller, take_log=logs.append)
    return summary, logs[0].tables()


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"decisions": BATCHES | {"keep_requests": True}},
        {"demand": {"volume_noise": 0.3, "random_surges": {"per_day": 6, "factor": 8}}},
    ],
)
def test_a_batch_finds_enough_slots(keys):
    scenario = load_scenario(
        {"extends": {"extends": "manhattan-500", "decisions": BATCHES}, **keys}
    )

    assert [simulate(scenario, seed=seed).requests_lost_unseen for seed in range(3)] == [0] * 3
    assert scenario.decisions.request_slots == scenario.sizes[0] < 300


def test_the_slots_follow_the_keys_that_override_a_loaded_scenario():
    small = with_overrides(load_scenario("manhattan-100"), {"decisions": BATCHES})
    large = with_overrides(small, {"demand": {"requests_per_day": 40_000}})
    given = with_overrides(small, {"decisions": {"request_slots": 1}})

    assert 1 < small.sizes[0] < large.sizes[0]
    assert with_overrides(given, {"demand": {"requests_per_day": 40_000}}).sizes[0] == 1
    assert with_overrides(small, {"decisions": {"on_request": True}}).sizes[0] == 1


def test_listed_requests_get_a_slot_each_in_their_largest_batch():
    requests = [(time_s, 0, 1) for time_s in (10, 20, 30, 200)]

    assert load_scenario(town(requests=requests, decisions=BATCHES)).sizes[0] == 3


def test_a_stepped_env_warns_of_requests_that_it_never_showed():
    keys = town(requests=[(10, 0, 1), (20, 0, 1)], decisions=BATCHES | {"request_slots": 1})

    with pytest.warns(LostUnseenWarning, match="1 request was lost"):
        Episode(OpenhailEnv(keys)).finish()


def test_a_redraw_knows_whether_the_day_has_been_busy():
    keys = {"requests_per_day": 4000, "volume_noise": 0.3}
    env = OpenhailEnv({"demand": keys, "decisions": {"clock_s": 43_200}}, "nearest")
    twin, wait, true, drawn = copy.deepcopy(env), ([100], [0] * 100, -1), [], []
    for seed in range(20):
        env.reset(seed=seed)
        env.step(wait)
        twin.restore(env.snapshot(), redraw_seed=7)
        true.append(env.step(wait)[4]["requests_added"])
        drawn.append(twin.step(wait)[4]["requests_added"])

    assert np.std(true) > 0.2 * np.mean(true)
    assert np.abs(np.array(drawn) / true - 1).mean() < 0.06


def test_a_redraw_of_an_episode_without_requests_can_be_restored():
    demand = {"requests_per_day": 3, "volume_noise": 1.0, "patience_s": {"low": 60, "high": 600}}
    env = OpenhailEnv({"demand": demand, "fleet": {"vehicles": 1}})
    seed = next(s for s in range(99) if env.reset(seed=s) and not len(env.episode.state.requests))
    env.reset(seed=seed)
    for _ in range(40):
        env.step(([1], [0], -1))
    saved = env.snapshot()

    for redraw_seed in range(20):
        env.restore(saved, redraw_seed)
        env.restore(env.snapshot())
        assert len(env.episode.state.riders) == len(env.episode.state.requests)


def test_a_party_that_fits_no_vehicle_is_lost_for_its_seats():
    summary, tables = tables_of(MISREAD / "big-party.yaml", "insertion")

    assert tables["requests"]["outcome"].tolist() == ["too_few_seats"]
    assert (summary.requests_too_large, summary.requests_lost) == (1, 1)


def test_riders_at_one_kerb_board_in_the_order_in_which_they_asked():
    summary, tables = tables_of(MISREAD / "same-kerb.yaml", "insertion")

    assert_matches(tables["requests"]["pickup_s"], [110, 140, 170])
    assert summary.requests_cancelled == 0


def test_a_slow_charge_stays_in_the_observation_space():
    env = OpenhailEnv(town(vehicles=[(0, 1)], infrastructure={"site_limit_kw": 0.5}))

    observation = Episode(env).step(move={0: charge(0)}, ask_s=10).observation

    assert observation["V"]["t_dest"][0] == 9 / 0.5 * 3600
    assert observation in env.observation_space


def test_a_copy_of_an_env_keeps_its_log_and_goes_on_logging():
    env = OpenhailEnv(dispatcher="nearest")
    env.start_log()
    env.reset(seed=1)
    wait = [100], [0] * 100, -1
    for _ in range(40):
        env.step(wait)

    twin = copy.deepcopy(env)
    for each in (env, twin) * 20:
        each.step(wait)

    for name in ("stretches", "ledger"):
        np.testing.assert_array_equal(getattr(twin.log(), name), getattr(env.log(), name))
    assert twin.log().outcomes["outcome"].tolist() == env.log().outcomes["outcome"].tolist()


def test_one_step_of_a_week_of_outages_is_logged_whole():
    scenario = {
        "horizon": {"end_s": 7 * 86_400},
        "demand": {"requests_per_day": 0},
        "fleet": {"charge_kw": 0.01},
        "infrastructure": {
            "charging_sites": 1,
            "posts_per_site": 100,
            "random_outages": {"per_day": 100, "duration_s": 60},
        },
        "decisions": {"clock_s": None},
    }
    env = OpenhailEnv(scenario)
    env.start_log()
    env.reset(seed=1)

    env.step(([100], [charge(env.scenario.layout.posts.argmax())] * 100, -1))

    stretches = env.log().stretches
    assert len(stretches) > 100_000
    assert (stretches["end_s"] - stretches["start_s"]).sum() == pytest.approx(100 * 7 * 86_400)


def test_a_step_that_pauses_equals_one_that_does_not():
    """The log's growth makes `simulate` pause, and stepping never does."""
    scenario, logs = load_scenario("manhattan-500"), []
    env, nearest = OpenhailEnv(scenario), make_controller("nearest", scenario)
    observation, terminated = env.reset(seed=2)[0], False
    while not terminated:
        observation, _, terminated, _, _ = env.step(nearest(observation))
    times_s = []

    summary = simulate(scenario, seed=2, take_log=logs.append, progress=times_s.append)

    assert summary == env.summary()
    assert len(times_s) > 2
    assert logs[0].ledger["amount"].sum() == pytest.approx(summary.reward)


@pytest.mark.skipif(sys.platform == "win32", reason="It sends a POSIX signal.")
def test_ctrl_c_stops_a_long_simulation():
    code = """
import signal, openhail_core
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
keys = {"extends": "manhattan-pooled", "travel": {"streets": False}, "horizon": {"end_s": 604_800}}
openhail_core.simulate(keys, "insertion", progress=lambda now_s: print(now_s, flush=True))
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        later, errors = process.communicate()

    assert "KeyboardInterrupt" in errors
    assert max(map(float, ["0", *later.split()])) < 86_400
