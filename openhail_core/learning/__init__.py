"""Trains the `ppo` controller. `checkpoint` and `settings` need no PyTorch."""
