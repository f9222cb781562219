"""Reading zones, or any shapes, from GeoJSON, a shapefile or whatever else GDAL opens."""

import json
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyproj
import shapely

from openhail_core.errors import DataError, import_extra
from openhail_core.importing.tables import NOT_TABLES, column_key
from openhail_core.importing.zones import LON_LAT, Zones, local_crs, zone_key

MAP_SUFFIXES = (".geojson", ".json", ".shp", ".zip", ".gpkg", ".fgb", ".kml")
ID_FIELDS = ("locationid", "zoneid", "id", "geoid", "zone", "area_numbe")
NAME_FIELDS = ("zonename", "name", "zone", "community")
FEATURE_ID = "fid"
MOST_NAMED = 10


@dataclass(frozen=True)
class Features:
    shapes: np.ndarray  # in longitude and latitude; None where a feature has no geometry
    fields: dict[str, np.ndarray]

    def find(self, *names: str) -> str | None:
        by_key = {column_key(field): field for field in self.fields}
        return next((by_key[key] for key in map(column_key, names) if key in by_key), None)

    def describe(self, places: Sequence[int], id_field: str | None = None) -> str:
        """Name some features as the user knows them, by id and name."""
        fields = dict.fromkeys([id_field or self.find(*ID_FIELDS), self.find(*NAME_FIELDS)])
        labels = []
        for place in places[:MOST_NAMED]:
            words = [_key(self.fields[field][place])[:40] for field in fields if field]
            words = [*filter(None, words)] or [f"number {place + 1} in the file"]
            labels.append(words[0] + "".join(f" ({name})" for name in words[1:]))
        more = len(places) - MOST_NAMED
        return ", ".join(labels) + f" and {more:,} more" * (more > 0)


def _key(value: object) -> str:
    key = zone_key("" if value is None else str(value))
    return "" if key == "nan" else key


