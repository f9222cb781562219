"""Plays a recorded episode on anything that has the env's interface, local or remote."""

import functools
import gzip
import json
from pathlib import Path

import pytest

from openhail_core.errors import InfeasibleActionError
from tests.model.compare import assert_matches

_FOLDER = Path(__file__).parent / "traces"
TRACE_NAMES = sorted(path.name.removesuffix(".json.gz") for path in _FOLDER.glob("*.json.gz"))


@functools.cache
def load_trace(name):
    return json.loads(gzip.decompress((_FOLDER / f"{name}.json.gz").read_bytes()))


def action_of(recorded):
    return recorded["serve"], recorded["reposition"], recorded["epoch"]


def replay(env, trace):
    """Check `env`, made from `trace["scenario"]`, against all that the trace recorded.

    Returns the env's observations: the one from the reset, then one for each step.
    """
    observation, _ = env.reset(seed=0)
    observations, state = [observation], trace["reset"]
    assert_matches(observation, state["observation"], "reset: observation")
    _check_masks(env, state, "reset")
    for number, step in enumerate(trace["steps"]):
        where, action = f"step {number}", action_of(step["action"])
        for refused in step.get("refused", ()):
            with pytest.raises(InfeasibleActionError):
                env.step(action_of(refused["action"]))
            _check_masks(env, state, f"{where}, after refusing {refused['why']}")
        assert_matches(
            env.reposition_mask(action[0]),
            step["reposition_mask_after_serve"],
            f"{where}: reposition_mask(serve)",
        )
        observation, reward, terminated, truncated, info = env.step(action)
        assert_matches(
            {"observation": observation, "reward": reward, "terminated": terminated, "info": info},
            {key: step[key] for key in ("observation", "reward", "terminated", "info")},
            f"{where}: ",
        )
        assert not truncated
        assert info["rejected"] == 0
        _check_masks(env, step, where)
        observations.append(observation)
        state = step
    assert_matches(vars(env.summary()), trace["summary"], "summary")
    return observations


def _check_masks(env, state, where):
    masks = {"assignment": env.assignment_mask(), "reposition": env.reposition_mask()}
    assert_matches(masks, state["masks"], f"{where}: masks")
