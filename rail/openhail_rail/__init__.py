"""Graded rail dispatch tasks."""
