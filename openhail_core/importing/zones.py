"""A city's zones as polygons in its projection, in km."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np
import pyproj
import shapely

from openhail_core.errors import DataError
from openhail_core.scenario.city import City
from openhail_core.scenario.numbers import is_ambiguous, parse_number, without_grouping

LON_LAT = "EPSG:4326"
NO_ZONE = -1  # a place that is not on this map
UNKNOWN_ZONE = -2  # no place at all
UNREADABLE_ZONE = -3  # a zone that the map names, but whose outline cannot be read
# Unless the map has such a zone. 264 is the TLC's "unknown".
UNKNOWN_ZONE_KEYS = ("", "0", "-1", "264", "-", "na", "n/a", "#n/a", "nan", "none", "null", "\\n")


def zone_key(text: str) -> str:
    """Spell an id one way: 161, 161.0, 161,00, 0161 and 1.61E+02 are all `161`."""
    text = unicodedata.normalize("NFKC", text).strip()
    if re.fullmatch(r"[0-9]{1,20}([.,][0-9]{1,20}([eE]\+?[0-9]{1,2})?)?", text):
        number = Decimal(text.replace(",", "."))
        if number == int(number):
            return str(int(number))
    return text


def is_lon_lat(longitude: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    """Meters without a GPS fix record zero."""
    return (abs(longitude) <= 180) & (abs(latitude) <= 90) & (longitude != 0) & (latitude != 0)


def local_crs(longitude: float, latitude: float) -> str:
    """Return the UTM zone of a place."""
    return f"EPSG:{(32601 if latitude >= 0 else 32701) + int((longitude + 180) // 6) % 60}"


def project_km(crs: str, longitude: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    """Return (n, 2) points; not finite where the projection has no answer."""
    transformer = pyproj.Transformer.from_crs(LON_LAT, crs, always_xy=True)
    return np.column_stack(transformer.transform(longitude, latitude)) / 1000


def triangulate(shape: shapely.Geometry) -> np.ndarray:
    """Return (T, 3, 2) corners of triangles that fill a shape's polygons exactly."""
    try:
        triangles = shapely.constrained_delaunay_triangles(shape)
    except shapely.errors.GEOSException:
        # GEOS gives up on some outlines that touch themselves. Slabs between corners never do.
        _, ymin, _, ymax = shape.bounds
        x = np.unique(shapely.get_coordinates(shape)[:, 0])
        slabs = shapely.intersection(shape, shapely.box(x[:-1], ymin, x[1:], ymax))
        pieces = shapely.get_parts(slabs)
        triangles = shapely.constrained_delaunay_triangles(pieces[shapely.area(pieces) > 0])
    return shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3]


