"""The fields of nodes and edges, whether they are a table's columns or a graph's attributes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyproj

from openhail_core.errors import DataError
from openhail_core.importing.streets import tags
from openhail_core.importing.streets.source import Nodes
from openhail_core.importing.streets.speed_limits import KM_PER_MILE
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
_CUT_KEYS = ("motor_vehicle", "oneway:taxi")
EDGE_NAMES: Names = {
    # Where OSMnx writes both, `u` and `v` are in either order.
    "from": ("from_node", "from_node_id", "from_id", "from", "u", "source", "start_node", "start"),
    "to": ("to_node", "to_node_id", "to_id", "to", "v", "target", "end_node", "end"),
    "length_m": ("length_m", "distance_m", "length", "distance"),
    "length_km": ("length_km", "distance_km"),
    "length_miles": ("length_miles", "distance_miles", "length_mi"),
    "length_ft": ("length_ft", "length_feet"),
    "travel_time_s": (
        "travel_time_s",
        "time_s",
        "duration_s",
        "travel_time",
        "time",
        "seconds",
        "travel_tim",
    ),
    "travel_time_min": ("travel_time_min", "time_min", "duration_min", "minutes"),
    "speed_kmh": ("speed_kmh", "speed_kph", "speed_kmph", "speed"),
    "speed_mph": ("speed_mph",),
    "speed_mps": ("speed_mps",),
    # A shapefile cuts names to ten letters.
    **{key: (key, key.replace(":", "_")[:10]) if key in _CUT_KEYS else (key,) for key in tags.KEYS},
    "maxspeed": ("maxspeed", "speed_limit"),
    "highway": ("highway", "road_class", "fclass", "facility_type", "link_type_name"),
    "allowed_uses": ("allowed_uses", "modes"),
    "directed": ("directed",),
    "reversed": ("reversed",),
    "osmid": ("osmid", "osm_id", "osm_way_id"),
    "geometry": ("geometry", "wkt"),
}
TEXT_FIELDS = {"id", "from", "to", "directed", "reversed", "osmid", "geometry", *tags.KEYS}
# For each number of an edge, the fields that can give it, and their unit.
UNITS = {
    "km": {
        "length_km": 1.0,
        "length_miles": KM_PER_MILE,
        "length_ft": KM_PER_MILE / 5280,
        "length_m": 0.001,
    },
    "time_s": {"travel_time_min": 60.0, "travel_time_s": 1.0},
    "speed_kmh": {"speed_mph": KM_PER_MILE, "speed_mps": 3.6, "speed_kmh": 1.0},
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


def cells_of(
    path: Path, columns: Mapping[str, Iterable[Any]], names: Names, mapping: Mapping[str, str]
) -> tuple[dict[str, np.ndarray], Table]:
    """Return the fields among a graph's or a layer's attributes, and a table of their names."""
    table, values = Table(path, tuple(map(str, columns)), (), ""), list(columns.values())
    return {
        field: np.array([*map(_text, values[column])], object)
        if field in TEXT_FIELDS
        else np.array([*map(_number, values[column])])
        for field, column in choose_columns(table, names, mapping).items()
    }, table


def _text(value: Any) -> str:
    return "" if value is None else str(value.tolist() if isinstance(value, np.ndarray) else value)


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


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
        x, y = to_degrees(crs).transform(x, y)
    is_on_earth = (abs(x) <= 180) & (abs(y) <= 90)
    if is_on_earth.sum() < is_placed.sum() / 2:
        what = f"do not fit the CRS {crs}" if crs else "are not longitudes and latitudes"
        raise DataError(
            f"The positions in {path} {what}. Name their coordinate reference system, as in "
            "--crs EPSG:32632."
        )
    longitude, latitude = np.where(is_on_earth, (x, y), np.nan)
    nodes = Nodes(cells["id"], longitude, latitude, crs)
    last = nodes.index_of(nodes.ids)
    differs = is_on_earth & (nodes.ids != "") & ((x[last] != x) | (y[last] != y))
    if differs.any():
        raise DataError(
            f"{path} gives node {nodes.ids[differs][0][:40]!r} two positions. Give each node an "
            "id of its own, or name the column that has one with --column id=NAME."
        )
    return nodes.set_apart()


def to_degrees(crs: str) -> pyproj.Transformer:
    try:
        return pyproj.Transformer.from_crs(crs, LON_LAT, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise DataError(
            f"{crs[:80]!r} is not a known coordinate reference system. Pass one such as "
            "--crs EPSG:32632."
        ) from error
