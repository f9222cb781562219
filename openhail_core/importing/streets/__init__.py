"""Giving a city streets: reading a network, cleaning it, and fitting its times to trips."""
