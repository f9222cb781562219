"""Giving a long street nodes along its way, so that a rider boards near the place asked for."""

import numpy as np
import shapely

from openhail_core.importing.streets.source import NO_SHAPE
from openhail_core.scenario.streets import MOST_EDGES, MOST_NODES, MOST_TABLE_NODES

KM_DECIMALS = 6
NUDGE_KM = 1e-5
# Tables of fastest paths are far quicker than labels, and worth nodes this much further apart.
MOST_STRETCH_FOR_TABLES = 1.5
# An edge that has no shape and is this much longer than the straight line runs somewhere else.
MOST_LENGTH_OVER_LINE = 1.5


def subdivide(
    edges: np.ndarray, node_km: np.ndarray, shapes_km: np.ndarray, spacing_km: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Cut the edges where riders board into equal parts, and share out their lengths and times.

    Return the edges, the nodes with the new ones last, and the spacing that the limits allowed.
    Each of `shapes_km` runs from its edge's lower node to the higher.
    """
    low, high = np.sort([edges["start"], edges["end"]], axis=0)
    lines = shapely.linestrings(node_km[np.column_stack([low, high])])
    has_shape = edges["shape"] != NO_SHAPE
    lines[has_shape] = shapes_km[edges["shape"][has_shape]]
    line_km = shapely.length(lines)
    line_km[~edges["boards"] | (~has_shape & (edges["km"] > MOST_LENGTH_OVER_LINE * line_km))] = 0
    # The two directions of a street share its new nodes.
    keys = np.column_stack([low, high, edges["shape"], line_km > 0])
    _, one, street = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    street = street.ravel()

    def cuts(spacing_km: float) -> np.ndarray:
        return np.maximum(np.rint(line_km[one] / spacing_km) - 1, 0).astype(np.int64)

    nodes = len(np.unique(edges["start"]))
    widths_km = spacing_km * 1.05 ** np.arange(1000)
    near_km = widths_km[widths_km <= MOST_STRETCH_FOR_TABLES * spacing_km]
    spacing_km = next((w for w in near_km if nodes + cuts(w).sum() <= MOST_TABLE_NODES), 0) or next(
        w
        for w in widths_km
        if nodes + cuts(w).sum() <= MOST_NODES and len(edges) + cuts(w)[street].sum() <= MOST_EDGES
    )

    count = cuts(spacing_km)
    owner, number = _numbered(count)
    share = (number + 1) / (count[owner] + 1)
    new_km = shapely.get_coordinates(
        shapely.line_interpolate_point(lines[one][owner], share, normalized=True)
    )

    edge, part = _numbered(count[street] + 1)
    pieces, last = edges[edge], count[street][edge]
    first_new = (len(node_km) + count.cumsum() - count)[street][edge]
    rises = pieces["start"] < pieces["end"]
    for end, cut, is_new in (("start", part - 1, part > 0), ("end", part, part < last)):
        pieces[end][is_new] = (first_new + np.where(rises, cut, last - 1 - cut))[is_new]
    for total in ("km", "time_s"):
        pieces[total] /= last + 1
    return pieces, _joined(node_km, new_km), float(spacing_km)


def _numbered(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each index `counts[index]` times, and beside it 0, 1, and so on."""
    index = np.arange(len(counts)).repeat(counts)
    return index, np.arange(len(index)) - (counts.cumsum() - counts)[index]


def _joined(node_km: np.ndarray, new_km: np.ndarray) -> np.ndarray:
    """Append the new nodes, moving each that falls on another node, as on a bridge."""
    old, new = node_km[np.isfinite(node_km).all(axis=1)] @ (1, 1j), new_km @ (1, 1j)
    while True:
        new = new.round(KM_DECIMALS)
        _, first = np.unique(np.append(old, new), return_index=True)
        if not len(taken := np.setdiff1d(np.arange(len(new)), first - len(old))):
            return np.concatenate([node_km, np.column_stack([new.real, new.imag])])
        new[taken] += 1j * NUDGE_KM * (1 + np.arange(len(taken)) % 7)
