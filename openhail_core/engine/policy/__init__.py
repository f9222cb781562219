"""Masks, and the built-in rules for assigning and moving vehicles."""
