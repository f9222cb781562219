"""Snapshots with a right checksum and one wrong value, under every option.

test_uncompiled.py runs this file, since only plain Python raises on an index out of range.
"""

import random

import numpy as np
import pytest

from openhail_core import OpenhailEnv, SnapshotError, make_controller
from openhail_core.engine.storage import snapshot
from tests.core.test_snapshots import opened
from tests.model.generate import ErraticPolicy, mixed_scenario, seeds
from tests.model.slow.world import World

WRONG = {
    "i": [-2, -1, 0, 1, 2, 3, 4, 5, 10, 12, 600, 2**31 - 1],
    "f": [np.nan, np.inf, -np.inf, -1, 0, 1e-300, 1, 1000, 5e4, 1e14, 1e300],
}


def forgeries(scenario, saved, draw):
    for _ in range(60):
        stored = opened(saved, scenario)
        columns = [
            rows[name] if name else rows
            for part, rows in stored.items()
            for name in rows.dtype.names or [None]
            if len(rows) and (part != "tally" or draw.random() < 0.2)
        ]
        column = draw.choice(columns)
        # Rows that are in use hold something.
        rows = np.flatnonzero(column.reshape(len(column), -1).any(axis=1)).tolist()
        column[draw.choice(rows or [0])] = draw.choice(WRONG.get(column.dtype.kind, [0, 1]))
        yield snapshot.encode(stored, snapshot.fingerprint(scenario))


@pytest.mark.parametrize("seed", seeds(12))
def test_a_forged_snapshot_is_refused_or_indexes_nothing_out_of_range(seed):
    scenario = mixed_scenario(seed, strict=False)
    env, policy = OpenhailEnv(scenario), ErraticPolicy(World(scenario), seed)
    nearest, observation = make_controller("nearest", scenario), env.reset(seed=0)[0]
    while observation["time"] < scenario.horizon.start_s + 600:
        observation = env.step(policy(observation))[0]
    refused = 0

    for forged in forgeries(scenario, env.snapshot(), random.Random(seed)):
        try:
            observation = env.restore(forged)
        except SnapshotError:
            refused += 1
            continue
        for _ in range(5):
            env.scene(), env.summary(), env.log()
            if observation["epoch_type"] != 6:
                observation = env.step(nearest(observation))[0]

    assert 0 < refused < 60