@dataclass(frozen=True, eq=False)
class Zones:
    ids: tuple[str, ...]
    names: tuple[str, ...]
    shapes: np.ndarray  # (Z,) valid polygons or multipolygons
    crs: str
    unreadable: tuple[str, ...] = ()  # the ids and names of the zones that were left out

    @classmethod
    def of_city(cls, city: City) -> "Zones":
        rings = np.array([shapely.LinearRing(ring_km) for ring_km in city.rings_km])
        is_shell = shapely.is_ccw(rings)  # Each is followed by its holes.
        polygons = shapely.polygons(rings, indices=is_shell.cumsum() - 1)
        shapes = shapely.multipolygons(polygons, indices=city.ring_zone[is_shell])
        return cls(city.zone_ids, city.zone_names, shapes, city.manifest.crs)

    @cached_property
    def diagonal_km(self) -> float:
        xmin, ymin, xmax, ymax = shapely.total_bounds(self.shapes)
        return float(np.hypot(xmax - xmin, ymax - ymin))

    @cached_property
    def _zone_by_key(self) -> dict[str, int]:
        names = [zone_key(name).casefold() for name in self.names]
        uses = Counter(names)
        return (
            dict.fromkeys(UNKNOWN_ZONE_KEYS, UNKNOWN_ZONE)
            | {zone_key(key).casefold(): UNREADABLE_ZONE for key in self.unreadable}
            | {name: zone for zone, name in enumerate(names) if name and uses[name] == 1}
            | {id_.casefold(): zone for zone, id_ in enumerate(self.ids)}
            | {id_: zone for zone, id_ in enumerate(self.ids)}
        )

    def look_up(self, texts: Sequence[str]) -> np.ndarray:
        """Return the zone that each id or name stands for, or a negative code for why none."""
        known = self._zone_by_key
        keys = map(zone_key, self._without_grouping(texts))
        return np.array([known.get(k, known.get(k.casefold(), NO_ZONE)) for k in keys], np.int32)

    def _without_grouping(self, texts: Sequence[str]) -> list[str]:
        """Rewrite 1,200 as 1200, and 1.000 as 1000 if the column's other ids are grouped too."""
        known = self._zone_by_key
        grouped = {
            text: f"{number:.0f}"
            for text in texts
            if not text.isdigit() and (number := parse_number(text)) is not None and number % 1 == 0
        } | {text: without_grouping(text) for text in texts if is_ambiguous(text)}
        grouped = {text: id_ for text, id_ in grouped.items() if id_ in known and text not in known}
        doubtful = [t for t in grouped if is_ambiguous(t) and known.get(zone_key(t), -1) >= 0]
        numbers = [t for t in texts if t not in doubtful and parse_number(t) is not None]
        # Three decimals are a format of the whole column.
        have_decimals = {
            bool(re.fullmatch(r"\d+[.,]000", text)) and known.get(zone_key(text), -1) >= 0
            for text in numbers
        }
        if doubtful and len(have_decimals) != 1:
            raise DataError(
                f"The zone {doubtful[0]} in the trips is ambiguous, since the map has both "
                f"{zone_key(doubtful[0])} and {grouped[doubtful[0]]}. Write ids as plain digits."
            )
        return list(texts) if have_decimals == {True} else [grouped.get(t, t) for t in texts]

    def project(self, longitude: np.ndarray, latitude: np.ndarray) -> np.ndarray:
        return project_km(self.crs, longitude, latitude)

    def containing(self, points_km: np.ndarray) -> np.ndarray:
        """Return each point's zone, the first where zones touch or overlap, or `NO_ZONE`."""
        shapely.prepare(self.shapes)
        # Sorted by x, a zone's candidates are one slice, and no point becomes a Python object.
        order = np.argsort(points_km[:, 0])
        x, y = points_km[order, 0], points_km[order, 1]
        xmin, ymin, xmax, ymax = shapely.bounds(self.shapes).T
        starts, stops = np.searchsorted(x, xmin), np.searchsorted(x, xmax, "right")
        found = np.full(len(order), NO_ZONE, np.int32)
        for zone in np.flatnonzero(stops > starts)[::-1]:
            strip = y[starts[zone] : stops[zone]]
            near = starts[zone] + np.flatnonzero((strip >= ymin[zone]) & (strip <= ymax[zone]))
            found[order[near[shapely.intersects_xy(self.shapes[zone], x[near], y[near])]]] = zone
        return found

    def apart_km(self, origin: np.ndarray, destination: np.ndarray) -> np.ndarray:
        """Return the lines between zones' centres; NaN where zones are too close for it to say."""
        centres_km, radii_km = self._discs_km
        line_km = np.hypot(*(centres_km[origin.clip(0)] - centres_km[destination.clip(0)]).T)
        is_apart = line_km >= radii_km[origin.clip(0)] + radii_km[destination.clip(0)]
        return np.where(is_apart & (origin >= 0) & (destination >= 0), line_km, np.nan)

    @cached_property
    def _discs_km(self) -> tuple[np.ndarray, np.ndarray]:
        centres_km = shapely.get_coordinates(shapely.centroid(self.shapes))
        return centres_km, np.sqrt(shapely.area(self.shapes) / np.pi)

    def nearest(self, points_km: np.ndarray) -> np.ndarray:
        return shapely.STRtree(self.shapes).nearest(shapely.points(points_km))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the triangles and outlines that a city folder keeps."""
        triangles_km = [triangulate(shape) for shape in self.shapes]
        polygons, polygon_zone = shapely.get_parts(
            shapely.orient_polygons(self.shapes), return_index=True
        )
        rings, ring_polygon = shapely.get_rings(polygons, return_index=True)
        return {
            "triangles_km": np.concatenate(triangles_km),
            "triangle_zone": np.arange(len(self.ids)).repeat(list(map(len, triangles_km))),
            "ring_points_km": shapely.get_coordinates(rings),
            "ring_sizes": shapely.get_num_coordinates(rings),
            "ring_zone": polygon_zone[ring_polygon],
        }


def is_swapped(longitude: np.ndarray, latitude: np.ndarray, zones: Zones | None) -> bool:
    """Whether far more points lie in the zones, or else on the globe, with their axes swapped."""

    def placed(x: np.ndarray, y: np.ndarray) -> int:
        valid = is_lon_lat(x, y)
        if zones is None:
            return int(valid.sum())
        return int((zones.containing(zones.project(x[valid], y[valid])) != NO_ZONE).sum())

    return placed(latitude, longitude) > 10 * placed(longitude, latitude)
