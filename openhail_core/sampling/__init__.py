"""Samples an episode's requests and vehicles from a seed."""
