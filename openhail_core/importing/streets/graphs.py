"""Reading graphs: GraphML, as OSMnx saves it, and NetworkX's node-link JSON."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from openhail_core.errors import DataError
from openhail_core.importing.streets.area import Area
from openhail_core.importing.streets.edge_lists import listed_network
from openhail_core.importing.streets.fields import EDGE_NAMES, NODE_NAMES, cells_of, nodes_from
from openhail_core.importing.streets.opening import elements, opened, read_whole
from openhail_core.importing.streets.source import Nodes, SourceNetwork
from openhail_core.scenario.streets import MOST_NODES

Item = dict[str, Any]


@dataclass
class Graph:
    """Collects the attributes of a file's nodes and edges. The options are the import's."""

    path: Path
    area: Area
    mapping: Mapping[str, str]
    crs: str | None
    two_way: bool
    own_crs: Any = None
    nodes: list[Item] = field(default_factory=list)
    edges: list[Item] = field(default_factory=list)
    lost_directions: int = 0

    def add_node(self, id_: Any, attributes: Item) -> None:
        self.nodes.append(attributes | {NODE_NAMES["id"][0]: id_})

    def add_edge(self, start: Any, end: Any, attributes: Item, is_directed: bool = True) -> None:
        if not is_directed:
            # OSMnx keeps the direction of an undirected edge in `from` and `to`.
            own = str(attributes.get("from")), str(attributes.get("to"))
            if {*own} == {str(start), str(end)} and "oneway" in attributes:
                start, end = own
            else:
                self.lost_directions += "oneway" in attributes
                attributes = attributes | {"oneway": "no"}
        self.edges.append(attributes | {EDGE_NAMES["from"][0]: start, EDGE_NAMES["to"][0]: end})

    def network(self) -> SourceNetwork:
        if not self.edges or not self.nodes:
            raise DataError(
                f"{self.path} holds a graph without {'nodes' if self.edges else 'edges'}."
            )
        nodes = self.placed_nodes()
        cells, _ = cells_of(self.path, _columns(self.edges), EDGE_NAMES, self.mapping)
        network = listed_network(self.path, cells, nodes, self.two_way)
        if self.lost_directions:
            network.notes.insert(
                0,
                f"{self.path.name} is an undirected graph, which does not say where a one-way "
                "street leads. Every street is taken as two-way.",
            )
        return network

    def placed_nodes(self) -> Nodes:
        cells, table = cells_of(self.path, _columns(self.nodes), NODE_NAMES, self.mapping)
        # OSMnx keeps `lon` and `lat` beside the projected `x` and `y`, to which its CRS applies.
        own_crs = str(self.own_crs) if self.own_crs and "x" in cells else None
        nodes = nodes_from(table, cells, self.crs or own_crs)
        self.area.check_nodes(str(self.path), nodes)
        return nodes


def _columns(items: list[Item]) -> dict[str, Any]:
    return {name: _Column(items, name) for name in {name: 0 for item in items for name in item}}


@dataclass(frozen=True)
class _Column:
    """Is gathered only if it is used."""

    items: list[Item]
    name: str

    def __iter__(self) -> Iterator[Any]:
        return (item.get(self.name) for item in self.items)


def read_graphml(graph: Graph) -> SourceNetwork:
    with opened(graph.path, "GraphML") as file:
        content = read_whole(graph.path, file)
        first_edge, last_edge = content.find(b"<edge "), content.rfind(b"<edge ")
        if content.count(b"<node ") > MOST_NODES and content.rfind(b"<node ") < first_edge:
            # The edges take most of the time, which a refusal need not wait for.
            nodes_only = replace(graph, nodes=[], edges=[])
            _parse_graphml(nodes_only, content[:first_edge] + content[last_edge:])
            nodes_only.placed_nodes()
        _parse_graphml(graph, content)
    return graph.network()


def _parse_graphml(graph: Graph, content: bytes) -> None:
    """NetworkX would leave out the keys' defaults, and refuse an edge's own `directed`."""
    names: dict[str, str] = {}
    defaults: dict[str, Item] = {"node": {}, "edge": {}, "graph": {}}
    edges, usual = [], "true"
    for element in elements(graph.path, io.BytesIO(content), "key", *defaults):
        own = element.attrib
        if element.tag == "key":
            names[own["id"]] = own.get("attr.name", own["id"])
            for kind, values in defaults.items():
                if own.get("for", "all") in (kind, "all") and element.findtext("default"):
                    values[names[own["id"]]] = element.findtext("default")
            continue
        data = {names[d.attrib["key"]]: d.text for d in element if d.tag == "data"}
        attributes = defaults[element.tag] | data
        if element.tag == "node":
            graph.add_node(own["id"], attributes)
        elif element.tag == "edge":
            edges.append((own["source"], own["target"], attributes, own.get("directed")))
        else:
            graph.own_crs = attributes.get("crs")
            usual = "false" if own.get("edgedefault") == "undirected" else "true"
    is_directed = [(directed or usual) in ("true", "1") for *_, directed in edges]
    # Beside undirected edges, a directed one is a one-way street.
    implied = {} if all(is_directed) else {"oneway": "yes"}
    for (start, end, attributes, _), directed in zip(edges, is_directed, strict=True):
        graph.add_edge(start, end, implied | attributes if directed else attributes, directed)


def read_node_link(graph: Graph, lists: Any) -> SourceNetwork:
    with opened(graph.path, "NetworkX's node-link JSON"):
        graph.own_crs = dict(lists.get("graph", {})).get("crs")
        for number, node in enumerate(lists["nodes"]):
            graph.add_node(node.get("id", number), node)
        # NetworkX has written the edges under both names.
        for edge in lists["links" if "links" in lists else "edges"]:
            graph.add_edge(edge["source"], edge["target"], edge, lists.get("directed", False))
    return graph.network()
