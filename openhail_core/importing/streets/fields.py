"""The fields of nodes and edges, whether they are a table's columns or a graph's attributes."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyproj

from openhail_core.errors import DataError
from openhail_core.importing.streets import tags
from openhail_core.importing.streets.source import EDGE, Nodes, reversed_edges
from openhail_core.importing.streets.tags import KM_PER_MILE, Direction
from openhail_core.importing.tables import Table
from openhail_core.importing.zones import LON_LAT

Names = Mapping[str, tuple[str, ...]]
# Each field that a file has. A number is NaN where it is blank or unreadable, and text is "".
Cells = Mapping[str, np.ndarray]

# Each field's names, best first.
NODE_NAMES: Names = {
    "id": ("node_id", "node_index", "id", "osmid", "node", "index"),
    "longitude": ("longitude", "lon", "lng", "long"),
    "latitude": ("latitude", "lat"),
    "x": ("x", "pos_x", "x_coord", "easting"),
    "y": ("y", "pos_y", "y_coord", "northing"),
}
# `import-trips` needs these spellings, since its lots and stations have a longitude too.
NODE_FIELDS = {f"nodes.{field}": field for field in NODE_NAMES}
EDGE_NAMES: Names = {
    "from": ("from_node", "from_node_id", "from_id", "u", "from", "source", "start_node", "start"),
    "to": ("to_node", "to_node_id", "to_id", "v", "to", "target", "end_node", "end"),
    "length_m": ("length_m", "distance_m", "length", "distance"),
    "length_km": ("length_km", "distance_km"),
    "length_miles": ("length_miles", "distance_miles", "length_mi"),
    "travel_time_s": ("travel_time_s", "time_s", "duration_s", "travel_time", "time", "seconds"),
    "travel_time_min": ("travel_time_min", "time_min", "duration_min", "minutes"),
    "speed_kmh": ("speed_kmh", "speed_kph", "speed_kmph", "speed"),
    "speed_mph": ("speed_mph",),
    "maxspeed": ("maxspeed", "speed_limit"),
    "highway": ("highway", "road_class", "fclass"),
    "oneway": ("oneway",),
}
BLANKS = ("", "nan", "na", "n/a", "none", "null")
MOST_UNREAD_SHARE = 0.01
TEXT_FIELDS = ("id", "from", "to", "maxspeed", "highway", "oneway")
# For each number of an edge, the fields that can give it, and their unit.
UNITS = {
    "km": {"length_km": 1.0, "length_miles": KM_PER_MILE, "length_m": 0.001},
    "time_s": {"travel_time_min": 60.0, "travel_time_s": 1.0},
    "speed_kmh": {"speed_mph": KM_PER_MILE, "speed_kmh": 1.0},
}
# Mapping a field on one side of a line turns off the known names on its other sides.
RIVALS: list[Sequence[tuple[str, ...]]] = [
    [("longitude", "latitude"), ("x", "y")],
    *([(field,) for field in fields] for fields in UNITS.values()),
]


def choose_columns(table: Table, names: Names, mapping: Mapping[str, str]) -> dict[str, int]:
    """Find each field's column. `mapping` overrides the known names; '' leaves a field out."""
    mapped = {
        field: table.find_mapped(field, mapping[field]) for field in names if field in mapping
    }
    chosen = {field: columns[0] for field, columns in mapped.items() if columns}
    for field, choices in names.items():
        if field not in mapping and not _has_mapped_rival(field, mapping):
            found = (column for name in choices for column in table.find(name))
            if free := [column for column in found if [column] not in mapped.values()]:
                chosen[field] = free[0]
    return chosen


def _has_mapped_rival(field: str, mapping: Mapping[str, str]) -> bool:
    return any(
        mapping.get(rival)
        for sides in RIVALS
        if any(field in side for side in sides)
        for side in sides
        if field not in side
        for rival in side
    )


