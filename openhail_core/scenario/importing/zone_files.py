"""Reading zones, or any shapes, from GeoJSON, a shapefile or whatever else GDAL opens."""

import warnings
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyogrio
import pyproj
import shapely

from openhail_core.errors import DataError
from openhail_core.scenario.importing.tables import NOT_TABLES, column_key
from openhail_core.scenario.importing.zones import LON_LAT, Zones, local_crs, zone_key

MAP_SUFFIXES = (".geojson", ".json", ".shp", ".zip", ".gpkg", ".fgb", ".kml")
ID_FIELDS = ("locationid", "zoneid", "id", "geoid", "zone")
NAME_FIELDS = ("zonename", "name", "zone")
FEATURE_ID = "fid"


@dataclass(frozen=True)
class Features:
    shapes: np.ndarray  # in longitude and latitude; None where a feature has no geometry
    fields: dict[str, np.ndarray]

    def find(self, *names: str) -> str | None:
        by_key = {column_key(field): field for field in self.fields}
        return next((by_key[key] for key in map(column_key, names) if key in by_key), None)


def read_features(path: Path, crs: str | None, crs_remedy: str) -> Features:
    if not path.exists():
        raise DataError(f"{path} does not exist.")
    try:
        with warnings.catch_warnings(action="ignore"):  # GDAL's remarks on repeated feature ids
            meta, ids, geometry, values = pyogrio.raw.read(
                _gdal_path(path), force_2d=True, return_fids=True
            )
    except (RuntimeError, UnicodeError) as error:
        raise DataError(f"{path} {_why_not_a_map(path, error)}.") from error
    shapes = shapely.from_wkb([] if geometry is None else geometry, on_invalid="fix")
    if not shapely.get_num_coordinates(shapes).any():
        raise DataError(f"{path} holds no shapes. Give a map, as GeoJSON or a shapefile.")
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
    if not (abs(shapely.get_coordinates(shapes)) <= (180, 90)).all():
        raise DataError(f"The coordinates in {path} do not fit the CRS {crs[:60]}. {crs_remedy}")
    return Features(shapes, {FEATURE_ID: ids} | dict(zip(meta["fields"], values, strict=True)))


def _gdal_path(path: Path) -> str:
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
        raise DataError(
            f"{path} spans {east - west:.0f}° of longitude, too much for one flat map. Keep one "
            "city's zones in it, or check its CRS."
        )
    shapes = shapely.make_valid(
        shapely.transform(shapes, lambda metres: metres / 1000),
        method="structure",
        keep_collapsed=False,
    )

    parts = defaultdict(list)
    name_of: dict[str, str] = {}
    for id_, name, shape in zip(ids, names, shapes, strict=True):
        key = zone_key("" if id_ is None else str(id_))
        polygons = [part for part in shapely.get_parts(shapely.get_parts(shape)) if part.area > 0]
        if polygons and key not in ("", "nan"):
            parts[key].append(polygons)
            name_of.setdefault(key, key if name is None or names is ids else str(name))
    if not parts:
        raise DataError(f"{path} holds no polygons with an id. Zones must be areas.")
    keys = sorted(parts, key=lambda key: (len(key) if key.isdigit() else np.inf, key))
    merged = [shapely.union_all([p for polygons in parts[key] for p in polygons]) for key in keys]
    skipped = len(ids) - sum(map(len, parts.values()))
    notes = [f"{path.name}: {skipped} features without an id or an area were left out."]
    zones = Zones(tuple(keys), tuple(name_of[key] for key in keys), np.array(merged), projection)
    return zones, notes if skipped else []
