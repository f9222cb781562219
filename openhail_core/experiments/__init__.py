"""Experiments: the runner, its results and reports, and the upper bound."""
