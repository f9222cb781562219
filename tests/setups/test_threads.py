"""The threads of the local vector envs change no result, end with the env, and survive a fork."""

import gc
import multiprocessing
import threading
import time

import gymnasium
import numba
import numpy as np
import pytest

from openhail_core import OpenhailError, Scored, load_scenario
from tests.setups.helper import SMALL, allowed, assert_same

KINDS = {"OpenhailChoice-v0": {}, "Openhail-v0": {"dispatcher": "nearest"}}
both = pytest.mark.parametrize("kind", KINDS)
pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="only compiled code has threads")


def make(kind, num_threads, num_envs=24, **options):
    options |= KINDS[kind] | {"scenario": load_scenario(SMALL), "num_threads": num_threads}
    envs = gymnasium.make_vec(f"openhail_core:{kind}", num_envs, **options)
    envs.reset(seed=1)
    envs.action_space.seed(0)
    return envs


def play(envs, steps):
    random, results = np.random.default_rng(0), []
    for _ in range(steps):
        is_choice = hasattr(envs, "action_masks")
        actions = allowed(random, envs.action_masks()) if is_choice else envs.action_space.sample()
        results.append(envs.step(actions))
    return results


def own_threads():
    return {thread for thread in threading.enumerate() if thread.name.startswith("openhail-env")}


@both
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_any_number_of_threads_gives_the_same_through_many_resets(kind, mode):
    one, *others = (
        make(kind, count, autoreset_mode=mode, max_episode_steps=9) for count in (1, 3, 7, None)
    )
    expected = play(one, 40)
    for envs in others:
        assert_same(play(envs, 40), expected)
        # Episodes that were sampled ahead for other seeds are not used.
        assert_same(envs.reset(seed=5), one.reset(seed=5))
        envs.close()


@both
def test_threads_that_fell_asleep_do_no_harm(kind):
    one, many = make(kind, 1), make(kind, 4)
    for _ in range(5):
        time.sleep(0.003)
        assert_same(play(many, 1), play(one, 1))


@both
@pytest.mark.parametrize("closes", [True, False])
def test_threads_end_with_their_env(kind, closes):
    before, envs = own_threads(), make(kind, 3)
    play(envs, 2)
    started = own_threads() - before
    assert len(started) == 2
    if closes:
        envs.close()
    else:
        del envs
        gc.collect()
    for thread in started:
        thread.join(10)
        assert not thread.is_alive()


@both
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_goes_on_as_its_parent_does(kind):
    envs, context = make(kind, 3, max_episode_steps=4), multiprocessing.get_context("fork")
    play(envs, 1)

    def rewards():
        return [step[1].tolist() for step in play(envs, 10)]

    ours, theirs = context.Pipe()
    child = context.Process(target=lambda: (theirs.send(rewards()), envs.close()), daemon=True)
    child.start()
    assert ours.poll(60)
    assert ours.recv() == rewards()
    child.join(10)
    assert child.exitcode == 0


def test_a_member_that_logs_or_was_restored_is_stepped_with_the_others():
    plain, envs = (make("Openhail-v0", 2, num_envs=3) for _ in range(2))
    saved = envs.envs[2].snapshot()
    envs.envs[1].start_log()
    envs.envs[2].step(envs.single_action_space.sample())
    envs.envs[2].restore(saved)
    assert_same(play(envs, 3), play(plain, 3))
    km = envs.envs[1].log().stretches["km"].sum()
    assert km == pytest.approx(sum(envs.summary()[1].distance_km.values()))


def _prefers_the_soonest(candidate, data):
    return 1e6 - candidate.pickup_s


def _reads_past_the_end(candidate, data):
    return data[candidate.vehicle + 1]


@both
def test_a_batch_takes_a_dispatcher_of_the_users_and_names_its_fault(kind):
    def envs(ride):
        dispatcher = Scored(load_scenario(SMALL), ride=ride, data=np.ones(1))
        made = gymnasium.make_vec(kind, 3, scenario=SMALL, dispatcher=dispatcher, num_threads=2)
        made.reset(seed=1)
        return made

    play(working := envs(_prefers_the_soonest), 5)
    assert all(summary.requests_served for summary in working.summary())
    with pytest.raises(OpenhailError, match="_reads_past_the_end"):
        play(envs(_reads_past_the_end), 5)
