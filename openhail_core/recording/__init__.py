"""Recordings: an episode's demand and all that happened in it, to be shown without the engine."""
