"""All of an episode's state, as arrays: those that a snapshot stores, and those derived."""
