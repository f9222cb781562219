"""The ride-hailing environment under `/v1/`."""
