"""Compiled code checks no index. Run as plain Python, the same kernels raise on a bad one."""

import os
import subprocess
import sys
from pathlib import Path

_QUICK = "not hundreds and not thousands and not manhattan and not equally_often"


def test_the_property_tests_pass_without_the_compiler():
    folder = Path(__file__).parent
    files = ["test_against_slow_model.py", "test_controllers.py", "test_continuation.py"]
    settings = {"NUMBA_DISABLE_JIT": "1", "OPENHAIL_TEST_SEEDS": "0:6"}

    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-xq", "-p", "no:cacheprovider", "-k", _QUICK, *files],
        cwd=folder,
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )

    assert run.returncode == 0, run.stdout + run.stderr