def read_features(path: Path, crs: str | None, crs_remedy: str) -> Features:
    if not path.exists():
        raise DataError(f"{path} does not exist.")
    pyogrio = import_extra("pyogrio", "data")
    try:
        with warnings.catch_warnings(action="ignore"):  # GDAL's remarks on repeated feature ids
            meta, ids, geometry, values = pyogrio.raw.read(
                gdal_path(path), force_2d=True, return_fids=True
            )
    except (RuntimeError, UnicodeError) as error:
        raise DataError(f"{path} {_why_not_a_map(path, error)}.") from error
    with np.errstate(invalid="ignore"):
        shapes = shapely.from_wkb([] if geometry is None else geometry, on_invalid="fix")
    fields = {FEATURE_ID: ids} | dict(zip(meta["fields"], values, strict=True))
    if not shapely.get_num_coordinates(shapes).any():
        lost = Features(shapes, fields).describe(range(len(shapes)))
        cause = f": the outline of {lost} cannot be read" if lost else ""
        raise DataError(f"{path} holds no shapes{cause}. Give a map, as GeoJSON or a shapefile.")
    crs = crs or meta["crs"]
    if crs is None:
        raise DataError(
            f"{path} does not name its coordinate reference system (CRS), which a shapefile keeps "
            f"in a .prj file beside it. {crs_remedy}"
        )
    try:
        to_lon_lat = pyproj.Transformer.from_crs(crs, LON_LAT, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise DataError(f"The CRS {crs[:60]!r} for {path} is not known. {crs_remedy}") from error
    shapes = shapely.transform(shapes, to_lon_lat.transform, interleaved=False)
    features = Features(shapes, fields)
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    misfits = np.unique(owners[~(abs(points) <= (180, 90)).all(axis=1)]).tolist()
    if len(misfits) == len(np.unique(owners)):
        raise DataError(f"The coordinates in {path} do not fit the CRS {crs[:60]}. {crs_remedy}")
    if misfits:
        raise DataError(
            f"In {path}, {features.describe(misfits)} cannot be read: a point does not fit the CRS "
            f"{crs[:60]}. Correct it or remove the feature."
        )
    return features


def _passed_over(path: Path) -> tuple[list[int], Features]:
    """Find what GDAL leaves out of GeoJSON without a word.

    Return the places of the features that lose a ring to a null or a text among its numbers, and
    the features that are lost whole because their type is not `Feature`.
    """
    broken, lost = [], []
    # GDAL reads more than strict feature collections, so what fails here is no fault.
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        is_json = path.suffix.lower() in (".geojson", ".json")
        features = json.loads(path.read_bytes())["features"] if is_json else []
        lost = [dict(each["properties"]) for each in features if each.get("type") != "Feature"]
        geometries = [each["geometry"] or {} for each in features if each.get("type") == "Feature"]
        outlines = [json.dumps(geometry.get("coordinates", [])) for geometry in geometries]
        broken = [place for place, outline in enumerate(outlines) if re.search('null|"', outline)]
    names = {name for facts in lost for name in facts}
    fields = {name: np.fromiter((facts.get(name) for facts in lost), object) for name in names}
    return broken, Features(np.full(len(lost), None), fields)


def gdal_path(path: Path) -> str:
    """Point inside an archive, since GDAL finds a shapefile only at its top."""
    if not zipfile.is_zipfile(path):
        return str(path.absolute())
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
    maps = [name for name in names if name.lower().endswith((".shp", ".geojson", ".gpkg"))]
    if len(maps) != 1:
        raise DataError(f"{path} holds {len(maps)} maps, not one. Unpack it and name one of them.")
    return f"/vsizip/{{{path.absolute()}}}/{maps[0]}"


def _why_not_a_map(path: Path, error: Exception) -> str:
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(64).lower()
        for signatures, fault in NOT_TABLES.items():
            if start.startswith(signatures) and start.startswith((b"version", b"<")):
                return fault
    return f"cannot be read as GeoJSON or a shapefile: {str(error).split(';')[0].rstrip('.')}"


def read_zones(
    path: Path, id_field: str | None, crs: str | None, ids_matter: bool
) -> tuple[Zones, list[str]]:
    """Return the zones, with features of one id merged, and notes for the user."""
    features = read_features(path, crs, "Name the right one, as in --zones-crs EPSG:2263.")
    field = features.find(id_field) if id_field else features.find(*ID_FIELDS)
    if field is None and (id_field or ids_matter):
        raise DataError(
            f"{path} has no field {id_field or 'known to hold zone ids'}. Pass --zone-id with the "
            f"one that the trips use: {', '.join(features.fields)}."
        )
    ids = features.fields[field or FEATURE_ID]
    names = features.fields.get(features.find(*NAME_FIELDS) or "", ids)

    west, south, east, north = shapely.total_bounds(features.shapes)
    projection = local_crs((west + east) / 2, (south + north) / 2)
    project = pyproj.Transformer.from_crs(LON_LAT, projection, always_xy=True).transform
    shapes = shapely.transform(features.shapes, project, interleaved=False)
    if east - west > 20 or not np.isfinite(shapely.get_coordinates(shapes)).all():
        bounds = shapely.bounds(features.shapes)
        farthest = int(np.nanargmax(abs(bounds - np.nanmedian(bounds, axis=0)).max(axis=1)))
        raise DataError(
            f"{path} spans {east - west:.0f}° of longitude, too much for one flat map. Zone "
            f"{features.describe([farthest], field)} reaches farthest. Keep one city's zones in "
            "the file, and check its points and its CRS."
        )
    shapes = shapely.make_valid(
        shapely.transform(shapes, lambda metres: metres / 1000),
        method="structure",
        keep_collapsed=False,
    )

    parts = defaultdict(list)
    name_of: dict[str, str] = {}
    skipped = []
    for place, (id_, name, shape) in enumerate(zip(ids, names, shapes, strict=True)):
        key = _key(id_)
        polygons = [part for part in shapely.get_parts(shapely.get_parts(shape)) if part.area > 0]
        if polygons and key:
            parts[key].append(polygons)
            name_of.setdefault(key, key if name is None or names is ids else str(name))
        else:
            skipped.append(place)
    if not parts:
        raise DataError(f"{path} holds no polygons with an id. Zones must be areas.")
    keys = sorted(parts, key=lambda key: (len(key) if key.isdigit() else np.inf, key))
    merged = [shapely.union_all([p for polygons in parts[key] for p in polygons]) for key in keys]
    broken, lost = _passed_over(path)
    faults = {
        "it has no id, and is left out": [place for place in skipped if not _key(ids[place])],
        "its outline is broken or has no area, and is left out": [
            place for place in skipped if _key(ids[place])
        ],
        "a part of its outline is broken, and that part is left out": [
            place for place in broken if place not in skipped
        ],
    }
    notes = [
        f"{path.name}: zone {features.describe(places, field)} cannot be read: {fault}."
        for fault, places in faults.items()
        if places
    ]
    unreadable = tuple(filter(None, (_key(texts[i]) for i in skipped for texts in (ids, names))))
    if len(lost.shapes):
        notes.append(
            f"{path.name}: zone {lost.describe(range(len(lost.shapes)))} cannot be read: its type "
            'is not "Feature", and it is left out.'
        )
        unreadable += tuple(filter(None, map(_key, lost.fields.get(field or "", ()))))
    zone_names = tuple(name_of[key] for key in keys)
    return Zones(tuple(keys), zone_names, np.array(merged), projection, unreadable), notes
