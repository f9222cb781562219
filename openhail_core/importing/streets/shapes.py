"""The lines along which a file says that its edges run."""

import numpy as np
import shapely

from openhail_core.importing.streets.area import Area
from openhail_core.importing.streets.source import NO_SHAPE

# A line that ends further from its edge's nodes belongs to another edge, or another projection.
MOST_END_GAP_KM = 0.1


def place_shapes(
    edges: np.ndarray, shapes: np.ndarray | None, node_km: np.ndarray, area: Area
) -> np.ndarray:
    """Return the edges' distinct lines in km, each from the lower node to the higher.

    The edges' `shape`, which indexed `shapes`, is changed to index these.
    """
    if shapes is None:
        return np.empty(0, object)
    lines = shapes[edges["shape"]]
    is_split = shapely.get_type_id(lines) == shapely.GeometryType.MULTILINESTRING
    lines[is_split] = shapely.line_merge(lines[is_split])
    lines[shapely.get_type_id(lines) != shapely.GeometryType.LINESTRING] = None
    lines = shapely.transform(lines, lambda degrees: area.project(*degrees.T))
    low, high = shapely.points(node_km[np.sort([edges["start"], edges["end"]], axis=0)])
    with np.errstate(invalid="ignore"):
        first, last = shapely.get_point(lines, 0), shapely.get_point(lines, -1)
        gap_km, turned_gap_km = (
            shapely.distance(low, one) + shapely.distance(high, other)
            for one, other in ((first, last), (last, first))
        )
        fits = np.isfinite(shapely.length(lines))
    fits &= np.minimum(gap_km, turned_gap_km) <= 2 * MOST_END_GAP_KM
    lines = np.where(turned_gap_km < gap_km, shapely.reverse(lines), lines)[fits]
    # The two directions of a street have one line, to within a rounding.
    middle_km = shapely.get_coordinates(shapely.line_interpolate_point(lines, 0.5, normalized=True))
    keys = np.column_stack([np.sort([edges["start"], edges["end"]], axis=0).T[fits], middle_km])
    _, one, shape = np.unique(keys.round(3), axis=0, return_index=True, return_inverse=True)
    edges["shape"] = NO_SHAPE
    edges["shape"][fits] = shape.ravel()
    return lines[one]
