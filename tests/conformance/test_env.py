"""One suite for the local env and for the remote one, through a real server process."""

import copy
import functools
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from openhail_client import RemoteOpenhailEnv
from openhail_core import (
    InfeasibleActionError,
    MalformedActionError,
    OpenhailEnv,
    ResetNeededError,
    ScenarioError,
    SnapshotError,
    assignment_mask,
    make_controller,
    reposition_mask,
    simulate,
)
from openhail_core.simulation import play
from tests.model.by_hand import Episode, town
from tests.model.replay import TRACE_NAMES, load_trace, replay
from tests.servers import shared_server
from tests.service.helpers import SMALL, assert_same, nothing, small


@pytest.fixture(params=["local", "remote", "remote, with masks"])
def make(request):
    if request.param == "local":
        return OpenhailEnv
    return functools.partial(RemoteOpenhailEnv, shared_server().url, masks="masks" in request.param)


def run(env, observation, steps):
    decide = make_controller("nearest", env.scenario, seed=0)
    results = [(observation,)]
    for _ in range(steps):
        results.append(env.step(decide(results[-1][0])))
    return results


@pytest.mark.parametrize("name", TRACE_NAMES)
def test_a_recorded_episode_replays(make, name):
    trace = load_trace(name)
    replay(make(trace["scenario"]), trace)


@pytest.mark.parametrize("dispatcher", [None, "nearest"])
@pytest.mark.parametrize("kind", ["local", "remote"])
def test_gymnasiums_checker_passes(kind, dispatcher):
    if kind == "local":
        env = gymnasium.make("openhail_core:Openhail-v0", scenario=SMALL, dispatcher=dispatcher)
    else:
        options = {"url": shared_server().url, "scenario": SMALL, "dispatcher": dispatcher}
        env = gymnasium.make("openhail_client:RemoteOpenhail-v0", **options)
    # Drawing is tested with the pictures; its "human" mode would open a window.
    check_env(env.unwrapped, skip_render_check=True)
    assert env.reset(seed=1)[0] in env.observation_space


@pytest.mark.parametrize("controller", ["nearest", "random"])
def test_stepping_gives_what_simulate_gives(make, controller):
    env = make(SMALL)
    assert play(env, controller, seed=4).summary == simulate(SMALL, controller, seed=4)
    env.check_state()


def test_the_caller_owns_each_observation(make):
    env = make(SMALL)
    expected = run(env, env.reset(seed=1)[0], 10)[-1]
    observation = env.reset(seed=1)[0]
    for _ in range(9):
        action = make_controller("nearest", env.scenario, seed=0)(observation)
        for array in (*observation["V"].values(), observation["time"], env.reposition_mask()):
            array[...] = 0
        observation, *_, info = env.step(action)
        info["charger_queue"][:] = 7
    assert_same(run(env, observation, 1)[-1], expected)


def test_masks_are_those_of_the_observation(make):
    env = make(small(decisions={"request_slots": 4, "keep_requests": True}))
    observation = run(env, env.reset(seed=1)[0], 40)[-1][0]
    assert_same(env.assignment_mask(), assignment_mask(observation, env.scenario))
    for serve in (None, [0, 12, 3, 12]):
        assert_same(env.reposition_mask(serve), reposition_mask(observation, env.scenario, serve))


@pytest.mark.parametrize("seed", [0, np.int64(7), 2**64, 10**30])
def test_a_seed_fixes_its_episode_and_the_unseeded_ones_after_it(make, seed):
    env, local = make(SMALL), OpenhailEnv(SMALL)
    assert_same(env.reset(seed=seed), local.reset(seed=seed))
    assert_same([env.reset(), env.reset()], [local.reset(), local.reset()])


def test_with_a_dispatcher_the_agent_is_asked_at_clock_ticks(make):
    env = make(SMALL, dispatcher="nearest")
    env.reset(seed=1)
    times_s = [float(env.step(nothing(env))[0]["time"]) for _ in range(36)]
    assert times_s == list(range(18_900, 50_401, 900))
    assert env.summary().requests_served > 10


def test_requests_of_one_instant_are_shown_in_turn(make):
    episode = Episode(make(town([(0, 10)] * 3, [(100, 0, km) for km in (1, 2, 3)])))

    episode.step().shows(time=100, request={"distance_km": [1]})
    episode.step([0]).shows(delta_time=0, request={"distance_km": [2]})
    episode.step([1]).shows(delta_time=0, request={"distance_km": [3]})
    episode.step([2]).totals(requests_served=3, requests_lost_unseen=0)


