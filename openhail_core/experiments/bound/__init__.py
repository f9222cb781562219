"""A reward that no controller can pass. docs/concepts/bound.md gives the argument."""
