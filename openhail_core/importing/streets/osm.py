"""Reading the drivable ways of an OpenStreetMap extract."""

import math
from array import array
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from openhail_core.errors import DataError, import_extra
from openhail_core.importing.report import OUTSIDE_THE_AREA, Tally
from openhail_core.importing.streets import tags
from openhail_core.importing.streets.area import Area, too_large
from openhail_core.importing.streets.source import (
    EDGE,
    OSM_CREDIT,
    Nodes,
    SourceNetwork,
    reversed_edges,
)
from openhail_core.importing.streets.tags import Direction
from openhail_core.scenario.streets import MOST_NODES

FORMAT_OF_SUFFIX = {".pbf": "pbf", ".osm": "osm", ".gz": "osm.gz", ".bz2": "osm.bz2"}
# Every node's position is held while the ways are read, in about twice the size of a PBF file.
MOST_EXTRACT_BYTES = 1_000_000_000
# Streets have up to ten points for each node that is kept, and a node ends at most a few ways.
MOST_POINTS, MOST_WAYS = 20 * MOST_NODES, 4 * MOST_NODES
WAY = np.dtype(
    [
        ("points", np.int64),
        ("road_class", np.int32),
        ("direction", np.int8),
        ("forward_kmh", np.float64),
        ("backward_kmh", np.float64),
    ]
)


def read_extract(path: Path, area: Area) -> SourceNetwork:
    """Return an edge for each direction between two points of each drivable way near the area."""
    if path.stat().st_size > MOST_EXTRACT_BYTES:
        box = ",".join(f"{degrees:.3f}" for degrees in area.bounds_deg())
        raise DataError(
            f"{path} is over {MOST_EXTRACT_BYTES // 10**9} GB. Cut the city out of it first: "
            f"osmium extract --bbox={box} {path.name} -o city.osm.pbf"
        )
    west, south, east, north = area.bounds_deg()
    rows, ids, degrees = [], array("q"), array("d")
    dropped: Counter[str] = Counter()
    elsewhere = None
    for way in _highways(path):
        if way.tags["highway"] not in tags.CLASS_OF_HIGHWAY:
            dropped["not a road for cars"] += 1
            continue
        points = [_point(node) for node in way.nodes]
        if not any(west <= lon <= east and south <= lat <= north for _, lon, lat in points):
            dropped[OUTSIDE_THE_AREA] += 1
            elsewhere = elsewhere or next((p for p in points if not math.isnan(p[1])), None)
        elif not tags.is_open_to_taxis(way.tags):
            dropped["closed to taxis"] += 1
        else:
            rows.append(_describe(way.tags, len(points)))
            for id_, *position in points:
                ids.append(id_)
                degrees.extend(position)
            if len(ids) > MOST_POINTS or len(rows) > MOST_WAYS:
                raise too_large(str(path), f"over {len(rows):,} streets of {len(ids):,} points")
    tally = Tally(len(rows) + dropped.total(), dropped)
    if not rows:
        if elsewhere and not dropped["closed to taxis"]:
            raise DataError(area.explain_miss(str(path), Nodes(*np.array([elsewhere]).T)))
        counts = ", ".join(f"{reason}: {ways:,}" for reason, ways in dropped.most_common())
        raise DataError(f"{path} has no drivable street ({counts or 'no way is a highway'}).")
    node_ids, first, node = np.unique(ids, return_index=True, return_inverse=True)
    nodes = Nodes(node_ids, *np.reshape(degrees, (-1, 2))[first].T).set_apart()
    return SourceNetwork(str(path), nodes, _edges(np.array(rows, WAY), node), OSM_CREDIT, [], tally)


def _highways(path: Path) -> Iterator[Any]:
    osmium = import_extra("osmium", "data")
    # libosmium takes a name such as `-` or `http://...` for something other than a file.
    file = osmium.io.File(str(path.absolute()), FORMAT_OF_SUFFIX[path.suffix.lower()])
    positions = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
    positions.ignore_errors()  # Ways are cut off at an extract's border.
    try:
        # Nodes get a pass of their own, since Overpass may write them after the ways.
        with osmium.io.Reader(file, osmium.osm.NODE) as reader:
            osmium.apply(reader, positions)
        ways = osmium.FileProcessor(file, osmium.osm.WAY)
        yield from ways.with_filter(osmium.filter.KeyFilter("highway")).with_filter(positions)
    except (RuntimeError, ValueError, IndexError, osmium.InvalidLocationError) as error:
        raise DataError(
            f"{path} cannot be read as an OpenStreetMap extract ({str(error)[:200]}). If its "
            "download was cut off, download it again."
        ) from error


def _point(node: Any) -> tuple[int, float, float]:
    location = node.location
    return (
        (node.ref, location.lon, location.lat) if location.valid() else (node.ref, np.nan, np.nan)
    )


def _describe(way_tags: Any, points: int) -> tuple[int, int, int, float, float]:
    both = way_tags.get("maxspeed", "")
    forward_kmh, backward_kmh = (
        tags.speed_limit_kmh(way_tags.get(f"maxspeed:{side}", both))
        for side in ("forward", "backward")
    )
    road_class = tags.road_class(way_tags["highway"])
    return points, road_class, tags.way_direction(way_tags), forward_kmh, backward_kmh


def _edges(ways: np.ndarray, node: np.ndarray) -> np.ndarray:
    """`node` lists the ways' points, one way after another."""
    number = np.arange(len(ways)).repeat(ways["points"])
    in_one_way = number[:-1] == number[1:]
    way = ways[number[:-1][in_one_way]]
    forward = np.empty(len(way), EDGE)
    forward["start"], forward["end"] = node[:-1][in_one_way], node[1:][in_one_way]
    forward["km"] = forward["time_s"] = np.nan
    forward["road_class"] = way["road_class"]
    backward = reversed_edges(forward)
    forward["speed_kmh"], backward["speed_kmh"] = way["forward_kmh"], way["backward_kmh"]
    return np.concatenate(
        [
            forward[way["direction"] != Direction.BACKWARD],
            backward[way["direction"] != Direction.FORWARD],
        ]
    )
