"""The OpenHail service."""
