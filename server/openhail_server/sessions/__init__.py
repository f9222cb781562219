"""Sessions of every kind: the store that holds them, and their journals on disk."""