class TestSnapshots:
    def test_a_restored_episode_continues_identically_here_and_in_process(self, make):
        env = make(SMALL)
        observation = run(env, env.reset(seed=1)[0], 30)[-1][0]
        saved = env.snapshot()
        expected = run(env, observation, 30)
        for other in (env, make(SMALL), OpenhailEnv(SMALL)):
            assert_same(run(other, other.restore(saved), 30), expected)

    @pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
    def test_a_copy_goes_its_own_way_identically(self, make, clone):
        env = make(SMALL)
        with pytest.raises(ResetNeededError):
            clone(env).step(nothing(env))
        observation = run(env, env.reset(seed=1)[0], 30)[-1][0]
        twin = clone(clone(env))
        assert_same(twin.reposition_mask(), env.reposition_mask())
        assert_same(run(twin, observation, 30), run(env, observation, 30))
        assert_same(twin.reset(), env.reset())
        twin.close()
        env.step(nothing(env))

    def test_a_redrawn_future_is_that_of_its_seed(self, make):
        env, local = make(SMALL), OpenhailEnv(SMALL)
        run(env, env.reset(seed=1)[0], 30)
        saved = env.snapshot()
        true_future = run(env, env.restore(saved), 10)
        redrawn = run(env, env.restore(saved, redraw_seed=2), 10)
        assert_same(redrawn, run(local, local.restore(saved, redraw_seed=2), 10))
        assert redrawn[-1][0]["time"] != true_future[-1][0]["time"]


def snapshot_of(scenario):
    env = OpenhailEnv(scenario)
    env.reset(seed=1)
    return env.snapshot()


STAY = [0] * 12
REFUSALS = {
    "no tuple": (MalformedActionError, lambda env: env.step("serve")),
    "short": (MalformedActionError, lambda env: env.step(([12], [0], -1))),
    "high vehicle": (MalformedActionError, lambda env: env.step((np.array([13]), STAY, -1))),
    "wrapping code": (MalformedActionError, lambda env: env.step(([12], np.full(12, 256), -1))),
    "negative code": (MalformedActionError, lambda env: env.step(([12], np.full(12, -1), -1))),
    "fraction": (MalformedActionError, lambda env: env.step(([0.5], STAY, -1))),
    "nan": (MalformedActionError, lambda env: env.step(([12], STAY, np.nan))),
    "mask": (MalformedActionError, lambda env: env.reposition_mask(np.array([13]))),
    "empty row": (InfeasibleActionError, lambda env: env.step(([0], STAY, -1))),
    "past": (InfeasibleActionError, lambda env: env.step(([12], STAY, 5.0))),
    "seed": (ScenarioError, lambda env: env.reset(seed=-1)),
    "text": (SnapshotError, lambda env: env.restore("saved")),
    "junk": (SnapshotError, lambda env: env.restore(b"junk")),
    "cut": (SnapshotError, lambda env: env.restore(env.snapshot()[:-1])),
    "foreign": (SnapshotError, lambda env: env.restore(snapshot_of("manhattan-500"))),
}


def refusal(kind, misuse, env):
    with pytest.raises(kind) as caught:
        misuse(env)
    assert isinstance(caught.value, ValueError)
    return type(caught.value), str(caught.value)


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_is_the_local_one_and_changes_nothing(make, name):
    strict = small(decisions={"strict": True})
    env, local = make(strict), OpenhailEnv(strict)
    env.reset(seed=1), local.reset(seed=1)
    assert refusal(*REFUSALS[name], env) == refusal(*REFUSALS[name], local)
    assert env.snapshot() == snapshot_of(strict)
    assert_same(env.step(nothing(env)), local.step(nothing(env)))


def test_outside_an_episode_it_asks_for_a_reset(make):
    env, local = make(SMALL, dispatcher="nearest"), OpenhailEnv(SMALL, dispatcher="nearest")
    step = (ResetNeededError, lambda env: env.step(nothing(env)))
    for misuse in (step[1], lambda env: env.summary(), lambda env: env.assignment_mask()):
        assert refusal(ResetNeededError, misuse, env) == refusal(ResetNeededError, misuse, local)
    play(env, "nearest", seed=1), play(local, "nearest", seed=1)
    assert refusal(*step, env) == refusal(*step, local)


@pytest.mark.parametrize(
    "options",
    [
        {"scenario": "manhatan-100"},
        {"scenario": {"fleet": {"vehicle": 3}}},
        {"scenario": SMALL, "dispatcher": "nearst"},
    ],
)
def test_a_bad_scenario_gets_the_local_message(make, options):
    def build(make):
        return make(**options)

    assert refusal(ScenarioError, build, make) == refusal(ScenarioError, build, OpenhailEnv)
