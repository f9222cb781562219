from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from openhail_core import (
    InfeasibleActionError,
    MalformedActionError,
    OpenhailEnv,
    ResetNeededError,
)

SCENARIO = {
    "horizon": {"start_s": 20_000, "end_s": 23_600},
    "demand": {"requests_per_day": 300},
    "fleet": {"vehicles": 6},
}


def make(scenario=SCENARIO, **options):
    return gymnasium.make_vec("openhail_core:Openhail-v0", num_envs=3, scenario=scenario, **options)


@pytest.mark.parametrize("dispatcher", [None, "nearest"])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_it_equals_gymnasiums_own_batch_of_single_envs(mode, dispatcher):
    ours = make(dispatcher=dispatcher, autoreset_mode=mode, num_threads=2)
    theirs = SyncVectorEnv([partial(OpenhailEnv, SCENARIO, dispatcher)] * 3, autoreset_mode=mode)
    ours.action_space.seed(0)
    endings = 0

    assert ours.metadata["autoreset_mode"] == mode
    assert data_equivalence(ours.reset(seed=4), theirs.reset(seed=4), exact=True)
    for _ in range(120):
        actions = ours.action_space.sample()
        result = ours.step(actions)
        assert data_equivalence(result, theirs.step(actions), exact=True)
        assert result[0] in ours.observation_space
        assert np.array_equal(ours.reposition_mask(), theirs.call("reposition_mask"))
        endings += result[2].sum()
        if mode == AutoresetMode.DISABLED and result[2].any():
            with pytest.raises(ResetNeededError, match="autoreset is disabled"):
                ours.step(actions)
            resets = [each.reset(options={"reset_mask": result[2]}) for each in (ours, theirs)]
            assert data_equivalence(*resets, exact=True)
    assert endings >= 6


@pytest.mark.parametrize(
    ("last_serve", "error"), [(0, InfeasibleActionError), (7, MalformedActionError)]
)
def test_a_refusal_for_one_member_advances_none(last_serve, error):
    envs = make(SCENARIO | {"decisions": {"strict": True}})
    envs.reset(seed=0)
    before = envs.call("snapshot")

    with pytest.raises(error):
        envs.step(([[6], [6], [last_serve]], np.zeros((3, 6), int), [-1, -1, -1]))
    assert envs.call("snapshot") == before


def test_the_caller_owns_each_batch():
    envs = make(dispatcher="nearest")
    first, _ = envs.reset(seed=0)
    envs.step(envs.action_space.sample())

    assert first["time"].tolist() == [20_000] * 3
