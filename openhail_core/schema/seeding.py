"""Which seed an episode is drawn from."""

import numbers

import numpy as np

from openhail_core.errors import ScenarioError


def check_seed(seed: object) -> int:
    if isinstance(seed, bool) or not isinstance(seed, numbers.Integral) or int(seed) < 0:
        raise ScenarioError(f"seed is {seed!r}, but it should be a whole number, 0 or more.")
    return int(seed)


def episode_seed(seed: int | None, env_random: np.random.Generator) -> int:
    """Return `seed`, or for an unseeded reset the next seed of the env's own generator."""
    return int(env_random.integers(2**63)) if seed is None else check_seed(seed)
