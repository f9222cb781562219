"""Pictures of an episode. Nothing here loads Numba, and Matplotlib loads only to draw."""
