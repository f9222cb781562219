"""The zones of an import that names none: the bundled Manhattan's, and the two that it lacks."""

import numpy as np
import shapely

from openhail_core.importing.zones import Zones
from openhail_core.scenario.city import bundled_city
from openhail_core.scenario.keys import DEFAULT_CITY

# Corners in km. Each outline follows the streets along the East River from south to north, and
# returns inside the neighbours, whose own outlines then cut the zone to shape.
_MISSING = {
    ("233", "UN/Turtle Bay South"): (
        "POLYGON ((586.81 4510.74, 586.9 4510.88, 587 4511.07, 587.13 4511.27, 587.39 4511.72, "
        "587.4 4511.85, 586.9 4512.2, 586.3 4511.5, 586.4 4511.1, 586.7 4510.7, 586.81 4510.74))"
    ),
    ("262", "Yorkville East"): (
        "POLYGON ((588.82 4513.77, 589.17 4514.33, 589.28 4514.55, 589.14 4514.85, 589.13 4515.2, "
        "589.05 4515.3, 588.7 4515.1, 588.3 4514, 588.7 4513.75, 588.82 4513.77))"
    ),
}


def default_zones() -> Zones:
    bundled = Zones.of_city(bundled_city(DEFAULT_CITY))
    shapes = dict(zip(zip(bundled.ids, bundled.names, strict=True), bundled.shapes, strict=True))
    for zone, corners_km in _MISSING.items():
        outline = shapely.from_wkt(corners_km)
        neighbours = shapely.union_all(bundled.shapes[shapely.intersects(bundled.shapes, outline)])
        # The other pieces are slivers between the neighbours.
        shapes[zone] = max(shapely.get_parts(outline - neighbours), key=shapely.area)
    order = sorted(shapes, key=lambda zone: int(zone[0]))
    ids, names = zip(*order, strict=True)
    return Zones(ids, names, np.array([shapes[zone] for zone in order]), bundled.crs)
