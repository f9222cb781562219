"""The ways of OpenStreetMap's files: PBF, XML as editors or Overpass save it, and JSON."""

import math
from array import array
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from xml.parsers import expat

import numpy as np

from openhail_core.errors import DataError, import_extra
from openhail_core.importing.streets import tags
from openhail_core.importing.streets.opening import opened

KIND = "an OpenStreetMap extract"
NOWHERE = (math.nan, math.nan)
Point = tuple[int, float, float]  # a node's id, longitude and latitude


class Way(NamedTuple):
    road: tags.Road
    points: list[Point]  # none if it is no road for cars


def _road(way_tags: tags.Tags) -> tags.Road:
    return tags.road_of(way_tags, only_known_classes=True)


def _id_of_place(longitude: float, latitude: float) -> int:
    """Overpass's `out tags geom` leaves the ids out. Ways then meet where they share a point."""
    return round(1e7 * (longitude + 180)) * 2**31 + round(1e7 * (latitude + 90))


def pbf_ways(path: Path) -> Iterator[Way]:
    osmium = import_extra("osmium", "data")
    # libosmium takes a name such as `-` or `http://...` for something other than a file.
    file = osmium.io.File(str(path.absolute()), "pbf")
    positions = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
    positions.ignore_errors()  # Ways are cut off at an extract's border.

    @cache
    def new_nodes() -> dict[int, tuple[float, float]]:
        """An editor gives these negative ids, which libosmium's index does not hold."""
        nodes = osmium.FileProcessor(file, osmium.osm.NODE)
        return {node.id: (node.lon, node.lat) for node in nodes if node.id < 0}

    def point(node: Any) -> Point:
        if (location := node.location).valid():
            return node.ref, location.lon, location.lat
        return node.ref, *(new_nodes().get(node.ref, NOWHERE) if node.ref < 0 else NOWHERE)

    try:
        # Nodes get a pass of their own, since they may follow the ways.
        with osmium.io.Reader(file, osmium.osm.NODE) as reader:
            osmium.apply(reader, positions)
        ways = osmium.FileProcessor(file, osmium.osm.WAY)
        for way in ways.with_filter(osmium.filter.KeyFilter("highway")).with_filter(positions):
            kind = way.tags["highway"]
            # Most ways are paths, and a way's other tags are slow to fetch.
            is_candidate = kind in tags.CLASS_OF_HIGHWAY or kind in tags.OPENED_BY_A_TAG
            road = _road(dict(way.tags) if is_candidate or ";" in kind else {"highway": kind})
            yield Way(road, [] if road.fault == tags.NOT_FOR_CARS else [*map(point, way.nodes)])
    except (RuntimeError, ValueError, IndexError, osmium.InvalidLocationError) as error:
        raise DataError(
            f"{path} cannot be read as {KIND} ({str(error)[:200]}). If its download was cut off, "
            "download it again."
        ) from error


class _Collector:
    """Holds nodes and ways, in whatever order they come, until the ways can be given points."""

    def __init__(self) -> None:
        self._ids, self._degrees = array("q"), array("d")
        self._roads: list[tags.Road] = []
        self._refs, self._ends = array("q"), [0]

    def add_node(self, id_: Any, place: Any) -> int:
        """Note a node's position, if `place` has one, and return its id."""
        if "lon" not in place:
            return int(id_ or 0)
        degrees = float(place["lon"]), float(place["lat"])
        self._ids.append(_id_of_place(*degrees) if id_ is None else int(id_))
        self._degrees.extend(degrees)
        return self._ids[-1]

    def add_way(self, way_tags: tags.Tags, refs: list[int]) -> None:
        if "highway" in way_tags:
            self._roads.append(_road(way_tags))
            self._refs.extend([] if self._roads[-1].fault == tags.NOT_FOR_CARS else refs)
            self._ends.append(len(self._refs))

    def ways(self) -> Iterator[Way]:
        ids, refs = np.append(self._ids, 0).astype(np.int64), np.array(self._refs, np.int64)
        order = np.argsort(ids, kind="stable")
        node = order[np.searchsorted(ids, refs, sorter=order).clip(max=len(ids) - 1)]
        degrees = np.append(self._degrees, NOWHERE).reshape(-1, 2)
        degrees = degrees[np.where(ids[node] == refs, node, -1)]
        for road, first, end in zip(self._roads, self._ends, self._ends[1:], strict=False):
            points = zip(self._refs[first:end], *degrees[first:end].T.tolist(), strict=True)
            yield Way(road, [*points])


def xml_ways(path: Path) -> Iterator[Way]:
    """libosmium would read XML too, but neither an editor's marks nor all of Overpass's output."""
    found, refs, way_tags = _Collector(), [], {}
    is_in_way = False

    def start(name: str, own: dict[str, str]) -> None:
        nonlocal is_in_way
        if name == "node" or name == "way":
            is_kept = own.get("action") != "delete" and own.get("visible") != "false"
            is_in_way = is_kept and name == "way"
            if is_kept and name == "node":
                found.add_node(own["id"], own)
        elif is_in_way and name == "nd":
            refs.append(found.add_node(own.get("ref"), own))
        elif is_in_way and name == "tag":
            way_tags[own["k"]] = own["v"]

    def end(name: str) -> None:
        nonlocal is_in_way
        if name == "way":
            found.add_way(way_tags, refs)
            is_in_way = False
            refs.clear()
            way_tags.clear()

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = start, end
    with opened(path, KIND) as file:
        parser.ParseFile(file)
    return found.ways()


def overpass_ways(path: Path, answer: Any) -> Iterator[Way]:
    found = _Collector()
    with opened(path, "Overpass's JSON"):
        for element in answer["elements"]:
            if element["type"] == "node":
                found.add_node(element["id"], element)
            elif element["type"] == "way":
                places = element.get("geometry") or [None] * len(element.get("nodes", ()))
                ids = element.get("nodes") or [None] * len(places)
                refs = [found.add_node(i, at or {}) for i, at in zip(ids, places, strict=True)]
                found.add_way({k: str(v) for k, v in element.get("tags", {}).items()}, refs)
    return found.ways()
