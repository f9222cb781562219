"""A network whose rows name the nodes that they join, as in a table or a graph."""

from pathlib import Path

import numpy as np
import shapely

from openhail_core.importing.streets.fields import Cells, to_degrees
from openhail_core.importing.streets.roads import edges_between, no_road, read_rows
from openhail_core.importing.streets.source import NO_SHAPE, OSM_CREDIT, Nodes, SourceNetwork

# A row that leads the other way, but is this much longer, is another street.
OTHER_STREET_RATIO = 1.1
SAME_PLACE_DEG = 1e-6


def listed_network(
    path: Path, cells: Cells, nodes: Nodes, two_way: bool, shapes: np.ndarray | None = None
) -> SourceNetwork:
    """`shapes` are the rows' lines in degrees. Without them, the field `geometry` gives them.

    A row leads one way, unless `two_way` is set or the file states directions. Then its reverse is
    added where the road is open that way and the reverse is not listed.
    """
    rows = read_rows(path, cells, len(cells["from"]))
    roads, has_reverses = rows.roads, two_way or rows.states_directions
    if not has_reverses:
        rows.left_out["closed in its direction"] = int((roads["backward"] > roads["forward"]).sum())
        roads["backward"] = False
    if not (roads["forward"] | roads["backward"]).any():
        raise no_road(path, +rows.left_out, "it has no rows")
    if shapes is None and "geometry" in cells:
        shapes = read_shapes(cells["geometry"], nodes.crs)
    ends = nodes.index_of(cells["from"]), nodes.index_of(cells["to"])
    if shapes is not None and "osmid" in cells and "directed" not in cells:
        ends = _as_drawn(*ends, shapes, nodes)
    shape = NO_SHAPE if shapes is None else np.arange(len(roads))
    forward, backward = edges_between(roads, *ends, shape)
    is_second = roads["forward"][roads["backward"]]
    is_listed = is_second & _is_among(backward, forward, len(nodes.ids))
    notes = rows.notes
    if added := (is_second & ~is_listed).sum():
        notes.append(f"{added:,} two-way streets were listed once, so their reverse was added.")
    return SourceNetwork(
        str(path),
        nodes,
        np.concatenate([forward, backward[~is_listed]]),
        OSM_CREDIT if "osmid" in cells else "",
        notes,
        left_out=+rows.left_out,
        shapes=shapes,
        may_lack_reverses=not has_reverses,
    )


def read_shapes(texts: np.ndarray, crs: str | None) -> np.ndarray:
    """Return well-known text as shapes in degrees, and None for any that cannot be read."""
    shapes = shapely.force_2d(shapely.from_wkt([text or None for text in texts], "ignore"))
    if crs is None:
        return shapes
    return shapely.transform(shapes, to_degrees(crs).transform, interleaved=False)


def _as_drawn(
    start: np.ndarray, end: np.ndarray, shapes: np.ndarray, nodes: Nodes
) -> tuple[np.ndarray, np.ndarray]:
    """OSMnx draws an edge in its direction, even where it has lost the order of its nodes."""
    first, place = shapely.get_point(shapes, 0), nodes.longitude + 1j * nodes.latitude
    first_place = shapely.get_x(first) + 1j * shapely.get_y(first)
    is_turned = (abs(first_place - place[end]) < SAME_PLACE_DEG) & (
        abs(first_place - place[start]) > SAME_PLACE_DEG
    )
    return np.where(is_turned, end, start), np.where(is_turned, start, end)


def _is_among(wanted: np.ndarray, listed: np.ndarray, nodes: int) -> np.ndarray:
    if not len(listed):
        return np.zeros(len(wanted), bool)
    wanted_key, key = (each["start"] * (nodes + 1) + each["end"] for each in (wanted, listed))
    order = np.lexsort([listed["km"], key])
    shortest = order[np.searchsorted(key[order], wanted_key).clip(max=len(key) - 1)]
    is_other = listed["km"][shortest] > OTHER_STREET_RATIO * wanted["km"]
    return (key[shortest] == wanted_key) & ~is_other
