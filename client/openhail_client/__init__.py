"""Gymnasium envs that drive an OpenHail server."""
