"""Experiments: the runner, its results and reports, and the upper bound."""

from openhail_core.errors import require_full_install

require_full_install("An experiment", "duckdb", "matplotlib", "numba", "scipy")
