"""Data structures and processor hints that know nothing of the model."""
