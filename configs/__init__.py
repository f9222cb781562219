"""Bundled scenarios and experiments, installed as `openhail_configs`."""
