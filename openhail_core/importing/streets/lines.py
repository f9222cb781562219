"""A network that is drawn as lines, with no table of nodes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from openhail_core.importing.report import Tally
from openhail_core.importing.streets.area import Area, too_large
from openhail_core.importing.streets.edge_lists import listed_network
from openhail_core.importing.streets.fields import Cells
from openhail_core.importing.streets.roads import edges_between, no_road, read_rows
from openhail_core.importing.streets.source import MOST_POINTS, OSM_CREDIT, Nodes, SourceNetwork

DEGREE_DECIMALS = 7  # a centimetre, as OpenStreetMap keeps them
# A line that ends this near to another is meant to meet it.
MOST_GAP_KM = 0.001
# The lines that name one node end within this distance of each other.
JUNCTION_KM, MOST_STRAY_SHARE = 0.03, 0.02
_LINES = (shapely.GeometryType.LINESTRING, shapely.GeometryType.MULTILINESTRING)


def drawn_network(
    path: Path, cells: Cells, shapes: np.ndarray, area: Area, two_way: bool, is_mixed: bool = False
) -> SourceNetwork:
    """`shapes` are in degrees. `is_mixed` says that only the known classes of road are roads."""
    is_line = np.isin(shapely.get_type_id(shapes), _LINES) & (shapely.length(shapes) > 0)
    cells, shapes = {field: cells[field][is_line] for field in cells}, shapes[is_line]
    names_ends = len(shapes) and {"from", "to"} <= cells.keys()
    if names_ends and (nodes := _named_ends(cells, shapes, area)):
        network = listed_network(path, cells, nodes, two_way, shapes)
    else:
        network = _joined_at_shared_points(path, cells, shapes, area, is_mixed)
    if not is_line.all():
        network.notes.append(f"{(~is_line).sum():,} shapes are not lines, and are left out.")
    return replace(network, credit=OSM_CREDIT if "osmid" in cells else "")


def _named_ends(cells: Cells, shapes: np.ndarray, area: Area) -> Nodes | None:
    """Return the nodes that the rows name, or None if the lines do not run between them.

    OSMnx's undirected `u` and `v` are in either order, and names of cross streets are no nodes.
    """
    points, row = shapely.get_coordinates(shapes, return_index=True)
    first = np.flatnonzero(np.diff(row, prepend=-1))
    ends = points[np.concatenate([first, np.append(first[1:], len(row)) - 1])]
    names = np.concatenate([cells["from"], cells["to"]]).astype(str)
    ids, one, node = np.unique(names, return_index=True, return_inverse=True)
    ends_km = area.project(*ends.T)
    strays = np.hypot(*(ends_km - ends_km[one][node]).T) > JUNCTION_KM
    if strays.mean() > MOST_STRAY_SHARE or len(ids) == len(names) > 2:
        return None
    return Nodes(ids, *ends[one].T).set_apart()


def _joined_at_shared_points(
    path: Path, cells: Cells, shapes: np.ndarray, area: Area, is_mixed: bool
) -> SourceNetwork:
    """Lines that merely cross do not meet, since one may be a bridge."""
    rows = read_rows(path, cells, len(shapes), is_mixed)
    is_open = rows.roads["forward"] | rows.roads["backward"]
    if not is_open.any():
        raise no_road(path, rows.left_out, "it holds no lines")
    parts, row = shapely.get_parts(shapes[is_open], return_index=True)
    points, part = shapely.get_coordinates(parts, return_index=True)
    if len(points) > MOST_POINTS:
        raise too_large(str(path), f"{len(parts):,} streets of {len(points):,} points")
    places, node = np.unique(points.round(DEGREE_DECIMALS) @ (1, 1j), return_inverse=True)
    node_km = area.project(places.real, places.imag)
    is_step = (part[:-1] == part[1:]) & (node[:-1] != node[1:])
    steps = np.column_stack([node[:-1], node[1:], row[part[:-1]]])[is_step]
    start, end, row = _with_loose_ends_joined(steps, node_km).T

    roads = rows.roads[is_open][row]
    step_km = np.hypot(*(node_km[start] - node_km[end]).T)
    for total in ("km", "time_s"):
        roads[total] *= step_km / np.bincount(row, step_km)[row]
    return SourceNetwork(
        str(path),
        Nodes(np.arange(len(places)), places.real, places.imag),
        np.concatenate(edges_between(roads, start, end)),
        notes=rows.notes,
        ways=Tally(len(shapes), rows.left_out),
    )


def _with_loose_ends_joined(steps: np.ndarray, node_km: np.ndarray) -> np.ndarray:
    """Lead each step through the dead ends that lie on it. A step is its start, end and row."""
    pairs = np.unique(np.sort(steps[:, :2], axis=1), axis=0)
    loose = np.flatnonzero(np.bincount(pairs.ravel()) == 1)
    lines, points = shapely.linestrings(node_km[steps[:, :2]]), shapely.points(node_km[loose])
    end, step = shapely.STRtree(lines).query(points, "dwithin", MOST_GAP_KM)
    is_other = (steps[step, :2] != loose[end, None]).all(axis=1)
    end, step = end[is_other], step[is_other]
    # Each step's nodes in order: its start, the dead ends by how far along they lie, and its end.
    every = np.arange(len(steps))
    along = shapely.line_locate_point(lines[step], points[end], normalized=True)
    step = np.concatenate([every, step, every])
    order = np.lexsort([np.concatenate([0 * every - 1, along, 0 * every + 2]), step])
    step, node = step[order], np.concatenate([steps[:, 0], loose[end], steps[:, 1]])[order]
    return np.column_stack([node[:-1], node[1:], steps[step[:-1], 2]])[step[:-1] == step[1:]]
