"""Buildings and water for the 3D rail replay, from a user's GeoJSON file."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import pydantic_core
from pydantic import Field, TypeAdapter, ValidationError

from openhail_core.errors import DataError

MAX_BYTES = 64 * 2**20
_USUAL_HEIGHT_M = 7.0
_LEVEL_HEIGHT_M = 3.0
_TALLEST_M = 1000.0
_WATER_TAGS = (("natural", "water"), ("landuse", "reservoir"), ("landuse", "basin"))
_POSITION = Annotated[list[float], Field(min_length=2)]
_LINES = TypeAdapter(list[Annotated[list[_POSITION], Field(fail_fast=True)]])

Json = dict[str, Any]


def load_surroundings(path: Path) -> Json:
    """Return `buildings` and `water` as rings, and `waterways` as lines, in degrees."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise DataError(f"it has over {MAX_BYTES:,} bytes. Cut it to the line's surroundings")
        content = pydantic_core.from_json(path.read_text("utf-8-sig"), allow_inf_nan=False)
        return _gather(content)
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read {path} as GeoJSON in UTF-8: {error}.") from error


def _gather(content: Any) -> Json:
    features = content.get("features", [content]) if isinstance(content, dict) else None
    if not isinstance(features, list):
        raise DataError("it should be a FeatureCollection")
    found: Json = {"buildings": [], "water": [], "waterways": []}
    for number, feature in enumerate(features, start=1):
        try:
            _add(found, feature)
        except (AttributeError, KeyError, TypeError, ValidationError):
            raise DataError(f"feature {number} is malformed") from None
    if not any(found.values()):
        raise DataError(
            'no feature has a property such as "building": "yes", "natural": "water", '
            '"waterway": "canal", or "kind" with the value "building" or "water"'
        )
    return found | {"credit": str(content.get("copyright") or content.get("attribution") or "")}


def _add(found: Json, feature: Json) -> None:
    tags = {
        key.strip().lower(): str(value).strip().lower()
        for key, value in (feature.get("properties") or {}).items()
        if value not in (None, "", False, "no")
    }
    is_building = "building" in tags or tags.get("kind") == "building"
    is_water = (
        bool({"water", "waterway"} & set(tags))
        or tags.get("kind") == "water"
        or any(tags.get(key) == value for key, value in _WATER_TAGS)
    )
    if not (is_building or is_water):
        return
    for is_area, lines in _parts(feature.get("geometry")):
        if is_area and is_building:
            found["buildings"].append({"rings": lines, "height_m": _height_m(tags)})
        elif is_area:
            found["water"].append({"rings": lines})
        elif is_water:
            found["waterways"] += lines


def _parts(geometry: Json | None) -> Iterator[tuple[bool, list[Any]]]:
    if geometry is None:
        return
    kind = geometry["type"]
    if kind == "GeometryCollection":
        for member in geometry["geometries"]:
            yield from _parts(member)
    elif kind in ("Polygon", "MultiPolygon", "LineString", "MultiLineString"):
        is_area = kind.endswith("Polygon")
        coordinates = geometry["coordinates"]
        for part in coordinates if kind.startswith("Multi") else [coordinates]:
            if lines := _in_degrees(_LINES.validate_python(part if is_area else [part])):
                yield is_area, lines


def _in_degrees(lines: list[list[list[float]]]) -> list[Any]:
    if not all(abs(x) <= 180 and abs(y) <= 90 for line in lines for x, y, *_ in line):
        raise DataError("its coordinates are not longitude and latitude. Export it as EPSG:4326")
    return [[[round(x, 6), round(y, 6)] for x, y, *_ in line] for line in lines if len(line) > 1]


def _height_m(tags: dict[str, str]) -> float:
    for key, unit_m in (("height", 1.0), ("building:levels", _LEVEL_HEIGHT_M)):
        if given := re.fullmatch(r"([0-9]+(?:[.,][0-9]+)?) ?m?", tags.get(key, "")):
            return min(float(given[1].replace(",", ".")) * unit_m, _TALLEST_M)
    return _USUAL_HEIGHT_M
