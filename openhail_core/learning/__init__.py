"""Trains the `ppo` and `adp` controllers. Only `ppo` needs PyTorch."""
