"""System programs that some tests need: users may lack them, CI may not."""

import os
import shutil

import pytest


def unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(f"{reason}; .ci/run must install it")
    pytest.skip(reason)


def require_program(*names):
    """Return the path of the first of these programs that is on PATH."""
    for name in names:
        if path := shutil.which(name):
            return path
    unavailable(f"{names[0]} is not installed")
