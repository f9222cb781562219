"""Runs these tests again as plain Python, where a bad index raises."""

import pytest

from tests.model.test_uncompiled import UNCOMPILED, assert_pass


@pytest.mark.parametrize("name", ["remote", "tools"])
def test_pooling_passes_its_tests_without_the_compiler(name):
    assert_pass(f"pooling/test_{name}.py", "", "0:1", UNCOMPILED)
