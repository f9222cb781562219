"""The compiled side of candidates. Every rule of the model is the engine's own."""
