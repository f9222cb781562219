"""Fastest paths on a street network. Nothing here imports the engine.

Kernels import what they call from `queries`, which the kernel cache's hash covers.
"""

from openhail_core.routing.building import fastest_paths_bytes, fastest_paths_of, is_built, is_saved
from openhail_core.routing.graph import rounded_edges
from openhail_core.routing.lookup import distances_km, snap, times_s, trace_path, trace_paths
from openhail_core.routing.queries import FastestPaths

__all__ = [
    "FastestPaths",
    "distances_km",
    "fastest_paths_bytes",
    "fastest_paths_of",
    "is_built",
    "is_saved",
    "rounded_edges",
    "snap",
    "times_s",
    "trace_path",
    "trace_paths",
]
