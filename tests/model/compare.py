"""Compares nested observations, infos and summaries, and names the first entry that differs."""

from collections.abc import Mapping

import numpy as np


def assert_matches(actual, expected, where="", tolerance=1e-6):
    """Floats agree within `tolerance` and all else exactly. `actual` may hold more keys."""
    if isinstance(expected, Mapping):
        for key, part in expected.items():
            assert key in actual, f"{where}.{key} is missing"
            assert_matches(actual[key], part, f"{where}.{key}", tolerance)
        return
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape, f"{where}: shape {actual.shape}, not {expected.shape}"
    same = actual == expected
    if tolerance and "f" in (actual.dtype.kind, expected.dtype.kind):
        same = abs(actual - expected.astype(float)) <= tolerance
    if not same.all():
        at = tuple(np.argwhere(~same)[0].tolist())
        raise AssertionError(f"{where}{list(at) or ''} is {actual[at]}, not {expected[at]}")


def assert_identical(actual, expected, where=""):
    """Equal bit for bit, keys included. Takes a whole step's tuple too."""
    if isinstance(expected, tuple):
        for index, (one, other) in enumerate(zip(actual, expected, strict=True)):
            assert_identical(one, other, f"{where}[{index}]")
    elif isinstance(expected, Mapping):
        assert actual.keys() == expected.keys(), where
        for key, part in expected.items():
            assert_identical(actual[key], part, f"{where}.{key}")
    else:
        assert_matches(actual, expected, where, tolerance=0)
