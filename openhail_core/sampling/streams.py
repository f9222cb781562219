"""The random streams of an episode. Each purpose has its own, so that none disturbs another."""

import numpy as np

DEMAND_STREAM, FLEET_STREAM, CONTROLLER_STREAM, SURGE_STREAM = range(4)
PARTY_STREAM, PATIENCE_STREAM, VOLUME_STREAM, RANDOM_SURGE_STREAM, OUTAGE_STREAM = range(16, 21)
REPLAY_DAY_STREAM = 24
WILLINGNESS_STREAM, BOOKING_STREAM, TRAFFIC_STREAM = range(40, 43)


def stream(seed: int, *purpose: int) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=purpose)))
