"""Settings, cities and the drawing of episodes."""
