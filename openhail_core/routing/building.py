"""Builds a network's `FastestPaths` at first use, once for all envs and threads of a process."""

import threading
import weakref
from collections import OrderedDict

import numpy as np

from openhail_core.routing import disk_cache
from openhail_core.routing.graph import Graph, graph_of
from openhail_core.routing.nearby import near_nodes_by_search, near_nodes_by_table, near_nodes_shape
from openhail_core.routing.queries import LABEL_ENTRY, NEAR_NODE, FastestPaths
from openhail_core.routing.tables import TABLE_TYPES, build_tables, empty_tables, fits_table
from openhail_core.scenario.streets import StreetNetwork

# Raise it whenever the saved arrays change in layout or meaning, as with another tick.
_FORMAT = 4
_LEAST_SAVED_NODES = 500  # Smaller networks are built in a few hundredths of a second.
_KEPT_UNUSED = 2

_lock = threading.Lock()
_building: weakref.WeakValueDictionary[str, threading.Lock] = weakref.WeakValueDictionary()
# Paths live while anybody holds them, and the latest few a while longer. A tuple cannot be
# referred to weakly, so each of its arrays is.
_latest: OrderedDict[str, FastestPaths] = OrderedDict()
_held: weakref.WeakValueDictionary[tuple[str, str], np.ndarray] = weakref.WeakValueDictionary()


def fastest_paths_of(network: StreetNetwork, *, labels: bool = False) -> FastestPaths:
    """Return the network's fastest paths. `labels` asks for hub labels even where tables fit.

    Raises `DataError` for a network whose paths are too long, or whose labels are too large.
    """
    name = _name(network, labels)
    with _lock:
        if (paths := _in_memory(name)) is not None:
            return _keep(name, paths)
        building = _building.setdefault(name, threading.Lock())
    with building:
        with _lock:
            paths = _in_memory(name)
        paths = paths or _load_or_build(name, graph_of(network), labels)
        with _lock:
            _held.update({(name, field): array for field, array in paths._asdict().items()})
            return _keep(name, paths)


def is_built(network: StreetNetwork) -> bool:
    """Whether this process holds the network's paths, so that asking for them costs nothing."""
    with _lock:
        return _in_memory(_name(network, False)) is not None


def is_saved(network: StreetNetwork) -> bool:
    """Whether the cache on disk holds the network's paths, so that they need only be read."""
    return (disk_cache.folder() / _name(network, False)).exists()


def fastest_paths_bytes(network: StreetNetwork) -> int:
    """Estimate the memory of the network's paths without building them."""
    graph = graph_of(network)
    count = len(graph.nodes)
    if fits_table(graph):
        node_bytes = count * sum(np.dtype(kind).itemsize for kind in TABLE_TYPES.values())
    else:
        # Two labels a node. A plain grid's are the longest among street-like networks.
        node_bytes = 2 * min(count + 1, round(2.5 * count**0.4)) * LABEL_ENTRY.itemsize
    node_bytes += near_nodes_shape(count)[1] * NEAR_NODE.itemsize
    return count * node_bytes + sum(array.nbytes for array in graph)


def _name(network: StreetNetwork, labels: bool) -> str:
    return f"{network.digest}{'-labels' if labels else ''}-{_FORMAT}.npy"


def _in_memory(name: str) -> FastestPaths | None:
    if name in _latest:
        return _latest[name]
    try:
        return FastestPaths(*(_held[name, field] for field in FastestPaths._fields))
    except KeyError:
        return None


def _keep(name: str, paths: FastestPaths) -> FastestPaths:
    _latest[name] = paths
    _latest.move_to_end(name)
    if len(_latest) > _KEPT_UNUSED:
        _latest.popitem(last=False)
    return paths


def _load_or_build(name: str, graph: Graph, labels: bool) -> FastestPaths:
    if len(graph.nodes) < _LEAST_SAVED_NODES:
        built = _build(graph, labels)
    elif (saved := disk_cache.load(name)) is not None:
        built = saved
    else:
        built = _build(graph, labels)
        disk_cache.save(name, built)
        built = disk_cache.load(name) or built

    arrays = graph._asdict() | empty_tables(0) | {"labels": np.zeros(0, LABEL_ENTRY)} | built
    if (spans := arrays.pop("label_spans", None)) is not None:
        graph.nodes["first_hub_out"], graph.nodes["first_hub_in"] = spans[..., 0]
        graph.nodes["end_hub_out"], graph.nodes["end_hub_in"] = spans[..., 1]
    # Mapped arrays are read-only, and Numba would compile anew for any that were not.
    for array in arrays.values():
        array.flags.writeable = False
    return FastestPaths(**arrays)


def _build(graph: Graph, labels: bool) -> dict[str, np.ndarray]:
    if fits_table(graph) and not labels:
        tables = build_tables(graph)
        return {"near_nodes": near_nodes_by_table(tables["to_ticks"], tables["to_units"])} | tables
    from openhail_core.routing.labels import build_labels

    built = build_labels(graph)
    return {"near_nodes": near_nodes_by_search(graph)} | built
