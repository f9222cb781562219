"""The drivable ways of an OpenStreetMap extract, as a network."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from openhail_core.errors import DataError
from openhail_core.importing.report import OUTSIDE_THE_AREA, Tally
from openhail_core.importing.streets import tags
from openhail_core.importing.streets.area import Area, too_large
from openhail_core.importing.streets.osm_files import Way
from openhail_core.importing.streets.roads import edges_between, no_road, road_array
from openhail_core.importing.streets.source import MOST_POINTS, OSM_CREDIT, Nodes, SourceNetwork
from openhail_core.scenario.streets import MOST_NODES

# Every node's position is held while the ways are read, in about twice the size of a PBF file.
MOST_EXTRACT_BYTES = 1_000_000_000
MOST_WAYS = 4 * MOST_NODES  # A node ends at most a few ways.


def check_size(path: Path, area: Area) -> None:
    if path.stat().st_size > MOST_EXTRACT_BYTES:
        box = ",".join(f"{degrees:.3f}" for degrees in area.bounds_deg())
        raise DataError(
            f"{path} is over {MOST_EXTRACT_BYTES // 10**9} GB. Cut the city out of it first: "
            f"osmium extract --bbox={box} {path.name} -o city.osm.pbf"
        )


def extract_network(path: Path, ways: Iterable[Way], area: Area) -> SourceNetwork:
    """Return an edge for each direction between two points of each drivable way near the area."""
    west, south, east, north = area.bounds_deg()
    roads, sizes, ids, degrees = [], [], array("q"), array("d")
    dropped: Counter[str] = Counter()
    elsewhere = None
    for road, points in ways:
        if road.fault == tags.NOT_FOR_CARS:
            dropped[road.fault] += 1
        elif not any(west <= lon <= east and south <= lat <= north for _, lon, lat in points):
            placed = next((point for point in points if not math.isnan(point[1])), None)
            dropped[OUTSIDE_THE_AREA if placed else "its nodes are missing"] += 1
            elsewhere = elsewhere or placed
        elif road.fault:
            dropped[road.fault] += 1
        else:
            roads.append(road)
            sizes.append(len(points))
            for id_, *position in points:
                ids.append(id_)
                degrees.extend(position)
            if len(ids) > MOST_POINTS or len(roads) > MOST_WAYS:
                raise too_large(str(path), f"over {len(roads):,} streets of {len(ids):,} points")
    if not roads:
        if elsewhere and not dropped[tags.CLOSED_TO_TAXIS]:
            raise DataError(area.explain_miss(str(path), Nodes(*np.array([elsewhere]).T)))
        raise no_road(path, dropped, "no way is a highway")
    node_ids, first, node = np.unique(ids, return_index=True, return_inverse=True)
    nodes = Nodes(node_ids, *np.reshape(degrees, (-1, 2))[first].T).set_apart()
    way = np.arange(len(roads)).repeat(sizes)
    is_step = way[:-1] == way[1:]
    steps = road_array(roads)[way[:-1][is_step]], node[:-1][is_step], node[1:][is_step]
    tally = Tally(len(roads) + dropped.total(), dropped)
    return SourceNetwork(
        str(path), nodes, np.concatenate(edges_between(*steps)), OSM_CREDIT, [], tally
    )
