"""The loops of the zone set-up, as plain functions: the light client runs them without Numba."""
