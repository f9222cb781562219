"""Samples of the present with all that is hidden drawn anew, to compare actions on."""
