"""What users see of an episode: codes, observations, actions and totals. Free of Numba."""
