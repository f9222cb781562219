"""A city's zones as polygons in its projection, in km."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyproj
import shapely

from openhail_core.scenario.city import City

LON_LAT = "EPSG:4326"
NO_ZONE = -1


@dataclass(frozen=True, eq=False)
class Zones:
    ids: tuple[str, ...]
    names: tuple[str, ...]
    shapes: np.ndarray  # (Z,) valid polygons or multipolygons
    crs: str

    @classmethod
    def of_city(cls, city: City) -> "Zones":
        triangles = shapely.polygons(city.triangles_km)
        shapes = [
            shapely.union_all(triangles[city.triangle_zone == zone])
            for zone in range(len(city.zone_ids))
        ]
        return cls(city.zone_ids, city.zone_names, np.array(shapes), city.manifest.crs)

    @cached_property
    def _tree(self) -> shapely.STRtree:
        shapely.prepare(self.shapes)
        return shapely.STRtree(self.shapes)

    @cached_property
    def _from_lon_lat(self) -> pyproj.Transformer:
        return pyproj.Transformer.from_crs(LON_LAT, self.crs, always_xy=True)

    def project(self, longitude: np.ndarray, latitude: np.ndarray) -> np.ndarray:
        """Return (n, 2) points in km; not finite where the projection has no answer."""
        return np.column_stack(self._from_lon_lat.transform(longitude, latitude)) / 1000

    def containing(self, points_km: np.ndarray) -> np.ndarray:
        """Return each point's zone, the first where zones touch or overlap, or `NO_ZONE`."""
        usable = np.flatnonzero(np.isfinite(points_km).all(axis=1))
        candidate, zone = self._tree.query(shapely.points(points_km[usable]))
        point = usable[candidate]
        inside = shapely.intersects_xy(self.shapes[zone], points_km[point])
        found = np.full(len(points_km), len(self.ids), np.int32)
        np.minimum.at(found, point[inside], zone[inside].astype(np.int32))
        found[found == len(self.ids)] = NO_ZONE
        return found

    def nearest(self, points_km: np.ndarray) -> np.ndarray:
        return self._tree.nearest(shapely.points(points_km))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the triangles and outlines that a city folder keeps."""
        triangles, triangle_zone = shapely.get_parts(
            shapely.constrained_delaunay_triangles(self.shapes), return_index=True
        )
        polygons, polygon_zone = shapely.get_parts(
            shapely.orient_polygons(self.shapes), return_index=True
        )
        rings, ring_polygon = shapely.get_rings(polygons, return_index=True)
        return {
            "triangles_km": shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3],
            "triangle_zone": triangle_zone,
            "ring_points_km": shapely.get_coordinates(rings),
            "ring_sizes": shapely.get_num_coordinates(rings),
            "ring_zone": polygon_zone[ring_polygon],
        }
