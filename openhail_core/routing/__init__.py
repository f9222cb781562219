"""Fastest paths on a street network. Nothing here imports the engine.

Kernels import what they call from `queries`, which the kernel cache's hash covers.
"""

from openhail_core.routing.building import is_built, routes_bytes, routes_of
from openhail_core.routing.graph import rounded_edges
from openhail_core.routing.lookup import distances_km, path, paths, snap, times_s
from openhail_core.routing.queries import Routes

__all__ = [
    "Routes",
    "distances_km",
    "is_built",
    "path",
    "paths",
    "rounded_edges",
    "routes_bytes",
    "routes_of",
    "snap",
    "times_s",
]
