"""The engine reproduces episodes recorded from the paper's implementation."""

import pytest

from openhail_core import (
    InfeasibleActionError,
    OpenhailEnv,
    assignment_mask,
    make_controller,
    reposition_mask,
    simulate,
)
from tests.model.compare import assert_matches
from tests.model.replay import TRACE_NAMES, action_of, load_trace, replay

NEAREST_TRACES = ["nearest-low-battery", "nearest-paper-settings"]


def test_every_trace_is_found():
    assert len(TRACE_NAMES) == 18
    assert [name for name in TRACE_NAMES if load_trace(name)["controller"]] == NEAREST_TRACES


@pytest.mark.parametrize("name", TRACE_NAMES)
def test_a_recorded_episode_replays(name):
    trace = load_trace(name)
    env = OpenhailEnv(trace["scenario"])

    observations = replay(env, trace)

    # Checked once the episode is over, which also shows that the caller owns each observation.
    for number, state in enumerate([trace["reset"], *trace["steps"]]):
        observation = observations[number]
        masks = {
            "assignment": assignment_mask(observation, env.scenario),
            "reposition": reposition_mask(observation, env.scenario),
        }
        assert_matches(masks, state["masks"], f"masks of observation {number}")
    for number, step in enumerate(trace["steps"]):
        mask = reposition_mask(observations[number], env.scenario, step["action"]["serve"])
        assert_matches(mask, step["reposition_mask_after_serve"], f"step {number}")


@pytest.mark.parametrize("name", NEAREST_TRACES)
def test_nearest_chooses_the_recorded_actions(name):
    trace = load_trace(name)
    env = OpenhailEnv(trace["scenario"])
    nearest = make_controller("nearest", env.scenario)
    observation, _ = env.reset(seed=0)

    for number, step in enumerate(trace["steps"]):
        action = nearest(observation)
        chosen = dict(zip(("serve", "reposition", "epoch"), action, strict=True))
        assert_matches(chosen, step["action"], f"step {number}: action")
        observation = env.step(action)[0]

    assert_matches(vars(simulate(env.scenario, "nearest", seed=0)), trace["summary"], "simulate")


def test_recorded_refusals_leave_the_whole_state_as_it_was():
    trace = load_trace("low-battery-refusals")
    env = OpenhailEnv(trace["scenario"])
    env.reset(seed=0)
    refusals = 0

    for step in trace["steps"]:
        before = env.snapshot()
        for refused in step.get("refused", ()):
            with pytest.raises(InfeasibleActionError):
                env.step(action_of(refused["action"]))
            assert env.snapshot() == before
            refusals += 1
        env.step(action_of(step["action"]))

    assert refusals > 10
