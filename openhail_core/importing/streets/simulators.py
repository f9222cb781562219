"""Reading the networks of MATSim and SUMO."""

from xml.etree.ElementTree import Element

from openhail_core.errors import DataError
from openhail_core.importing.streets.graphs import Graph
from openhail_core.importing.streets.opening import elements, opened
from openhail_core.importing.streets.source import SourceNetwork

KMH_PER_M_PER_S = 3.6
# MATSim's own names for coordinate reference systems. Atlantis is none.
MATSIM_CRS = {"WGS84": "EPSG:4326", "GK4": "EPSG:31468", "DHDN_GK4": "EPSG:31468", "Atlantis": None}
MATSIM_CRS |= {"CH1903_LV03": "EPSG:21781", "CH1903_LV03_Plus": "EPSG:2056"}


def read_matsim(graph: Graph) -> SourceNetwork:
    with opened(graph.path, "a MATSim network") as file:
        for element in elements(graph.path, file, "node", "link", "network"):
            # Converters from OpenStreetMap keep tags under names such as `osm:way:highway`.
            more = {
                each.attrib["name"].removeprefix("osm:way:"): (each.text or "").strip()
                for each in element.iterfind("attributes/attribute")
            }
            own = element.attrib
            if element.tag == "node":
                graph.add_node(own["id"], {"x": own["x"], "y": own["y"]})
            elif element.tag == "link":
                link = {
                    "length_m": own.get("length"),
                    "speed_kmh": KMH_PER_M_PER_S * float(own.get("freespeed", "nan")),
                    "allowed_uses": own.get("modes", "car") or "nobody",
                    "highway": more.get("highway") or more.get("type") or own.get("type"),
                    "tunnel": more.get("tunnel"),
                    "oneway": "yes",
                }
                graph.add_edge(own["from"], own["to"], link)
            else:
                crs = more.get("coordinateReferenceSystem", "")
                graph.own_crs = MATSIM_CRS.get(crs, crs)
    return graph.network()


def read_sumo(graph: Graph) -> SourceNetwork:
    """An edge is measured between the middles of its junctions, which its lanes stop short of."""
    offset = [0.0, 0.0]
    with opened(graph.path, "a SUMO network") as file:
        for element in elements(graph.path, file, "location", "junction", "edge"):
            own = element.attrib
            if element.tag == "location":
                offset = [float(metres) for metres in own["netOffset"].split(",")]
                graph.own_crs = own["projParameter"]
                if graph.own_crs == "!" and not graph.crs:
                    raise DataError(
                        f"{graph.path} does not say where on Earth it lies. Name the coordinate "
                        "reference system of the data it was built from, as in --crs EPSG:32632."
                    )
            elif element.tag == "junction":
                if own.get("type") != "internal":
                    x, y = float(own["x"]) - offset[0], float(own["y"]) - offset[1]
                    graph.add_node(own["id"], {"x": x, "y": y})
            elif own.get("function", "normal") == "normal":
                graph.add_edge(own["from"], own["to"], _sumo_edge(element, offset))
    return graph.network()


def _sumo_edge(edge: Element, offset: list[float]) -> dict[str, object]:
    speeds = [
        float(lane.attrib["speed"])
        for lane in edge.iterfind("lane")
        if {"taxi", "passenger", "all"} & {*lane.get("allow", "all").split()}
        and not {"taxi", "all"} & {*lane.get("disallow", "").split()}
    ]
    points = (map(float, point.split(",")) for point in edge.get("shape", "").split())
    line = ", ".join(f"{x - offset[0]} {y - offset[1]}" for x, y, *_ in points)
    more = {param.get("key"): param.get("value") for param in edge.iterfind("param")}
    return {
        "speed_kmh": KMH_PER_M_PER_S * max(speeds, default=0),
        # A road with rails in it has a type such as `highway.primary|railway.tram`.
        "highway": edge.get("type", "").partition("|")[0],
        "access": "yes" if speeds else "no",
        "tunnel": more.get("tunnel"),
        "oneway": "yes",
        "geometry": f"LINESTRING ({line})" if line else "",
    }
