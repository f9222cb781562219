"""Snapshots, and what must hold of the state that they restore."""
