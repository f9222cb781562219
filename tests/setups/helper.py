from pathlib import Path

import gymnasium
import numba
import numpy as np

from openhail_core import load_scenario

HOUR = {"extends": "manhattan-100", "horizon": {"start_s": 18_000, "end_s": 21_600}}
# Few and weak vehicles, so that requests are lost and batteries run low within the hour.
SMALL = {
    "extends": HOUR,
    "fleet": {"vehicles": 12, "battery_kwh": 6},
    "demand": {"requests_per_day": 1200},
    "decisions": {"kerbside": True, "clock_s": 600},
}
POOLED = {"extends": SMALL, "fleet": {"seats": 3}, "demand": {"max_delay_s": 500}}
# A small imported city, with trips from 5 to 7 March 2019.
REPLAYING = {
    "city": str(Path(__file__).parents[1] / "released/files/f6d8489/cities" / "town"),
    "fleet": {"vehicles": 4},
    "infrastructure": {"locations": 3, "charging_sites": 1},
    "demand": {"requests_per_day": 20},
}
EVERYTHING = ("request", "after_ride", "idle")


def kinds_of_engine():
    """Streets and pooling each compile the engine again, so only uncompiled runs have them."""
    if not numba.config.DISABLE_JIT:
        return {"plane": SMALL}
    streets = {"travel": {"streets": True}}
    return {"streets": {"extends": SMALL, **streets}, "pooled": {"extends": POOLED, **streets}}


def choice_envs(scenario=SMALL, num_envs=3, **options):
    return gymnasium.make_vec(
        "openhail_core:OpenhailChoice-v0", num_envs, scenario=load_scenario(scenario), **options
    )


def allowed(random, masks):
    """A random allowed answer for each row."""
    return (random.random(masks.shape) * masks).argmax(axis=-1)


def assert_same(found, expected):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        for key in expected:
            assert_same(found[key], expected[key])
    elif isinstance(expected, tuple | list) or getattr(expected, "dtype", None) == np.dtype(object):
        for own, other in zip(found, expected, strict=True):
            assert_same(own, other)
    else:
        np.testing.assert_array_equal(found, expected, strict=True)
