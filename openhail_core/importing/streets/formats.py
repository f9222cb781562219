"""Telling which kind of network the user has named, and handing it to its reader."""

from dataclasses import replace
from pathlib import Path

from openhail_core.errors import DataError
from openhail_core.importing.database import Database
from openhail_core.importing.layouts import KNOWN_NAMES
from openhail_core.importing.streets import osm, osm_files
from openhail_core.importing.streets.area import Area
from openhail_core.importing.streets.graphs import Graph, read_graphml, read_node_link
from openhail_core.importing.streets.layers import read_layer
from openhail_core.importing.streets.lines import drawn_network
from openhail_core.importing.streets.opening import OPENERS, read_json, root_name
from openhail_core.importing.streets.options import StreetOptions
from openhail_core.importing.streets.simulators import read_matsim, read_sumo
from openhail_core.importing.streets.source import SourceNetwork
from openhail_core.importing.streets.tables import read_drawn_edges, read_edges, read_nodes

LAYER_SUFFIXES = (".gpkg", ".shp", ".geojson", ".fgb", ".zip")
XML_KINDS = {".osm": osm_files.KIND, ".graphml": "GraphML", ".xml": "XML"}
NETWORK_SUFFIXES = (".pbf", ".json", *XML_KINDS, *LAYER_SUFFIXES)
GMNS_FILES = ("node.csv", "link.csv")
_GRAPH_READERS = {"graphml": read_graphml, "network": read_matsim, "net": read_sumo}


def suffix_of(path: Path) -> str:
    """The suffix that names the content, in lower case, whether or not the file is compressed."""
    return (path.with_suffix("") if path.suffix.lower() in OPENERS else path).suffix.lower()


def is_network(path: Path) -> bool:
    return path.is_dir() or suffix_of(path) in NETWORK_SUFFIXES


def read_network(
    database: Database, file: Path | None, area: Area, options: StreetOptions
) -> SourceNetwork:
    if file is None and options.edges:
        return _read_tables(database, options.nodes, options.edges, area, options)
    if file is None or options.nodes or options.edges:
        raise DataError(
            "Name one network: either a file, or both --nodes FILE and --edges FILE. To fit the "
            "city's own streets anew, pass only --trips FILE."
        )
    if not file.exists():
        raise DataError(f"{file} does not exist.")
    nodes, links = (file / name for name in GMNS_FILES)
    if links.is_file():
        return _read_tables(database, nodes, links, area, options)
    if not is_network(file):
        raise DataError(
            f"{file} is not a file whose name ends in {', '.join(NETWORK_SUFFIXES)}. For tables "
            "of nodes and edges, pass --nodes FILE --edges FILE, in CSV or Parquet. LibreOffice "
            "converts a workbook with `soffice --headless --convert-to csv FILE`."
        )
    suffix, columns = suffix_of(file), options.for_reading().columns
    graph = Graph(file, area, columns, options.crs, options.two_way)
    if suffix == ".pbf":
        _check_extract(file, area, options)
        return osm.extract_network(file, osm_files.pbf_ways(file), area)
    if suffix in XML_KINDS:
        root = root_name(file, XML_KINDS[suffix])
        if root in _GRAPH_READERS:
            return _GRAPH_READERS[root](graph)
        if root != "osm":
            raise DataError(
                f"{file} cannot be read as a network, since it holds <{root[:40]}>. XML may be an "
                "OpenStreetMap extract, GraphML, or a network of MATSim or SUMO. For SUMO's plain "
                "files, run: netconvert -n NODES.nod.xml -e EDGES.edg.xml -o city.net.xml"
            )
        _check_extract(file, area, options)
        return osm.extract_network(file, osm_files.xml_ways(file), area)
    if suffix == ".json":
        content = read_json(file)
        if not isinstance(content, dict) or not {"elements", "features"} & content.keys():
            return read_node_link(graph, content)
        if "elements" in content:
            _check_extract(file, area, options)
            return osm.extract_network(file, osm_files.overpass_ways(file, content), area)
    cells, shapes, is_mixed = read_layer(file, area, columns, options.crs, options.layer)
    return drawn_network(file, cells, shapes, area, options.two_way, is_mixed)


def _read_tables(
    database: Database, nodes_path: Path | None, path: Path, area: Area, options: StreetOptions
) -> SourceNetwork:
    reading = options.for_reading()
    if nodes_path is None:
        cells, shapes = read_drawn_edges(database, path, reading, options.crs)
        return drawn_network(path, cells, shapes, area, options.two_way)
    nodes = read_nodes(database, nodes_path, replace(reading, crs=options.crs, nodes=nodes_path))
    area.check_nodes(str(nodes_path), nodes)
    return read_edges(database, path, nodes, reading, options.two_way)


def _check_extract(file: Path, area: Area, options: StreetOptions) -> None:
    if options.crs or options.two_way or set(options.columns) - set(KNOWN_NAMES):
        raise DataError(
            f"{file} is an OpenStreetMap extract, which has its own positions, directions and "
            "tags. Leave out --crs, --two-way and any --column that is not for the trips."
        )
    osm.check_size(file, area)
