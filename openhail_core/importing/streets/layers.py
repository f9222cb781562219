"""Reading a layer of roads: a GeoPackage, a shapefile, GeoJSON or whatever else GDAL opens."""

import re
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import shapely

from openhail_core.errors import DataError, import_extra
from openhail_core.importing.streets.area import Area
from openhail_core.importing.streets.fields import EDGE_NAMES, cells_of, to_degrees
from openhail_core.importing.streets.source import Nodes
from openhail_core.importing.zone_files import gdal_path

ROAD_LAYER = re.compile(r"edges|lines|.*roads?(_free.*)?", re.IGNORECASE)
# GDAL and QGIS put an extract's rivers and fences in one layer with its roads, and most of its
# tags in one field.
OTHER_LINES, OTHER_TAGS = {"waterway", "barrier", "railway"}, "other_tags"
_TAG = re.compile(r'"([^"]+)"=>"([^"]*)"')
_NAME_THE_CRS = "Name it, as in --crs EPSG:32632."


def read_layer(
    path: Path, area: Area, mapping: Mapping[str, str], crs: str | None, layer: str | None
) -> tuple[Mapping[str, np.ndarray], np.ndarray, bool]:
    """Return the fields and the lines near the area, and whether some may not be roads."""
    pyogrio = import_extra("pyogrio", "data")
    try:
        with warnings.catch_warnings(action="ignore"):  # GDAL's remarks on ids and field types
            source = gdal_path(path)
            layer = _choose_layer(path, pyogrio.list_layers(source).tolist(), layer)
            crs = crs or pyogrio.read_info(source, layer)["crs"]
            if crs is None:
                raise DataError(
                    f"{path} does not name its coordinate reference system, which a shapefile "
                    f"keeps in a .prj file beside it. {_NAME_THE_CRS}"
                )
            transformer = to_degrees(crs)
            box = transformer.transform_bounds(*area.bounds_deg(), direction="INVERSE")
            # Of GeoJSON, pyogrio cannot read every kind of list that OSMnx writes.
            meta, _, geometry, values = pyogrio.raw.read(
                source, layer, bbox=box, force_2d=True, ARRAY_AS_STRING="YES"
            )
            if is_missed := not len(geometry):
                geometry = pyogrio.raw.read(source, layer, max_features=100, columns=[])[2]
    except (RuntimeError, UnicodeError) as error:
        cause = str(error).split(";")[0].rstrip(".")[:200]
        raise DataError(f"{path} cannot be read as a map of roads: {cause}.") from error
    shapes = shapely.from_wkb(geometry, on_invalid="ignore")
    shapes = shapely.transform(shapes, transformer.transform, interleaved=False)
    if not len(points := shapely.get_coordinates(shapes)):
        raise DataError(f"{path} holds no lines.")
    if is_missed:
        if not (abs(points) <= (180, 90)).all():
            raise DataError(f"The positions in {path} do not fit the CRS {crs}. {_NAME_THE_CRS}")
        raise DataError(area.explain_miss(str(path), Nodes(np.arange(len(points)), *points.T)))
    columns = dict(zip(meta["fields"], values, strict=True))
    is_mixed = OTHER_TAGS in columns or ("highway" in columns and bool(OTHER_LINES & {*columns}))
    if OTHER_TAGS in columns:
        more = [dict(_TAG.findall(text or "")) for text in columns[OTHER_TAGS]]
        keys = {key for each in more for key in each} & EDGE_NAMES.keys()
        columns = {key: [each.get(key) for each in more] for key in keys} | columns
    return cells_of(path, columns, EDGE_NAMES, mapping)[0], shapes, is_mixed


def _choose_layer(path: Path, layers: list[list[str]], wanted: str | None) -> str:
    lines = [name for name, kind in layers if kind and re.search("Line|Curve|Unknown", kind)]
    chosen = [name for name in lines if name == wanted or not wanted]
    if len(chosen) > 1:
        chosen = [*filter(ROAD_LAYER.fullmatch, lines)]
    if len(chosen) == 1:
        return chosen[0]
    if not lines:
        raise DataError(f"{path} holds no lines. Name the file that has the roads.")
    raise DataError(
        f"Pass --layer with the layer of {path} that has the roads: {', '.join(lines)}."
    )
