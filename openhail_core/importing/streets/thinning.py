"""Removing the nodes that only shape a street, of which an extract has several per junction."""

import numpy as np

from openhail_core.scenario.streets import ROAD_CLASSES

# Edges are drawn straight and riders are snapped to nodes, so real bends keep a node.
MOST_BEND_KM = 0.03


def thin(edges: np.ndarray, node_km: np.ndarray) -> np.ndarray:
    """Join edges from junction to junction, adding up their lengths and times.

    The edges are sorted by start, have no loops or parallels, and are strongly connected.
    """
    first_edge = np.searchsorted(edges["start"], np.arange(len(node_km)))
    # Where a street passes through a node, it goes on by the edge that does not turn back.
    onward = first_edge[edges["end"]]
    onward += edges["end"][onward] == edges["start"]
    is_kept = ~_passes_through(edges, len(node_km))
    if not is_kept[edges["start"]].any():  # A ring without a junction.
        is_kept[edges["start"][0]] = True
    while True:
        chain, member = _chains(edges, onward, is_kept)
        first = np.flatnonzero(np.diff(chain, prepend=-1))
        joined = edges[member[first]]
        joined["end"] = edges["end"][member[np.append(first[1:], len(chain)) - 1]]
        # Douglas and Peucker's rule: keep each chain's farthest node while it is too far.
        passed = edges["end"][member]
        bend_km = _off_line_km(
            *(node_km[n] for n in (passed, joined["start"][chain], joined["end"][chain]))
        )
        # A loop keeps a node however small it is, or a small ring would leave nothing.
        allowed_km = np.where(joined["start"] == joined["end"], 0, MOST_BEND_KM)[chain]
        is_bend = (bend_km > allowed_km) & (bend_km == np.maximum.reduceat(bend_km, first)[chain])
        if not is_bend.any():
            break
        is_kept[passed[is_bend]] = True
    for total in ("km", "time_s"):
        joined[total] = np.add.reduceat(edges[total][member], first)
    return joined


def _passes_through(edges: np.ndarray, nodes: int) -> np.ndarray:
    """Say which nodes lie between two others on a street of one kind and one set of directions."""
    node = np.concatenate([edges["start"], edges["end"]])

    def distinct(values: np.ndarray, span: int) -> np.ndarray:
        return np.bincount(np.unique(node * span + values) // span, minlength=nodes)

    neighbours = distinct(np.concatenate([edges["end"], edges["start"]]), nodes)
    kinds = distinct(np.tile(2 * edges["road_class"] + edges["boards"], 2), 2 * len(ROAD_CLASSES))
    leaving, arriving = (np.bincount(edges[end], minlength=nodes) for end in ("start", "end"))
    return (neighbours == 2) & (kinds == 1) & (leaving == arriving)


def _chains(
    edges: np.ndarray, onward: np.ndarray, is_kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return chain numbers and their edges, in order, each chain from one kept node to the next."""
    members = [np.flatnonzero(is_kept[edges["start"]])]
    chains = [np.arange(len(members[0]))]
    while (goes_on := ~is_kept[edges["end"][members[-1]]]).any():
        members.append(onward[members[-1][goes_on]])
        chains.append(chains[-1][goes_on])
    chain = np.concatenate(chains)
    order = np.argsort(chain, kind="stable")
    return chain[order], np.concatenate(members)[order]


def _off_line_km(point_km: np.ndarray, start_km: np.ndarray, end_km: np.ndarray) -> np.ndarray:
    line_km, offset_km = end_km - start_km, point_km - start_km
    share = (offset_km * line_km).sum(axis=1) / np.maximum((line_km**2).sum(axis=1), 1e-18)
    return np.hypot(*(offset_km - share.clip(0, 1)[:, None] * line_km).T)
