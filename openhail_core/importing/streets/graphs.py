"""Reading GraphML, as OSMnx saves it, and NetworkX's node-link JSON."""

import io
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np

from openhail_core.errors import DataError, import_extra
from openhail_core.importing.streets.area import Area
from openhail_core.importing.streets.fields import (
    EDGE_NAMES,
    NODE_NAMES,
    TEXT_FIELDS,
    Names,
    choose_columns,
    edges_from,
    nodes_from,
)
from openhail_core.importing.streets.source import OSM_CREDIT, Nodes, SourceNetwork
from openhail_core.importing.tables import Table
from openhail_core.scenario.streets import MOST_NODES

# NetworkX holds a file in about ten times its size.
MOST_GRAPH_BYTES = 250_000_000
STRUCTURE = ("id", "from", "to")


def read_graph(
    path: Path, area: Area, mapping: Mapping[str, str], crs: str | None, two_way: bool
) -> SourceNetwork:
    if path.stat().st_size > MOST_GRAPH_BYTES:
        raise DataError(
            f"{path} is over {MOST_GRAPH_BYTES // 10**6} MB. Save only the city's drivable "
            "streets, or import the OpenStreetMap extract itself."
        )
    content = path.read_bytes()
    first_edge, last_edge = content.find(b"<edge "), content.rfind(b"<edge ")
    if content.count(b"<node ") > MOST_NODES and content.rfind(b"<node ") < first_edge:
        # GraphML's edges take most of the time, which a refusal need not wait for.
        nodes_only = _parse(path, content[:first_edge] + content[last_edge:])
        area.check_nodes(str(path), _read_nodes(path, nodes_only, mapping, crs))
    graph = _parse(path, content)
    if not graph.number_of_edges():
        raise DataError(f"{path} holds a graph without edges.")
    nodes = _read_nodes(path, graph, mapping, crs)
    area.check_nodes(str(path), nodes)

    starts, ends, attributes = zip(*graph.edges(data=True), strict=True)
    cells, table = _read_attributes(path, attributes, EDGE_NAMES, mapping)
    cells |= {"from": _texts(starts), "to": _texts(ends)}
    notes = []
    if not graph.is_directed():
        two_way = True
        if cells.pop("oneway", None) is not None:
            notes.append(
                f"{path.name} is an undirected graph, which does not say where a one-way street "
                "leads. Every street is taken as two-way."
            )
    edges, more_notes = edges_from(path, cells, nodes, two_way)
    credit = OSM_CREDIT if table.find("osmid") else ""
    return SourceNetwork(str(path), nodes, edges, credit, notes + more_notes)


def _read_nodes(path: Path, graph: Any, mapping: Mapping[str, str], crs: str | None) -> Nodes:
    ids, attributes = zip(*graph.nodes(data=True), strict=True)
    cells, table = _read_attributes(path, attributes, NODE_NAMES, mapping)
    # OSMnx keeps `lon` and `lat` beside the projected `x` and `y`, to which its CRS applies.
    own_crs = graph.graph.get("crs") if "x" in cells else None
    return nodes_from(
        table, cells | {"id": _texts(ids)}, crs or (str(own_crs) if own_crs else None)
    )


def _parse(path: Path, content: bytes) -> Any:
    networkx = import_extra("networkx", "data")
    is_json = path.suffix.lower() == ".json"
    try:
        if not is_json:
            return networkx.read_graphml(io.BytesIO(content))
        lists = json.loads(content)
        # NetworkX has written the edges under both names.
        return networkx.node_link_graph(lists, edges="links" if "links" in lists else "edges")
    except (
        networkx.NetworkXError,
        ParseError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        kind = "NetworkX's node-link JSON" if is_json else "GraphML"
        fault = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise DataError(f"{path} cannot be read as {kind}: {fault[:200]}.") from error


def _read_attributes(
    path: Path, items: tuple[dict[str, Any], ...], names: Names, mapping: Mapping[str, str]
) -> tuple[dict[str, np.ndarray], Table]:
    """Return the fields of nodes or of edges, and a table whose columns are their attributes."""
    columns = list(dict.fromkeys(name for item in items for name in item))
    table = Table(path, tuple(map(str, columns)), types=(), source_sql="")
    wanted = {field: choices for field, choices in names.items() if field not in STRUCTURE}
    cells = {}
    for field, column in choose_columns(table, wanted, mapping).items():
        values = [item.get(columns[column], "") for item in items]
        cells[field] = _texts(values) if field in TEXT_FIELDS else np.array([*map(_number, values)])
    return cells, table


def _texts(values: Any) -> np.ndarray:
    return np.array([str(value) for value in values], object)


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
