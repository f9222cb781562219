"""A reward that no controller can pass. docs/bound.md gives the argument."""
