"""Reads an episode out: observation, positions, totals and log."""
