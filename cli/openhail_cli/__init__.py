"""The `openhail` command."""
