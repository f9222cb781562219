"""Finds the vehicles and locations near a place, without a pass over all of them."""