def nodes_from(table: Table, cells: Cells, crs: str | None) -> Nodes:
    """Positions are in `crs`, or else in degrees."""
    path = table.path
    has_degrees, has_xy = {"longitude", "latitude"} <= set(cells), {"x", "y"} <= set(cells)
    if not (has_degrees or has_xy):
        table.require_header("longitude=2")
        raise DataError(
            f"The nodes in {path} have no position. Their columns are {table.describe_columns()}. "
            "Pass --column longitude=NAME --column latitude=NAME, or x=NAME and y=NAME with --crs."
        )
    use_xy = has_xy and (crs is not None or not has_degrees)
    x, y = (cells["x"], cells["y"]) if use_xy else (cells["longitude"], cells["latitude"])
    is_placed = np.isfinite(x) & np.isfinite(y)
    if not is_placed.any():
        raise DataError(f"No node in {path} has a position that can be read as two numbers.")
    if crs is not None:
        x, y = _to_degrees(crs).transform(x, y)
    is_on_earth = (abs(x) <= 180) & (abs(y) <= 90)
    if is_on_earth.sum() < is_placed.sum() / 2:
        what = f"do not fit the CRS {crs}" if crs else "are not longitudes and latitudes"
        raise DataError(
            f"The positions in {path} {what}. Name their coordinate reference system, as in "
            "--crs EPSG:32632."
        )
    nodes = Nodes(cells["id"], np.where(is_on_earth, x, np.nan), np.where(is_on_earth, y, np.nan))
    last = nodes.index_of(nodes.ids)
    differs = is_on_earth & (nodes.ids != "") & ((x[last] != x) | (y[last] != y))
    if differs.any():
        raise DataError(
            f"{path} gives node {nodes.ids[differs][0][:40]!r} two positions. Give each node an "
            "id of its own, or name the column that has one with --column id=NAME."
        )
    return nodes.set_apart()


def _to_degrees(crs: str) -> pyproj.Transformer:
    try:
        return pyproj.Transformer.from_crs(crs, LON_LAT, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise DataError(
            f"{crs[:80]!r} is not a known coordinate reference system. Pass one such as "
            "--crs EPSG:32632."
        ) from error


def edges_from(
    path: Path, cells: Cells, nodes: Nodes, two_way: bool
) -> tuple[np.ndarray, list[str]]:
    """Return an `EDGE` for each direction that can be driven, and notes for the user.

    An edge leads one way, unless `two_way` is set or the file has the field `oneway`. Then its
    reverse is added where it is not marked one-way and the reverse is not listed.
    """
    edges = np.empty(len(cells["from"]), EDGE)
    edges["start"], edges["end"] = nodes.index_of(cells["from"]), nodes.index_of(cells["to"])

    def read_tag(field: str, meaning: Callable[[str], float]) -> np.ndarray:
        return np.array([meaning(text) for text in cells.get(field, [""] * len(edges))])

    edges["road_class"] = read_tag("highway", tags.road_class)
    edges["km"] = edges["time_s"] = np.nan
    edges["speed_kmh"] = read_tag("maxspeed", tags.speed_limit_kmh)
    for number, units in UNITS.items():
        for field in reversed([field for field in units if field in cells]):
            given = np.isfinite(cells[field]) & (cells[field] > 0)
            edges[number][given] = cells[field][given] * units[field]

    direction = read_tag("oneway", tags.direction)
    notes = _check_oneway(path, cells["oneway"], direction) if "oneway" in cells else []
    backward = direction == Direction.BACKWARD
    edges[backward] = reversed_edges(edges[backward])
    if not (two_way or direction.any()):
        return edges, notes
    reverse = reversed_edges(edges[np.isin(direction, (Direction.BOTH, Direction.UNSTATED))])
    listed, wanted = (
        each["start"] * (len(nodes.ids) + 1) + each["end"] for each in (edges, reverse)
    )
    reverse = reverse[~np.isin(wanted, listed)]
    if len(reverse):
        notes.append(
            f"{len(reverse):,} two-way streets were listed once, so their reverse was added."
        )
    return np.concatenate([edges, reverse]), notes


def _check_oneway(path: Path, texts: np.ndarray, direction: np.ndarray) -> list[str]:
    unread = [text for text in texts[direction == Direction.UNSTATED] if text.lower() not in BLANKS]
    if not unread:
        return []
    fault = f"{len(unread):,} edges of {path} have a oneway such as {unread[0][:40]!r}"
    if len(unread) > MOST_UNREAD_SHARE * len(texts):
        raise DataError(
            f"{fault}, which does not say where they lead. Write yes, no or -1, or pass "
            "--column oneway= if each edge leads one way."
        )
    return [f"{fault}, which is taken as blank."]
