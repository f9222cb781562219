"""Compiled code checks no index. Run as plain Python, the same kernels raise on a bad one.

With COVERAGE_FILE set, as `make coverage` and CI do, these runs also measure the kernels' coverage.
"""

import os
import subprocess
import sys
from pathlib import Path

UNCOMPILED = {"NUMBA_DISABLE_JIT": "1"}


def assert_pass(files, chosen, seeds, variables):
    is_measured = variables == UNCOMPILED and os.environ.get("COVERAGE_FILE")
    measure = ["-m", "coverage", "run"] if is_measured else []
    paths = [f"tests/{name}" for name in files.split()]
    options = ["-xq", "-p", "no:cacheprovider", "-k", chosen]

    run = subprocess.run(
        [sys.executable, *measure, "-m", "pytest", *options, *paths],
        cwd=Path(__file__).parents[2],
        env=os.environ | variables | {"OPENHAIL_TEST_SEEDS": seeds},
        capture_output=True,
        text=True,
    )

    assert run.returncode == 0, run.stdout + run.stderr


def test_the_engine_passes_its_tests_without_the_compiler():
    files = (
        "model/test_against_slow_model.py model/test_controllers.py model/test_continuation.py "
        "model/test_dispatcher_by_hand.py model/test_options_by_hand.py "
        "model/test_streets_by_hand.py model/test_log.py model/test_pooling.py "
        "model/test_stops_by_hand.py model/test_prices_and_limits_by_hand.py "
        "model/test_market_by_hand.py model/test_market.py model/forged_snapshots.py"
    )
    quick = "not hundreds and not thousands and not manhattan and not equally_often"
    # One seed for each kind of travel with each kind of ride.
    assert_pass(files, quick, "0:12:2", UNCOMPILED)


def test_the_planner_and_ppo_pass_their_tests_without_the_compiler():
    chosen = "(with_any_options and True) or nonsense"
    assert_pass("learning/test_controllers.py", chosen, "0:20", UNCOMPILED)


def test_the_bound_passes_its_tests_with_numbas_bounds_checks():
    """Its solver takes minutes as plain Python, and its kernels are quick to compile again."""
    files = "experiments/test_bound_by_hand.py experiments/test_bound_validity.py"
    assert_pass(files, "is_the_best_reward or certificate", "0:4", {"NUMBA_BOUNDSCHECK": "1"})


def test_the_learners_set_ups_pass_their_tests_on_streets_and_with_pooling():
    assert_pass("setups", "pooled or streets or random_scenarios", "0:20", UNCOMPILED)
