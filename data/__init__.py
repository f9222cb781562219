"""Bundled data, installed as `openhail_data`."""
