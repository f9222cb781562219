"""The questions of `OneChoice` and of the choice envs: their shapes, and two ways to ask them."""
