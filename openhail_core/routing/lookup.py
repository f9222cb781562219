"""Asks `FastestPaths` from Python: NumPy in and out, with broadcasting, and every node checked."""

import numpy as np
from numpy.typing import ArrayLike

from openhail_core.compiling import entry
from openhail_core.errors import OpenhailError
from openhail_core.routing.queries import (
    FastestPaths,
    nearest_node,
    next_edge,
    path_from_s,
    path_km,
    path_s,
)


def snap(paths: FastestPaths, points_km: ArrayLike) -> np.ndarray:
    """Return the nearest node to each point: shape (..., 2) in, (...) out."""
    points = np.array(points_km, np.float64, order="C")
    if points.shape[-1:] != (2,):
        raise OpenhailError(
            f"The points have shape {points.shape}. Give x and y in km along the last axis."
        )
    nodes = np.empty(points.shape[:-1], np.int64)
    _fill_nearest(paths, points.reshape(-1, 2), nodes.reshape(-1))
    return nodes


def times_s(paths: FastestPaths, a: ArrayLike, b: ArrayLike) -> np.ndarray:
    """Return the base seconds of the fastest paths from nodes `a` to nodes `b`."""
    starts, goals, shape = _pairs(paths, a, b)
    seconds = np.empty(shape)
    _fill_times(paths, starts, goals, seconds.reshape(-1))
    return seconds


def distances_km(paths: FastestPaths, a: ArrayLike, b: ArrayLike) -> np.ndarray:
    """Return the lengths of the fastest paths from nodes `a` to nodes `b`."""
    starts, goals, shape = _pairs(paths, a, b)
    km = np.empty(shape)
    _fill_distances(paths, starts, goals, km.reshape(-1))
    return km


def trace_path(paths: FastestPaths, a: int, b: int) -> np.ndarray:
    """Return the nodes of the fastest path from `a` to `b`, with both ends."""
    return trace_paths(paths, a, b)[0]


def trace_paths(paths: FastestPaths, a: ArrayLike, b: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return `nodes` and `offsets`: the path of pair i is `nodes[offsets[i] : offsets[i + 1]]`."""
    starts, goals, _ = _pairs(paths, a, b)
    offsets = np.zeros(len(starts) + 1, np.int64)
    nodes = np.empty(16 * len(starts) + len(paths.nodes), np.int32)
    done = 0
    while (done := _fill_paths(paths, starts, goals, done, nodes, offsets)) < len(starts):
        nodes = np.concatenate([nodes, np.empty_like(nodes)])
    return nodes[: offsets[-1]].copy(), offsets


def _pairs(
    paths: FastestPaths, a: ArrayLike, b: ArrayLike
) -> tuple[np.ndarray, np.ndarray, tuple[int, ...]]:
    starts, goals = np.broadcast_arrays(_checked(paths, a), _checked(paths, b))
    return starts.flatten(), goals.flatten(), starts.shape


def _checked(paths: FastestPaths, given: ArrayLike) -> np.ndarray:
    nodes, count = np.asarray(given), len(paths.nodes)
    wrong = nodes[(nodes < 0) | (nodes >= count)] if nodes.dtype.kind in "iu" else nodes
    if wrong.size:
        raise OpenhailError(
            f"{wrong.flat[0]} is not a node of these streets. Give integers from 0 to {count - 1}."
        )
    return nodes.astype(np.int64)


@entry
def _fill_nearest(paths: FastestPaths, points_km: np.ndarray, nodes: np.ndarray) -> None:
    for index in range(len(nodes)):
        nodes[index] = nearest_node(paths, points_km[index, 0], points_km[index, 1])


@entry
def _fill_times(
    paths: FastestPaths, starts: np.ndarray, goals: np.ndarray, seconds: np.ndarray
) -> None:
    for index in range(len(seconds)):
        # Read along a row of whichever table has one.
        if starts[index] == starts[index - 1]:
            seconds[index] = path_from_s(paths, starts[index], goals[index])
        else:
            seconds[index] = path_s(paths, starts[index], goals[index])


@entry
def _fill_distances(
    paths: FastestPaths, starts: np.ndarray, goals: np.ndarray, km: np.ndarray
) -> None:
    for index in range(len(km)):
        km[index] = path_km(paths, starts[index], goals[index])


@entry
def _fill_paths(
    paths: FastestPaths,
    starts: np.ndarray,
    goals: np.ndarray,
    done: int,
    nodes: np.ndarray,
    offsets: np.ndarray,
) -> int:
    """Write the paths from pair `done` on, while any path would fit; return how many are done."""
    while done < len(starts) and offsets[done] + len(paths.nodes) <= len(nodes):
        node, end = starts[done], offsets[done]
        nodes[end] = node
        while node != goals[done]:
            node = paths.edges[next_edge(paths, node, goals[done])]["to_node"]
            end += 1
            nodes[end] = node
        done += 1
        offsets[done] = end + 1
    return done
